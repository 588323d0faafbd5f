-- ppo and dqn on small problems with known answers.
local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"

local SMALL = {
  ppo = { copies = 16, rollout_steps = 32, hidden = { 16 }, lr = 1e-2, iterations = 12 },
  dqn = {
    copies = 8,
    rollout_steps = 32,
    updates = 24,
    batch_size = 64,
    hidden = { 16 },
    lr = 1e-2,
    iterations = 12,
    exploration_steps = 1500,
    target_every = 24,
  },
}
local SCORING = { validation_episodes = 30, ["eval.episodes"] = 100, ["eval.checkpoint"] = "latest" }

local function options(agent, changes) return tables.merge(SMALL[agent], SCORING, changes) end

local function assert_optimal(finished)
  local metric = finished.config.metric.name
  local best = support.result(finished, "optimal", metric).value
  assert.equal(best, support.result(finished, "learned", metric).value)
  assert.is_true(support.result(finished, "random", metric).high < best)
end

for _, agent in ipairs { "ppo", "dqn" } do
  describe(agent, function()
    for _, env in ipairs { "bandit", "mask", "time_limit", "duration", "memory" } do
      it(
        "solves " .. env,
        function()
          assert_optimal(
            support.train(agent, options(agent, { env = env, iterations = env == "memory" and 25 or nil }))
          )
        end
      )
    end

    it(
      "solves duration by discounting time",
      function()
        assert_optimal(support.train(agent, options(agent, { env = "duration", discount = "time", gamma = 0.9 })))
      end
    )

    it("cannot solve memory without it", function()
      local finished = support.train(agent, options(agent, { env = "memory", memory = "none" }))
      assert.is_true(support.result(finished, "learned", "return").value < 0.4)
    end)

    it("handles masks, memory, durations and several agents together", function()
      local changes =
        { env = support.fixture("envs/relay.lua"), memory = "gru", gamma = 0.8, iterations = 45, copies = 8, lr = 5e-3 }
      assert_optimal(support.train(agent, options(agent, changes)))
    end)

    it("repeats and resumes with all of those in a Lua env", function()
      local changes =
        { env = support.fixture("envs/relay.lua"), memory = "lstm", iterations = 4, rollout_steps = 17, copies = 3 }
      changes.replay_capacity = agent == "dqn" and 400 or nil
      support.repeats_and_resumes(agent, options(agent, changes))
    end)
  end)
end

describe("ppo", function()
  --- One step that pays minus the distance of the action from a target.
  local function aim(name, actions, distance)
    local Aim = sojourn.envs.define { name = name }
    function Aim.spaces() return { observation = { 1, 2 }, actions = actions } end
    function Aim.observe() return { { 1, 2 } } end
    function Aim.step(_, action) return -distance(action), true end
    local finished = support.train("ppo", options("ppo", { env = name, iterations = 20 }))
    return support.result(finished, "learned", "return").value
  end

  it("learns a choice in each group", function()
    local function distance(action) return math.abs(action[1] - 2) + math.abs(action[2] - 4) end
    assert.equal(0, aim("groups", { 3, 4 }, distance))
  end)

  it("learns real actions far from unit scale", function()
    assert.is_true(
      aim("reals", { low = { 0 }, high = { 1000 } }, function(action) return math.abs(action[1] - 800) end) > -25
    )
  end)

  it("stays finite with a minibatch of one", function()
    local finished =
      support.train("ppo", options("ppo", { copies = 1, rollout_steps = 5, minibatches = 4, iterations = 3 }))
    assert.is_true(finished:policy():get_flat_parameters():isfinite():all():item())
  end)

  it(
    "repeats and resumes on a C env with real actions",
    function()
      support.repeats_and_resumes(
        "ppo",
        options("ppo", { env = "pendulum", iterations = 4, copies = 40, hidden = { 64, 64 }, ["eval.episodes"] = 5 })
      )
    end
  )
end)

describe("ppo on an env whose rewards are rare", function()
  local DESERT = [[
local Desert = require("sojourn").envs.define { name = "desert", options = { oasis = 1000 } }
function Desert:spaces() return { observation = 1, actions = 2, max_steps = 20 } end
function Desert:reset() self.place = 0 end
function Desert:observe() return { self.place } end
function Desert:step(action)
  self.place = self.place + 2 * action - 3
  return -1, self.place == self.options.oasis
end
return Desert
]]

  local function last_entropy(oasis)
    local env = support.file("desert.lua", DESERT)
    local changes = { env = env, ["env.oasis"] = oasis, exact = false, validation_episodes = 2, ["eval.episodes"] = 2 }
    local rows = support.train("ppo", options("ppo", changes)):metrics()
    return rows[#rows].entropy
  end

  it("keeps exploring until one step has differed from the others", function()
    support.near(math.log(2), last_entropy(1000), 1e-3)
    assert.is_true(last_entropy(4) < 0.5)
  end)
end)
