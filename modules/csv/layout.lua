--- Finds a file's delimiter and header, and the wanted columns in it.
local cells = require "sojourn.csv.cells"
local fail = require "sojourn.core.fail"
local native = require "sojourn.csv.native"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"

local layout = {}

local LINES_TO_JUDGE_BY = 60
local ONE_COLUMN = "\31" -- a delimiter that no text has

--- "Arrival rate" and "arrival-rate" are both "arrival_rate".
---@param name string
---@return string
function layout.plain_name(name) return (cells.trim(name):lower():gsub("^#%s*", ""):gsub("[%s-]+", "_")) end

---@param column csv.Column
---@param name string
---@return boolean
local function is_named(column, name)
  name = layout.plain_name(name)
  if column.pattern then return name:find(column.pattern) ~= nil end
  for _, candidate in ipairs(tables.join({ column.name }, column.aliases or {})) do
    if layout.plain_name(candidate):gsub("_", "") == name:gsub("_", "") then return true end
  end
  return false
end

--- The number of cells up to the last one that is not empty.
---@param row string[]
---@return integer
function layout.filled_width(row)
  local width = #row
  while width > 0 and not row[width]:find("%S") do
    width = width - 1
  end
  return width
end

---@param row string[]
---@return boolean
local function is_all_numbers(row)
  return #tables.filter(
    row,
    function(cell) return cell:find("%S") and not cell:find("^[%s%d.,+-]*%d[%deE%s.,+-]*$") end
  ) == 0
end

--- The position of the header among `rows`, and how well the rows fit it. A title above it is narrower than they are.
---@param rows string[][]
---@param wanted csv.Column[]
---@return integer position
---@return number merit
local function find_header(rows, wanted)
  local counts, usual, widest = {}, 0, 0
  for _, row in ipairs(rows) do
    counts[#row], widest = (counts[#row] or 0) + 1, math.max(widest, layout.filled_width(row))
    if counts[#row] >= (counts[usual] or 0) then usual = #row end
  end
  local position, most = nil, 0
  for index, row in ipairs(rows) do
    local named = #tables.filter(wanted, function(column)
      return #tables.filter(row, function(cell) return is_named(column, cell) end) > 0
    end)
    if named > most then
      position, most = index, named
    end
  end
  for index, row in ipairs(rows) do
    local width = layout.filled_width(row)
    local is_title = width < math.min(2, widest) or width > 0 and row[1]:find("^#") and #row ~= usual
    position = position or not is_title and index or nil
  end
  local header = rows[position or 1] or {}
  local fits = #header > 1 and not (position > 1 and is_all_numbers(header))
  return position or 1, most + (fits and counts[#header] / (#rows + 1) or #header > 1 and -1 or 0)
end

---@param sample string the start of the file
---@param options csv.read.options
---@return string delimiter
---@return integer header_line 0 if there is none
function layout.detect(sample, options)
  local stop, count = #sample, 0
  for position in
    sample:gmatch("()\n") --[[@as fun(): integer]]
  do
    count = count + 1
    if count >= LINES_TO_JUDGE_BY and select(2, sample:sub(1, position):gsub('"', "")) % 2 == 0 then
      stop = position
      break
    end
  end
  local best = { delimiter = options.delimiter or ",", line = 1, merit = -math.huge }
  for _, delimiter in ipairs(options.delimiter and { options.delimiter } or { ONE_COLUMN, "\t", ";", ",", "|" }) do
    local rows, lines = native.parse(sample:sub(1, stop), delimiter)
    if rows and #rows > 0 then
      local position, merit = find_header(rows, options.header and options.columns or {})
      if merit > best.merit then best = { delimiter = delimiter, line = lines[position], merit = merit } end
    elseif not rows and best.merit <= 0 and sample:match("[^\n]*"):find(delimiter, 1, true) then
      best = { delimiter = delimiter, line = 1, merit = 0 } -- so that the fault is reported in its right column
    end
  end
  -- One column gains nothing from a delimiter that its lines hold only by chance.
  if best.delimiter == ONE_COLUMN and not sample:find(",", 1, true) then best.delimiter = "," end
  return best.delimiter, options.header and best.line or 0
end

--- The columns to read, each with its `position`: the wanted ones, or all that the header names.
---@param header string[]
---@param wanted? csv.Column[]
---@param place string
---@return csv.Column[]
function layout.locate(header, wanted, place)
  local located, taken = {}, {}
  local function add(column, name, position)
    if taken[name] then fail("%s: columns %d and %d are both named %s", place, taken[name], position, name) end
    located[#located + 1], taken[name] = tables.merge(column, { name = name, position = position }), position
  end
  for position, name in ipairs(not wanted and header or {}) do
    add({ optional = true }, name:find("%S") and name or "column_" .. position, position)
  end
  for _, column in ipairs(wanted or {}) do
    for position, name in ipairs(header) do
      if is_named(column, name) then
        add(column, column.pattern and layout.plain_name(name) or column.name, position)
      end
    end
    if not (column.optional or column.pattern or taken[column.name]) then
      fail("%s: expected a column named %s, got %s", place, column.name, text.show(header))
    end
  end
  return located
end

return layout
