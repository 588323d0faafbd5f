--- Reading rows.
local cells = require "sojourn.csv.cells"
local declarations = require "sojourn.core.options"
local fail = require "sojourn.core.fail"
local sheet = require "sojourn.csv.sheet"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"

local resolve = declarations.checker(...)

---@class sojourn.csv
local csv = {}

--- A column that a reader wants. Letter case, spaces and the order of columns do not matter.
---@class csv.Column
---@field name? string
---@field aliases? string[] Other names for it.
---@field pattern? string In place of `name`: every other column whose name, in lower case, matches this.
---@field type? string `string`, `time` (a date or a Unix time, as seconds), or a type of number such as `Positive`.
---@field optional? boolean Whether it may be absent, and its cells empty.
---@field any_unit? boolean For `time`: numbers may be in the user's own unit, so none is converted unasked.

---@class csv.read.options
---@field columns? csv.Column[] The columns to read; others are ignored. By default all are read.
---@field header? boolean If false, `columns` names the file's columns in order, or they are numbered. Default: true.
---@field delimiter? string One character. By default it is found from the file.
---@field decimal? "."|"," Needed only where the file leaves a number such as 1,234 in doubt.
---@field date_order? "dmy"|"mdy"|"ymd" Needed only where the file leaves a date such as 03/04/2024 in doubt.
---@field time_unit? "seconds"|"milliseconds"|"microseconds"|"nanoseconds"|"spreadsheet" Of the numbers in a `time`
--- column. Needed only where they might be a spreadsheet's days.

local COLUMN = declarations.annotated(..., "csv.Column")

---@param name string of the caller
---@param path any
---@param given? csv.read.options
---@return csv.Sheet
local function open(name, path, given)
  local options = resolve("csv.read", given, name)
  if options.delimiter and not options.delimiter:find('^[^\0\r\n"\x80-\xFF]$') then
    fail("%s: the delimiter must be one plain character, got %s", name, text.show(options.delimiter))
  end
  options.columns = options.columns
    and tables.map(options.columns, function(column, index)
      local place = ("%s: column %d"):format(name, index)
      column = declarations.resolve(COLUMN, column, place)
      if (column.name == nil) == (column.pattern == nil) then fail("%s needs either a name or a pattern", place) end
      return column
    end)
  return sheet.open(path, options)
end

--- Goes through a file of any size: `for row, line in csv.rows(path, { columns = columns }) do`. The cells of a
--- column with no `type` stay text.
---@param path Path
---@param options? csv.read.options
---@return fun(): table?, integer?
function csv.rows(path, options)
  local opened = open("csv.rows", path, options)
  return opened.rows, nil, nil, opened.records ---@diagnostic disable-line: redundant-return-value (the loop closes it)
end

--- A whole file. A column that holds only numbers becomes numbers, and an empty cell is nil. Byte-order marks,
--- UTF-16, Windows-1252, semicolons, tabs, decimal commas, empty rows and a title above the header are understood.
---@param path Path
---@param options? csv.read.options
---@return table[] rows with cells by column name
---@return string[] columns
---@return integer[] lines of the rows
function csv.read(path, options)
  local opened, rows, lines = open("csv.read", path, options), {}, {}
  local _ <close> = opened.records
  for row, line in opened.rows do
    rows[#rows + 1], lines[#lines + 1] = row, line
  end
  cells.infer_numbers(rows, lines, opened.columns, opened.habits, path)
  return rows, tables.pluck(opened.columns, "name"), lines
end

return csv
