--- Bar charts. The bars lie down, so that their names have room.
local Canvas = require "sojourn.plot.canvas"
local Chart = require "sojourn.plot.chart"
local class = require "sojourn.core.class"
local scale = require "sojourn.plot.scale"
local sketch = require "sojourn.plot.sketch"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"
local text = require "sojourn.core.text"

local resolve = require("sojourn.core.options").checker(...)

---@class sojourn.plot
local plot = {}

local WIDTH, PITCH = 440, 26

---@class plot.Bar.options
---@field name string The words beside the bar.
---@field value Tensor|number|any[] Its length. A list is stacked, with a part for each of the chart's `parts`.
---@field low? number With `high`, an interval.
---@field high? number The upper end of its interval.
---@field group? string Bars of one group share a color.

---@class plot.bars.options
---@field bars table[] The bars, each with the fields of `plot.Bar.options`.
---@field parts? string[] The names of what is stacked.
---@field groups? string[] Groups in the order in which they get their colors, by default that of the bars.
---@field x_max? number Cuts the axis here, so that a few long bars do not dwarf the rest. A cut bar shows a break.
---@field x_min? number For points, cuts the axis here.
---@field style? "bars"|"points" Points need no zero on the axis, and so show small differences. Default: "bars".
---@field title? string The words above the chart.
---@field x_label? string The words under the horizontal axis.

---@nodoc
---@class plot.Bars: plot.Chart
local Bars = class.define("plot.Bars", Chart)
Bars.columns = { "name", "value" }

---@param entry table
---@param number integer
---@return table bar with `values`, their `total`, and the `spans` that they cover
local function checked_bar(entry, number)
  entry = tables.merge(entry)
  -- NaN is no number to the checks, but a bar may well have no figure or no interval.
  entry.value = entry.value ~= entry.value and { entry.value } or entry.value
  entry.low, entry.high = entry.low == entry.low and entry.low or nil, entry.high == entry.high and entry.high or nil
  local bar = resolve("plot.Bar", entry, "plot.bars: bar " .. number)
  bar.values, bar.total, bar.spans = tensor.new(bar.value, "float64"):flatten():totable(), 0, {}
  local ends = { [true] = 0, [false] = 0 } -- negative parts stack to the left
  for part, value in ipairs(bar.values) do
    bar.total = bar.total + value
    if scale.shows(value) then
      table.insert(bar.spans, { ends[value < 0], ends[value < 0] + value, part = part })
      ends[value < 0] = ends[value < 0] + value
    end
  end
  return bar
end

---@package
function Bars:init(given)
  self.options = resolve("plot.bars", given)
  self.options.bars = tables.map(self.options.bars, checked_bar)
end

---@package
function Bars:rows()
  local rows, parts = {}, self.options.parts or {}
  for _, bar in ipairs(self.options.bars) do
    for index, value in ipairs(bar.values) do
      rows[#rows + 1] =
        { name = bar.name, value = value, low = bar.low, high = bar.high, group = bar.group, part = parts[index] }
    end
  end
  return rows
end

--- The axis, and the names that the colors stand for.
---@param options table
---@param settings table
---@return plot.Scale
---@return string[]
local function layout_of(options, settings)
  local is_points = options.style == "points"
  local values, keys = { { not is_points and 0 or nil } }, tables.join(options.parts or options.groups or {})
  for _, bar in ipairs(options.bars) do
    values[#values + 1] = tables.join({ bar.low }, { bar.high }, tables.pluck(bar.spans, 2))
    if bar.group and not options.parts and not tables.find(keys, bar.group) then keys[#keys + 1] = bar.group end
  end
  local low, high = scale.extent(values)
  if is_points then
    low, high = math.max(low, options.x_min or low), math.min(high, options.x_max or high)
    return scale.new(low, high, tables.merge(settings, { margin = 0.05 })), keys
  end
  high = math.max(low, math.min(high, options.x_max or high))
  return scale.new(low, low == high and 1 or high, settings), keys
end

--- A dot, or at an end of the axis an arrowhead, as its value lies beyond.
---@param canvas plot.Canvas
---@param color string
local function draw_point(canvas, x, y, color)
  if x > 0 and x < WIDTH then
    return canvas:path({ { { x, y } } }, { stroke = color, stroke_width = 11, stroke_linecap = "round" })
  end
  local back = x > 0 and x - 10 or 10
  canvas:path({ { { back, y - 6 }, { x, y }, { back, y + 6 } } }, { fill = color })
end

---@package
function Bars:svg()
  local options, height = self.options, PITCH * #self.options.bars
  local across, keys = layout_of(options, { length = WIDTH, measure = Canvas.width_of })
  local canvas, totals = Canvas({ left = 0, right = WIDTH, top = 0, bottom = height }), {}
  local function place(value) return WIDTH * math.max(0, math.min(1, across.share(value))) end

  for _, tick in ipairs(across.ticks) do
    local x = place(tick.value)
    canvas:path({ { { x, 0 }, { x, height } } }, { stroke = tick.value == 0 and "#222" or "#e4e4e4" })
    canvas:text(x, height + 12, tick.label, "middle")
  end
  for number, bar in ipairs(options.bars) do
    local y = PITCH * (number - 0.5)
    for _, span in ipairs(bar.spans) do
      local from, to = place(span[1]), place(span[2])
      local fill = Canvas.color((options.parts or #bar.values > 1) and span.part or tables.find(keys, bar.group) or 1)
      if options.style == "points" then
        draw_point(canvas, to, y, fill)
      else
        canvas:add("rect", { x = math.min(from, to), y = y - 9, width = math.abs(to - from), height = 18, fill = fill })
      end
    end
    if options.style == "bars" and bar.total > (options.x_max or math.huge) then
      canvas:path({ { { WIDTH - 16, y + 10 }, { WIDTH - 10, y - 10 } } }, { stroke = "white", stroke_width = 4 })
    elseif scale.shows(bar.low) and scale.shows(bar.high) and place(bar.low) < place(bar.high) then
      local from, to = place(bar.low), place(bar.high)
      canvas:path(
        { { { from, y }, { to, y } }, { { from, y - 4 }, { from, y + 4 } }, { { to, y - 4 }, { to, y + 4 } } },
        { stroke = "#222" }
      )
    end
    totals[number] = text.rounded(bar.total)
    canvas:text(-8, y, bar.name, "end")
    canvas:text(WIDTH + 8, y, totals[number], "start")
  end
  canvas:axis_labels(options.x_label)
  local legend = {}
  for index, name in ipairs(keys) do
    local used = options.parts or tables.filter(options.bars, function(bar) return bar.group == name end)[1]
    legend[#legend + 1] = used and { name = name, style = { fill = Canvas.color(index) } }
  end
  canvas:legend(WIDTH + 16 + Canvas.width_of(totals), legend)
  return canvas:finish(options.title)
end

---@package
function Bars:sketch(settings)
  local options = self.options
  local width = math.max(10, settings.width - text.widest(tables.pluck(options.bars, "name")) - 14)
  local across, keys = layout_of(options, {})
  local function place(value) return math.floor(width * math.max(0, math.min(1, across.share(value))) + 0.5) end
  local rows = tables.map(options.bars, function(bar)
    local cells = {}
    for _, span in ipairs(bar.spans) do
      local first, last = place(math.min(span[1], span[2])) + 1, place(math.max(span[1], span[2]))
      if options.style == "points" then
        first, last = math.max(1, place(span[2])), math.max(1, place(span[2]))
      end
      for column = first, last do
        cells[column] = sketch.block(span.part)
      end
    end
    for column = 1, width do
      cells[column] = cells[column] or " "
    end
    return { sketch.plain(bar.name), table.concat(cells), text.rounded(bar.total) }
  end)
  local legend = options.parts and sketch.legend(keys, sketch.block, settings.width) or {}
  return tables.join(sketch.captions(options.title), { text.columns(rows) }, sketch.captions(options.x_label), legend)
end

--- Bars with intervals, plain or stacked.
---
---     print(sojourn.plot.bars { bars = { { name = "learned", value = 3 }, { name = "random", value = 9 } } })
---@param options plot.bars.options
---@return plot.Chart
function plot.bars(options) return Bars(options) end

return plot
