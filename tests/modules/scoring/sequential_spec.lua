-- Test episodes that are added until the verdict is clear.
local sojourn = require "sojourn"
local tables = require "sojourn.core.tables"

--- The first action earns `edge` more than the second, and each has noise of its own.
local Pair = sojourn.envs.define { name = "noisy_pair", options = { edge = 0.0 } }
function Pair.spaces() return { observation = 1, actions = 2 } end
function Pair.observe() return { 0 } end
function Pair:step(action)
  local rewards = { self.rng:normal() + self.options.edge, self.rng:normal() }
  return rewards[action], true
end
function Pair.baselines.second() return 2 end

local function difference(edge, seed, max_episodes)
  local env = sojourn.envs.make(Pair, { edge = edge, seed = seed, purpose = "test", copies = 40 })
  local first = sojourn.rl.Rule { spaces = env.spaces, act = function() return sojourn.tensor.ones(40, "int64") end }
  local scores = sojourn.run.Scoreboard { name = "return", direction = "higher" }
  scores:play(env, first, { episodes = 40, max_episodes = max_episodes, baselines = { "second" } })
  return tables.filter(scores:comparisons(), function(row) return row.statistic == "difference" end)[1]
end

describe("a test that may grow", function()
  it("stops at once when the verdict is clear, and grows until a small edge shows", function()
    assert.equal(40, difference(5, 1, 1e5).n)
    local found = difference(0.15, 1, 1e5)
    assert.is_true(found.n > 40 and found.n < 1e5 and found.low > 0 and found.low < 0.15 and found.high > 0.15)
  end)

  it("names a winner among equals one time in twenty, though it looks three times", function()
    local wrong = 0
    for seed = 1, 400 do
      local found = difference(0, seed, 640)
      if found.low > 0 or found.high < 0 then wrong = wrong + 1 end
    end
    assert.is_true(wrong <= 30, wrong) -- 20 are due, and three plain looks would give about 50
  end)
end)
