--- Finds episodes whose clock has stopped.
local fail = require "sojourn.core.fail"
local remarks = require "sojourn.core.remarks"
local tensor = require "sojourn.tensor"
local text = require "sojourn.core.text"

local stalls = {}

--- Steps between looks at the clocks, and how many in a row may take no time.
local INTERVAL, LONGEST_STALL = 1000, 10000

--- Durations may also shrink without end, so a mean below this share of `max_time`, or of 1, counts as none.
local NO_TIME = 1e-8

--- A `max_steps` above this is no way out.
local MOST_STEPS = 1000000

--- By env: each copy's episode and clock at the last look, and the steps for which they have stood still. It is no part
--- of an env's state, as no result depends on it.
---@type table<envs.Env, { input: Tensor, time: Tensor, still: Tensor }>
local last_looks = setmetatable({}, { __mode = "k" })

--- For when the clocks are set from outside.
---@param env envs.Env
function stalls.forget(env) last_looks[env] = nil end

local has_remarked = setmetatable({}, { __mode = "k" })

--- Remarks on an episode that ended with no time to divide its reward by.
---@param env envs.Env
---@param episodes envs.Episode[]
function stalls.check_ended(env, episodes)
  if env.objective ~= "average" or has_remarked[env] then return end
  for _, episode in ipairs(episodes) do
    if episode.time == 0 then
      has_remarked[env] = true
      return remarks.add("An episode of %s has no reward rate, since none of its steps took any time.", env.name)
    end
  end
end

--- Fails if only its clock can end a copy's episode, and that has stalled. Call it after each step.
---@param env envs.Env
---@param actions Operand of that step
function stalls.check(env, actions)
  if env.total_steps // env.copies % INTERVAL ~= 0 then return end
  local spaces = env.spaces
  if not spaces.max_time or (spaces.max_steps or math.huge) <= MOST_STEPS then return end
  local state, last = env.batch:get_state(), last_looks[env]
  local still = tensor.zeros(env.copies, "int64")
  if last then
    local has_stood = (state.time - last.time):le(INTERVAL * NO_TIME * math.min(spaces.max_time, 1))
    still = tensor.where(has_stood & state.input:eq(last.input), last.still + INTERVAL, 0)
  end
  last_looks[env] = { input = state.input, time = state.time, still = still }
  if still:max():item() < LONGEST_STALL then return end

  local copy = still:argmax(1):item()
  local action = tensor.as_tensor(actions):reshape(env.copies, -1)[copy]:totable()
  fail(
    "%s, episode %d: the last %d steps took no time, so the clock stays at %s and never reaches max_time, %s. The last "
      .. "action was %s. Give it a duration above 0 in step(), mask it where it changes nothing, or set max_steps",
    env.name,
    state.input[copy],
    LONGEST_STALL,
    text.rounded(state.time[copy]),
    text.rounded(spaces.max_time),
    text.show(#action == 1 and action[1] or action)
  )
end

return stalls
