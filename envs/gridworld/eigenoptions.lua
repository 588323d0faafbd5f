--- Eigenoptions and diffusion time (Machado, Bellemare and Bowling, 2017), on a map with no slip and no goal.
local fail = require "sojourn.core.fail"
local linalg = require "sojourn.linalg"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"

local eigenoptions = {}

local DISCOUNT, TERMINATE, TOLERANCE = 0.9, 5, 1e-9

--- A move earns the rise of the potential, discounted by 0.9.
---@public
---@class gridworld.Option
---@field policy integer[] For each state a move from 1 to 4, or 5 to terminate. It can start wherever it moves.
---@field values number[] What it earns from each state.
---@field potential number[] The height of each state.

--- The best action in each state. Ties go to the lowest move.
---@param map gridworld.Map
---@param potential number[]
---@param values number[]
---@return integer[]
local function improve(map, potential, values)
  return tables.map(map.neighbors, function(targets, state)
    local gains = tables.map(
      targets,
      function(target) return potential[target] - potential[state] + DISCOUNT * values[target] end
    )
    local best = math.max(table.unpack(gains))
    for move = 1, best > TOLERANCE and 4 or 0 do
      if gains[move] >= best - TOLERANCE then return move end
    end
    return TERMINATE
  end)
end

--- An improved policy has no cycle, since at a cycle's highest state moving on would gain nothing. So following it
--- to its end solves its equations exactly.
---@param map gridworld.Map
---@param potential number[]
---@param policy integer[]
---@return number[]
local function evaluate(map, potential, policy)
  local values = {}
  local function value_of(state)
    local target = map.neighbors[state][policy[state]]
    values[state] = values[state] or target and potential[target] - potential[state] + DISCOUNT * value_of(target) or 0
    return values[state]
  end
  return tables.map(policy, function(_, state) return value_of(state) end)
end

---@param map gridworld.Map
---@param potential number[]
---@return gridworld.Option
function eigenoptions.greedy(map, potential)
  local policy = improve(map, potential, tensor.zeros(map.states):totable())
  return { policy = policy, values = evaluate(map, potential, policy), potential = potential }
end

--- Policy iteration. From terminating everywhere, its first step gives the greedy option.
---@param map gridworld.Map
---@param potential number[]
---@return gridworld.Option
function eigenoptions.solve(map, potential)
  local option = eigenoptions.greedy(map, potential)
  while true do
    local policy = improve(map, potential, option.values)
    if tables.equal(policy, option.policy) then return option end
    option.policy, option.values = policy, evaluate(map, potential, policy)
  end
end

--- The equations of the times h to a target have a row for each state: over its choices, the sum of h(state) - h(end)
--- equals the sum of the costs. This adds an option's terms.
---@param map gridworld.Map
---@param policy integer[]
---@param target integer
---@param matrix Tensor
---@param costs Tensor [states, 2], in moves and in decisions
local function add_option(map, policy, target, matrix, costs)
  local ends, lengths, entered = { [target] = target }, { [target] = 0 }, {}
  local function follow(state)
    if ends[state] then return end
    if entered[state] then fail("an option must end, but one goes in circles through state %d", state) end
    entered[state] = true
    local next_state = map.neighbors[state][policy[state]]
    if next_state then follow(next_state) end
    ends[state], lengths[state] = ends[next_state] or state, next_state and lengths[next_state] + 1 or 0
  end
  local added = {}
  for state = 1, map.states do
    follow(state)
    added[state] = { lengths[state], math.min(1, lengths[state]) }
    if lengths[state] > 0 then
      matrix:set(state, state, matrix:get(state, state) + 1)
      matrix:set(state, ends[state], matrix:get(state, ends[state]) - 1)
    end
  end
  costs:add_(added)
end

--- For a symmetric walk the mean over all pairs follows from its eigenvalues, by Kemeny's constant.
---@param map gridworld.Map
---@return number
local function time_without_options(map)
  local values = linalg.eigh(map:walk_matrix()):narrow(1, 1, map.states - 1)
  return (1 / (1 - values)):sum():item() * map.states / (map.states - 1)
end

--- The diffusion times with the first `least` options, one more, and so on up to all.
---@param map gridworld.Map
---@param options gridworld.Option[]
---@param least integer
---@return table<integer, { options: integer, moves: number, decisions: number }> by the number of options
function eigenoptions.diffusion_times(map, options, least)
  local times, connected, journeys = {}, map:is_connected(), map.states * (map.states - 1)
  for count = least, #options do
    local time = not connected and math.huge or count == 0 and time_without_options(map) or 0
    times[count] = { options = count, moves = time, decisions = time }
  end
  if #options == 0 or not connected then return times end

  local laplacian = (tensor.eye(map.states, "float64") - map:walk_matrix()) * 4
  for target = 1, map.states do
    local matrix, costs = laplacian:clone(), tensor.full({ map.states, 2 }, 4, "float64")
    matrix[target], costs[target] = 0, 0
    matrix:set(target, target, 1)
    for count, option in ipairs(options) do
      add_option(map, option.policy, target, matrix, costs)
      if count >= least then
        local mean, time = linalg.solve(matrix, costs):sum(1) / journeys, times[count]
        time.moves, time.decisions = time.moves + mean[1], time.decisions + mean[2]
      end
    end
  end
  return times
end

return eigenoptions
