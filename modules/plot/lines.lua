--- Line and scatter charts.
local Canvas = require "sojourn.plot.canvas"
local Chart = require "sojourn.plot.chart"
local bands = require "sojourn.plot.bands"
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
---@field y? Tensor|any[] The heights of its points. One that is not finite leaves a gap.
---@field x? Tensor|any[] Their places. By default they are 1, 2, 3 and so on.
---@field runs? Tensor|any[] In place of `y`, the heights in each of several runs, which the chart's `band` sums up.
---@field low? Tensor|any[] The lower edge of a band around the line, or of an interval at each point.
---@field high? Tensor|any[] The upper edge.
---@field name? string Its name in the legend.
---@field color? Count The position of its color, for series that share one. By default it is its own.
---@field style? "line"|"dashed"|"points" How it is drawn. Default: "line".

---@class plot.Level.options
---@field y number The height of the line.
---@field name? string Its name in the legend.

---@class plot.Mark.options
---@field x number The place of the line.
---@field name? string The words beside its top.

---@class plot.lines.options
---@field series? table[] The curves, each with the fields of `plot.Series.options`. Default: {}.
---@field y? Tensor|string|any[] The values of a single series; or with `rows`, the name of a column, or several.
---@field x? Tensor|string|any[] The places of those values; or with `rows`, the name of the column that has them.
---@field rows? table[] Rows such as those of `run:metrics()`. One that lacks a value is passed over.
---@field levels? table[] Horizontal lines, each with the fields of `plot.Level.options`. Default: {}.
---@field marks? table[] Upright lines for events, such as a task switch, each with the fields of `plot.Mark.options`.
--- Default: {}.
---@field band? "interval"|"standard_error"|"deviation"|"range"|"quartiles"|"none" How a series of several `runs` is
--- summed up. By default it is the 95% interval of the mean, but the range if there are fewer than five runs.
---@field title? string The words above the chart.
---@field x_label? string The words under the horizontal axis.
---@field y_label? string The words beside the vertical axis.
---@field log_x? boolean Whether the horizontal axis is logarithmic.
---@field log_y? boolean Whether the vertical axis is logarithmic.
---@field y_min? number Cuts the axis below this, so that a few far values do not flatten the rest.
---@field y_max? number Cuts the axis above this.

---@nodoc
---@class plot.Lines: plot.Chart
---@field is_filled? boolean Whether the area under each series is colored.
---@field package caption? string Says what the bands are.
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
  if (series.y == nil) == (series.runs == nil) then fail("%s needs either y or runs", place) end
  if series.runs then
    if tensor.is_tensor(series.runs) then series.runs = tensor.new(series.runs):totable() end
    series.runs = tables.map(series.runs, function(run) return tensor.new(run, "float64"):flatten():totable() end)
    series.y = series.runs[1] or fail("%s has no runs", place)
    for _, run in ipairs(series.runs) do
      if #run ~= #series.y then fail("%s has runs of %d and of %d values", place, #series.y, #run) end
    end
  end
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

--- Gives each series of several runs its line and its band.
---@param options table
---@return string? caption
local function sum_up_runs(options)
  local fewest, most = math.huge, 0
  local summed = tables.filter(options.series, function(series) return series.runs end)
  for _, series in ipairs(tables.filter(summed, function(series) return series.runs[2] end)) do
    fewest, most = math.min(fewest, #series.runs), math.max(most, #series.runs)
  end
  local kind = bands.choose(options.band, fewest)
  for _, series in ipairs(summed) do
    bands.summarize(series, kind)
  end
  if most == 0 then return nil end
  return ("%s of %s runs"):format(bands.words(kind), fewest == most and most or ("%d to %d"):format(fewest, most))
end

---@package
function Lines:init(given)
  local options = resolve("plot.lines", given)
  options.series = tables.map(tables.join(short_series(options), options.series), checked_series)
  options.levels = tables.map(
    tables.filter(options.levels, function(level) return level.y == level.y end),
    function(level, number) return resolve("plot.Level", level, "plot.lines: level " .. number) end
  )
  options.marks = tables.map(
    options.marks,
    function(mark, number) return resolve("plot.Mark", mark, "plot.lines: mark " .. number) end
  )
  self.caption = sum_up_runs(options)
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
  for _, mark in ipairs(self.options.marks) do
    rows[#rows + 1] = { series = mark.name, x = mark.x }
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
  local left, right, whole =
    scale.extent(tables.join(tables.pluck(options.series, "x"), { tables.pluck(options.marks, "x") }), options.log_x)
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

--- A series as the outline of the area under it. A logarithmic axis has no 0, so there the area goes to its foot.
---@param canvas plot.Canvas
---@param series table
---@param color string
---@param across plot.Scale
---@param place plot.Place
local function draw_area(canvas, series, color, across, place)
  local function point(x, y) return { WIDTH * across.share(x), select(2, place(x, y)) or (2 * HEIGHT) } end
  local outline = tables.map(series.x, function(x, index) return point(x, series.y[index]) end)
  outline = tables.join({ point(series.x[1], 0) }, outline, { point(series.x[#series.x], 0) })
  canvas:path({ outline }, { fill = color, fill_opacity = "0.3", stroke = color, stroke_width = 1.4 })
end

--- Upright lines, from the right. A name that would run into the next one goes a line higher.
---@param canvas plot.Canvas
---@param options table
---@param across plot.Scale
local function draw_marks(canvas, options, across)
  local marks, starts = tables.filter(options.marks, function(mark) return scale.shows(mark.x, options.log_x) end), {}
  table.sort(marks, function(first, second) return first.x > second.x end)
  for _, mark in ipairs(marks) do
    local x, line = WIDTH * across.share(mark.x), 0
    if mark.name then
      repeat
        line = line + 1
      until x + 8 + Canvas.width_of { mark.name } < (starts[line] or math.huge)
      canvas:text(x + 4, 6 - 15 * line, mark.name, "start")
    end
    for below = 1, line do
      starts[below] = x
    end
    canvas:path({ { { x, -15 * line }, { x, HEIGHT } } }, { stroke = "#666", stroke_dasharray = "2 3" })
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
      if number <= #options.series and self.is_filled then
        draw_area(canvas, entry, style.stroke, across, place)
      elseif number <= #options.series then
        draw_series(canvas, entry, style, place)
      elseif y and y >= 0 and y <= HEIGHT then
        canvas:path({ { { 0, y }, { WIDTH, y } } }, style)
      else
        name = name and ("%s (%s, off the scale)"):format(name, text.rounded(entry.y))
      end
      keys[#keys + 1] = name and { name = name, style = entry.style == "points" and { fill = style.stroke } or style }
    end
  end)
  draw_marks(canvas, options, across)
  canvas:legend(WIDTH + 14, keys)
  if self.caption then canvas:footnote(self.caption) end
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
  local notes = { self.caption }
  for _, mark in ipairs(tables.filter(options.marks, function(mark) return scale.shows(mark.x, options.log_x) end)) do
    local dots = {}
    for y = 0, grid.height - 1, 3 do
      dots[#dots + 1] = { { (grid.width - 1) * across.share(mark.x), y } }
    end
    grid:draw(dots, #options.series + #options.levels + 1)
    notes[#notes + 1] = mark.name and sketch.plain(("%s at %s"):format(mark.name, text.rounded(mark.x)))
  end
  local lines = grid:framed(across, up, options, tables.join(options.series, options.levels))
  return tables.join(lines, { notes[1] and table.concat(notes, "; ") })
end

--- Lines, bands and points.
---
---     print(sojourn.plot.lines { y = { 1, 4, 9, 16 }, y_label = "jobs" })
---@param options plot.lines.options
---@return plot.Chart
function plot.lines(options) return Lines(options) end

return plot
