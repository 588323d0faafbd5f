--- Bar charts. The bars lie down, so that their names have room.
local Canvas = require "sojourn.plot.canvas"
local Chart = require "sojourn.plot.chart"
local class = require "sojourn.core.class"
local scale = require "sojourn.plot.scale"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"
local text = require "sojourn.core.text"

local resolve = require("sojourn.core.options").checker(...)

---@class sojourn.plot
local plot = {}

local WIDTH, PITCH = 440, 26

---@class plot.Bar.options
---@field name string
---@field value Tensor|number|any[] A list is stacked, with a part for each of the chart's `parts`.
---@field low? number With `high`, an interval.
---@field high? number
---@field group? string Bars of one group share a colour.

---@class plot.bars.options
---@field bars table[] Each with the fields of `plot.Bar.options`.
---@field parts? string[] The names of what is stacked.
---@field title? string
---@field x_label? string

---@class plot.Bars: plot.Chart
local Bars = class.define("plot.Bars", Chart)
Bars.columns = { "name", "value" }

---@package
function Bars:init(given)
  self.options = resolve("plot.bars", given)
  self.options.bars = tables.map(self.options.bars, function(entry, number)
    local bar = resolve("plot.Bar", entry, "plot.bars: bar " .. number)
    bar.values, bar.total = tensor.new(bar.value, "float64"):flatten():totable(), 0
    for _, value in ipairs(bar.values) do
      bar.total = bar.total + value
    end
    return bar
  end)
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

---@package
function Bars:svg()
  local options, low, high = self.options, 0, 0
  local keys = tables.join(options.parts or {})
  for _, bar in ipairs(options.bars) do
    for _, value in ipairs(tables.filter({ bar.total, bar.low or 0, bar.high or 0 }, scale.shows)) do
      low, high = math.min(low, value), math.max(high, value)
    end
    if bar.group and not options.parts and not tables.find(keys, bar.group) then keys[#keys + 1] = bar.group end
  end
  local across = scale.new(low, high, {})
  local box = { left = 16 + Canvas.width_of(tables.pluck(options.bars, "name")), top = options.title and 38 or 14 }
  box.right, box.bottom = box.left + WIDTH, box.top + PITCH * #options.bars
  local canvas =
    Canvas(box.right + 110 + Canvas.width_of(keys), math.max(box.bottom + 52, box.top + 18 * #keys + 8), options.title)
  local function place(value) return box.left + WIDTH * math.min(1, math.max(0, across.share(value))) end
  local function colour(index) return Canvas.COLOURS[((index or 1) - 1) % #Canvas.COLOURS + 1] end

  for _, tick in ipairs(across.ticks) do
    canvas:path({ { { place(tick.value), box.top }, { place(tick.value), box.bottom } } }, { stroke = "#e4e4e4" })
    canvas:text(place(tick.value), box.bottom + 12, tick.label, "middle")
  end
  for number, bar in ipairs(options.bars) do
    local y, start = box.top + PITCH * (number - 0.5), 0
    for index, value in ipairs(scale.shows(bar.total) and bar.values or {}) do
      local from, to = place(start), place(start + value)
      local fill = colour(options.parts and index or tables.find(keys, bar.group))
      canvas:add("rect", { x = math.min(from, to), y = y - 9, width = math.abs(to - from), height = 18, fill = fill })
      start = start + value
    end
    if scale.shows(bar.low) and scale.shows(bar.high) then
      local from, to = place(bar.low), place(bar.high)
      canvas:path(
        { { { from, y }, { to, y } }, { { from, y - 4 }, { from, y + 4 } }, { { to, y - 4 }, { to, y + 4 } } },
        { stroke = "#222" }
      )
    end
    canvas:text(box.left - 8, y, bar.name, "end")
    canvas:text(box.right + 8, y, text.rounded(bar.total), "start")
  end
  canvas:axis_labels(box, options.x_label)
  canvas:legend(
    box.right + 72,
    box.top,
    tables.map(keys, function(name, index) return { name = name, style = { fill = colour(index) } } end)
  )
  return canvas:finish()
end

--- Bars with intervals, plain or stacked.
---@param options plot.bars.options
---@return plot.Chart
function plot.bars(options) return Bars(options) end

return plot
