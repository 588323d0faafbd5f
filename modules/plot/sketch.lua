--- Drawing with characters, for a terminal.
local Canvas = require "sojourn.plot.canvas"
local class = require "sojourn.core.class"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"

local sketch = {}

local BLOCKS = { "█", "░", "▓", "▒", "#", "+", "x", "o", "=", "%", "/", ":" }
local MARKS = { "*", "+", "o", "x", "#", "=", "%", "@" }

--- A label with nothing in it that would steer the terminal.
---@param label string
---@return string
function sketch.plain(label) return (text.valid(label):gsub("%c", " "):gsub("\xC2[\x80-\x9F]", " ")) end

--- A filling for each kind of thing.
---@param index integer
---@return string
function sketch.block(index) return BLOCKS[(index - 1) % #BLOCKS + 1] end

--- In the nearest of the 216 colors that nearly every terminal has.
---@param characters string
---@param color string "#rrggbb"
---@param behind? boolean whether to color the background
---@return string
function sketch.painted(characters, color, behind)
  if color == "#000000" and not behind then return characters end -- the terminal's own, which shows on its background
  local code = 0
  for channel in color:gmatch("%x%x") do
    code = code * 6 + math.max(0, (tonumber(channel, 16) - 35) // 40)
  end
  return ("\27[%d;5;%dm%s\27[0m"):format(behind and 48 or 38, 16 + code, characters)
end

--- A line for a caption, or none.
---@param caption? string
---@return string[]
function sketch.captions(caption) return { caption and sketch.plain(caption) } end

--- Keys, on as few lines as hold them. An empty name is left out.
---@param names string[]
---@param symbol_of fun(index: integer): string
---@param width integer
---@return string[]
function sketch.legend(names, symbol_of, width)
  local lines, used = {}, math.huge
  for index, name in ipairs(names) do
    local key, needed = symbol_of(index) .. " " .. sketch.plain(name), text.width(name) + 6
    if name ~= "" and used + needed > width then
      lines[#lines + 1], used = key, needed
    elseif name ~= "" then
      lines[#lines], used = lines[#lines] .. "   " .. key, used + needed
    end
  end
  return lines
end

--- Cells of 2 by 4 dots, drawn as Braille. Without color, several series get a mark each instead.
---@class plot.Grid
---@field width integer in dots
---@field height integer
---@field package cells table<integer, { bits: integer, series: integer }>
---@field package color boolean
---@field package marked boolean
---@overload fun(columns: integer, lines: integer, color: boolean, series: integer): plot.Grid
local Grid = class.define "plot.Grid"
sketch.Grid = Grid

local DOT_BITS = { [0] = 0x01, 0x08, 0x02, 0x10, 0x04, 0x20, 0x40, 0x80 } -- by row, then column

function Grid:init(columns, lines, color, series)
  self.width, self.height, self.cells = 2 * columns, 4 * lines, {}
  self.color, self.marked = color, series > 1 and not color
end

---@package
function Grid:dot(x, y, series)
  x, y = math.floor(x + 0.5), math.floor(y + 0.5)
  if x < 0 or x >= self.width or y < 0 or y >= self.height then return end
  local index = y // 4 * self.width + x // 2
  local bits = self.cells[index] and self.cells[index].bits or 0
  self.cells[index] = { bits = bits | DOT_BITS[y % 4 * 2 + x % 2], series = series }
end

---@param strokes number[][][]
---@param series integer
function Grid:draw(strokes, series)
  for _, points in ipairs(strokes) do
    for index, to in ipairs(points) do
      local from = points[index - 1] or to
      local steps = math.ceil(math.max(1, math.abs(to[1] - from[1]), math.abs(to[2] - from[2])))
      for step = 1, steps do
        self:dot(from[1] + (to[1] - from[1]) * step / steps, from[2] + (to[2] - from[2]) * step / steps, series)
      end
    end
  end
end

---@package
---@return string
function Grid:symbol(bits, series)
  local symbol = self.marked and MARKS[(series - 1) % #MARKS + 1] or utf8.char(0x2800 + bits)
  return self.color and sketch.painted(symbol, Canvas.color(series)) or symbol
end

--- The lower axis, and under it the labels that fit.
---@param across plot.Scale
---@param columns integer
---@param indent integer
---@return string[]
local function lower_axis(across, columns, indent)
  local marks, labels = {}, ""
  for column = 1, columns do
    marks[column] = "─"
  end
  for _, tick in ipairs(across.ticks) do
    local column = math.floor(across.share(tick.value) * (2 * columns - 1) + 0.5) // 2 + 1
    local start = indent + column - #tick.label // 2
    if start > #labels then
      marks[column], labels = "┬", labels .. (" "):rep(start - #labels) .. tick.label
    end
  end
  return { (" "):rep(indent) .. "└" .. table.concat(marks), labels }
end

--- The dots, with axes, labels and a legend.
---@param across plot.Scale
---@param up plot.Scale
---@param options { title: string?, x_label: string?, y_label: string? }
---@param entries { name: string? }[]
---@return string[]
function Grid:framed(across, up, options, entries)
  local columns, labels, lines = self.width // 2, {}, {}
  local indent = text.widest(tables.pluck(up.ticks, "label")) + 1
  for _, tick in ipairs(up.ticks) do
    labels[math.floor((1 - up.share(tick.value)) * (self.height - 1) + 0.5) // 4] = tick.label
  end
  for line = 0, self.height // 4 - 1 do
    local label = labels[line] or ""
    local parts = { (" "):rep(indent - 1 - #label), label, labels[line] and " ┤" or " │" }
    for column = 0, columns - 1 do
      local cell = self.cells[line * self.width + column]
      parts[#parts + 1] = cell and self:symbol(cell.bits, cell.series) or " "
    end
    lines[#lines + 1] = table.concat(parts)
  end
  local centred = options.x_label
    and (" "):rep(indent + (columns - text.width(options.x_label)) // 2) .. options.x_label
  local names = tables.map(entries, function(entry) return entry.name or "" end)
  return tables.join(
    sketch.captions(options.title),
    sketch.captions(options.y_label),
    lines,
    lower_axis(across, columns, indent),
    sketch.captions(centred),
    sketch.legend(names, function(series) return self:symbol(0x36, series) end, columns)
  )
end

return sketch
