local sojourn = require "sojourn"

--- The setting that is found for a rule whose reward is a function of two parameters, and how many were played.
local function tuned(reward_at, smooth)
  local Field = sojourn.envs.define { name = "field_of_settings" }
  local played, count = {}, 0
  function Field.spaces() return { observation = 1, actions = { 40, 25 } } end
  function Field.observe() return { 0 } end
  function Field:step(action) return reward_at(action[1], action[2]) + self.rng:normal(), true end
  Field.baselines.point = {
    grid = { x = sojourn.tensor.range(1, 40):totable(), y = sojourn.tensor.range(1, 25):totable() },
    smooth = smooth,
    act = function(_, parameters)
      count, played[parameters] = count + (played[parameters] and 0 or 1), true
      return { parameters.x, parameters.y }
    end,
  }
  local env = sojourn.envs.make(Field, { copies = 2, purpose = "validation" })
  local best = sojourn.run.Scoreboard({ name = "return", direction = "higher" }):best_rule(env, { episodes = 2 })
  return { best.parameters.x, best.parameters.y }, count
end

describe("the search of a smooth grid", function()
  it("finds the top of a slanted ridge anywhere, with a fraction of the settings", function()
    local rng = sojourn.random.new(1)
    for _, top in ipairs { { 1, 1 }, { 40, 25 }, { rng:integer(40), rng:integer(25) }, { rng:integer(40), 1 } } do
      local function ridge(x, y) return -(x - top[1] - y + top[2]) ^ 2 - 0.1 * (y - top[2]) ^ 2 end
      local found, count = tuned(ridge, true)
      assert.same(top, found)
      assert.is_true(count < 200)
    end
  end)

  it("is not made unless the rule asks for it", function()
    assert.same({ 17, 9 }, (tuned(function(x, y) return x == 17 and y == 9 and 1 or 0 end)))
  end)
end)
