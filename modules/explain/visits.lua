--- The states that a policy comes to, and what it and others would do in them.
local random = require "sojourn.random"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"

local visits = {}

local ROWS = 32

--- It plays on until every copy has ended an episode, but stops at so many steps, or so many numbers observed.
local MOST_STEPS, MOST_NUMBERS = 1500, 4e6

--- Decisions at which there was a choice. Each tensor has a row for each.
---@class explain.Visits
---@field observations Tensor [decisions, numbers]
---@field legal? Tensor [decisions, actions]
---@field actions Tensor[] [decisions, groups], for each policy
---@field outputs Tensor[] What each policy's `act` gave beside them, if that is a number for each action.
---@field episodes Tensor
---@field steps Tensor

--- The number of choices in each group. Real actions have none.
---@param spaces envs.Spaces
---@return integer[]
function visits.group_sizes(spaces) return spaces.low and {} or spaces.groups or { spaces.actions } end

--- Whether each row has more than one legal action in some group.
---@param legal Tensor
---@param spaces envs.Spaces
---@return Tensor
local function has_choice(legal, spaces)
  local any, before = tensor.zeros(#legal, "bool"), 0
  for _, size in ipairs(visits.group_sizes(spaces)) do
    any, before = any | legal:narrow(2, before + 1, size):sum(2):gt(1), before + size
  end
  return any
end

---@param env envs.Env
---@param entrants run.Entrant[]
---@param wanted integer
---@param round integer
---@return table<string, any> lists with a tensor for each step
local function play(env, entrants, wanted, round)
  local spaces, rows = env.spaces, env.rows
  local policies = tables.map(entrants, function(entrant, index)
    local policy = entrant.policy_for(env)
    policy:reset(random.new(env.options.seed, "visits", round, index), env)
    return policy
  end)
  local first = (round - 1 << 20) + 1
  local observation, info = env:reset { inputs = tensor.range(first, first + env.copies - 1) }
  local episodes = tensor.range(0, rows - 1) // spaces.agents + first
  local steps, has_ended = tensor.ones(rows, "int64"), tensor.zeros(rows, "bool")
  local function lists() return {} end
  local seen = { observations = {}, legal = {}, active = {}, episodes = {}, steps = {} }
  seen.actions, seen.outputs = tables.map(policies, lists), tables.map(policies, lists)
  for step = 1, math.max(1, math.min(MOST_STEPS, MOST_NUMBERS // observation:numel())) do
    seen.observations[step], seen.legal[step], seen.active[step] = observation:reshape(rows, -1), info.mask, info.active
    seen.episodes[step], seen.steps[step] = episodes, steps
    local taken
    for index, policy in ipairs(policies) do
      local actions, output = policy:act(observation, info)
      taken, seen.actions[index][step] = taken or actions, tensor.as_tensor(actions, "float64"):reshape(rows, -1)
      local is_graded = tensor.is_tensor(output) and output:numel() == rows * spaces.actions
      seen.outputs[index][step] = is_graded and output:reshape(rows, -1) or nil
    end
    local outcome = { env:step(taken) }
    observation, info, steps = outcome[1], outcome[5], steps + 1
    if info.episode_start then
      episodes, steps =
        episodes + info.episode_start:to("int64") * env.copies, tensor.where(info.episode_start, 1, steps)
      has_ended = has_ended | info.episode_start
    end
    if step * rows >= wanted and has_ended:all():item() then break end
  end
  return seen
end

--- Lets the first of some policies play validation inputs, and asks the others at each of its steps.
---@param like envs.Env whose options it plays under
---@param entrants run.Entrant[]
---@param wanted integer the most decisions to keep, which are picked at random
---@param round? integer each has inputs of its own
---@return explain.Visits? # unless there was never a choice
function visits.collect(like, entrants, wanted, round)
  local spaces = like.spaces
  local env = like:remake { purpose = "validation", copies = math.max(2, ROWS // spaces.agents) }
  local seen = play(env, entrants, wanted, round or 1)
  local counts = tensor.ones(#seen.steps * env.rows, "bool")
  if seen.active[1] then counts = counts & tensor.cat(seen.active) end
  if seen.legal[1] then counts = counts & has_choice(tensor.cat(seen.legal), spaces) end
  local kept = counts:nonzero():flatten()
  if #kept == 0 then return nil end
  if #kept > wanted then
    local lots = random.new(env.options.seed, "visits"):uniform({ #kept }, "float64")
    kept = kept:index_select(1, lots:argsort():narrow(1, 1, wanted)):sort()
  end
  local function picked(list) return list[1] and tensor.cat(list):index_select(1, kept) or false end
  return {
    observations = picked(seen.observations):to("float64"),
    legal = picked(seen.legal) or nil,
    actions = tables.map(seen.actions, picked),
    outputs = tables.map(seen.outputs, picked),
    episodes = picked(seen.episodes),
    steps = picked(seen.steps),
  }
end

return visits
