--- The gradient of the experiment's loss, worked out by hand. It is faster than the tape, many times so for a table,
--- which applies each step's part in place so that the step before sees the result.
local heads = require "sojourn.agents.options.heads"
local sojourn = require "sojourn"
local tensor = sojourn.tensor

local fast_step = {}

local log, exp = math.log, math.exp

--- Scratch lists. Making new ones would take much of a step's time.
local chances, logs = {}, {}

--- Subtracts each step's gradient, times its rate, from `targets`, from the last step to the first.
---@param layout options.Heads
---@param settings table
---@param rollout options.Rollout
---@param targets number[][] a row for each state: the rollout's own rows, to update a table
---@param rates { value: number, policy: number, termination: number }
---@param losses table<string, number> sums, which are added to
function fast_step.apply(layout, settings, rollout, targets, rates, losses)
  local gamma, cost, mixture = settings.gamma, settings.deliberation_cost, settings.intrinsic_weight
  local value_rate, policy_rate, entropy_weight = rates.value, rates.policy, settings.entropy_weight
  local rows, options, moves, last = rollout.rows, rollout.options, layout.moves, #rollout.actions
  local future, mixed_future = heads.bootstrap(layout, rollout, settings.epsilon), 0

  for j = last, 1, -1 do
    local row, next_row, target, option, reward = rows[j], rows[j + 1], targets[j], options[j], rollout.rewards[j]
    local is_learned, at_goal = option <= layout.options, j == last and rollout.won

    if is_learned and layout.terminations and not at_goal then
      local at, next_target = layout.terminations + option, targets[j + 1]
      local chance = 1 / (1 + exp(-next_row[at]))
      local margin = next_row[option] - heads.value(layout, next_row, settings.epsilon) + cost
      next_target[at] = next_target[at] - rates.termination * chance * (1 - chance) * margin
      losses.termination_loss = losses.termination_loss + chance * margin
    end

    future = reward - (is_learned and rollout.terminated[j] and cost or 0) + gamma * future
    local advantage = future - row[option]
    target[option] = target[option] + value_rate * advantage
    losses.value_loss = losses.value_loss + advantage * advantage / 2

    if is_learned and layout.mixed then
      local at = layout.mixed + option
      if options[j + 1] ~= option then mixed_future = at_goal and 0 or next_row[at] end
      mixed_future = mixture * rollout.gains[j] + (1 - mixture) * reward + gamma * mixed_future
      advantage = mixed_future - row[at]
      target[at] = target[at] + value_rate * advantage
      losses.mixed_value_loss = losses.mixed_value_loss + advantage * advantage / 2
    end

    if is_learned then -- the logits move toward the action by its advantage, and toward uniform by the entropy's weight
      local entropy, chosen, at = 0, rollout.actions[j], heads.logits(layout, option)
      heads.probabilities(layout, row, option, chances)
      for move = 1, moves do
        local logarithm = log(chances[move] + 1e-300) -- a chance may underflow to 0
        logs[move], entropy = logarithm, entropy - chances[move] * logarithm
      end
      for move = 1, moves do
        local chance = chances[move]
        local reinforcement = advantage * ((move == chosen and 1 or 0) - chance)
        local flattening = entropy_weight * chance * (logs[move] + entropy)
        target[at + move] = target[at + move] + policy_rate * (reinforcement - flattening)
      end
      losses.policy_loss, losses.entropy = losses.policy_loss - advantage * logs[chosen], losses.entropy + entropy
    end
  end
end

--- With these rates, `apply` leaves the gradient itself in rows of zeros.
local GRADIENT = { value = -1, policy = -1, termination = -1 }

--- The gradient with respect to each of a rollout's rows.
---@param layout options.Heads
---@param settings table
---@param rollout options.Rollout
---@param losses table<string, number> sums, which are added to
---@return number[][]
function fast_step.gradient(layout, settings, rollout, losses)
  local gradient = tensor.zeros({ #rollout.rows, layout.width }):totable()
  fast_step.apply(layout, settings, rollout, gradient, GRADIENT, losses)
  return gradient
end

--- Whether this is a loss's gradient, on random rollouts. It does not once either has been edited.
---@param loss options.Loss
---@param layout options.Heads
---@param settings table
---@return boolean
function fast_step.follows(loss, layout, settings)
  local rng, losses = sojourn.random.new(1), heads.no_losses(layout)
  for trial = 1, 20 do
    local steps = rng:integer(6)
    local rollout = { won = trial % 2 == 0, options = {}, terminated = {} }
    rollout.rows = rng:normal({ steps + 1, layout.width }, "float64"):totable()
    rollout.states, rollout.actions =
      tensor.range(1, steps + 1):totable(), rng:integer(1, layout.moves, { steps }):totable()
    rollout.rewards, rollout.gains = rng:normal({ steps }):totable(), rng:normal({ steps }):totable()
    for j = 1, steps do
      local option = (j == 1 or rollout.terminated[j - 1]) and rng:integer(layout.choices) or rollout.options[j - 1]
      local may_end = layout.terminations ~= nil and not (rollout.won and j == steps)
      rollout.options[j], rollout.terminated[j] = option, may_end and (option > layout.options or rng:bernoulli(0.4))
    end
    local outputs = tensor.new(rollout.rows, "float64"):requires_grad_()
    loss(layout, settings, outputs, rollout):backward()
    local errors = (outputs.grad - fast_step.gradient(layout, settings, rollout, losses)):abs()
    if not errors:le(1e-9 * (1 + outputs.grad:abs())):all():item() then return false end
  end
  return true
end

return fast_step
