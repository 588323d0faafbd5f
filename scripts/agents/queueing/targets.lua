--- Value targets by the approximating martingale process (Dai and Gluzman, 2022). With ζ the present value function,
--- b the cost that is taken off each step, and P ζ the exact expectation of ζ after a step:
---
---     δ(t) = cost(t) - b + γ P ζ(t) - ζ(t)      S(t) = δ(t) + γ λ S(t + 1)      target(t) = ζ(t) + S(t)
---
--- Where ζ is exact, δ is 0 whatever happens next, so the targets have no noise. With the sampled ζ(t + 1) in place
--- of P ζ(t) this is GAE, and with ζ = 0 and λ = 1 the plain sum of costs.
local sojourn = require "sojourn"
local nn, rl, tensor = sojourn.nn, sojourn.rl, sojourn.tensor

local targets = {}

--- Each tensor is [decisions, runs].
---@class queueing.Steps
---@field visits Tensor The row of each state in the rollout.
---@field costs Tensor
---@field values Tensor ζ, which is 0 at the empty state.
---@field expected Tensor P ζ
---@field weights Tensor The steps that each decision stands for in a mean; 0 for one that is no sample.
---@field empty Tensor Whether the state is the empty one.
---@field emptied Tensor Whether the next one is.
---@field moving? Tensor The chance p that a step moves a job, where the other steps are left out.
---@field lambda? number λ, for these values.
---@field running? Tensor False after the end of a run.

--- A function from terms to their sums S. A state that is left with the chance p repeats its term until then:
--- S(t) = (δ(t) + decay p S(t + 1)) / (1 - decay (1 - p)).
---@param steps queueing.Steps
---@param decay number
---@param cut boolean whether sums stop before the empty state
---@return fun(terms: Tensor): Tensor
local function summing(steps, decay, cut)
  local moving = steps.moving or tensor.ones(steps.costs.shape, steps.costs.dtype)
  local staying = cut and (1 - moving) * ~steps.empty or 1 - moving
  local repeats = (steps.running and steps.running:to("float32") or 1) / (1 - staying * decay)
  local factors = (moving * repeats * decay):to("float64")
  if cut then factors:mul_(~steps.emptied) end
  return function(terms) return rl.discounted_sums(terms * repeats, factors) end
end

--- The long-run cost, from whole cycles if `by_cycles` and there are any.
---@param steps queueing.Steps
---@param by_cycles? boolean
---@return number
function targets.mean_cost(steps, by_cycles)
  local weights = steps.weights
  if by_cycles and (steps.empty * weights):any():item() then
    weights = weights * steps.empty:to("float32"):cumsum(1):gt(0)
  end
  return (steps.costs * weights):sum():item() / weights:sum():item()
end

---@class queueing.targets.options
---@field gamma Fraction
---@field lambda Fraction
---@field cut boolean Whether sums stop before the empty state, where the value is known to be 0.
---@field cost_offset "mean"|"discounted"|"root" b is the mean cost; or 1 - γ times the discounted cost from the empty
--- state; or what makes the sums S average 0, over the empty state's if they are cut.

---@param steps queueing.Steps
---@param options queueing.targets.options
---@return Tensor targets
---@return number offset b
function targets.compute(steps, options)
  local gamma, sum = options.gamma, summing(steps, options.gamma * options.lambda, options.cut)
  local at_empty = options.cut and (steps.empty * steps.weights):any():item() and steps.empty * steps.weights
  local offset = targets.mean_cost(steps, gamma == 1)
  if options.cost_offset == "discounted" and at_empty and gamma < 1 then
    offset = (1 - gamma) * nn.weighted_mean(summing(steps, gamma, false)(steps.costs), at_empty):item()
  end
  local sums = sum(steps.costs - offset + (steps.expected * gamma - steps.values))
  if options.cost_offset == "root" then
    local weights, lengths = at_empty or steps.weights, sum(tensor.ones(sums.shape))
    local excess = (sums * weights):sum():item() / (lengths * weights):sum():item()
    offset, sums = offset + excess, sums - lengths * excess
  end
  return steps.values + sums, offset
end

return targets
