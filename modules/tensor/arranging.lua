--- The tensor functions that pick, cut and reorder elements.
local fail = require "sojourn.core.fail"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"
local types = require "sojourn.core.types"

---@class sojourn.tensor
local tensor = require "sojourn.tensor.native"

---@class Tensor
local Tensor = tensor.methods

--- A view whose dimensions are these of its own, in this order.
---@param ... integer|integer[]
---@return Tensor
function Tensor:permute(...)
  local wanted = types.check(type(...) == "table" and ... or { ... }, "integer[]", "permute: the dimensions")
  local rank, view, order = self:dim(), self, tensor.range(1, self:dim()):totable()
  for place = 1, math.max(rank, #wanted) do
    local dimension = wanted[place] and (wanted[place] < 0 and rank + 1 + wanted[place] or wanted[place])
    local found = tables.find(order, dimension or 0) or 0
    if found < place then fail("permute: expected each of the %d dimensions once, got %s", rank, text.show(wanted)) end
    if found ~= place then view = view:transpose(place, found) end
    order[place], order[found] = order[found], order[place]
  end
  return view
end

--- Views of consecutive parts, each of one size, of which the last may be smaller, or of the sizes in a list.
---@param sizes Count|Natural[]
---@param dimension? integer the first unless given
---@return Tensor[]
function Tensor:split(sizes, dimension)
  local length, parts, first = self:size(dimension or 1), {}, 1
  sizes = types.check(sizes, "Count|Natural[]", "split: the sizes")
  for index = 1, type(sizes) == "table" and #sizes or math.ceil(length / sizes) do
    local size = type(sizes) == "table" and sizes[index] or math.min(sizes --[[@as integer]], length + 1 - first)
    if first + size <= length + 1 then parts[index] = self:narrow(dimension or 1, first, size) end
    first = first + size
  end
  if first ~= length + 1 then fail("split: the sizes %s must add up to %d", text.show(sizes), length) end
  return parts
end

--- Splits it as `split` does, into at most `count` parts of about one size.
---@param count Count
---@param dimension? integer
---@return Tensor[]
function Tensor:chunk(count, dimension)
  local size = math.ceil(self:size(dimension or 1) / types.check(count, "Count", "chunk: the count"))
  return self:split(math.max(1, size), dimension)
end

--- Views of each slice along a dimension, without that dimension.
---@param dimension? integer the first unless given
---@return Tensor[]
function Tensor:unbind(dimension)
  local slices = {}
  for index = 1, self:size(dimension or 1) do
    slices[index] = self:select(dimension or 1, index)
  end
  return slices
end

--- A dimension counted from the front.
---@param values Tensor
---@param dimension integer
---@param place string
---@return integer
local function from_front(values, dimension, place)
  values:size(types.check(dimension, "integer", place .. ": the dimension"))
  return dimension < 0 and values:dim() + 1 + dimension or dimension
end

--- The same elements with one dimension as several. One of the sizes may be -1.
---@param dimension integer
---@param sizes integer[]
---@return Tensor
function Tensor:unflatten(dimension, sizes)
  local shape, place = self.shape, from_front(self, dimension, "unflatten")
  local before, after = { table.unpack(shape, 1, place - 1) }, { table.unpack(shape, place + 1) }
  return self:reshape(tables.join(before, types.check(sizes, "integer[]", "unflatten: the sizes"), after))
end

--- Picks elements as `gather` does, with an index that broadcasts in the other dimensions.
---@param index Operand
---@param dimension integer
---@return Tensor
function Tensor:take_along_dim(index, dimension)
  index = tensor.is_tensor(index) and index or tensor.new(index, "float64") --[[@as Tensor]]
  local shape, place = self.shape, from_front(self, dimension, "take_along_dim")
  if index:dim() ~= #shape then
    fail("take_along_dim: the index must have %d dimensions, got shape %s", #shape, text.show(index.shape))
  end
  shape[place] = index:size(place)
  return self:gather(place, index:expand(shape))
end

--- A copy in which each slice along a dimension comes so many times in a row.
---@param count Count
---@param dimension integer
---@return Tensor
function Tensor:repeat_interleave(count, dimension)
  local length = self:size(from_front(self, dimension, "repeat_interleave"))
  types.check(count, "Count", "repeat_interleave: the count")
  return self:index_select(
    dimension,
    tensor.range(1, length):unsqueeze(2):expand(length, count):reshape(length * count)
  )
end

--- The square matrix that has a vector as its diagonal, or the diagonal of a matrix.
---@return Tensor
function Tensor:diag()
  if self:dim() == 1 then return self:expand(#self, #self):masked_fill(~tensor.eye(#self, "bool"), 0) end
  if self:dim() ~= 2 then fail("diag: expected a vector or a matrix, got shape %s", text.show(self.shape)) end
  local length = math.min(#self, self:size(2))
  return self:narrow(1, 1, length):gather(2, tensor.range(1, length):unsqueeze(2)):squeeze(2)
end

--- The largest elements along a dimension, from the largest. Of equals the first comes first.
---@param count Natural
---@param dimension? integer the last unless given
---@param largest? boolean false for the smallest
---@return Tensor values
---@return Tensor indices
function Tensor:topk(count, dimension, largest)
  dimension = dimension or -1
  if types.check(count, "Natural", "topk: the count") > self:size(dimension) then
    fail("topk: there are only %d elements to take %d from", self:size(dimension), count)
  end
  local order = self:transpose(dimension, -1):argsort(largest ~= false):narrow(-1, 1, count):transpose(dimension, -1)
  return self:gather(dimension, order), order
end

--- A copy with the order of one dimension turned round.
---@param dimension integer
---@return Tensor
function Tensor:flip(dimension)
  local length = self:size(types.check(dimension, "integer", "flip: the dimension"))
  return self:index_select(dimension, tensor.range(length, 1, -1))
end

---@param mask Operand
---@param place string
---@return Tensor
local function checked_mask(mask, place)
  mask = tensor.is_tensor(mask) and mask or tensor.new(mask, "bool") --[[@as Tensor]]
  if mask.dtype ~= "bool" then fail("%s: the mask must be bool, got %s", place, mask.dtype) end
  return mask
end

--- A copy with a value wherever the mask, which broadcasts, is true.
---@param mask Operand
---@param value Operand
---@return Tensor
function Tensor:masked_fill(mask, value)
  local filling = tensor.is_tensor(value) and value or tensor.new(value, self.dtype)
  return tensor.where(checked_mask(mask, "masked_fill"):expand(self.shape), filling, self)
end

--- How far each element of the last two dimensions is above the diagonal.
---@param matrices Tensor
---@return Tensor
local function heights_of(matrices)
  return tensor.range(1, matrices:size(-1)) - tensor.range(1, matrices:size(-2)):unsqueeze(2)
end

--- A copy with zeros above a diagonal of the last two dimensions.
---@param diagonal? integer counted upwards from the main one, which is 0
---@return Tensor
function Tensor:tril(diagonal) return self:masked_fill(heights_of(self):gt(diagonal or 0), 0) end

--- A copy with zeros below a diagonal of the last two dimensions.
---@param diagonal? integer
---@return Tensor
function Tensor:triu(diagonal) return self:masked_fill(heights_of(self):lt(diagonal or 0), 0) end

--- A tensor with the dimensions that a key covers made one, and the positions there that the key picks.
---@param values Tensor
---@param key Operand
---@return Tensor rows
---@return Tensor positions
local function rows_at(values, key)
  key = tensor.is_tensor(key) and key or tensor.new(key, "float64") --[[@as Tensor]]
  if key.dtype ~= "bool" then return values, key end
  local shape = values.shape
  if not tables.equal(key.shape, { table.unpack(shape, 1, key:dim()) }) then
    fail("a mask of shape %s does not fit the first dimensions of %s", text.show(key.shape), text.show(shape))
  end
  return values:reshape { key:numel(), table.unpack(shape, key:dim() + 1) }, key:reshape(key:numel()):nonzero()
end

--- What `self[key]` gives for a key that is a tensor: a copy of the rows that it numbers or, for a bool key, of those
--- where it is true. A bool key may cover several of the first dimensions, which become one.
---@param key Operand
---@return Tensor
function Tensor:index(key)
  local rows, positions = rows_at(self, key)
  return rows:index_select(1, positions)
end

--- What `self[key] = values` does: it writes the values, which broadcast, to the rows that `index` would give.
---@param key Operand
---@param values Operand
---@return Tensor
function Tensor:index_put_(key, values)
  local rows, positions = rows_at(self, key)
  local element = { table.unpack(rows.shape, 2) }
  local given = tensor.is_tensor(values) and (values --[[@as Tensor]]):to(self.dtype) or tensor.new(values, self.dtype)
  local source =
    given:expand(tables.join(positions.shape, element)):reshape(tables.join({ positions:numel() }, element))
  local places = positions:reshape(tables.join({ positions:numel() }, tables.map(element, function() return 1 end)))
  return self:copy_(rows:scatter(1, places:expand(source.shape), source):reshape(self.shape))
end

return tensor
