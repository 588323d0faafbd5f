-- Every extreme number in every option and every field of state of the envs written in C. What is accepted is then
-- played. Chance alone would seldom get this far.
local NUMBERS = require("tests.robustness.spoil").NUMBERS
local sojourn = require "sojourn"
local tables = require "sojourn.core.tables"
local envs, tensor = sojourn.envs, sojourn.tensor

local SMALL = {
  cartpole = {},
  pendulum = {},
  loadbalance = { episode_jobs = 5, service_rates = { 1, 2 }, observation = "per_server" },
  migration = { cols = 2, rows = 2, slots = 4, observation = "full", wireless_rates = { 9, 5 } },
  queueing = { preset = "crisscross_IL", baselines = { "lbfs" }, max_steps = 6 },
  spectrum = { users = 2, capacities = { 1, 2 }, slots = 4, reward = "fair" },
}

--- Whether it went well. If not, the error must be one of our own making.
local function is_accepted(action, ...)
  local succeeded, problem = pcall(action, ...)
  if not succeeded and not problem:find("extremes_spec.lua:%d+: ") then error(problem, 0) end
  return succeeded
end

local function play(env, rules, turn)
  local rule, observation, info = rules[turn % #rules + 1], env:observe()
  rule:reset()
  env:render()
  for _ = 1, 6 do
    observation, _, _, _, info = env:step((rule:act(observation, info)))
  end
end

local function rules_of(env)
  return tables.map(env:baselines(), function(baseline) return env:baseline(baseline.name) end)
end

for name, small in pairs(SMALL) do
  describe(name .. " refuses or survives an extreme", function()
    it("in any option", function()
      local played = 0
      local function make_and_play(changes)
        local env = envs.make(name, tables.merge(small, changes))
        env:reset()
        play(env, rules_of(env), played)
      end
      for _, option in ipairs(envs.options(name)) do
        for _, number in ipairs(NUMBERS) do
          local value = type(small[option.name] or option.default) == "table" and { number, number } or number
          played = played + (is_accepted(make_and_play, { [option.name] = value }) and 1 or 0)
        end
      end
      assert.is_true(played > 20)
    end)

    it("in any field of its state", function()
      local env, played = envs.make(name, small), 0
      local observation, info = env:reset()
      local rules = rules_of(env)
      env:step((rules[1]:act(observation, info)))
      local state = env:get_state()
      for _, holder in ipairs { state, state.batch } do
        for _, field in ipairs(tables.sorted_keys(holder)) do
          local sound = holder[field]
          for index, number in ipairs(tensor.is_tensor(sound) and tables.join(NUMBERS, NUMBERS) or {}) do
            holder[field] = sound:clone()
            local place = index > #NUMBERS and holder[field]
              or holder[field]:flatten():narrow(1, index % sound:numel() + 1, 1)
            place:copy_(tensor.new(number, math.type(number) == "integer" and "int64" or "float64"))
            if is_accepted(env.set_state, env, state) and is_accepted(play, env, rules, index) then
              played = played + 1
            end
          end
          holder[field] = sound
        end
      end
      assert.is_true(played > 20)
    end)
  end)
end

describe("a state that cannot be observed", function()
  it("is refused, and leaves the env as it was", function()
    local env = envs.make "cartpole"
    local before = env:reset()
    assert.error_matches(
      function() env:set_state { position = 1, angle = 0 / 0 } end,
      "element 3 of the observation is"
    )
    assert.is_true(before:equal(env:observe()))
  end)
end)
