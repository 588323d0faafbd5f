--- Histograms, which are drawn as the outlines of their bins.
local class = require "sojourn.core.class"
local fail = require "sojourn.core.fail"
local remarks = require "sojourn.core.remarks"
local stats = require "sojourn.stats"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"

require "sojourn.plot.lines"

local resolve = require("sojourn.core.options").checker(...)

---@class sojourn.plot
local plot = {}

local MOST_CHOSEN_BINS, MOST_BINS = 60, 10000

---@class plot.Sample.options
---@field values Tensor|any[] The numbers to count.
---@field name? string Its name in the legend.

---@class plot.histogram.options
---@field values? Tensor|any[] The numbers to count, if there is one sample.
---@field series? table[] Several samples in the same bins, each with the fields of `plot.Sample.options`. Default: {}.
---@field bins? Count|number[] How many bins there are, or their edges in rising order. By default the number suits the
--- values, and whole numbers get bins of whole widths.
---@field density? boolean Whether each sample's area is 1, so that samples of different sizes can be compared.
---@field marks? table[] Upright lines, such as a mean or a limit, each with the fields of `plot.Mark.options`.
---@field title? string The words above the chart.
---@field x_label? string The words under the horizontal axis.
---@field y_label? string The words beside the vertical axis. By default they are "count" or "density".
---@field log_y? boolean Whether the vertical axis is logarithmic, which shows a tail.

local Lines = class.known["plot.Lines"]

---@nodoc
---@class plot.Histogram: plot.Lines
---@field package bins table[]
local Histogram = class.define("plot.Histogram", Lines)
Histogram.columns = { "series", "low", "high", "count" }

--- The width of a bin comes from the rule of Freedman and Diaconis (1981), or from Sturges's if that gives more bins.
---@param values number[]
---@param count? integer
---@return number[] edges
local function even_edges(values, count)
  local low, high = stats.quantile(values, 0), stats.quantile(values, 1)
  if low == high then return { low - math.max(0.5, math.abs(low) / 1e6), high + math.max(0.5, math.abs(low) / 1e6) } end
  if not count then
    local width = 2 * (stats.quantile(values, 0.75) - stats.quantile(values, 0.25)) / (#values) ^ (1 / 3)
    local wanted = math.max(width > 0 and (high - low) / width or 0, math.log(#values, 2) + 1)
    count = math.ceil(math.min(wanted, MOST_CHOSEN_BINS))
    if high - low < 2 ^ 50 and not tables.filter(values, function(value) return value % 1 ~= 0 end)[1] then
      local step = math.ceil((high - low + 1) / (high - low < MOST_CHOSEN_BINS / 2 and MOST_CHOSEN_BINS or count))
      count = math.ceil((high - low + 1) / step)
      low, high = low - 0.5, low - 0.5 + count * step
    end
  end
  local edges = {}
  for index = 0, count do
    edges[index + 1] = index == count and high or low + (high / count - low / count) * index
  end
  return edges
end

---@param bins? integer|number[]
---@param all number[]
---@return number[]
local function edges_of(bins, all)
  if (type(bins) == "table" and #bins or bins or 0) > MOST_BINS then
    fail("plot.histogram: there can be at most %d bins", MOST_BINS)
  end
  if type(bins) ~= "table" then return even_edges(all[1] and all or { 0 }, bins) end
  for index = 2, math.max(2, #bins) do
    local width = bins[index] and bins[index] - bins[index - 1] or 0
    if not (width > 0 and width < math.huge) then fail("plot.histogram: bins must be two or more rising edges") end
  end
  return bins
end

--- A bin holds its lower edge, and the last one its upper edge too.
---@param values number[]
---@param edges number[]
---@return integer[] counts
---@return integer total of those that fell in a bin
local function count_in(values, edges)
  local counts, total = tables.map({ table.unpack(edges, 2) }, function() return 0 end), 0
  for _, value in ipairs(values) do
    local low, high = 1, #counts
    while low < high do
      local middle = (low + high + 1) // 2
      if edges[middle] <= value then
        low = middle
      else
        high = middle - 1
      end
    end
    if value >= edges[1] and value <= edges[#edges] then
      counts[low], total = counts[low] + 1, total + 1
    end
  end
  return counts, total
end

---@package
function Histogram:init(given)
  local options, all = resolve("plot.histogram", given), {}
  local samples = tables.join({ options.values and { values = options.values } }, options.series)
  if not samples[1] then fail("plot.histogram: give it values, or series") end
  for number, entry in ipairs(samples) do
    samples[number] = resolve("plot.Sample", entry, "plot.histogram: series " .. number)
    samples[number].values = tensor.new(samples[number].values, "float64"):flatten():totable()
    all = tables.join(all, tables.filter(samples[number].values, function(value) return value - value == 0 end))
  end
  local edges, outlines = edges_of(options.bins, all), {}
  self.bins = {}
  for number, sample in ipairs(samples) do
    local counts, total = count_in(sample.values, edges)
    if total < #sample.values then
      local format = "A histogram leaves out %d of its %d values, which are not finite or lie outside its bins."
      remarks.add(format, #sample.values - total, #sample.values)
    end
    local outline = { name = sample.name, x = {}, y = {} }
    for bin, count in ipairs(counts) do
      local density = options.density and count / math.max(total, 1) / (edges[bin + 1] - edges[bin]) or nil
      outline.x[2 * bin - 1], outline.x[2 * bin] = edges[bin], edges[bin + 1]
      outline.y[2 * bin - 1], outline.y[2 * bin] = density or count, density or count
      local row = { series = sample.name or number, low = edges[bin], high = edges[bin + 1] }
      table.insert(self.bins, tables.merge(row, { count = count, density = density }))
    end
    outlines[number] = outline
  end
  Lines.init(self, {
    series = outlines,
    marks = options.marks,
    title = options.title,
    x_label = options.x_label,
    y_label = options.y_label or options.density and "density" or "count",
    log_y = options.log_y,
    y_min = 0,
  })
  self.is_filled = true
end

---@package
function Histogram:rows() return self.bins end

--- How often the values fall in each of some bins.
---
---     local waits = sojourn.random.new(1):exponential(2, { 1000 })
---     print(sojourn.plot.histogram { values = waits, x_label = "wait", marks = { { x = 0.5, name = "mean" } } })
---@param options plot.histogram.options
---@return plot.Chart
function plot.histogram(options) return Histogram(options) end

return plot
