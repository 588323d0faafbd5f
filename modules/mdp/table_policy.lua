--- A policy that is a table, as a solve gives it.
local c_table = require "sojourn.mdp.c_table"
local key_of = require("sojourn.mdp.envs.native").key
local nn = require "sojourn.nn"
local rl = require "sojourn.rl"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"

local resolve = require("sojourn.core.options").checker(...)

---@class sojourn.mdp
local mdp = {}

---@class mdp.TablePolicy.options
---@nodoc
---@field states Count
---@field lines Count
---@field inputs Count
---@field choices Count
---@field groups? Count[]
---@field horizon? Count

--- It has the methods of `rl.Policy`, and a checkpoint can hold it. Where the observation is not in its table, it acts
--- as for the nearest one that is, with each number measured against its range. Where that action is masked, it takes
--- the nearest legal one.
---@class mdp.TablePolicy: nn.Module
---@field observations Tensor The observation of each state, as [states, inputs].
---@field masks Tensor Its legal actions, as [states, choices].
---@field lines Tensor Each is a state, the step from which the line holds, and the action of each group.
---@field horizon? integer The steps of an episode, if the actions depend on the clock. Set it to play episodes of
--- another length: it goes by the steps that are left.
---@field package steps integer[] of each row's episode
---@field package index? table
local TablePolicy = nn.define "mdp.TablePolicy"
mdp.TablePolicy, TablePolicy.draws_nothing = TablePolicy, true

---@package
function TablePolicy:init(given)
  local options = resolve("mdp.TablePolicy", given)
  self.options, self.horizon, self.greedy, self.steps = options, options.horizon, true, {}
  self.observations = tensor.zeros { options.states, options.inputs }
  self.masks = tensor.zeros({ options.states, options.choices }, "bool")
  self.lines = tensor.ones({ options.lines, 2 + #(options.groups or { 1 }) }, "int64")
end

--- The weight of each number's square in the distance between observations.
---@nodoc
---@return Tensor
function TablePolicy:weights()
  local range = self.observations:max(1) - self.observations:min(1)
  return tensor.where(range:gt(0), 1 / range:square(), 0)
end

--- What is made from the tensors at the first use: the states by key, and each one's lines.
---@param policy mdp.TablePolicy
---@return table
local function index_of(policy)
  local index = setmetatable({ states = {}, lines = {}, weights = policy:weights() }, { __constant = true })
  local masks = policy.masks:totable()
  for state, observation in ipairs(policy.observations:totable()) do
    index.states[key_of(observation, masks[state])], index.lines[state] = state, {}
  end
  for _, line in ipairs(policy.lines:totable()) do
    table.insert(index.lines[line[1]], line)
  end
  return index
end

--- The legal choice that is nearest to one, the lower of two; or 0 if there is none.
---@return integer
local function nearest_legal(choice, mask, before, size)
  local best = 0
  for other = 1, size do
    if mask[before + other] and (best == 0 or math.abs(other - choice) < math.abs(best - choice)) then best = other end
  end
  return best
end

---@param policy mdp.TablePolicy
---@param observation Operand
---@param info? envs.Info
---@param extra? fun(row: integer): table what the env adds to a row's key
---@return Tensor actions
---@return integer[] steps
local function look_up(policy, observation, info, extra)
  policy.index = policy.index or index_of(policy)
  observation = tensor.as_tensor(observation)
  local options, index, actions, steps = policy.options, assert(policy.index), {}, {}
  local rows, sizes = observation:reshape(#observation, options.inputs), options.groups or { options.choices }
  local masks = info and info.mask and info.mask:totable() or {}
  local starts = info and info.episode_start and info.episode_start:totable() or {}
  local open, shift = tensor.ones(options.choices, "bool"):totable(), (options.horizon or 0) - (policy.horizon or 0)
  for row, seen in ipairs(rows:totable()) do
    local mask = masks[row] or open
    local key = key_of(seen, masks[row] or not extra and open or nil, extra and extra(row)) or ""
    if not index.states[key] then
      index.states[key] = ((policy.observations - rows[row]):square() * index.weights):sum(2):argmin():item()
    end
    steps[row] = starts[row] and 1 or (policy.steps[row] or 0) + 1
    local lines, before = index.lines[index.states[key]], 0
    local chosen = #lines
    while chosen > 1 and lines[chosen][2] > steps[row] + shift do
      chosen = chosen - 1
    end
    for group, size in ipairs(sizes) do
      local choice = lines[chosen][2 + group]
      local is_legal = choice > 0 and mask[before + choice]
      actions[#actions + 1], before = is_legal and choice or nearest_legal(choice, mask, before, size), before + size
    end
  end
  local listed = tensor.new(actions, "int64")
  return options.groups and listed:reshape(#rows, #sizes) or listed, steps
end

--- An action for each row. It moves the clock on, and sets it back where `info.episode_start` says.
---@param observation Operand
---@param info? envs.Info
---@return Tensor actions
function TablePolicy:act(observation, info)
  local actions
  actions, self.steps = look_up(self, observation, info)
  return actions
end

--- 1 for the action that `act` would take, and 0 for all others.
---@param observation Operand
---@param info? envs.Info
---@return Tensor
function TablePolicy:probabilities(observation, info)
  return rl.certainty(look_up(self, observation, info), self.options.groups or self.options.choices)
end

--- Sets the clock back.
function TablePolicy:reset() self.steps = {} end

---@package
function TablePolicy:is_recurrent() return self.horizon ~= nil end

TablePolicy.emit_c, TablePolicy.emit_c_actions = c_table.emit, c_table.emit_actions

--- The `act` of a rule that tells the states apart by more than the observation.
---@nodoc
---@param keys string[] of the states
---@param extra fun(row: integer): table
---@return function
function TablePolicy:by_keys(keys, extra)
  self.index = tables.merge(index_of(self), { states = {} })
  for state, key in ipairs(keys) do
    self.index.states[key] = state
  end
  return function(_, observation, info)
    local actions
    actions, self.steps = look_up(self, observation, info, extra)
    return actions
  end
end

return mdp
