--- Reading rows.
local cells = require "sojourn.csv.cells"
local fail = require "sojourn.core.fail"
local layout = require "sojourn.csv.layout"
local native = require "sojourn.csv.native"
local source = require "sojourn.csv.source"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"
local types = require "sojourn.core.types"

local resolve = require("sojourn.core.options").checker(...)

---@class sojourn.csv
local csv = {}

--- A column that a reader wants. Letter case, spaces and the order of columns do not matter.
---@class csv.Column
---@field name? string
---@field aliases? string[] Other names for it.
---@field pattern? string In place of `name`: every column whose name, in lower case, matches this.
---@field type? string `string`, `time` (a number, or a date as Unix seconds), or a type of number such as `Positive`.
---@field optional? boolean Whether it may be absent, and its cells empty.
---@field package position? integer

---@class csv.read.options
---@field columns? csv.Column[] The columns to read; others are ignored. By default all are read.
---@field header? boolean If false, `columns` names the file's columns in order, or they are numbered. Default: true.
---@field delimiter? string One character. By default it is found from the file.
---@field decimal? "."|"," Needed only where the file leaves a number such as 1,234 in doubt.
---@field date_order? "dmy"|"mdy" Needed only where the file leaves a date such as 03/04/2024 in doubt.

local CELLS_TO_JUDGE_BY = 5000
local MISSING = { [""] = true, NA = true, ["N/A"] = true, ["n/a"] = true, ["#N/A"] = true, null = true, NULL = true }

---@param file file*
---@return table
local function closed_on_error(file)
  return setmetatable({}, { __close = function(_, failure) return failure and file:close() end })
end

--- An iterator over the rows that are not empty, as lists of text, with their lines.
---@param path string
---@param options csv.read.options
---@return fun(): string[]?, integer?
---@return { delimiter: string, header_line: integer, rows: string[][], file: file* } start
local function open_records(path, options)
  local next_piece, file = source(path)
  local _ <close> = closed_on_error(file)
  local piece = next_piece() or "" ---@type any
  local declared = piece:match('^"?[Ss][Ee][Pp]=(.)"?[\r\n]')
  piece = declared and piece:gsub("^[^\r\n]*", "") or piece
  options.delimiter = options.delimiter or declared
  local delimiter, header_line = layout.detect(piece, options)

  local rows, lines, index, lines_before = {}, {}, 0, 0
  local function parse()
    rows, lines = native.parse(piece, delimiter)
    if not rows then
      fail("%s, %s", path, lines:gsub("^line (%d+)", function(line) return "line " .. line + lines_before end))
    end
  end
  parse()
  return function()
    while true do
      index = index + 1
      if rows[index] then
        local line = lines[index] + lines_before
        if line >= header_line and layout.filled_width(rows[index]) > 0 then return rows[index], line end
      else
        index, lines_before = 0, lines_before + select(2, piece:gsub("\n", "\n"))
        piece = next_piece()
        if not piece then return nil end
        parse()
      end
    end
  end, { delimiter = delimiter, header_line = header_line, rows = rows, file = file }
end

---@param start { delimiter: string, rows: string[][] }
---@param columns csv.Column[]
---@param options csv.read.options
---@return csv.Habits
local function habits_of(start, columns, options)
  local sample = {}
  for _, row in ipairs(start.rows) do
    for _, column in ipairs(#sample < CELLS_TO_JUDGE_BY and columns or {}) do
      sample[#sample + 1] = column.type ~= "string" and cells.trim(row[column.position] or "") or nil
    end
  end
  return tables.merge(
    cells.habits(sample, start.delimiter),
    { decimal = options.decimal, date_order = options.date_order }
  )
end

---@param path string
---@param line integer?
---@param column csv.Column
---@param problem string
local function refuse_cell(path, line, column, problem)
  fail("%s, line %d, column %d (%s): %s", path, line, column.position, column.name, problem)
end

--- Takes off the apostrophe that keeps text from being a formula.
---@param cell string
---@return string
local function unguarded(cell) return cell:find("^'+[=+@\t\r-]") and cell:sub(2) or cell end

--- A function from a cell to its value; or to nil, and the problem if there is one.
---@param column csv.Column
---@param habits csv.Habits
---@return fun(cell: string): any, string?
local function converter(column, habits)
  if column.type == nil then
    return function(cell) return cell ~= "" and unguarded(cell) or nil end
  end
  local kind = types.get(column.type ~= "time" and column.type or "number")
  local read = column.type == "time" and cells.time or cells.number
  local description = column.type == "time" and "a number or a date" or kind.description
  local is_plain = column.type ~= "string" and not habits.doubts_points and habits.decimal ~= ","
  return function(cell)
    local plain = is_plain and tonumber(cell) -- most cells of most files, which need none of what follows
    plain = plain and not (cell:find("x", 1, true) or cell:find("X", 1, true)) and kind.accept(plain)
    if plain then return plain end
    if cell:find("^[%s\xC2]") or cell:find("[%s\xA0]$") then cell = cells.trim(cell) end
    if cell == "" or column.type ~= "string" and MISSING[cell] then
      return nil,
        not column.optional and ("expected %s, got %s"):format(description, cell == "" and "nothing" or cell) or nil
    end
    if column.type == "string" then return unguarded(cell) end
    local number, problem = read(cell, habits)
    number = number and kind.accept(number)
    return number, not number and (problem or ("expected %s, got %s"):format(description, text.show(cell))) or nil
  end
end

---@param path string
---@param given? csv.read.options
---@return fun(): table?, integer?
---@return file*
---@return csv.Column[]
---@return csv.Habits
local function open_rows(path, given)
  local options = resolve("csv.read", given)
  if options.delimiter and #options.delimiter ~= 1 then
    fail("csv.read: the delimiter must be one character, got %s", text.show(options.delimiter))
  end
  local next_record, start = open_records(path, options)
  local _ <close> = closed_on_error(start.file)
  local header, columns
  if options.header then
    header = tables.map(next_record() or fail("%s is empty; expected a header and rows", path), unguarded)
    header = table.move(header, 1, layout.filled_width(header), 1, {})
    columns = layout.locate(header, options.columns, ("%s, line %d"):format(path, start.header_line))
  else
    header = start.rows[1] or {}
    columns = tables.map(
      options.columns or header,
      function(column, position)
        return tables.merge(options.columns and column or { name = position }, { position = position })
      end
    )
  end
  local habits = habits_of(start, columns, options)
  local converters = tables.map(columns, function(column) return converter(column, habits) end)

  return function()
    local record, line = next_record()
    if not record then return nil end
    if #record < #header or #record > #header and layout.filled_width(record) > #header then
      fail("%s, line %d: expected %d cells, got %d", path, line, #header, #record)
    end
    local row = {}
    for index, column in ipairs(columns) do
      local value, problem = converters[index](record[column.position] or "")
      if problem then refuse_cell(path, line, column, problem) end
      row[column.name] = value
    end
    return row, line
  end,
    start.file,
    columns,
    habits
end

--- Goes through a file of any size: `for row, line in csv.rows(path, { columns = columns }) do`. The cells of a
--- column with no `type` stay text.
---@param path Path
---@param options? csv.read.options
---@return fun(): table?, integer?
function csv.rows(path, options)
  local next_row, file = open_rows(path, options)
  return next_row, nil, nil, file ---@diagnostic disable-line: redundant-return-value (the loop closes the file)
end

--- Turns a column into numbers if every cell is one. Codes such as 007 stay text.
---@param rows table[]
---@param column csv.Column
---@param habits csv.Habits
---@param path string
---@param lines integer[]
local function infer_numbers(rows, column, habits, path, lines)
  local numbers, doubt = {}, nil
  for index, row in ipairs(rows) do
    local cell = cells.trim(row[column.name] or "")
    local number, problem = cells.number(cell, habits)
    if not (number or problem or MISSING[cell]) or cell:find("^0%d+$") then return end
    numbers[index], doubt = number, doubt or problem and { lines[index], problem }
  end
  if doubt then refuse_cell(path, doubt[1], column, doubt[2]) end
  for index, row in ipairs(next(numbers) and rows or {}) do
    row[column.name] = numbers[index]
  end
end

--- A whole file. A column that holds only numbers becomes numbers, and an empty cell is nil. Byte-order marks,
--- UTF-16, Windows-1252, semicolons, tabs, decimal commas, empty rows and a title above the header are understood.
---@param path Path
---@param options? csv.read.options
---@return table[] rows with cells by column name
---@return string[] columns
---@return integer[] lines of the rows
function csv.read(path, options)
  local next_row, opened, columns, habits = open_rows(path, options)
  local _ <close> = opened
  local rows, lines = {}, {}
  for row, line in next_row do
    rows[#rows + 1], lines[#lines + 1] = row, line
  end
  for _, column in ipairs(tables.filter(columns, function(column) return not column.type end)) do
    infer_numbers(rows, column, habits, path, lines)
  end
  return rows, tables.pluck(columns, "name"), lines
end

return csv
