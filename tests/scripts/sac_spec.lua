local support = require "tests.support"

describe("sac", function()
  it("learns an action that depends on the state, in bounds that are far from ±1", function()
    local env = support.file(
      "aim.lua",
      [[
local Aim = require("sojourn").envs.define { name = "aim" }
function Aim:spaces() return { observation = 1, actions = { low = { 100 }, high = { 300 } }, max_steps = 1 } end
function Aim:reset() self.target = self.rng:uniform(150, 250) end
function Aim:observe() return { self.target } end
function Aim:step(action) return -math.abs(action[1] - self.target), true end
return Aim]]
    )
    local options = { env = env, iterations = 10, hidden = { 16 }, batch_size = 64, lr = 0.01, ["eval.episodes"] = 100 }
    -- The best constant action misses by 25.
    assert.is_true(support.result(support.train("sac", options), "learned", "return").value > -8)
  end)

  it(
    "refuses an env with choices",
    function() support.fails("use ppo or dqn", support.train, "sac", { env = "cartpole" }) end
  )
end)
