--- Playing several policies on one env in Lua at once, each in a copy of this process.
---
--- That gives what playing them in turn would, provided that no play leaves a trace for the next. So each copy compares
--- all that the env can reach after a reset, before its play and after it. From the first trace on, they play in turn.
local forks = require "sojourn.parallel.forks"
local isolation = require "sojourn.envs.sharing.isolation"
local system = require "sojourn.system"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"

local apart = {}

--- Copying the process pays if the plays take at least so many seconds together.
apart.least_seconds = 0.08

--- A comparison may take this share of the time of a play.
local MOST_CHECKING = 0.1

--- By definition, the seconds that an episode has lately taken.
---@type table<envs.Definition, number>
local paces = setmetatable({}, { __mode = "k" })

--- The definitions whose plays have left a trace, or which cannot be compared.
---@type table<envs.Definition, true>
local unfit = setmetatable({}, { __mode = "k" })

---@param env envs.Env
---@param seconds number that one of its episodes has taken
function apart.note_pace(env, seconds) paces[env.definition] = seconds end

--- Starts the first episodes again, as each play does.
---@param env envs.Env
function apart.rewind(env) env:reset { inputs = tensor.range(1, env.copies) } end

--- All that the next play would start from.
---@param env envs.Env
---@param forbidden table<any, true> what it must not reach
---@return string
local function start_of(env, forbidden)
  apart.rewind(env)
  local bytes, tensors, encoder =
    isolation.encode({ copies = tables.join(env.script), inputs = env.inputs, globals = {} }, true)
  for _, object in ipairs(encoder.objects) do
    if forbidden[object] then error("it must run at home", 0) end
  end
  return bytes .. table.concat(tables.map(tensors, function(values) return values:tobytes() end))
end

--- Whether so many plays are worth copying the process for.
---@param env envs.Env
---@param count integer
---@param episodes integer of each
---@return boolean
function apart.pays(env, count, episodes)
  if unfit[env.definition] or forks.width(count) < 2 then return false end
  return count * episodes * (paces[env.definition] or 0) >= apart.least_seconds
end

--- The estimates of the first of some plays, and usually of all.
---@param env envs.Env
---@param count integer
---@param episodes integer of each
---@param play fun(index: integer): run.Estimate
---@param on_progress fun(done: integer)
---@return run.Estimate[]
function apart.play(env, count, episodes, play, on_progress)
  local allowed = math.max(apart.least_seconds, MOST_CHECKING * episodes * (paces[env.definition] or 0))
  local forbidden, start
  local function checked_play(index)
    if not start then
      local began = system.cpu_seconds()
      forbidden = isolation.enter()
      start = start_of(env, forbidden)
      assert(apart.least_seconds == 0 or system.cpu_seconds() - began < allowed, "it is too large to compare")
      assert(start_of(env, forbidden) == start, "a reset leaves a trace")
    end
    local estimate = play(index)
    assert(start_of(env, forbidden) == start and not isolation.misdeed, "a play leaves a trace")
    return estimate
  end
  local estimates = forks.map(count, checked_play, on_progress)
  for _, estimate in ipairs(estimates) do
    env.total_steps = env.total_steps + estimate.steps
  end
  if #estimates < count then unfit[env.definition] = true end
  return estimates
end

return apart
