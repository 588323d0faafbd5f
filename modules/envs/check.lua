--- Finds the faults that environments tend to have.
local attempt = require "sojourn.core.attempt"
local hazards = require "sojourn.core.hazards"
local make = require("sojourn.envs.env").make
local random = require "sojourn.random"
local rl = require "sojourn.rl"
local store = require "sojourn.store"
local tables = require "sojourn.core.tables"
local user_position = require "sojourn.core.position"

---@class sojourn.envs
local envs = {}

local COPIES, STEPS, LONGEST_EPISODE = 3, 300, 50000

--- What to do about an error, by words in its message.
local REMEDIES = {
  { "as spaces%(%) declares", "Make spaces() and that method agree." },
  { " is %-?nan", "Look for 0/0, or the root or logarithm of a negative number." },
  { " is %-?inf", "Look for a division by 0, or a value too large for float32." },
  { "no legal action", "Keep one action legal, such as waiting, or end the episode in that state." },
}

--- Steps under a policy, and returns everything that came back as one string.
---@param env envs.Env
---@param policy? rl.Rule random unless given
---@return string
local function play(env, policy)
  policy = policy or rl.random_policy(env.spaces)
  policy:reset(random.new(1))
  local trace, observation, info = {}, env:observe()
  for _ = 1, STEPS do
    local reward, terminated
    observation, reward, terminated, _, info = env:step((policy:act(observation, info)))
    for _, values in ipairs { observation, reward, terminated, info.mask or reward, info.duration or reward } do
      trace[#trace + 1] = values:tobytes()
    end
  end
  return table.concat(trace)
end

--- Each takes a function that makes an env and resets it, and returns a problem if it finds one.
---@type (fun(fresh: fun(): envs.Env): string?)[]
local CHECKS = {
  function(fresh)
    if play(fresh()) ~= play(fresh()) then
      return "the same seed and actions gave different results. Draw only from self.rng and self:stream(name), keep "
        .. "all state on self and not in variables of the file."
    end
  end,

  function(fresh)
    local used = fresh()
    local first = play(used)
    used:reset { inputs = { 1, 2, 3 } }
    if play(used) ~= first then
      return "an episode depends on those before it. Let reset() set every field of self that step() changes."
    end
  end,

  function(fresh)
    local original, restored = fresh(), fresh()
    local snapshot, other = store.Snapshot(original), store.Snapshot(restored)
    play(original)
    local tensors, metadata = snapshot:capture()
    tensors = store.copy(tensors)
    local expected = play(original)
    other:restore(tensors, metadata)
    if play(restored) ~= expected then
      return "a saved state goes on differently. Keep all state as plain data on self, not in closures or coroutines."
    end
  end,

  function(fresh)
    local env = fresh()
    local policy, observation, info = rl.random_policy(env.spaces), env:observe()
    for _ = 1, (env.spaces.max_steps or env.spaces.max_time) and 0 or LONGEST_EPISODE do
      observation, _, _, _, info = env:step((policy:act(observation, info)))
      if info.episodes then return nil end
    end
    if not (env.spaces.max_steps or env.spaces.max_time) then
      return ("no episode ended in %d steps. Return max_steps or max_time from spaces()."):format(LONGEST_EPISODE)
    end
  end,

  function(fresh)
    for _, baseline in ipairs(fresh():baselines()) do
      local env = fresh()
      local played, problem = attempt(play, env, env:baseline(baseline.name))
      if not played then return ("baseline %s: %s"):format(baseline.name, problem) end
    end
  end,
}

local function refuse_global_generator()
  error(
    user_position()
      .. "math.random is outside the env's own streams, so policies would meet different "
      .. "luck and runs would not repeat. Use self.rng:uniform() or self.rng:integer(n).",
    0
  )
end

--- Plays an environment, looking for wrong sizes, values that are not finite, states with no legal action, state that
--- cannot be saved, and randomness from outside its streams. `assert(envs.check "mine.lua")` stops at a fault.
---@param name string|envs.Definition
---@param given? table its options
---@return boolean sound
---@return string? problem and how to mend it
function envs.check(name, given)
  local function fresh()
    local env = make(name, tables.merge(given, { copies = COPIES }))
    env:reset()
    return env
  end
  local global_generator = math.random
  local _ <close> = setmetatable({}, { __close = function() rawset(math, "random", global_generator) end })
  rawset(math, "random", refuse_global_generator)

  for _, check in ipairs(CHECKS) do
    hazards.take()
    local _, problem = attempt(check, fresh)
    local suspects = hazards.take()
    if problem and suspects[1] then problem = ("%s Also, %s"):format(problem, table.concat(suspects, " ")) end
    for _, remedy in ipairs(problem and REMEDIES or {}) do
      if problem:find(remedy[1]) then problem = ("%s. %s"):format(problem, remedy[2]) end
    end
    if problem then return false, problem end
  end
  return true
end

return envs
