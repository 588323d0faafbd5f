--- Line and scatter charts.
local Canvas = require "sojourn.plot.canvas"
local Chart = require "sojourn.plot.chart"
local class = require "sojourn.core.class"
local fail = require "sojourn.core.fail"
local scale = require "sojourn.plot.scale"
local sketch = require "sojourn.plot.sketch"
local strokes = require "sojourn.plot.strokes"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"
local text = require "sojourn.core.text"

local resolve = require("sojourn.core.options").checker(...)

---@class sojourn.plot
local plot = {}

local WIDTH, HEIGHT = 520, 300 -- of the area inside the axes

local FEW_POINTS = 20 -- which are drawn larger

---@class plot.Series.options
---@field y Tensor|any[] A value that is not finite leaves a gap.
---@field x? Tensor|any[] 1, 2, 3 and so on unless given.
---@field low? Tensor|any[] With `high`, a band around the line, or an interval at each point.
---@field high? Tensor|any[]
---@field name? string
---@field color? Count The position of its color, for series that share one. By default it is its own.
---@field style? "line"|"dashed"|"points" Default: "line".

---@class plot.Level.options
---@field y number
---@field name? string

---@class plot.lines.options
---@field series? table[] Each with the fields of `plot.Series.options`. Default: {}.
---@field y? Tensor|string|any[] The values of a single series; or with `rows`, the name of a column, or several.
---@field x? Tensor|string|any[] Likewise.
---@field rows? table[] Such as those of `run:metrics()`. A row that lacks a value is passed over.
---@field levels? table[] Horizontal lines, each with the fields of `plot.Level.options`. Default: {}.
---@field title? string
---@field x_label? string
---@field y_label? string
---@field log_x? boolean
---@field log_y? boolean
---@field y_min? number Cuts the axis here, so that a few far values do not flatten the rest.
---@field y_max? number

---@nodoc
---@class plot.Lines: plot.Chart
local Lines = class.define("plot.Lines", Chart)
Lines.columns = { "series", "x", "y" }

--- The series that `y` and `rows` stand for.
---@param options table
---@return table[]
local function short_series(options)
  if not options.rows then return { options.y and { x = options.x, y = options.y } } end
  local names, known = type(options.y) == "table" and options.y or { options.y }, {}
  for _, row in ipairs(options.rows) do
    for name, value in pairs(row) do
      known[name] = known[name] or type(value) == "number" or nil
    end
  end
  for _, name in ipairs(tables.join(names[1] and names or { "y" }, { options.x })) do
    if not known[name] then
      fail("plot.lines: no column %s holds numbers; %s", text.show(name), text.suggest(name, tables.sorted_keys(known)))
    end
  end
  options.x_label, options.y_label = options.x_label or options.x, options.y_label or not names[2] and names[1] or nil
  return tables.map(names, function(name)
    local series = { name = names[2] and name, x = {}, y = {} }
    for index, row in ipairs(options.rows) do
      local x = not options.x and index or row[options.x]
      if x and row[name] then
        series.x[#series.x + 1], series.y[#series.y + 1] = x, row[name]
      end
    end
    return series
  end)
end

---@param entry table
---@param number integer
---@return table series with plain lists of numbers
local function checked_series(entry, number)
  local place = "plot.lines: series " .. number
  local series = resolve("plot.Series", entry, place)
  for _, field in ipairs { "y", "x", "low", "high" } do
    if type(series[field]) == "string" then fail("%s: %s names a column, which needs rows", place, field) end
    series[field] = series[field] and tensor.new(series[field], "float64"):flatten():totable()
    if series[field] and #series[field] ~= #series.y then
      fail("%s has %d values of y but %d of %s", place, #series.y, #series[field], field)
    end
  end
  series.x = series.x or tables.map(series.y, function(_, index) return index end)
  return series
end

---@package
function Lines:init(given)
  local options = resolve("plot.lines", given)
  options.series = tables.map(tables.join(short_series(options), options.series), checked_series)
  options.levels = tables.map(
    tables.filter(options.levels, function(level) return level.y == level.y end),
    function(level, number) return resolve("plot.Level", level, "plot.lines: level " .. number) end
  )
  for _, limit in ipairs { "y_min", "y_max" } do
    if not scale.shows(options[limit], options.log_y) then options[limit] = nil end
  end
  self.options = options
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

--- The two axes. `across` and `up` add to their settings.
---@param options table
---@return plot.Scale across
---@return plot.Scale up
local function axes_of(options, across, up)
  local heights = { tables.pluck(options.levels, "y") }
  for _, series in ipairs(options.series) do
    heights = tables.join(heights, { series.y, series.low or {}, series.high or {} })
  end
  local left, right, whole = scale.extent(tables.pluck(options.series, "x"), options.log_x)
  local low, high = scale.extent(heights, options.log_y)
  return scale.new(left, right, tables.merge({ log = options.log_x, whole = whole }, across)),
    scale.new(options.y_min or low, options.y_max or high, tables.merge({ log = options.log_y }, up))
end

--- A function from values to a place in a box that starts at 0, 0 on the top left; or to nil.
---@return plot.Place
local function placing(options, across, up, width, height)
  return function(x, y)
    if not (scale.shows(x, options.log_x) and scale.shows(y, options.log_y)) then return nil end
    return width * across.share(x), height * (1 - math.min(100, math.max(-100, up.share(y))))
  end
end

---@param canvas plot.Canvas
---@param series table
---@param style table
---@param place plot.Place
local function draw_series(canvas, series, style, place)
  local dots = { stroke = style.stroke, stroke_width = 5, stroke_linecap = "round" }
  if series.style == "points" and #series.y <= FEW_POINTS then dots.stroke_width = 9 end
  if series.style == "points" then return canvas:path(strokes.dots(series.x, series.y, place, HEIGHT), dots) end
  local lines = strokes.lines(series.x, series.y, place)
  canvas:path(lines, tables.merge(style, { stroke_linejoin = "round" }))
  canvas:path(tables.filter(lines, function(line) return #line == 1 end), dots)
end

---@param canvas plot.Canvas
---@param series table
---@param color string
---@param place plot.Place
local function draw_intervals(canvas, series, color, place)
  local spans = strokes.spans(series, place, 2 * HEIGHT)
  if series.style == "points" or #series.y == 1 then
    canvas:path(strokes.uprights(spans), { stroke = color, stroke_width = 1.4 })
  else
    canvas:path(strokes.bands(spans), { fill = color, opacity = 0.2 })
  end
end

--- Dashes tell lines apart where the colors have run out.
---@param entry table a series or a level
---@param number integer
---@return table
local function style_of(entry, number)
  local dashed, again = entry.style == "dashed" or not entry.style, (entry.color or number) > #Canvas.COLOURS
  return {
    stroke = Canvas.color(entry.color or number),
    stroke_width = entry.style and 1.8 or 1.4,
    stroke_dasharray = again and (dashed and "8 3 2 3" or "2 2") or dashed and "6 3" or nil,
  }
end

---@param canvas plot.Canvas
---@param across plot.Scale
---@param up plot.Scale
local function draw_axes(canvas, across, up)
  for _, tick in ipairs(up.ticks) do
    local y = HEIGHT * (1 - up.share(tick.value))
    canvas:path({ { { 0, y }, { WIDTH, y } } }, { stroke = "#e4e4e4" })
    canvas:text(-6, y, tick.label, "end")
  end
  for _, tick in ipairs(across.ticks) do
    local x = WIDTH * across.share(tick.value)
    canvas:path({ { { x, HEIGHT }, { x, HEIGHT + 4 } } }, { stroke = "#222" })
    canvas:text(x, HEIGHT + 16, tick.label, "middle")
  end
  canvas:path({ { { 0, 0 }, { 0, HEIGHT }, { WIDTH, HEIGHT } } }, { stroke = "#222" })
end

---@package
function Lines:svg()
  local options, keys = self.options, {}
  local across, up = axes_of(options, { margin = 0.015, length = WIDTH, measure = Canvas.width_of }, { margin = 0.04 })
  local place = placing(options, across, up, WIDTH, HEIGHT)
  local canvas = Canvas({ left = 0, right = WIDTH, top = 0, bottom = HEIGHT })
  draw_axes(canvas, across, up)
  canvas:axis_labels(options.x_label, options.y_label)

  canvas:clipped(function()
    for number, series in ipairs(options.series) do
      if series.low and series.high then draw_intervals(canvas, series, style_of(series, number).stroke, place) end
    end
    for number, entry in ipairs(tables.join(options.series, options.levels)) do
      local style, name = style_of(entry, number), entry.name
      local y = scale.shows(entry.y, options.log_y) and HEIGHT * (1 - up.share(entry.y))
      if number <= #options.series then
        draw_series(canvas, entry, style, place)
      elseif y and y >= 0 and y <= HEIGHT then
        canvas:path({ { { 0, y }, { WIDTH, y } } }, style)
      else
        name = name and ("%s (%s, off the scale)"):format(name, text.rounded(entry.y))
      end
      keys[#keys + 1] = name and { name = name, style = entry.style == "points" and { fill = style.stroke } or style }
    end
  end)
  canvas:legend(WIDTH + 14, keys)
  return canvas:finish(options.title)
end

---@package
function Lines:sketch(settings)
  local options, columns = self.options, math.max(16, settings.width - 12)
  local across, up = axes_of(
    options,
    { length = columns - 8, measure = text.widest },
    { ticks = settings.height // 3 + 1 }
  )
  local grid = sketch.Grid(columns, settings.height, settings.color, #options.series + #options.levels)
  local place = placing(options, across, up, grid.width - 1, grid.height - 1)
  for number, level in ipairs(options.levels) do
    local y = scale.shows(level.y, options.log_y) and (grid.height - 1) * (1 - up.share(level.y))
    if y then grid:draw({ { { 0, y }, { grid.width - 1, y } } }, #options.series + number) end
  end
  for number, series in ipairs(options.series) do
    local trace = series.style == "points" and strokes.dots or strokes.lines
    grid:draw(trace(series.x, series.y, place, grid.height, 1), number)
  end
  return grid:framed(across, up, options, tables.join(options.series, options.levels))
end

--- Lines, bands and points.
---
---     print(sojourn.plot.lines { y = { 1, 4, 9, 16 }, y_label = "jobs" })
---@param options plot.lines.options
---@return plot.Chart
function plot.lines(options) return Lines(options) end

return plot
