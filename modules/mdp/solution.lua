--- What a solve finds.
local class = require "sojourn.core.class"
local fail = require "sojourn.core.fail"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"
local types = require "sojourn.core.types"

--- What a solve was asked.
---@class mdp.Question
---@field average boolean Whether the reward rate counts, and not the return.
---@field horizon integer The most steps that count, or 0 for no limit.
---@field gamma number The discount of a step.
---@field work number The most visits to a transition that it may make.
---@field visits? boolean Whether the visits to each state are wanted too.
---@field cautious? boolean Whether a move to the edge of what is listed leads to `worst`.
---@field points? Tensor The place of each state, as [states, width]. With them, such a move leads to the nearest listed
--- state.
---@field trend? Tensor A guess at each state's value. Such a move earns the difference.
---@field toll? number What such a move costs, for each unit of the distance.
---@field worst? integer The listed state to which a move out of bounds leads.

local solutions = {}

--- The optimum of a model, or the value of a policy in it. Each tensor has a row for each state.
---@public
---@class mdp.Solution
---@field value number The expected return from the start, or the reward rate.
---@field low number With `high`, a bracket that holds the true figure.
---@field high number The upper end of its interval.
---@field values Tensor The value of each state, which for an average is a relative one. It is NaN in a state that is
--- not listed, or that the policy never meets.
---@field actions Tensor The best action in each state. Within a horizon, it is that of the first step.
---@field switches Tensor Within a horizon, [count, 3]: from this step on, this state takes this action.
---@field package arcs any
---@field question mdp.Question What was asked.
---@field probabilities? Tensor Of the policy that was valued, if it is not the optimum.
---@field package counted? Tensor
---@field spills Tensor How often the policy goes beyond what is listed, by the state at which it does.
---@field spread number From the worst value to the best, and one reward more.
---@field work number The visits to a transition that the solve made.
local Solution = class.define "mdp.Solution"
Solution.__constant = true

---@param arcs any
---@param question mdp.Question
---@param probabilities? Tensor
---@return mdp.Solution
function solutions.solve(arcs, question, probabilities)
  local answer = arcs:solve(question, probabilities)
  answer.arcs, answer.question, answer.probabilities = arcs, question, probabilities
  answer.counted, answer.visits = answer.visits, nil
  if probabilities then answer.actions = probabilities:argmax(2) end
  return setmetatable(answer, Solution)
end

--- A tensor with rows of `filler` for the states that an env's model has gained since.
---@param solution mdp.Solution
---@param rows Tensor
---@param filler number
---@return Tensor
local function padded(solution, rows, filler)
  local shape = rows.shape
  shape[1] = solution.arcs:size() - #rows
  return tensor.cat { rows, tensor.full(shape, filler, "float64") }
end

---@param solution mdp.Solution
---@param changes table
---@return mdp.Solution
local function solve_again(solution, changes)
  local probabilities = solution.probabilities and padded(solution, solution.probabilities, 0)
  return solutions.solve(solution.arcs, tables.merge(solution.question, changes), probabilities)
end

---@param solution mdp.Solution
---@param step any
---@param place string
---@return integer
local function check_step(solution, step, place)
  step = types.check(step or 1, "Count", place .. ": the step")
  local horizon = solution.question.horizon
  if horizon > 0 and step > horizon then fail("%s: the step must be from 1 to %d, got %d", place, horizon, step) end
  return step
end

--- The best action in each state at a step of the episode, which matters only within a horizon.
---@param step? Count 1 unless given
---@return Tensor
function Solution:actions_at(step)
  step = check_step(self, step, "actions_at")
  local actions = self.actions:clone()
  for _, switch in ipairs(self.switches:totable()) do
    if switch[1] > step then break end
    actions[switch[2]] = switch[3]
  end
  return actions
end

--- The value of taking each action once, and following the policy from then on. It is -inf for one that is not allowed.
---@param step? Count 1 unless given
---@return Tensor values [states, actions]
function Solution:action_values(step)
  local question, later = self.question, self.values
  local steps_after = question.horizon - check_step(self, step, "action_values")
  if question.horizon > 0 then
    later = steps_after > 0 and solve_again(self, { horizon = steps_after }).values or tensor.zeros(#later, "float64")
  end
  local worst = tensor.where(later:gt(-math.huge), later, math.huge):min():item()
  local gain = question.average and self.value or 0
  return self.arcs:action_values(padded(self, later, 0 / 0), gain, question.gamma, worst):narrow(1, 1, #self.values)
end

--- How often the policy is in each state: in an episode, discounted if the return is, or in a unit of time.
---@return Tensor
function Solution:visits()
  self.counted = self.counted or solve_again(self, { visits = true }).counted:narrow(1, 1, #self.values)
  return self.counted
end

---@package
function Solution:__tostring()
  local figure = self.question.average and "reward rate" or "return"
  return ("%s %.10g, within %.1g"):format(figure, self.value, math.max(self.high - self.value, self.value - self.low))
end

return solutions
