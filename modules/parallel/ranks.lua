--- The processes of one `mpirun`. All must make the same exchanges in the same order; if they do not, that is an error
--- and no hang. Outside `mpirun` there is one rank, and each function works on that.
local launcher = require "sojourn.parallel.launcher"
local native = require "sojourn.parallel.ranks.native"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"
local types = require "sojourn.core.types"

---@class sojourn.parallel
local parallel = {}

--- This process's number. It counts from 1, so it is MPI's rank plus 1.
---@return integer
function parallel.rank() return launcher.rank end

--- The number of ranks.
---@return integer
function parallel.size() return launcher.size end

--- One rank's values, on every rank. The others pass a tensor of the same shape and dtype.
---@param values Operand
---@param root? Count 1 unless given
---@return Tensor
function parallel.broadcast(values, root) return native.broadcast(values, root or 1) end

--- The ranks' values combined element by element, on every rank. A NaN on any rank gives NaN.
---@param values Operand
---@param reduction? "sum"|"mean"|"max"|"min" the sum unless given
---@return Tensor
function parallel.all_reduce(values, reduction)
  types.check(reduction or "sum", '"sum"|"mean"|"max"|"min"', "parallel.all_reduce: the reduction")
  if reduction == "mean" then return native.all_reduce(values, "sum") / launcher.size end
  local own = tensor.as_tensor(values, "float64")
  local combined = native.all_reduce(own, reduction or "sum")
  if (reduction == "max" or reduction == "min") and own.dtype:find("^float") then
    -- MPI keeps a NaN or drops it, according to the order in which it happens to compare.
    return tensor.where(native.all_reduce(own:ne(own), "max"), 0 / 0, combined)
  end
  return combined
end

--- The ranks' values along a new first dimension, on every rank.
---@param values Operand
---@return Tensor
function parallel.gather(values)
  local own = tensor.as_tensor(values, "float64")
  native.broadcast(own:unsqueeze(1):narrow(1, 1, 0), 1) -- no elements, but it checks that shapes and dtypes agree
  return tensor.stack(
    tables.map(native.gather(own:tobytes()), function(bytes) return tensor.frombytes(bytes, own.shape, own.dtype) end)
  )
end

return parallel
