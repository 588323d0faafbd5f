local sojourn = require "sojourn"
local support = require "tests.support"
local rl, tensor = sojourn.rl, sojourn.tensor

local Dial = sojourn.envs.define { name = "imitated_dial" }
function Dial.spaces() return { observation = 1, actions = 3, max_steps = 20 } end
function Dial:reset() self.level = self.rng:integer(6) end
function Dial:observe() return { self.level } end
function Dial:step()
  self.level = self.rng:integer(6)
  return 0, false
end
function Dial.baselines:halves() return (self.level + 1) // 2 end

local function parts_for(env)
  local network = rl.network { observation = { 1 }, outputs = 3, hidden = { 16 }, output_gain = 0.01, rng = 1 }
  return { network = network, spaces = env.spaces, greedy = true, rng = 1 }
end

describe("starting from a rule", function()
  it("by cloning gives a network that acts as the rule does", function()
    local env = sojourn.envs.make(Dial, { copies = 16 })
    local policy = rl.Policy(parts_for(env))
    rl.clone(policy, env:baseline "halves", env, { rng = sojourn.random.new(1), lr = 0.03, steps = 128 })
    assert.same({ 1, 1, 2, 2, 3, 3 }, policy:act(tensor.range(1, 6):unsqueeze(2):to "float32"):totable())
  end)

  it("by leaning acts as the rule does before any training, and cannot act without the env", function()
    local env = sojourn.envs.make(Dial, { copies = 4 })
    local parts = parts_for(env)
    parts.leaning = { rule = "halves" }
    local policy = rl.LeaningPolicy(parts)
    support.fails("leans on the rule halves", policy.act, policy, tensor.ones { 4, 1 })
    local rollout = rl.Collector(env, policy):collect(30)
    assert.same(((rollout.observations:squeeze(3):to "int64" + 1) // 2):totable(), rollout.actions:totable())
  end)
end)
