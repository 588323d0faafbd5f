local sojourn = require "sojourn"
local support = require "tests.support"
local rl, tensor = sojourn.rl, sojourn.tensor

describe("twins", function()
  for _, name in ipairs { "loadbalance", "migration", "queueing", support.fixture("envs/inventory.lua") } do
    it("meet the luck of the copy that they were made from, in " .. name:match("[^/]*$"), function()
      local source, twins = sojourn.envs.make(name, { copies = 2 }), sojourn.envs.make(name, { copies = 6 })
      local collector = rl.Collector(source, rl.random_policy(source.spaces))
      collector:collect(5)
      local rows = tensor.new({ 1, 1, 1, 2, 2, 2 }, "int64")
      assert.same(collector.observation:index_select(1, rows):totable(), twins:branch(3, source):totable())
      local rollout = collector:collect(8)
      for step = 1, 8 do
        local _, rewards = twins:step(rollout.actions[step]:index_select(1, rows))
        assert.same(rollout.rewards[step]:index_select(1, rows):totable(), rewards:totable())
      end
    end)
  end

  it("are refused where the copies do not fall into sets", function()
    local env = sojourn.envs.make("cartpole", { copies = 5 })
    env:reset()
    support.fails("5 copies of cartpole cannot be sets of 2", env.branch, env, 2)
  end)

  it("have the mean of the others in their set as a baseline", function()
    local values = tensor.new { { 1, 2, 6, 10, 20, 60 } }
    support.near({ { 4, 3.5, 1.5, 40, 35, 15 } }, rl.twins_mean(values, { count = 3 }), 1e-6)
    support.near({ { 10, 20, 60, 1, 2, 6 } }, rl.twins_mean(values, { count = 2, agents = 3 }), 1e-6)
  end)

  it("are matched by time where their steps take different times", function()
    -- One is at the times 0, 1 and 2, and the other at 0, 2 and 4.
    local values, durations = tensor.new { { 9, 8 }, { 5, 4 }, { 3, 0 } }, tensor.new { { 1, 2 }, { 1, 2 }, { 1, 2 } }
    support.near({ { 8, 9 }, { 6, 3 }, { 4, 3 } }, rl.twins_mean(values, { count = 2, durations = durations }), 1e-6)
  end)

  it("lose the share of the variance that least squares says, and none if they share nothing", function()
    local rng = sojourn.random.new(1)
    local own, shared = rng:normal { 4000, 4 }, rng:normal { 4000, 1 } * 2
    local _, luck = rl.remove_luck(own + shared, { count = 4 })
    support.near(4 ^ 2 / (5 * (4 + 1 / 3)), luck, 0.02)
    assert.is_true(select(2, rl.remove_luck(own, { count = 4 })) < 0.002)
  end)

  it("on a wild input weigh less than twice those on a usual one", function()
    local tempered = rl.temper(tensor.new { { 1, -1, 1, -1, 1e6, -1e6 } }, 2)
    support.near({ { 0.5 ^ 0.5, -0.5 ^ 0.5, 0.5 ^ 0.5, -0.5 ^ 0.5, 1, -1 } }, tempered, 1e-5)
  end)
end)
