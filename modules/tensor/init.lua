--- The tensor functions that are made of others.
local fail = require "sojourn.core.fail"
local format = require "sojourn.tensor.format"
local types = require "sojourn.core.types"

---@class sojourn.tensor
local tensor = require "sojourn.tensor.native"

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
---@param dimension? integer
---@param keepdim? boolean
---@return Tensor
function Tensor:var(dimension, keepdim)
  local count = dimension and self:size(dimension) or self:numel()
  return (self - self:mean(dimension, true)):square():sum(dimension, keepdim) / (count - 1)
end

--- The root of `var`.
---@param dimension? integer
---@param keepdim? boolean
---@return Tensor
function Tensor:std(dimension, keepdim) return self:var(dimension, keepdim):sqrt() end

--- The Euclidean length.
---@param dimension? integer
---@param keepdim? boolean
---@return Tensor
function Tensor:norm(dimension, keepdim) return self:square():sum(dimension, keepdim):sqrt() end

---@param dimension integer
---@param keepdim? boolean
---@return Tensor
function Tensor:logsumexp(dimension, keepdim)
  local largest = self:detach():max(types.check(dimension, "integer", "logsumexp: the dimension"), true)
  largest = tensor.where(largest:isfinite(), largest, 0)
  local result = (self - largest):exp():sum(dimension, true):log() + largest
  return keepdim and result or result:squeeze(dimension)
end

--- Sorts along the last dimension.
---@param descending? boolean
---@return Tensor values
---@return Tensor indices
function Tensor:sort(descending)
  local order = self:argsort(descending)
  return self:gather(-1, order), order
end

---@param dimension? integer
---@param keepdim? boolean
---@return Tensor
function Tensor:any(dimension, keepdim) return self:ne(0):sum(dimension, keepdim):gt(0) end

---@param dimension? integer
---@param keepdim? boolean
---@return Tensor
function Tensor:all(dimension, keepdim) return self:eq(0):sum(dimension, keepdim):eq(0) end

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
