--- Reading all the rows of a file at once, by columns and without a string for each number.
---
--- It takes the usual file: every row is as wide as the header, and every cell of a column of numbers is a plain number
--- or missing. On anything else it gives up, and the rows are read one by one, which gives the same or names the fault.
local cells = require "sojourn.csv.cells"
local names = require "sojourn.csv.names"
local native = require "sojourn.csv.native"
local numbers = require "sojourn.csv.numbers"
local tables = require "sojourn.core.tables"
local types = require "sojourn.core.types"

local bulk = {}

--- The first rows tell what each column holds.
local ROWS_TO_JUDGE_BY = 100

local MANY_ROWS = 200000

local APOSTROPHE = ("'"):byte()

--- How `native.split` is to take a column.
local SKIP, TEXT, NUMBER = "-", "t", "n"

--- The kind of a column, and the decimal mark if its first cells have one; or nil if it is no usual one.
---@param column csv.Located
---@param sample string[][]
---@return string? kind
---@return string? mark
local function kind_of(column, sample)
  if column.joined or column.type == "time" then return nil end
  if column.type == "string" then return TEXT end
  local mark
  for _, record in ipairs(sample) do
    local cell = names.trim(record[column.position] or "")
    if not (cells.MISSING[cell] or cell == "#N/A" or numbers.is_number(cell)) then
      return not column.type and TEXT or nil
    end
    mark = mark or cell:match("[.,]")
  end
  return NUMBER, mark
end

--- Converts a column of text in place. A value that comes again is not converted again.
---@param values any[]
---@param column csv.Located
---@return boolean is_usual
local function finish_text(values, column)
  local known, is_usual = {}, true
  local convert = cells.text_converter(column, function() is_usual = false end)
  for index = 1, #values do
    local cell = values[index]
    if column.type or cell == "" or cell:byte() == APOSTROPHE then
      known[cell] = known[cell] or convert(cell, 0) or false
      values[index] = known[cell]
    end
  end
  return is_usual
end

--- Checks a column of numbers against its type, in place.
---@param values any[]
---@param column csv.Located
---@param has_words boolean whether a cell says that it is missing, as NA does
---@return boolean is_usual
local function finish_numbers(values, column, has_words)
  if not column.type then return not has_words or tables.filter(values, function(value) return value end)[1] ~= nil end
  if has_words and column.default then return false end
  local accept = types.get(column.type).accept
  for index = 1, #values do
    local value = values[index]
    values[index] = value and accept(value) or not value and column.default or false
    if not values[index] and (value or not column.optional) then return false end
  end
  return true
end

--- Stops the collector until the result is closed. It would walk the growing lists again and again, and free nothing.
---@return table?
local function pause_collector()
  if not collectgarbage("isrunning") then return nil end
  collectgarbage("stop")
  return setmetatable({}, { __close = function() collectgarbage("restart") end })
end

--- The rest of a sheet as a list for each of its columns, in which a missing value is false; or nil.
---@param sheet csv.Sheet
---@return any[][]? columns
---@return integer[] lines
function bulk.read(sheet)
  local opened, mark, kinds = sheet.records, sheet.shape.decimal, {}
  if opened.delimiter == " " then return nil, {} end
  local sample = table.move(opened:peek(), 1, ROWS_TO_JUDGE_BY, 1, {})
  for _, column in ipairs(sheet.columns) do
    local kind, own_mark = kind_of(column, sample)
    if not kind or kinds[column.position] or column.position > #sheet.header then return nil, {} end
    kinds[column.position], mark = kind, mark or own_mark
  end
  local plan = tables.map(sheet.header, function(_, position) return kinds[position] or SKIP end)
  local pieces, first_line, taken = opened:look_to_end()
  local _ <close> = pause_collector()
  local found = native.split(pieces, opened.delimiter, first_line, taken, table.concat(plan), mark or ".")
  if not found then return nil, {} end
  -- In 1,234 the mark could group thousands, unless another cell shows that it does not.
  local is_plain = sheet.shape.decimal or found.shows_mark or mark ~= "," and opened.delimiter ~= ";"
  if found.has_marks and not is_plain then return nil, {} end
  local columns = {}
  for index, column in ipairs(sheet.columns) do
    columns[index] = found[column.position]
    local finish = kinds[column.position] == TEXT and finish_text or finish_numbers
    if not finish(columns[index], column, found.has_words[column.position]) then return nil, {} end
  end
  opened:skip_to_end()
  return columns, found.lines
end

--- Those lists as rows.
---@param lists any[][]
---@param keys any[]
---@param count integer
---@return table[]
function bulk.rows(lists, keys, count)
  if count > MANY_ROWS then collectgarbage() end -- the rows can then take the room of the text
  local _ <close> = pause_collector()
  return native.rows(lists, keys, count)
end

return bulk
