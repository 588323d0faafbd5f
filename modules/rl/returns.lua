--- Returns, advantages and targets. Every step has its own discount, which is 0 where an episode terminated. A time
--- limit is no termination: the value of what would have followed still counts.
local checks = require "sojourn.rl.checks"
local fail = require "sojourn.core.fail"
local native = require "sojourn.rl.native"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"
local text = require "sojourn.core.text"
local types = require "sojourn.core.types"

local resolve = require("sojourn.core.options").checker(...)

---@class sojourn.rl
local rl = {}

--- `sums[t] = terms[t] + factors[t] × sums[t + 1]`, along the first dimension.
---@param terms Operand
---@param factors Operand broadcast to the terms
---@return Tensor
function rl.discounted_sums(terms, factors) return native.discounted_sums(terms, factors) end

--- What the value after each step is worth before it: `gamma`, or by time `gamma ^ duration`.
---@param rollout { terminated: Tensor, durations: Tensor? }
---@param gamma Fraction
---@param discount? "step"|"time" by step unless given
---@return Tensor
function rl.discounts(rollout, gamma, discount)
  checks.rollout(rollout, "rl.discounts", "terminated")
  types.check(gamma, "Fraction", "rl.discounts: gamma")
  local timed = types.check(discount or "step", { "step", "time" }, "rl.discounts: discount") == "time"
    and rollout.durations
  return ((~rollout.terminated):to("float64") * (timed and gamma ^ rollout.durations or gamma))
end

--- Rewards less what their time would have earned at the mean rate. With these, the best total is the best rate.
---@param rollout { rewards: Tensor, durations: Tensor?, active: Tensor? }
---@param rate? number the rollout's own unless given
---@return Tensor rewards
---@return number rate
function rl.differential_rewards(rollout, rate)
  checks.rollout(rollout, "rl.differential_rewards", "rewards")
  local durations = (rollout.durations or tensor.ones(rollout.rewards.shape)) * (rollout.active or 1)
  local time = durations:sum():item()
  rate = rate or time > 0 and rollout.rewards:sum():item() / time or 0
  return rollout.rewards - durations * rate, rate
end

--- A rollout that is ready to learn from.
---@class rl.Steps: rl.Rollout
---@field discounts Tensor What the value after each step is worth before it.

---@class rl.prepare.options
---@field gamma Fraction The discount.
---@field discount? "step"|"time" Whether `gamma` applies to each step, or to each unit of time. Default: "step".
---@field objective? "return"|"average" For an average, the rewards become differential. Default: "return".
---@field rate? number The mean rate for that, by default the rollout's own.
---@field normalizer? nn.Module What the observations are passed through.

--- A copy of a rollout with `discounts`, and with the rewards and observations that a learner should see.
---@param rollout rl.Rollout
---@param given rl.prepare.options
---@return rl.Steps
function rl.prepare(rollout, given)
  local options, steps =
    resolve("rl.prepare", given), tables.merge(types.check(rollout, "table", "rl.prepare: the rollout"))
  steps.discounts = rl.discounts(rollout, options.gamma, options.discount)
  if options.objective == "average" then steps.rewards = rl.differential_rewards(rollout, options.rate) end
  if options.normalizer then
    steps.observations = options.normalizer(rollout.observations)
    steps.next_observations = options.normalizer(rollout.next_observations)
  end
  return steps
end

--- What the returns are worked out from. Each tensor is [steps, rows].
---@class rl.Steps.options
---@field rewards Tensor The reward of each step.
---@field discounts Tensor What the value after each step is worth before it, as `rl.discounts` gives them.
---@field ended Tensor Where an episode terminated or was truncated.
---@field next_values Tensor The values of the true successors. Where the discount is 0 they are ignored, and may be
--- NaN.

---@param name string
---@param given table
---@return table
local function checked_steps(name, given)
  local steps = resolve(name, given)
  for _, field in ipairs { "discounts", "ended", "next_values", "values" } do
    if steps[field] and not tables.equal(steps[field].shape, steps.rewards.shape) then
      fail(
        "%s: %s must have the rewards' shape %s, got %s",
        name,
        field,
        text.show(steps.rewards.shape),
        text.show(steps[field].shape)
      )
    end
  end
  steps.discounts = steps.discounts:to(steps.next_values.dtype)
  steps.next_values = tensor.where(steps.discounts:ne(0), steps.next_values:detach(), 0) -- as 0 × NaN is NaN
  steps.targets = steps.rewards:to(steps.next_values.dtype) + steps.discounts * steps.next_values
  return steps
end

---@class rl.gae.options: rl.Steps.options
---@field values Tensor The value of each step's observation.
---@field lambda Fraction How far the advantages trust the rewards over the values.

--- Generalised advantage estimation (Schulman and others, 2016).
---@param given rl.gae.options
---@return Tensor advantages
---@return Tensor returns the advantages plus the values
function rl.gae(given)
  local steps = checked_steps("rl.gae", given)
  local values = steps.values:detach()
  local advantages = native.discounted_sums(steps.targets - values, steps.discounts * steps.lambda * ~steps.ended)
  return advantages, advantages + values
end

---@class rl.n_step_returns.options: rl.Steps.options
---@field n Count The most steps whose rewards are added up.

--- The rewards of up to `n` steps and then a value. It looks past neither an episode's end nor the last step.
---@param given rl.n_step_returns.options
---@return Tensor
function rl.n_step_returns(given)
  local steps = checked_steps("rl.n_step_returns", given)
  local count, returns, next_values = #steps.rewards, steps.targets, steps.next_values
  local is_cut = steps.ended | steps.discounts:eq(0)
  for _ = 2, math.min(steps.n, count) do
    local following = tensor.cat { returns:narrow(1, 2, count - 1), next_values:narrow(1, count, 1) }
    returns = steps.targets + tensor.where(is_cut, 0, steps.discounts * (following - next_values))
  end
  return returns
end

--- The value of each row's best legal action. With `judged`, the values pick the action and `judged` says what it is
--- worth, which is double Q-learning (van Hasselt, Guez and Silver, 2016).
---@param values Tensor [..., actions]
---@param mask? Tensor
---@param judged? Tensor
---@return Tensor
function rl.greedy_values(values, mask, judged)
  local best = (mask and tensor.where(mask, values, -math.huge) or values):argmax(-1)
  return rl.chosen_values(judged or values, best)
end

--- The value of the action that each row took.
---@param values Tensor [..., actions]
---@param actions Tensor [...]
---@return Tensor
function rl.chosen_values(values, actions) return values:gather(-1, actions:unsqueeze(-1)):squeeze(-1) end

return rl
