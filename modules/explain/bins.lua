--- Observations in bins, and which of them tell most about an action.
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"

local bins = {}

--- Evenly spaced values get a bin each if they are so few; any others share so many bins.
local MOST_VALUES, SHARED_BINS = 30, 16

--- This share of the values at each end goes into the outermost bin.
local TAIL = 0.003

--- A second observation is shown if it explains this share of what there is to explain.
local WORTH_SHOWING = 0.03

--- The bins of one number.
---@class explain.Axis
---@field column integer
---@field first number The middle of the first bin.
---@field width number
---@field count integer

---@param values Tensor
---@param column integer
---@return explain.Axis? # unless the values are all the same
function bins.axis(values, column)
  local sorted, cut = values:sort(), math.floor(TAIL * #values)
  if sorted[1 + cut] == sorted[#sorted - cut] then cut = 0 end
  sorted = sorted:narrow(1, 1 + cut, #sorted - 2 * cut)
  local low, high = sorted[1], sorted[#sorted]
  if low == high then return nil end
  local gaps = sorted:narrow(1, 2, #sorted - 1) - sorted:narrow(1, 1, #sorted - 1)
  local least = tensor.where(gaps:gt(0), gaps, math.huge):min():item()
  local steps = math.floor((high - low) / least + 0.5)
  if steps < MOST_VALUES then
    return { column = column, first = low, width = (high - low) / steps, count = steps + 1 }
  end
  local width = (high - low) / SHARED_BINS
  return { column = column, first = low + width / 2, width = width, count = SHARED_BINS }
end

--- The bin of each value, from 0.
---@param axis explain.Axis
---@param values Tensor
---@return Tensor
function bins.of(axis, values)
  local places = (values - axis.first) / axis.width
  return places:round():clamp(0, axis.count - 1):to("int64")
end

--- The cell of each observation in the grid of some axes, from 0, the first axis counting fastest.
---@param axes explain.Axis[]
---@param observations Tensor
---@return Tensor cells
---@return integer count
function bins.cells(axes, observations)
  local cells, count = tensor.zeros(#observations, "int64"), 1
  for _, axis in ipairs(axes) do
    cells, count = cells + bins.of(axis, observations:select(2, axis.column)) * count, count * axis.count
  end
  return cells, count
end

--- The sum of some amounts in each of `count` cells.
---@param cells Tensor from 0
---@param count integer
---@param amounts? Tensor 1 for each unless given
---@return Tensor
function bins.sums(cells, count, amounts)
  return tensor.zeros(count, "float64"):index_add(1, cells + 1, (amounts or tensor.ones(#cells)):to("float64"))
end

--- The entropy of the labels within the cells, in all, plus Akaike's charge for the chances that it fits.
---@param axes explain.Axis[]
---@param observations Tensor
---@param labels Tensor from 0
---@return number
function bins.doubt(axes, observations, labels)
  local cells, count = bins.cells(axes, observations)
  local kinds = labels:max():item() + 1
  local both = bins.sums(cells * kinds + labels, count * kinds)
  local alone = both:reshape(count, kinds):sum(2)
  local function spread(counts) return (counts * counts:maximum(1):log()):sum():item() end
  return spread(alone) - spread(both) + both:gt(0):sum():item() - alone:gt(0):sum():item()
end

--- The one or two observations that tell most about some labels.
---@param observations Tensor
---@param labels Tensor from 0
---@return explain.Axis[] # empty if no observation varies
function bins.telling(observations, labels)
  local axes, chosen = {}, {}
  for column = 1, observations:size(2) do
    axes[#axes + 1] = bins.axis(observations:select(2, column), column)
  end
  local whole = bins.doubt({}, observations, labels)
  local left = math.huge
  for _ = 1, 2 do
    local best, least = nil, left - WORTH_SHOWING * whole
    for _, axis in ipairs(axes) do
      local doubt = axis ~= chosen[1] and bins.doubt(tables.join(chosen, { axis }), observations, labels)
      if doubt and doubt < least then
        best, least = axis, doubt
      end
    end
    chosen[#chosen + 1], left = best, least
  end
  return chosen
end

return bins
