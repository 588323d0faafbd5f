--- Series as strokes, which are lists of { x, y } in pixels. They keep only what can be seen, so that a picture stays
--- small however many points there are.
local tables = require "sojourn.core.tables"

---@alias plot.Place fun(x: number, y: number): number?, number? where values fall, if anywhere

local strokes = {}

--- A line that goes back and forth is thinned to this many points.
local MOST_POINTS = 10000

--- The points within each column of pixels: the first, the top, the bottom and the last. A gap that is narrower than
--- a column does not show.
---@param xs number[]
---@param ys number[]
---@param place plot.Place
---@return table[]
local function columns_of(xs, ys, place)
  ---@type table[], any, boolean
  local columns, column, gap = {}, nil, true
  for index, value in ipairs(ys) do
    local x, y = place(xs[index], value)
    if x and column and x // 1 == column.x // 1 then
      column.top, column.bottom, column.last = math.min(column.top, y), math.max(column.bottom, y), y
    elseif x then
      local apart = gap and not (column and math.abs(x - column.x) < 2 and #ys > MOST_POINTS)
      column = { x = x, first = y, top = y, bottom = y, last = y, after_gap = apart }
      columns[#columns + 1] = column
    end
    gap = not x
  end
  return columns
end

---@param xs number[]
---@param ys number[]
---@param place plot.Place
---@return number[][][]
function strokes.lines(xs, ys, place)
  local lines, columns = {}, columns_of(xs, ys, place)
  for index = 1, #columns, math.max(1, math.ceil(#columns / MOST_POINTS)) do
    local column = columns[index]
    if column.after_gap then lines[#lines + 1] = {} end
    local line, falling = lines[#lines], column.first < column.last
    local turns = falling and { column.top, column.bottom } or { column.bottom, column.top }
    local before = nil
    for _, y in ipairs { column.first, turns[1], turns[2], column.last } do
      if y ~= before then line[#line + 1] = { column.x, y } end
      before = y
    end
  end
  return lines
end

--- One dot for each square of `spacing` pixels that holds any.
---@param xs number[]
---@param ys number[]
---@param place plot.Place
---@param height number of the picture
---@param spacing? number 4 unless given
---@return number[][][]
function strokes.dots(xs, ys, place, height, spacing)
  local dots, drawn, size = {}, {}, spacing or 4
  for index, value in ipairs(ys) do
    local x, y = place(xs[index], value)
    local square = x and y >= 0 and y <= height and x // size * 4096 + y // size
    if square and not drawn[square] then
      dots[#dots + 1], drawn[square] = { { x, y } }, true
    end
  end
  return dots
end

--- How far a series' intervals reach in each column of pixels.
---@param series { x: number[], low: number[], high: number[] }
---@param place plot.Place
---@param floor number where an end goes that is below a logarithmic axis
---@return { x: number, top: number, bottom: number, after_gap: boolean }[]
function strokes.spans(series, place, floor)
  ---@type table[], table<number, table>, boolean
  local spans, by_column, gap = {}, {}, true
  for index, low in ipairs(series.low) do
    local x, top = place(series.x[index], series.high[index])
    local bottom = x and (select(2, place(series.x[index], low)) or low <= 0 and floor)
    local span = bottom and by_column[x // 1]
    if span then
      span.top, span.bottom = math.min(span.top, top), math.max(span.bottom, bottom)
    elseif bottom then
      spans[#spans + 1] = { x = x, top = top, bottom = bottom, after_gap = gap }
      by_column[x // 1] = spans[#spans]
    end
    gap = not bottom
  end
  return spans
end

--- A line for each span.
---@param spans table[]
---@return number[][][]
function strokes.uprights(spans)
  return tables.map(spans, function(span) return { { span.x, span.top }, { span.x, span.bottom } } end)
end

--- An outline for each stretch of spans.
---@param spans table[]
---@return number[][][]
function strokes.bands(spans)
  local outlines = {}
  for _, span in ipairs(spans) do
    if span.after_gap then outlines[#outlines + 1] = {} end
    table.insert(outlines[#outlines], 1, { span.x, span.bottom })
    table.insert(outlines[#outlines], { span.x, span.top })
  end
  return outlines
end

return strokes
