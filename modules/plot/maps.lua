--- Grids of coloured cells, with or without an arrow in each.
local Canvas = require "sojourn.plot.canvas"
local Chart = require "sojourn.plot.chart"
local class = require "sojourn.core.class"
local fail = require "sojourn.core.fail"
local scale = require "sojourn.plot.scale"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"
local text = require "sojourn.core.text"

local resolve = require("sojourn.core.options").checker(...)

---@class sojourn.plot
local plot = {}

local WIDTH, HEIGHT, LARGEST_CELL, SHADES = 560, 340, 32, 64
local BLANK = "#dddddd"

--- Points along viridis (van der Walt and Smith), which is even in lightness.
local RAMP = { { 68, 1, 84 }, { 59, 82, 139 }, { 33, 145, 140 }, { 94, 201, 98 }, { 253, 231, 37 } }

---@param share number from 0 to 1
---@return string
local function shade(share)
  local position = 1 + math.floor(math.min(1, math.max(0, share)) * SHADES + 0.5) / SHADES * (#RAMP - 1)
  local below, above = RAMP[math.floor(position)], RAMP[math.ceil(position)]
  local function channel(index) return math.floor(below[index] + (above[index] - below[index]) * (position % 1)) end
  return ("#%02x%02x%02x"):format(channel(1), channel(2), channel(3))
end

---@class plot.heatmap.options
---@field values Tensor|table [rows, columns]. A cell that is not finite is grey.
---@field categories? string[] Names for the values 1, 2 and so on, which then get a colour each.
---@field title? string
---@field x_label? string
---@field y_label? string
---@field value_label? string
---@field x_ticks? any[] What each column is called. They count from 1 unless given.
---@field y_ticks? any[]
---@field origin? "top"|"bottom" Where the first row is. Default: "top".
---@field low? number The ends of the colour scale, by default the least and greatest value.
---@field high? number

---@class plot.arrows.options: plot.heatmap.options
---@field directions Tensor|table [rows, columns, 2]: how far each arrow goes along the rows and the columns, from -1
--- to 1. Zeros draw a dot, and NaN nothing.

---@class plot.Map: plot.Chart
local Map = class.define("plot.Map", Chart)
Map.columns = { "y", "x", "value" }

---@package
function Map:init(name, given)
  local options = resolve(name, given)
  local values = tensor.new(options.values, "float64")
  if values:dim() ~= 2 or values:numel() == 0 then
    fail("%s: the values must be a matrix, got shape %s", name, text.show(values.shape))
  end
  local directions = options.directions and tensor.new(options.directions, "float64")
  if directions and not tables.equal(directions.shape, tables.join(values.shape, { 2 })) then
    fail(
      "%s: the directions must have shape [%d, %d, 2], got %s",
      name,
      #values,
      #values[1],
      text.show(directions.shape)
    )
  end
  options.values, options.directions = values:totable(), directions and directions:totable()
  self.options = options
end

---@package
function Map:rows()
  local options, rows = self.options, {}
  for y, line in ipairs(options.values) do
    for x, value in ipairs(line) do
      local direction = options.directions and options.directions[y][x] or {}
      rows[#rows + 1] = {
        y = options.y_ticks and options.y_ticks[y] or y,
        x = options.x_ticks and options.x_ticks[x] or x,
        value = options.categories and options.categories[value] or value,
        y_direction = direction[1],
        x_direction = direction[2],
      }
    end
  end
  return rows
end

--- The labels of some of `count` cells, as many as fit.
---@return { position: integer, label: string }[]
local function ticks_of(count, names, pixels_each, is_across)
  local labels = {}
  for index = 1, count do
    local name = names and names[index] or index
    labels[index] = type(name) == "number" and text.rounded(name) or tostring(name)
  end
  local ticks, needed = {}, is_across and Canvas.width_of(labels) + 10 or 16
  local stride = tables.filter(
    { 1, 2, 5, 10, 20, 50, 100, 200, 500, count },
    function(step) return step * pixels_each >= needed or step == count end
  )[1]
  for position = names and 1 or stride, count, stride do
    ticks[#ticks + 1] = { position = position, label = labels[position] }
  end
  return ticks
end

---@param canvas plot.Canvas
---@param options table
---@param centre fun(row: number, column: number): number[]
local function draw_arrows(canvas, options, centre)
  local strokes = {}
  for y, line in ipairs(options.directions) do
    for x, direction in ipairs(line) do
      local down, along = direction[1] * 0.35, direction[2] * 0.35
      local tip = centre(y + down, x + along)
      if scale.shows(down + along) then
        strokes[#strokes + 1] = { centre(y - down, x - along), tip }
        strokes[#strokes + 1] = {
          centre(y + (down + along) * 0.45, x + (along - down) * 0.45),
          tip,
          centre(y + (down - along) * 0.45, x + (along + down) * 0.45),
        }
      end
    end
  end
  canvas:path(strokes, { stroke = "white", stroke_width = 3.5, stroke_linecap = "round" })
  canvas:path(strokes, { stroke = "#222", stroke_width = 1.5, stroke_linecap = "round" })
end

---@param canvas plot.Canvas
---@param colours plot.Scale
local function draw_colour_bar(canvas, colours, x, top, height, label)
  for step = 0, SHADES - 1 do
    local y = top + height * (1 - (step + 1) / SHADES)
    canvas:add(
      "rect",
      { x = x, y = y, width = 14, height = height / SHADES + 0.5, fill = shade((step + 0.5) / SHADES) }
    )
  end
  for _, tick in ipairs(colours.ticks) do
    canvas:text(x + 19, top + height * (1 - colours.share(tick.value)), tick.label, "start")
  end
  if label then canvas:text(-top - height / 2, canvas.width - 14, label, "middle", { transform = "rotate(-90)" }) end
end

---@package
function Map:svg()
  local options = self.options
  local rows, columns = #options.values, #options.values[1]
  local width, height = math.min(LARGEST_CELL, WIDTH / columns), math.min(LARGEST_CELL, HEIGHT / rows)
  if math.max(rows / columns, columns / rows) <= 3 then
    width = math.min(width, height)
    height = width
  end
  local low, high = math.huge, -math.huge
  for _, line in ipairs(options.values) do
    for _, value in ipairs(tables.filter(line, scale.shows)) do
      low, high = math.min(low, value), math.max(high, value)
    end
  end
  local colours = scale.new(options.low or low, options.high or high, { ticks = 4 })
  local function fill_of(value)
    if not options.categories then return scale.shows(value) and shade(colours.share(value)) or BLANK end
    return options.categories[value] and Canvas.COLOURS[(value - 1) % #Canvas.COLOURS + 1] or BLANK
  end

  local y_ticks, keys =
    ticks_of(rows, options.y_ticks, height), options.categories or tables.pluck(colours.ticks, "label")
  local box = { left = 36 + Canvas.width_of(tables.pluck(y_ticks, "label")), top = options.title and 38 or 14 }
  box.right, box.bottom = box.left + columns * width, box.top + rows * height
  local key_height = options.categories and 18 * #keys or math.max(120, rows * height)
  local canvas = Canvas(
    math.max(box.right + 70 + Canvas.width_of(keys), 1.25 * Canvas.width_of { options.title }),
    math.max(box.bottom + 52, box.top + key_height + 12),
    options.title
  )
  local function centre(row, column)
    local y = options.origin == "top" and box.top + (row - 0.5) * height or box.bottom - (row - 0.5) * height
    return { box.left + (column - 0.5) * width, y }
  end

  local runs = {} -- by colour: neighbours of one colour are one stroke, which keeps the file small
  for y, line in ipairs(options.values) do
    local start = 1
    for x, value in ipairs(line) do
      local fill = fill_of(value)
      if x == columns or fill_of(line[x + 1]) ~= fill then
        runs[fill] = runs[fill] or {}
        table.insert(runs[fill], { centre(y, start - 0.5), centre(y, x + 0.5) })
        start = x + 1
      end
    end
  end
  for _, fill in ipairs(tables.sorted_keys(runs)) do
    canvas:path(runs[fill], { stroke = fill, stroke_width = height + 0.2, shape_rendering = "crispEdges" })
  end
  if options.directions then draw_arrows(canvas, options, centre) end

  for _, tick in ipairs(y_ticks) do
    canvas:text(box.left - 6, centre(tick.position, 1)[2], tick.label, "end")
  end
  for _, tick in ipairs(ticks_of(columns, options.x_ticks, width, true)) do
    canvas:text(centre(1, tick.position)[1], box.bottom + 12, tick.label, "middle")
  end
  canvas:axis_labels(box, options.x_label, options.y_label)
  if options.categories then
    canvas:legend(
      box.right + 8,
      box.top,
      tables.map(keys, function(name, index) return { name = name, style = { fill = fill_of(index) } } end)
    )
  else
    draw_colour_bar(canvas, colours, box.right + 16, box.top, key_height, options.value_label)
  end
  return canvas:finish()
end

--- A matrix as coloured cells.
---@param options plot.heatmap.options
---@return plot.Chart
function plot.heatmap(options) return Map("plot.heatmap", options) end

--- A heat map with an arrow in each cell.
---@param options plot.arrows.options
---@return plot.Chart
function plot.arrows(options) return Map("plot.arrows", options) end

return plot
