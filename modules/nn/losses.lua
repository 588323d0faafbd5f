--- Losses. Each is a mean over all elements, or over those that `weights` keeps.
local fail = require "sojourn.core.fail"
local native = require "sojourn.nn.native"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"
local text = require "sojourn.core.text"
local types = require "sojourn.core.types"

---@class sojourn.nn
local nn = {}

--- Broadcasting [n, 1] against [n] would give a wrong loss with no error.
---@param place string
---@param values Operand
---@param other Operand
---@return Tensor values
---@return Tensor other
local function same_shape(place, values, other)
  values = tensor.as_tensor(values)
  other = tensor.as_tensor(other, values.dtype)
  if not tables.equal(values.shape, other.shape) then
    fail("%s: expected two tensors of one shape, got %s and %s", place, text.show(values.shape), text.show(other.shape))
  end
  return values, other
end

--- The mean in which each element counts by its weight, so that padding counts for nothing. It is 0 if nothing counts.
---@param values Operand
---@param weights? Operand numbers or booleans, of the same shape
---@return Tensor
function nn.weighted_mean(values, weights)
  if weights == nil then return tensor.as_tensor(values):mean() end
  values, weights = same_shape("nn.weighted_mean", values, weights)
  local total = weights:sum():item()
  return tensor.where(weights:ne(0), values * weights, 0):sum() / (total > 0 and total or 1)
end

--- The mean squared error, which is not halved.
---@param input Operand
---@param target Operand
---@param weights? Operand
---@return Tensor
function nn.mse_loss(input, target, weights)
  input, target = same_shape("nn.mse_loss", input, target)
  return nn.weighted_mean((input - target):square(), weights)
end

--- Half the squared error up to `delta`, and linear beyond.
---@param input Operand
---@param target Operand
---@param weights? Operand
---@param delta? Positive 1 unless given
---@return Tensor
function nn.huber_loss(input, target, weights, delta)
  input, target = same_shape("nn.huber_loss", input, target)
  delta = types.check(delta or 1, "Positive", "nn.huber_loss: delta")
  local errors = input - target
  local near = errors:detach():clamp(-delta, delta)
  return nn.weighted_mean(near * (errors - near / 2), weights)
end

--- The negative log-probability of each row's class.
---@param logits Operand [..., classes]
---@param classes Operand [...]; or a tensor of the logits' shape, with the chance of each class
---@param weights? Operand
---@return Tensor
function nn.cross_entropy(logits, classes, weights)
  local log_chances = native.log_softmax(logits)
  local is_spread = tensor.is_tensor(classes) and (classes --[[@as Tensor]]):dim() == log_chances:dim()
  if not (is_spread and tables.equal(classes.shape, log_chances.shape) and classes.dtype ~= "int64") then
    return -nn.weighted_mean(native.log_prob(log_chances, classes), weights)
  end
  ---@cast classes Tensor
  -- A class that is masked has no chance, and its infinity must not make a NaN.
  return -nn.weighted_mean((log_chances:masked_fill(classes:eq(0), 0) * classes):sum(-1), weights)
end

return nn
