--- Decision problems that are given as numbers.
local class = require "sojourn.core.class"
local fail = require "sojourn.core.fail"
local native = require "sojourn.mdp.native"
local solutions = require "sojourn.mdp.solution"
local tensor = require "sojourn.tensor"
local text = require "sojourn.core.text"
local types = require "sojourn.core.types"

local resolve = require("sojourn.core.options").checker(...)

---@class sojourn.mdp
local mdp = {}

local MOST_PAIRS = 1 << 27

---@class mdp.Model.options
---@field transitions function|table A function from a state and an action to the list of their outcomes, each
--- `{ chance, next_state, reward, duration }`, or to nil if the action is not allowed. Or `mdp.Transitions.options`.
---@field states? Count The number of states, which a function needs.
---@field actions? Count The number of actions, which a function needs.
---@field start? Count|Operand The first state, or the chance of each. Default: 1.

--- Columns with a row for each outcome, in any order. A next state of 0 ends the episode.
---@class mdp.Transitions.options
---@field state Operand The state that the outcome starts from.
---@field action Operand The action that is taken there.
---@field next_state Operand The state that it leads to.
---@field chance Operand Its probability.
---@field reward? Operand What it earns. Default: 0.
---@field duration? Operand How long it takes. Default: 1.

--- States and actions are numbers from 1.
---
---     local machine = sojourn.mdp.Model {
---       states = 2, actions = 2, -- working or broken; run or repair
---       transitions = function(state, action)
---         if action == 2 then return { { 1, 1, -3 } } end
---         return state == 1 and { { 0.9, 1, 1 }, { 0.1, 2, 1 } } or { { 1, 2, 0 } }
---       end,
---     }
---     print(machine:solve { objective = "average" })
---@class mdp.Model
---@field states integer The number of states.
---@field actions integer The number of actions.
---@field package arcs any
---@field package allowed Tensor [states, actions]
---@overload fun(options: mdp.Model.options): mdp.Model
local Model = class.define "mdp.Model"
mdp.Model, Model.__constant = Model, true

---@param options table
---@return table columns
local function tabulate(options)
  if not (options.states and options.actions) then
    fail("mdp.Model: a function needs the options states and actions")
  end
  if options.states * 1.0 * options.actions > MOST_PAIRS then
    fail("mdp.Model: states times actions must be at most %d", MOST_PAIRS)
  end
  local columns, row = { state = {}, action = {}, chance = {}, next_state = {}, reward = {}, duration = {} }, 0
  for state = 1, options.states do
    for action = 1, options.actions do
      local outcomes = options.transitions(state, action) or {}
      for _, outcome in ipairs(type(outcomes) == "table" and outcomes or { outcomes }) do
        if type(outcome) ~= "table" or type(outcome[1]) ~= "number" then
          fail(
            "mdp.Model: state %d, action %d: an outcome must be { chance, next_state, reward, duration }, got %s",
            state,
            action,
            text.show(outcome)
          )
        end
        row = row + 1
        columns.state[row], columns.action[row], columns.chance[row] = state, action, outcome[1]
        columns.next_state[row], columns.reward[row] = outcome[2] or 0, outcome[3] or 0
        columns.duration[row] = outcome[4] or 1
      end
    end
  end
  return columns
end

--- The columns as tensors of one length.
---@param given table
---@return table<string, Tensor>
local function read_columns(given)
  local columns = resolve("mdp.Transitions", given, "mdp.Model: transitions")
  local count = tensor.as_tensor(columns.state):numel()
  if count == 0 then fail("mdp.Model: there are no transitions") end
  for _, name in ipairs { "state", "action", "next_state", "chance", "reward", "duration" } do
    local column = tensor.as_tensor(columns[name], "float64")
    if column:dim() > 1 or column:dim() == 1 and #column ~= count then
      fail("mdp.Model: %s must be a number or a list of %d, got shape %s", name, count, text.show(column.shape))
    end
    if name == "state" or name == "action" or name == "next_state" then
      if not column:eq(column:floor()):all():item() then fail("mdp.Model: each %s must be a whole number", name) end
      column = column:to("int64")
    end
    columns[name] = column:expand(count)
  end
  return columns
end

---@param model mdp.Model
---@param start any
local function set_start(model, start)
  if type(start) == "number" then
    start = types.check(start, "Count", "mdp.Model: start")
    if start > model.states then fail("mdp.Model: start must be from 1 to %d, got %d", model.states, start) end
    return model.arcs:set_start(start, 1)
  end
  local chances = tensor.as_tensor(start, "float64"):to("float64")
  local total = chances:sum():item()
  if chances:dim() ~= 1 or #chances ~= model.states or not chances:ge(0):all():item() or math.abs(total - 1) > 1e-6 then
    fail("mdp.Model: start must be a state, or %d chances that add up to 1", model.states)
  end
  for state, chance in ipairs(chances:totable()) do
    model.arcs:set_start(state, chance / total)
  end
end

---@package
function Model:init(given)
  local options = resolve("mdp.Model", given)
  local columns = read_columns(type(options.transitions) == "function" and tabulate(options) or options.transitions)
  self.actions = options.actions or math.max(1, columns.action:max():item())
  local pair = columns.state * self.actions + columns.action
  if #pair > 1 and pair:narrow(1, 2, #pair - 1):lt(pair:narrow(1, 1, #pair - 1)):any():item() then
    local order = pair:argsort()
    for name, column in pairs(columns) do
      columns[name] = column:index_select(1, order)
    end
  end
  self.arcs = native.arcs(self.actions)
  self.arcs:add_columns(
    columns.state,
    columns.action,
    columns.next_state,
    columns.chance,
    columns.reward,
    columns.duration
  )
  self.states = self.arcs:size()
  if options.states and self.states > options.states then
    fail("mdp.Model: there are %d states, but a transition names state %d", options.states, self.states)
  end
  self.allowed = self.arcs:action_values(tensor.zeros(self.states, "float64"), 0, 1, 0):gt(-math.huge)
  local has_action = self.allowed:to("int64"):sum(2):gt(0):to("int64")
  if self.states < (options.states or 0) or has_action:min():item() == 0 then
    local state = has_action:min():item() == 0 and has_action:argmin():item() or self.states + 1
    fail("mdp.Model: state %d has no action; to end an episode, give a next state of 0", state)
  end
  set_start(self, options.start)
end

--- What is to be made as large as possible.
---@class mdp.Criterion.options
---@field objective? "return"|"average" An episode's total reward, or reward per unit of time in the long run, with a
--- new start after each ending. Default: "return".
---@field horizon? Count The most steps that a return counts.
---@field gamma? Fraction Discounts a return, by step. Default: 1.
---@field work? Positive The most visits to a transition, of which a core makes about 10^9 a second. Default: 1e11.

---@param given table?
---@param place string
---@return mdp.Question
local function question_of(given, place)
  local options = resolve("mdp.Criterion", given, place)
  local average = options.objective == "average"
  if average and (options.horizon or options.gamma < 1) then
    fail("%s: an average has no horizon and no gamma", place)
  end
  return { average = average, horizon = options.horizon or 0, gamma = options.gamma, work = options.work }
end

--- The optimum, and a policy that attains it.
---@param criterion? mdp.Criterion.options
---@return mdp.Solution
function Model:solve(criterion) return solutions.solve(self.arcs, question_of(criterion, "solve")) end

--- The value of a policy that has no memory.
---@param policy Operand an action for each state, or [states, actions] probabilities
---@param criterion? mdp.Criterion.options
---@return mdp.Solution
function Model:evaluate(policy, criterion)
  local probabilities = tensor.as_tensor(policy, "float64")
  if probabilities:dim() == 1 then probabilities = tensor.one_hot(probabilities, self.actions) end
  probabilities = probabilities:to("float64")
  if probabilities:dim() ~= 2 or #probabilities ~= self.states or probabilities:size(2) ~= self.actions then
    fail(
      "evaluate: the policy must have an action, or %d probabilities, for each of %d states",
      self.actions,
      self.states
    )
  end
  local totals = (probabilities * self.allowed):sum(2, true)
  local sound = ((totals - 1):abs():le(1e-5) & probabilities:ge(0) & (self.allowed | probabilities:eq(0))):to("int64")
  if sound:min():item() == 0 then
    local state = sound:sum(2):argmin():item()
    fail("evaluate: in state %d the policy must share a chance of 1 among the allowed actions", state)
  end
  return solutions.solve(self.arcs, question_of(criterion, "evaluate"), probabilities / totals)
end

---@package
function Model:__tostring()
  return ("a model of %d states, %d actions and %d transitions"):format(
    self.states,
    self.actions,
    select(2, self.arcs:size())
  )
end

return mdp
