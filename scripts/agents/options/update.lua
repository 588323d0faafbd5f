--- The gradient of the option-critic loss (Bacon, Harb and Precup, 2017), in the n-step form of Harb and others (2018)
--- and with the mixed critic of the eigenoption-critic (Liu and others, 2017). With one option that never ends, it is
--- that of A3C (Mnih and others, 2016). docs/options.md has the loss.
---
--- It is written out by hand because a table applies each step's part in place, and the step before sees the result.
local heads = require "sojourn.agents.options.heads"

local log = math.log

--- Step j goes from `states[j]` to `states[j + 1]`, and `rows` has the heads' outputs for each state.
---@class options.Rollout
---@field states integer[]
---@field rows number[][]
---@field options integer[]
---@field actions integer[]
---@field rewards number[]
---@field gains number[] The intrinsic rewards.
---@field terminated boolean[] Whether the option ended on arrival.
---@field won boolean Whether the last step reached the goal.

--- Scratch lists. Making new ones would take much of a tabular step's time.
local chances, logs = {}, {}

--- Moves an option's logits toward the action by its advantage, and toward uniform by the entropy's weight.
---@param layout options.Heads
---@param row number[]
---@param target number[]
---@param step { option: integer, action: integer, advantage: number, entropy_weight: number, rate: number }
---@param losses table<string, number>
local function improve_policy(layout, row, target, step, losses)
  local entropy, chosen, advantage, rate = 0, step.action, step.advantage, step.rate
  heads.probabilities(layout, row, step.option, chances)
  for action = 1, 4 do
    logs[action] = log(chances[action] + 1e-300) -- a chance may underflow to 0
    entropy = entropy - chances[action] * logs[action]
  end
  local at = heads.logits(layout, step.option)
  for action = 1, 4 do
    local reinforcement = advantage * ((action == chosen and 1 or 0) - chances[action])
    local flattening = -step.entropy_weight * chances[action] * (logs[action] + entropy)
    target[at + action] = target[at + action] + rate * (reinforcement + flattening)
  end
  losses.policy_loss = losses.policy_loss - advantage * logs[chosen]
  losses.entropy = losses.entropy + entropy
end

--- What follows the rollout's last step.
---@param layout options.Heads
---@param rollout options.Rollout
---@param epsilon number
---@return number
local function bootstrap(layout, rollout, epsilon)
  local last = #rollout.actions
  if rollout.won then return 0 end
  if rollout.terminated[last] then return heads.value(layout, rollout.rows[last + 1], epsilon) end
  return rollout.rows[last + 1][rollout.options[last]]
end

--- Subtracts each step's gradient, times its rate, from `targets`, from the last step to the first.
---@param layout options.Heads
---@param settings table the experiment's options
---@param rollout options.Rollout
---@param targets number[][] a row for each state: the rollout's own rows, to update a table
---@param rates { value: number, policy: number, termination: number }
---@param losses table<string, number> sums, which are added to
return function(layout, settings, rollout, targets, rates, losses)
  local gamma, cost, mixture = settings.gamma, settings.deliberation_cost, settings.intrinsic_weight
  local future, mixed_future = bootstrap(layout, rollout, settings.epsilon), 0
  local step = { entropy_weight = settings.entropy_weight, rate = rates.policy }

  for j = #rollout.actions, 1, -1 do
    local row, next_row, target, option = rollout.rows[j], rollout.rows[j + 1], targets[j], rollout.options[j]
    local is_learned, at_goal = option <= layout.options, rollout.won and j == #rollout.actions

    if is_learned and layout.terminations and not at_goal then
      local chance, at = heads.termination(layout, next_row, option), layout.terminations + option
      local margin = next_row[option] - heads.value(layout, next_row, settings.epsilon) + cost
      targets[j + 1][at] = targets[j + 1][at] - rates.termination * chance * (1 - chance) * margin
      losses.termination_loss = losses.termination_loss + chance * margin
    end

    future = rollout.rewards[j] - (is_learned and rollout.terminated[j] and cost or 0) + gamma * future
    local advantage = future - row[option]
    target[option] = target[option] + rates.value * advantage
    losses.value_loss = losses.value_loss + advantage * advantage / 2

    if is_learned and layout.mixed then
      -- The mixed return stays within one option. Otherwise up a potential and down again would earn without end.
      local at = layout.mixed + option
      if rollout.options[j + 1] ~= option then mixed_future = at_goal and 0 or next_row[at] end
      mixed_future = mixture * rollout.gains[j] + (1 - mixture) * rollout.rewards[j] + gamma * mixed_future
      advantage = mixed_future - row[at]
      target[at] = target[at] + rates.value * advantage
      losses.mixed_value_loss = losses.mixed_value_loss + advantage * advantage / 2
    end

    if is_learned then
      step.option, step.action, step.advantage = option, rollout.actions[j], advantage
      improve_policy(layout, row, target, step, losses)
    end
  end
end
