-- Random operations on random views, beside the same on a model. The values are small whole numbers, which every dtype
-- holds exactly. SEED and ROUNDS choose other cases, and more.
local model = require "tests.modules.tensor.model"
local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"
local tensor, random, spliced = sojourn.tensor, math.random, model.spliced

local SEED, CASES = tonumber(os.getenv("SEED") or 1), 200 * tonumber(os.getenv("ROUNDS") or 1)
local DTYPES = { "bool", "int64", "float32", "float64" } -- in order of promotion

local function pick(list) return list[random(#list)] end
local function as_number(value) return value == true and 1 or value or 0 end

local function random_shape(least_rank)
  local shape = {}
  for dimension = 1, random(least_rank or 0, 4) do
    shape[dimension] = pick { 1, 1, 2, 2, 3, 3, 4, random(0, 1) * (dimension > 2 and 2 or 11) }
  end
  return shape
end

--- A tensor and its model.
local function packed(shape, dtype, low, high)
  local array = model.compute(
    shape,
    function() return dtype == "bool" and random(0, 1) or random(low or -4, high or 4) end
  )
  return tensor.new(tables.pluck(array, 1), dtype):reshape(shape), array
end

--- The same, but often with gaps in its memory or with its dimensions swapped there.
local function strided(shape, dtype, low, high)
  if #shape == 0 or random(3) == 1 then return packed(shape, dtype, low, high) end
  local first, second = random(#shape), random(#shape)
  local stored = spliced(spliced(shape, first, 1, shape[second]), second, 1, shape[first] + 2)
  local values, array = packed(stored, dtype, low, high)
  return values:narrow(second, 2, shape[first]):transpose(first, second),
    model.transpose(model.narrow(array, second, 2, shape[first]), first, second)
end

--- A shape that broadcasts to another.
local function shrunk(shape)
  return tables.map({ table.unpack(shape, random(#shape + 1)) }, function(size) return random(3) == 1 and 1 or size end)
end

local function random_view(values, array)
  local shape = array.shape
  if #shape == 0 or random(6) == 1 and #shape < 6 then
    local dimension = random(#shape + 1)
    return values:unsqueeze(dimension), model.unsqueeze(array, dimension)
  end
  local dimension, other, kind = random(#shape), random(#shape), random(3)
  local size = shape[dimension]
  if kind == 1 then return values:transpose(dimension, other - #shape - 1), model.transpose(array, dimension, other) end
  if kind == 2 and size > 0 then
    local position = random(size)
    return values:select(dimension, position), model.select(array, dimension, position)
  end
  local length = random(math.min(size, random(0, 5)), size)
  local start = random(size - length + 1)
  return values:narrow(dimension, start, length), model.narrow(array, dimension, start, length)
end

local function agree(array, values, what)
  local listed = tables.map(values:flatten():totable(), as_number)
  local same = tables.equal(array.shape, values.shape)
  for position, cell in ipairs(array) do
    local expected, got = as_number(cell[1]), listed[position]
    same = same and (expected == got or expected ~= expected and got ~= got or math.abs(expected - got) < 1e-5)
  end
  if same then return end
  local expected = text.show(array.shape) .. " of " .. text.show(tables.pluck(array, 1))
  error(("%s: expected %s, got %s of %s"):format(what, expected, text.show(values.shape), text.show(listed)), 2)
end

local function property(name, case)
  it(name, function()
    math.randomseed(SEED)
    for _ = 1, CASES do
      case(pick(DTYPES))
    end
  end)
end

local function sum(lane)
  local total = 0
  for _, value in ipairs(lane) do
    total = total + value
  end
  return total
end

local function largest(lane) return math.max(table.unpack(lane)) end
local function smallest(lane) return math.min(table.unpack(lane)) end

local BINARY = {
  add = function(a, b) return a + b end,
  sub = function(a, b) return a - b end,
  mul = function(a, b) return a * b end,
  div = function(a, b) return a / b end,
  minimum = math.min,
  maximum = math.max,
  eq = function(a, b) return a == b end,
  ne = function(a, b) return a ~= b end,
  lt = function(a, b) return a < b end,
  le = function(a, b) return a <= b end,
  gt = function(a, b) return a > b end,
  ge = function(a, b) return a >= b end,
  logical_and = function(a, b) return a ~= 0 and b ~= 0 end,
  logical_or = function(a, b) return a ~= 0 or b ~= 0 end,
}

local REDUCTIONS = {
  sum = sum,
  mean = function(lane) return sum(lane) / #lane end,
  any = function(lane)
    return #tables.filter(lane, function(value) return value ~= 0 end) > 0
  end,
  all = function(lane) return not tables.find(lane, 0) end,
  norm = function(lane)
    return math.sqrt(sum(tables.map(lane, function(value) return value * value end)))
  end,
  max = largest,
  min = smallest,
  argmax = function(lane) return tables.find(lane, largest(lane)) end,
  argmin = function(lane) return tables.find(lane, smallest(lane)) end,
}

describe("a tensor, like its model,", function()
  property("shows the same through any chain of views, and writes through them", function(dtype)
    local base, whole = packed(random_shape(), dtype)
    local values, array = base, whole
    for _ = 1, random(4) do
      values, array = random_view(values, array)
      agree(array, values, "a view")
    end
    agree(model.reshape(array, { #array }), values:reshape(-1), "reshape")
    agree(array, tensor.frombytes(values:tobytes(), values.shape, dtype), "bytes")
    agree(
      model.expand(array, { 2, table.unpack(array.shape) }),
      values:expand { 2, table.unpack(array.shape) },
      "expand"
    )
    values:fill_(1)
    for _, cell in ipairs(array) do
      cell[1] = 1
    end
    agree(whole, base, "the base")
  end)

  property("broadcasts, between any two dtypes", function(dtype)
    local shape, name = random_shape(), pick(tables.sorted_keys(BINARY))
    local left, left_array = strided(shrunk(shape), dtype)
    local right, right_array = strided(shrunk(shape), pick(DTYPES))
    agree(model.combine(left_array, right_array, BINARY[name]), left[name](left, right), name)

    local divisor, divisors =
      strided(shrunk(shape), pick { "int64", "float32" }, table.unpack(pick { { 1, 3 }, { -3, -1 } }))
    agree(model.combine(left_array, divisors, function(a, b) return a % b end), left % divisor, "%")
    agree(model.combine(left_array, divisors, function(a, b) return a // b end), left // divisor, "//")

    local condition, conditions = strided(shape, "bool")
    local chosen = model.compute(
      shape,
      function(index) return model.get(model.get(conditions, index) == 1 and left_array or right_array, index) end
    )
    agree(chosen, tensor.where(condition, left, right), "where")
  end)

  property("reduces along a dimension, and over all", function(dtype)
    local values, array = strided(random_shape(1), dtype)
    local name, dimension = pick(tables.sorted_keys(REDUCTIONS)), random(#array.shape)
    local needs_elements = name:find("max") or name:find("min")
    if needs_elements and array.shape[dimension] == 0 then
      return support.fails("no elements", values[name], values, dimension)
    end
    local reduced = model.reduce(array, dimension, REDUCTIONS[name])
    agree(reduced, values[name](values, dimension, true), name)
    agree(model.select(reduced, dimension, 1), values[name](values, dimension - #array.shape - 1), name)
    if #array == 0 and needs_elements then return end
    agree({ { REDUCTIONS[name](tables.pluck(array, 1)) }, shape = {} }, values[name](values), name .. " of all")
  end)

  property("adds up and sorts along a dimension", function(dtype)
    local values, array = strided(random_shape(1), dtype)
    local dimension, last = random(#array.shape), #array.shape
    local sums = model.compute(
      array.shape,
      function(index) return sum { table.unpack(model.lane(array, dimension, index), 1, index[dimension]) } end
    )
    agree(sums, values:cumsum(dimension), "cumsum")
    local sorted = model.compute(array.shape, function(index)
      local lane = model.lane(array, last, index)
      table.sort(lane)
      return lane[index[last]]
    end)
    agree(sorted, values:sort(), "sort")
  end)

  property("gathers and scatters", function(dtype)
    local values, array = strided(random_shape(1), dtype)
    local dimension = random(#array.shape)
    local size = array.shape[dimension]
    local shape = spliced(array.shape, dimension, 1, size > 0 and random(0, 3) or 0)
    local index, positions = strided(shape, pick { "int64", "float32" }, 1, math.max(1, size))
    local source, sources = strided(shape, dtype)
    local function cell_in(target)
      return model.build(
        shape,
        function(at) return model.cell(target, spliced(at, dimension, 1, model.get(positions, at))) end
      )
    end
    agree(cell_in(array), values:gather(dimension, index), "gather")
    for name, keeps in pairs { scatter = 0, scatter_add = 1 } do
      local expected = model.combine(array, array, math.max)
      for position, cell in ipairs(cell_in(expected)) do
        cell[1] = math.min(keeps * cell[1] + sources[position][1], dtype == "bool" and 1 or math.huge)
      end
      agree(expected, values[name](values, dimension, index, source), name)
    end
    agree(array, values, "the original")
  end)

  property("selects slices, adds to them and joins them", function(dtype)
    local values, array = strided(random_shape(1), dtype == "bool" and "int64" or dtype)
    local dimension = random(#array.shape)
    local size = array.shape[dimension]
    local index, positions = strided({ size > 0 and random(0, 3) or 0 }, "int64", 1, math.max(1, size))
    local shape = spliced(array.shape, dimension, 1, #positions)
    local function slices_of(target)
      return model.build(
        shape,
        function(at) return model.cell(target, spliced(at, dimension, 1, positions[at[dimension]][1])) end
      )
    end
    agree(slices_of(array), values:index_select(dimension, index), "index_select")
    local source, sources = strided(shape, dtype)
    local expected = model.combine(array, array, math.max)
    for position, cell in ipairs(slices_of(expected)) do
      cell[1] = cell[1] + sources[position][1]
    end
    agree(expected, values:index_add(dimension, index, source), "index_add")

    local joined = tensor.cat({ values, source }, dimension)
    agree(array, joined:narrow(dimension, 1, size), "cat")
    agree(sources, joined:narrow(dimension, size + 1, #positions), "cat")
    agree(array, tensor.stack({ values * 0, values }, dimension):select(dimension, 2), "stack")
  end)

  property("multiplies matrices", function(dtype)
    local left, left_array = strided(random_shape(1), dtype)
    local rank = #left_array.shape
    local right, right_array = strided({ left_array.shape[rank], random(0, 19) }, pick(DTYPES))
    local product = model.compute(spliced(left_array.shape, rank, 1, right_array.shape[2]), function(index)
      local column = model.lane(right_array, 1, { 1, index[rank] })
      return sum(tables.map(model.lane(left_array, rank, index), function(value, at) return value * column[at] end))
    end)
    agree(product, left:matmul(right), "matmul")
  end)

  property("reads all of an overlapping source before it writes in place", function(dtype)
    local side = random(2, 9)
    local base, whole = packed({ side, side }, dtype)
    local function window(rows, columns)
      local row, column = random(side - rows + 1), random(side - columns + 1)
      local values, array = base, whole
      if random(2) == 1 then
        values, array = base:transpose(), model.transpose(whole, 1, 2)
      end
      return values:narrow(1, row, rows):narrow(2, column, columns),
        model.narrow(model.narrow(array, 1, row, rows), 2, column, columns)
    end
    local rows, columns = random(side), random(side)
    local target, cells = window(rows, columns)
    local source, sources = window(pick { rows, rows, 1 }, pick { columns, columns, 1 })
    local name = dtype == "bool" and "copy" or pick { "copy", "add", "sub", "mul" }
    local results = model.combine(cells, sources, BINARY[name] or function(_, value) return value end)
    for position, cell in ipairs(cells) do
      cell[1] = results[position][1]
    end
    target[name .. "_"](target, source)
    agree(whole, base, name .. "_")
    support.fails("share memory", target.zero_, target:expand(2, rows, columns))
  end)
end)
