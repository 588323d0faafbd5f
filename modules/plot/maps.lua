--- Grids of colored cells, with or without an arrow in each.
local Canvas = require "sojourn.plot.canvas"
local Chart = require "sojourn.plot.chart"
local class = require "sojourn.core.class"
local fail = require "sojourn.core.fail"
local scale = require "sojourn.plot.scale"
local sketch = require "sojourn.plot.sketch"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"
local text = require "sojourn.core.text"

local resolve = require("sojourn.core.options").checker(...)

---@class sojourn.plot
local plot = {}

local WIDTH, HEIGHT, LARGEST_CELL, SHADES = 560, 340, 32, 64
local PANEL_HEIGHT, PANEL_GAP = 240, 20
local MOST_CELLS = 12000 -- more are drawn in blocks, which keeps the file small
local MOST_ARROWS = 50 -- along one side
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
---@field categories? string[] Names for the values 1, 2 and so on, which then get a color each.
---@field panels? string[] Headings of equal parts into which the columns fall. `x_ticks` are then those of one part.
---@field title? string The words above the chart.
---@field x_label? string The words under the horizontal axis.
---@field y_label? string The words beside the vertical axis.
---@field value_label? string The words beside the color scale.
---@field x_ticks? any[] What each column is called. They count from 1 unless given.
---@field y_ticks? any[] What each row is called. They count from 1 unless given.
---@field origin? "top"|"bottom" Where the first row is. Default: "top".
---@field low? number The lower end of the color scale, by default the least value.
---@field high? number Its upper end, by default the greatest value.

---@class plot.arrows.options: plot.heatmap.options
---@field directions Tensor|table [rows, columns, 2]: how far each arrow goes along the rows and the columns, from -1
--- to 1. Zeros draw a dot, and NaN nothing.

---@nodoc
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
      values:size(1),
      values:size(2),
      text.show(directions.shape)
    )
  end
  if options.panels and (#options.panels == 0 or values:size(2) % #options.panels ~= 0) then
    fail("%s: %d columns do not fall into %d panels", name, values:size(2), #options.panels)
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
      local width = #line // #(options.panels or { true })
      local column = (x - 1) % width + 1
      rows[#rows + 1] = {
        panel = options.panels and options.panels[(x - 1) // width + 1],
        y = options.y_ticks and options.y_ticks[y] or y,
        x = options.x_ticks and options.x_ticks[column] or column,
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
  local power = 10 ^ math.floor(math.log(math.max(1, needed / pixels_each), 10))
  local stride = tables.filter({ 1, 2, 5, 10 }, function(step) return step * power * pixels_each >= needed end)[1]
  stride = math.min(count, math.floor(stride * power))
  for position = names and 1 or stride, count, stride do
    ticks[#ticks + 1] = { position = position, label = labels[position] }
  end
  return ticks
end

---@param canvas plot.Canvas
---@param options table
---@param centre fun(row: number, column: number): number[]
local function draw_arrows(canvas, options, centre)
  local strokes, dots, stride = {}, {}, math.ceil(math.max(#options.directions, #options.directions[1]) / MOST_ARROWS)
  for y, line in ipairs(options.directions) do
    for x, direction in ipairs(line) do
      local down, along = direction[1] * 0.35 * stride, direction[2] * 0.35 * stride
      local tip = centre(y + down, x + along)
      local is_drawn = scale.shows(down + along) and y % stride == stride // 2 and x % stride == stride // 2
      if is_drawn and down == 0 and along == 0 then
        dots[#dots + 1] = { tip }
      elseif is_drawn then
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
  local size = math.min(8, 0.4 * math.abs(centre(stride, 1)[2] - centre(0, 1)[2]))
  canvas:path(dots, { stroke = "white", stroke_width = 1.4 * size, stroke_linecap = "round" })
  canvas:path(dots, { stroke = "#222", stroke_width = size, stroke_linecap = "round" })
end

---@param canvas plot.Canvas
---@param colors plot.Scale
local function draw_colour_bar(canvas, colors, x, top, height, label)
  for step = 0, SHADES - 1 do
    local y = top + height * (1 - (step + 1) / SHADES)
    canvas:add(
      "rect",
      { x = x, y = y, width = 14, height = height / SHADES + 0.5, fill = shade((step + 0.5) / SHADES) }
    )
  end
  for _, tick in ipairs(colors.ticks) do
    canvas:text(x + 19, top + height * (1 - colors.share(tick.value)), tick.label, "start")
  end
  canvas:hold(x, top, x + 14, top + height)
  local beside = x + 32 + Canvas.width_of(tables.pluck(colors.ticks, "label"))
  if label then canvas:upright_text(beside, top + height / 2, label) end
end

--- The values in blocks of `tall` by `wide` cells: the mean of each, or its first cell if they are categories.
---@param options table
---@param tall integer
---@param wide integer
---@return number[][]
local function blocks_of(options, tall, wide)
  local values, blocks = options.values, {}
  for top = 1, #values, tall do
    local line = {}
    for left = 1, #values[1], wide do
      local sum, count = 0, 0
      for y = top, math.min(#values, top + tall - 1) do
        for x = left, math.min(#values[1], left + wide - 1) do
          local value = values[y][x]
          sum, count = sum + (value - value == 0 and value or 0), count + (value - value == 0 and 1 or 0)
        end
      end
      line[#line + 1] = options.categories and values[top][left] or sum / count
    end
    blocks[#blocks + 1] = line
  end
  return blocks
end

---@param options table
---@return plot.Scale
local function colour_scale(options)
  local low, high = scale.extent(options.values)
  local function chosen(limit, found) return scale.shows(limit) and limit or found end
  return scale.new(chosen(options.low, low), chosen(options.high, high), { ticks = 4 })
end

---@param canvas plot.Canvas
---@param options table
---@param centre fun(row: number, column: number): number[]
---@param fill_of fun(value: number): string
local function draw_cells(canvas, options, centre, fill_of)
  local rows, columns = #options.values, #options.values[1]
  local tall = math.ceil(rows / math.max(math.sqrt(MOST_CELLS), math.min(HEIGHT, MOST_CELLS / columns)))
  local wide = math.ceil(columns / math.min(WIDTH, MOST_CELLS / math.ceil(rows / tall)))
  local runs = {} -- by color: neighbours of one color are one stroke
  for y, line in ipairs(blocks_of(options, tall, wide)) do
    local start, fills, middle = 0, tables.map(line, fill_of), (y - 0.5) * tall + 0.5
    for x, fill in ipairs(fills) do
      if fills[x + 1] ~= fill then
        runs[fill] = runs[fill] or {}
        table.insert(runs[fill], { centre(middle, start * wide + 0.5), centre(middle, x * wide + 0.5) })
        start = x
      end
    end
  end
  local thickness = math.abs(centre(tall, 1)[2] - centre(0, 1)[2]) + 0.2
  for _, fill in ipairs(tables.sorted_keys(runs)) do
    canvas:path(runs[fill], { stroke = fill, stroke_width = thickness, shape_rendering = "crispEdges" })
  end
end

---@package
function Map:svg()
  local options, colors = self.options, colour_scale(self.options)
  local rows, columns, panels = #options.values, #options.values[1], options.panels or { false }
  local width, height = math.min(LARGEST_CELL, WIDTH / columns), math.min(LARGEST_CELL, HEIGHT / rows)
  if options.panels then
    height = math.min(height, PANEL_HEIGHT / rows)
    width = math.max(width, math.min(WIDTH / #panels, Canvas.width_of(options.panels)) * #panels / columns)
  elseif math.max(rows / columns, columns / rows) <= 3 then
    width = math.min(width, height)
    height = width
  end
  local function fill_of(value)
    if not options.categories then return scale.shows(value) and shade(colors.share(value)) or BLANK end
    return options.categories[value] and Canvas.color(value) or BLANK
  end
  local each = columns // #panels
  local box = { left = 0, top = 0, right = columns * width + (#panels - 1) * PANEL_GAP, bottom = rows * height }
  local canvas = Canvas(box)
  local function middle_of(row) return (options.origin == "top" and row - 0.5 or rows - row + 0.5) * height end
  for number, heading in ipairs(panels) do
    local left, before = (number - 1) * (each * width + PANEL_GAP), (number - 1) * each
    local function centre(row, column) return { left + (column - 0.5) * width, middle_of(row) } end
    local function part_of(line) return table.move(line, before + 1, before + each, 1, {}) end
    local part = tables.merge(options, { values = tables.map(options.values, part_of) })
    part.directions = options.directions and tables.map(options.directions, part_of)
    canvas:clipped(function()
      draw_cells(canvas, part, centre, fill_of)
      if part.directions then draw_arrows(canvas, part, centre) end
    end)
    for _, tick in ipairs(ticks_of(each, options.x_ticks, width, true)) do
      canvas:text(centre(1, tick.position)[1], box.bottom + 14, tick.label, "middle")
    end
    if heading then canvas:text(left + each * width / 2, -12, heading, "middle") end
  end
  for _, tick in ipairs(ticks_of(rows, options.y_ticks, height)) do
    canvas:text(-6, middle_of(tick.position), tick.label, "end")
  end
  canvas:axis_labels(options.x_label, options.y_label)
  local beside = canvas:right_edge() + 12 -- of a label that is wider than the map, too
  if options.categories then
    local function key_of(name, index) return { name = name, style = { fill = fill_of(index) } } end
    canvas:legend(beside - 8, tables.map(options.categories, key_of))
  else
    draw_colour_bar(canvas, colors, beside, 0, math.max(120, box.bottom), options.value_label)
  end
  return canvas:finish(options.title)
end

local ARROWS = { "→", "↘", "↓", "↙", "←", "↖", "↑", "↗" }
local TONES = { "··", "░░", "▒▒", "▓▓", "██" }

---@param direction number[] along the rows and the columns
---@param origin "top"|"bottom"
---@return string?
local function arrow_of(direction, origin)
  local down, along = direction[1] * (origin == "top" and 1 or -1), direction[2]
  if not scale.shows(down + along) then return nil end
  local eighths = math.floor(math.atan(down, along) / math.pi * 4 + 0.5)
  return (down == 0 and along == 0 and "•" or ARROWS[eighths % 8 + 1]) .. " "
end

---@package
function Map:sketch(settings)
  local options, colors, lines = self.options, colour_scale(self.options), {}
  local tall, wide = math.ceil(#options.values / 40), math.ceil(#options.values[1] / math.max(1, settings.width // 2))
  local function cell_of(value, arrow)
    local known = options.categories and options.categories[value] or not options.categories and scale.shows(value)
    if not known then return arrow or "  " end
    local share = math.min(1, math.max(0, colors.share(value)))
    if settings.color then
      return sketch.painted(arrow or "  ", options.categories and Canvas.color(value) or shade(share), true)
    end
    return arrow
      or options.categories and sketch.block(value):rep(2)
      or TONES[math.min(#TONES, share * #TONES // 1 + 1)]
  end
  for y, line in ipairs(blocks_of(options, tall, wide)) do
    local cells = tables.map(line, function(value, x)
      local direction = options.directions and options.directions[(y - 1) * tall + 1][(x - 1) * wide + 1]
      return cell_of(value, direction and arrow_of(direction, options.origin))
    end)
    table.insert(lines, options.origin == "top" and y or 1, table.concat(cells))
  end
  local keys = options.categories or tables.pluck(colors.ticks, "label")
  local function key_of(index) return cell_of(options.categories and index or colors.ticks[index].value) end
  if options.panels then table.insert(lines, 1, sketch.plain(table.concat(options.panels, ", then "))) end
  local axes = (options.y_label or options.x_label)
    and ("%s by %s"):format(options.y_label or "row", options.x_label or "column")
  return tables.join(
    sketch.captions(options.title),
    lines,
    sketch.captions(axes or nil),
    sketch.legend(keys, key_of, settings.width)
  )
end

--- A matrix as colored cells.
---
---     print(sojourn.plot.heatmap { values = { { 1, 2, 3 }, { 4, 5, 6 } }, value_label = "cost" })
---@param options plot.heatmap.options
---@return plot.Chart
function plot.heatmap(options) return Map("plot.heatmap", options) end

--- A heat map with an arrow in each cell.
---
---     print(sojourn.plot.arrows { values = { { 1, 2 } }, directions = { { { 0, 1 }, { -1, 0 } } } })
---@param options plot.arrows.options
---@return plot.Chart
function plot.arrows(options) return Map("plot.arrows", options) end

return plot
