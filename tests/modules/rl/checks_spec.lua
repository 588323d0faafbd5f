local sojourn = require "sojourn"
local support = require "tests.support"
local rl, tensor, fails = sojourn.rl, sojourn.tensor, support.fails

describe("rl refuses", function()
  local network = rl.network { observation = { 4 }, outputs = 2, rng = 1 }

  it("a network in place of a policy", function()
    local env = sojourn.envs.make "cartpole"
    fails("rl.Collector: the policy must have act() and reset()", rl.Collector, env, network)
    fails("rl.evaluate: the policy must have act() and reset()", rl.evaluate, env, network)
  end)

  it("a rollout that lacks a field, by its name", function()
    fails("the rollout's field terminated must be a tensor, got nil", rl.prepare, {}, { gamma = 0.9 })
    fails("the rollout's field observations must be a tensor", rl.unroll, network, {})
  end)

  it("tensors that differ in their steps or rows, which would pair the wrong samples", function()
    local uneven, replay = { rewards = tensor.ones { 4, 2 }, values = tensor.ones { 2, 4 } }, rl.Replay(100)
    fails("the same [steps, rows]", rl.minibatches, uneven, { count = 2, rng = sojourn.random.new(1) })
    fails("the same [steps, rows]", replay.add, replay, uneven)
    assert.equal(0, replay:length())
    replay:add { rewards = uneven.rewards }
    fails("expected 2 rows, got 1", replay.add, replay, { rewards = tensor.ones { 4, 1 } })
  end)

  it("bounds of actions that do not pair up", function()
    fails("equally long", rl.Policy, { network = network, rng = 1, spaces = { low = { 0, 0 }, high = { 1 } } })
    fails("high must be a list", rl.Policy, { network = network, rng = 1, spaces = { low = { 0 }, high = true } })
  end)
end)
