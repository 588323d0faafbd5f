--- Policy losses. `weights`, where given, say which samples count.
local native = require "sojourn.rl.native"
local nn = require "sojourn.nn"
local tensor = require "sojourn.tensor"

---@class sojourn.rl
local rl = {}

--- Advantages with mean 0 and deviation 1. One sample alone becomes 0.
---@param advantages Tensor
---@param weights? Tensor booleans
---@return Tensor
function rl.standardize(advantages, weights)
  local count = weights and weights:sum():item() or advantages:numel()
  local centered = advantages - nn.weighted_mean(advantages, weights):item()
  local variance = nn.weighted_mean(centered:square(), weights):item() * count / math.max(1, count - 1)
  return centered * (1 / (math.sqrt(variance) + 1e-8))
end

--- PPO's clipped objective, as a loss (Schulman and others, 2017).
---@param ratios Tensor of each action's probability now to what it was when it was taken
---@param advantages Tensor which get no gradient
---@param clip number
---@param weights? Tensor
---@return Tensor
function rl.clipped_loss(ratios, advantages, clip, weights)
  return nn.weighted_mean(native.clipped_loss(ratios, advantages, clip), weights)
end

--- How far a policy has moved.
---@param ratios Tensor
---@param clip number
---@param weights? Tensor
---@return number kl the mean of ratio - 1 - ln ratio, which estimates the Kullback-Leibler divergence
---@return number clip_fraction the share of ratios outside 1 ± clip
function rl.policy_change(ratios, clip, weights)
  local excess = ratios:detach() - 1
  local outside = excess:abs():gt(clip):to(excess.dtype)
  return nn.weighted_mean(excess - excess:log1p(), weights):item(), nn.weighted_mean(outside, weights):item()
end

--- The share of the returns' variance that the values account for.
---@param values Tensor
---@param returns Tensor
---@return number
function rl.explained_variance(values, returns)
  return 1 - tensor.no_grad(function() return (returns - values):var():item() / returns:var():item() end)
end

return rl
