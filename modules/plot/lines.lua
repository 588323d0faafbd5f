--- Line and scatter charts.
local Canvas = require "sojourn.plot.canvas"
local Chart = require "sojourn.plot.chart"
local class = require "sojourn.core.class"
local fail = require "sojourn.core.fail"
local scale = require "sojourn.plot.scale"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"

local resolve = require("sojourn.core.options").checker(...)

---@class sojourn.plot
local plot = {}

local WIDTH, HEIGHT = 520, 300 -- of the area inside the axes

---@class plot.Series.options
---@field y Tensor|any[] A value that is not finite leaves a gap.
---@field x? Tensor|any[] 1, 2, 3 and so on unless given.
---@field low? Tensor|any[] With `high`, a band around the line.
---@field high? Tensor|any[]
---@field name? string
---@field style? "line"|"dashed"|"points" Default: "line".

---@class plot.lines.options
---@field series table[] Each with the fields of `plot.Series.options`.
---@field levels? table[] Horizontal lines, each `{ name = , y = }`. Default: {}.
---@field title? string
---@field x_label? string
---@field y_label? string
---@field log_x? boolean
---@field log_y? boolean
---@field y_min? number Cuts the axis here, so that a few far values do not flatten the rest.
---@field y_max? number

---@class plot.Lines: plot.Chart
local Lines = class.define("plot.Lines", Chart)
Lines.columns = { "series", "x", "y" }

---@package
function Lines:init(given)
  self.options = resolve("plot.lines", given)
  self.options.series = tables.map(self.options.series, function(entry, number)
    local series = resolve("plot.Series", entry, "plot.lines: series " .. number)
    series.x = series.x or #series.y > 0 and tensor.range(1, #series.y) or {}
    for _, field in ipairs { "x", "y", "low", "high" } do
      local values = series[field] and tensor.new(series[field], "float64"):flatten():totable()
      if values and #values ~= #series.y then
        fail("plot.lines: series %d has %d values of y but %d of %s", number, #series.y, #values, field)
      end
      series[field] = values
    end
    return series
  end)
end

---@package
function Lines:rows()
  local rows = {}
  for number, series in ipairs(self.options.series) do
    for index, y in ipairs(series.y) do
      local low, high = series.low and series.low[index], series.high and series.high[index]
      rows[#rows + 1] = { series = series.name or number, x = series.x[index], y = y, low = low, high = high }
    end
  end
  for _, level in ipairs(self.options.levels) do
    rows[#rows + 1] = { series = level.name, y = level.y }
  end
  return rows
end

--- The least and greatest of the values that an axis can show.
---@param lists number[][]
---@param logarithmic? boolean
---@return number low
---@return number high
local function extent(lists, logarithmic)
  local low, high = math.huge, -math.huge
  for _, values in ipairs(lists) do
    for _, value in ipairs(values) do
      if scale.shows(value, logarithmic) then
        low, high = math.min(low, value), math.max(high, value)
      end
    end
  end
  return low, high
end

--- A series as strokes of pixels. Within one column of pixels only the extremes and the last point are kept, so
--- the file stays small however many points there are.
---@param xs number[]
---@param ys number[]
---@param place fun(x: number, y: number): number?, number?
---@return number[][][]
local function strokes_of(xs, ys, place)
  ---@type table, any, number?, any, any
  local strokes, stroke, column, top, bottom = {}, nil, nil, 0, 0
  for index, value in ipairs(ys) do
    local x, y = place(xs[index], value)
    if not x then
      stroke, column = nil, nil
    elseif x // 1 == column then
      local crowded = stroke[#stroke].crowded
      top, bottom = math.min(top, y), math.max(bottom, y)
      local at = #stroke - (crowded and 2 or -1)
      stroke[at], stroke[at + 1], stroke[at + 2] = { x, top }, { x, bottom }, { x, y, crowded = true }
    else
      if not stroke then
        stroke = {}
        strokes[#strokes + 1] = stroke
      end
      stroke[#stroke + 1], column, top, bottom = { x, y }, x // 1, y, y
    end
  end
  return strokes
end

---@param canvas plot.Canvas
---@param series table
---@param colour string
---@param place fun(x: number, y: number): number?, number?
---@return table style
local function draw_series(canvas, series, colour, place)
  if series.low and series.high then
    local outline = tables.join(table.unpack(strokes_of(series.x, series.high, place)))
    local lower = tables.join(table.unpack(strokes_of(series.x, series.low, place)))
    for index = #lower, 1, -1 do
      outline[#outline + 1] = lower[index]
    end
    canvas:path({ outline }, { fill = colour, opacity = 0.2 })
  end
  local dots, drawn = {}, {}
  local function dot(x, y)
    local cell = x and x // 3 * 4096 + y // 3
    if cell and not drawn[cell] then
      dots[#dots + 1], drawn[cell] = { { x, y }, { x, y } }, true
    end
  end
  local style = { stroke = colour, stroke_width = 1.8, stroke_dasharray = series.style == "dashed" and "6 3" or nil }
  if series.style == "points" then
    for index, y in ipairs(series.y) do
      dot(place(series.x[index], y))
    end
  else
    local strokes = strokes_of(series.x, series.y, place)
    canvas:path(strokes, tables.merge(style, { stroke_linejoin = "round" }))
    for _, stroke in ipairs(strokes) do
      dot(#stroke == 1 and stroke[1][1], stroke[1][2])
    end
  end
  canvas:path(dots, { stroke = colour, stroke_width = 5, stroke_linecap = "round" })
  return series.style == "points" and { fill = colour } or style
end

---@package
function Lines:svg()
  local options, heights = self.options, { tables.pluck(self.options.levels, "y") }
  for _, series in ipairs(options.series) do
    heights = tables.join(heights, { series.y, series.low, series.high })
  end
  local left, right = extent(tables.pluck(options.series, "x"), options.log_x)
  local low, high = extent(heights, options.log_y)
  local across = scale.new(left, right, { log = options.log_x, margin = 0.01 })
  local up = scale.new(options.y_min or low, options.y_max or high, { log = options.log_y, margin = 0.04 })

  local names = tables.map(tables.join(options.series, options.levels), function(entry) return entry.name or "" end)
  local box = { left = 36 + Canvas.width_of(tables.pluck(up.ticks, "label")), top = options.title and 38 or 14 }
  box.right, box.bottom = box.left + WIDTH, box.top + HEIGHT
  local canvas =
    Canvas(box.right + 44 + Canvas.width_of(names), math.max(box.bottom + 52, box.top + 18 * #names + 8), options.title)
  local function height_of(y) return box.bottom - HEIGHT * math.min(1, math.max(0, up.share(y))) end
  local function place(x, y)
    if not (scale.shows(x, options.log_x) and scale.shows(y, options.log_y)) then return nil end
    return box.left + WIDTH * across.share(x), height_of(y)
  end
  local function rule(y, style) canvas:path({ { { box.left, height_of(y) }, { box.right, height_of(y) } } }, style) end

  for _, tick in ipairs(up.ticks) do
    rule(tick.value, { stroke = "#e4e4e4" })
    canvas:text(box.left - 6, height_of(tick.value), tick.label, "end")
  end
  for _, tick in ipairs(across.ticks) do
    local x = box.left + WIDTH * across.share(tick.value)
    canvas:path({ { { x, box.bottom }, { x, box.bottom + 4 } } }, { stroke = "#222" })
    canvas:text(x, box.bottom + 15, tick.label, "middle")
  end
  canvas:path({ { { box.left, box.top }, { box.left, box.bottom }, { box.right, box.bottom } } }, { stroke = "#222" })
  canvas:axis_labels(box, options.x_label, options.y_label)

  local keys = {}
  for number, entry in ipairs(tables.join(options.series, options.levels)) do
    local colour = Canvas.COLOURS[(number - 1) % #Canvas.COLOURS + 1]
    local style =
      { stroke = colour, stroke_width = 1.4, stroke_dasharray = number > #Canvas.COLOURS and "2 3" or "6 3" }
    if number <= #options.series then
      style = draw_series(canvas, entry, colour, place)
    elseif scale.shows(entry.y, options.log_y) and math.abs(up.share(entry.y) - 0.5) <= 0.5 then
      rule(entry.y, style)
    else
      entry = {}
    end
    keys[#keys + 1] = entry.name and { name = entry.name, style = style } or nil
  end
  canvas:legend(box.right + 12, box.top, keys)
  return canvas:finish()
end

--- Lines, bands and points.
---@param options plot.lines.options
---@return plot.Chart
function plot.lines(options) return Lines(options) end

return plot
