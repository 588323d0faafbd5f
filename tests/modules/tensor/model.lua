-- Tensors as plain Lua: a shape, and a cell { value } for each element in row-major order. Views share their cells.
local model = {}

function model.count(shape)
  local count = 1
  for _, size in ipairs(shape) do
    count = count * size
  end
  return count
end

--- A copy of a list with `removed` items at `position` replaced by others.
function model.spliced(list, position, removed, ...)
  local result = { table.unpack(list, 1, position - 1) }
  table.move({ ... }, 1, select("#", ...), position, result)
  return table.move(list, position + removed, #list, #result + 1, result)
end

--- `cell_at(index)` gives the cell for each list of indices.
function model.build(shape, cell_at)
  local array = { shape = shape }
  for position = 0, model.count(shape) - 1 do
    local index, rest = {}, position
    for dimension = #shape, 1, -1 do
      index[dimension], rest = rest % shape[dimension] + 1, rest // shape[dimension]
    end
    array[position + 1] = cell_at(index)
  end
  return array
end

--- The index may be that of a shape which the array broadcasts to.
function model.cell(array, index)
  local position, extra = 0, #index - #array.shape
  for dimension, size in ipairs(array.shape) do
    position = position * size + (size == 1 and 0 or index[extra + dimension] - 1)
  end
  return array[position + 1]
end

function model.get(array, index) return model.cell(array, index)[1] end

function model.compute(shape, value_at)
  return model.build(shape, function(index) return { value_at(index) } end)
end

function model.transpose(array, first, second)
  local function swapped(list)
    local copy = { table.unpack(list) }
    copy[first], copy[second] = list[second], list[first]
    return copy
  end
  return model.build(swapped(array.shape), function(index) return model.cell(array, swapped(index)) end)
end

function model.narrow(array, dimension, start, length)
  return model.build(
    model.spliced(array.shape, dimension, 1, length),
    function(index) return model.cell(array, model.spliced(index, dimension, 1, index[dimension] + start - 1)) end
  )
end

function model.reshape(array, shape) return table.move(array, 1, #array, 1, { shape = shape }) end

function model.select(array, dimension, position)
  return model.reshape(model.narrow(array, dimension, position, 1), model.spliced(array.shape, dimension, 1))
end

function model.unsqueeze(array, dimension) return model.reshape(array, model.spliced(array.shape, dimension, 0, 1)) end

function model.expand(array, shape)
  return model.build(shape, function(index) return model.cell(array, index) end)
end

function model.broadcast(first, second)
  local shape, rank = {}, math.max(#first, #second)
  for back = 0, rank - 1 do
    local size = first[#first - back] or 1
    shape[rank - back] = size == 1 and (second[#second - back] or 1) or size
  end
  return shape
end

function model.combine(left, right, operation)
  return model.compute(
    model.broadcast(left.shape, right.shape),
    function(index) return operation(model.get(left, index), model.get(right, index)) end
  )
end

--- The values along a dimension, through an index.
function model.lane(array, dimension, index)
  local lane = {}
  for position = 1, array.shape[dimension] do
    lane[position] = model.get(array, model.spliced(index, dimension, 1, position))
  end
  return lane
end

--- Keeps the dimension, with size 1.
function model.reduce(array, dimension, reduction)
  return model.compute(
    model.spliced(array.shape, dimension, 1, 1),
    function(index) return reduction(model.lane(array, dimension, index)) end
  )
end

return model
