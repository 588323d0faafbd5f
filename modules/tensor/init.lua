--- The tensor functions that are made of others.
local fail = require "sojourn.core.fail"
local format = require "sojourn.tensor.format"
local types = require "sojourn.core.types"

---@class sojourn.tensor
local tensor = require "sojourn.tensor.arranging"

---@class Tensor
local Tensor = tensor.methods
tensor.metatable.__tostring = format

--- What puts the tape's switch back, for each of its two settings.
local RESTORE = {}
for _, flag in ipairs { true, false } do
  RESTORE[flag] = setmetatable({}, { __close = function() tensor.set_grad_enabled(flag) end })
end

--- Calls `body` with nothing recorded on the tape, and returns its results.
---@param body function
---@param ... any its arguments
---@return any ...
function tensor.no_grad(body, ...)
  if not body then return fail("tensor.no_grad: expected a function to call, got nothing") end
  local _ <close> = RESTORE[tensor.set_grad_enabled(false)]
  return body(...)
end

--- A tensor as it is, or else a new one.
---@param data Operand
---@param dtype? DType of a new one
---@return Tensor
function tensor.as_tensor(data, dtype)
  return tensor.is_tensor(data) and data --[[@as Tensor]] or tensor.new(data, dtype)
end

--- A new tensor with another's shape and dtype, and one value everywhere.
---@param like Tensor
---@param value number|boolean
---@param dtype? DType in place of the other's
---@return Tensor
function tensor.full_like(like, value, dtype)
  return tensor.full(types.check(like, "Tensor", "the tensor to be like").shape, value, dtype or like.dtype)
end

--- A new tensor of zeros with another's shape and dtype.
---@param like Tensor
---@param dtype? DType
---@return Tensor
function tensor.zeros_like(like, dtype) return tensor.full_like(like, 0, dtype) end

--- A new tensor of ones with another's shape and dtype.
---@param like Tensor
---@param dtype? DType
---@return Tensor
function tensor.ones_like(like, dtype) return tensor.full_like(like, 1, dtype) end

--- So many evenly spaced numbers from `first` to `last`, both included.
---@param first number
---@param last number
---@param count Count
---@param dtype? DType
---@return Tensor
function tensor.linspace(first, last, count, dtype)
  local shares = tensor.range(0, types.check(count, "Count", "tensor.linspace: the count") - 1):to("float64")
    / math.max(1, count - 1)
  return ((1 - shares) * first + shares * last):to(dtype or "float32")
end

--- The identity matrix.
---@param size integer
---@param dtype? DType
---@return Tensor
function tensor.eye(size, dtype)
  return tensor.one_hot(tensor.range(1, types.check(size, "Natural", "tensor.eye: the size")), size, dtype)
end

--- Adds a last dimension of `count` elements, with a 1 at each index.
---@param indices Operand
---@param count integer
---@param dtype? DType
---@return Tensor
function tensor.one_hot(indices, count, dtype)
  local column = tensor.as_tensor(indices):unsqueeze(-1)
  local shape = column.shape
  shape[#shape] = count
  return tensor.zeros(shape, dtype):scatter(-1, column, tensor.ones(column.shape, dtype))
end

--- Joins the dimensions from `first` on, by default all.
---@param first? integer
---@return Tensor
function Tensor:flatten(first)
  if first == nil then return self:reshape(self:numel()) end
  local shape, size = self.shape, self:size(first)
  first = first < 0 and #shape + 1 + first or first
  while #shape > first do
    size = size * table.remove(shape)
  end
  shape[first] = size
  return self:reshape(shape)
end

--- The sample variance, which divides by n - 1.
---@param dimension? Dimensions
---@param keepdim? boolean
---@return Tensor
function Tensor:var(dimension, keepdim)
  local squares = (self - self:mean(dimension, true)):square():sum(dimension, keepdim)
  return squares / (self:numel() // math.max(1, squares:numel()) - 1)
end

--- The sample standard deviation, which is the square root of `var`.
---@param dimension? Dimensions
---@param keepdim? boolean
---@return Tensor
function Tensor:std(dimension, keepdim) return self:var(dimension, keepdim):sqrt() end

--- The Euclidean length.
---@param dimension? Dimensions
---@param keepdim? boolean
---@return Tensor
function Tensor:norm(dimension, keepdim) return self:square():sum(dimension, keepdim):sqrt() end

---@param values Tensor
---@param method "max"|"min"
---@param dimension? Dimensions
---@param keepdim? boolean
---@return Tensor
local function extreme(values, method, dimension, keepdim)
  if type(dimension) ~= "table" then return (values[method](values, dimension, keepdim)) end
  for _, each in ipairs(dimension) do
    values = values[method](values, each, true)
  end
  return values:reshape(values:detach():sum(dimension, keepdim).shape)
end

--- The largest element over some dimensions, without its position. Of equals, the first gets the gradient.
---@param dimension? Dimensions
---@param keepdim? boolean
---@return Tensor
function Tensor:amax(dimension, keepdim) return extreme(self, "max", dimension, keepdim) end

--- The smallest element over some dimensions, without its position. Of equals, the first gets the gradient.
---@param dimension? Dimensions
---@param keepdim? boolean
---@return Tensor
function Tensor:amin(dimension, keepdim) return extreme(self, "min", dimension, keepdim) end

--- The logarithm of the sum of the exponentials over some dimensions, worked out so that it does not overflow.
---@param dimension Dimensions
---@param keepdim? boolean
---@return Tensor
function Tensor:logsumexp(dimension, keepdim)
  local largest = self:detach():amax(types.check(dimension, "integer|integer[]", "logsumexp: the dimension"), true)
  largest = tensor.where(largest:isfinite(), largest, 0)
  local logarithms = (self - largest):exp():sum(dimension, keepdim):log()
  return logarithms + largest:reshape(logarithms.shape)
end

--- x times the chance that a standard normal number is below x (Hendrycks and Gimpel, 2016).
---@return Tensor
function Tensor:gelu() return self * self:ndtr() end

--- x times its sigmoid.
---@return Tensor
function Tensor:silu() return self * self:sigmoid() end

--- Each element, or some share of it where it is negative.
---@param negative_slope? number 0.01 unless given
---@return Tensor
function Tensor:leaky_relu(negative_slope) return tensor.where(self:gt(0), self, self * (negative_slope or 0.01)) end

--- Each element, or its `expm1` where it is negative.
---@return Tensor
function Tensor:elu() return tensor.where(self:gt(0), self, self:minimum(0):expm1()) end

--- 1 over the square root.
---@return Tensor
function Tensor:rsqrt() return 1 / self:sqrt() end

--- Whether each element is NaN.
---@return Tensor
function Tensor:isnan() return self:ne(self) end

--- Sorts along the last dimension.
---@param descending? boolean
---@return Tensor values
---@return Tensor indices
function Tensor:sort(descending)
  local order = self:argsort(descending)
  return self:gather(-1, order), order
end

--- Whether any element is true, over some dimensions or by default over everything.
---@param dimension? Dimensions
---@param keepdim? boolean
---@return Tensor
function Tensor:any(dimension, keepdim) return self:ne(0):sum(dimension, keepdim):gt(0) end

--- Whether every element is true, over some dimensions or by default over everything.
---@param dimension? Dimensions
---@param keepdim? boolean
---@return Tensor
function Tensor:all(dimension, keepdim) return self:eq(0):sum(dimension, keepdim):eq(0) end

--- Whether each element is neither infinite nor NaN.
---@return Tensor
function Tensor:isfinite() return self:gt(-math.huge) & self:lt(math.huge) end

--- Whether the shapes and all the elements are the same.
---@param other Operand
---@return boolean
function Tensor:equal(other)
  other = tensor.as_tensor(other, self.dtype)
  return table.concat(self.shape, " ") == table.concat(other.shape, " ") and self:eq(other):all():item()
end

return tensor
