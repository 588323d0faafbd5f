--- From the cells of records to the values that columns ask for.
local cell_of, place_of = require("sojourn.csv.columns").cell, require("sojourn.csv.columns").place
local fail = require "sojourn.core.fail"
local names = require "sojourn.csv.names"
local native = require "sojourn.csv.native"
local numbers = require "sojourn.csv.numbers"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"
local times = require "sojourn.csv.times"
local types = require "sojourn.core.types"

local cells = {}

local plain_number = native.plain_number

local ZERO = ("0"):byte()
local MISSING = { [""] = true, NA = true, ["N/A"] = true, ["n/a"] = true, null = true, NULL = true }
cells.MISSING = MISSING

--- A spreadsheet's failed look-up. It must not pass for a cell that was left empty so as to take a default.
local NOT_AVAILABLE = "#N/A"

--- Takes off the apostrophe that keeps text from being a formula.
---@param cell string
---@return string
function cells.unguarded(cell) return cell:find("^'+[=+@\t\r-]") and cell:sub(2) or cell end

--- Takes the fault of a cell that is not what its column needs. A cell that is merely in doubt is always refused.
---@alias csv.Rejecter fun(fault: string)

--- A function from a cell, and its line, to its value.
---@alias csv.Converter fun(cell: string, line: integer, record?: string[]): any

---@param path string
---@param column csv.Located
---@param sample string[] some of its first cells
---@param habits csv.Habits
---@param options csv.Shape
---@param reject csv.Rejecter
---@return csv.Converter
local function number_converter(path, column, sample, habits, options, reject)
  local is_time, reader = column.type == "time", numbers.reader(habits)
  local kind = types.get(is_time and "number" or column.type --[[@as string]])
  local accept, description = kind.accept, is_time and "a number or a date" or kind.description
  reader:learn(sample)
  local clock = nil ---@type csv.Times?
  return function(cell, line)
    -- Not before the first cell, by when every column has shown its decimal mark.
    if is_time and not clock then clock = times.reader(reader, options, sample, column.any_unit) end
    local number, problem = plain_number(cell, reader.takes_points), nil
    if not number then
      if cell:find("^[%s\xC2]") or cell:find("[%s\xA0]", -1) then cell = names.trim(cell) end
      if column.default and cell == "" then return column.default end
      if MISSING[cell] and column.optional and not column.default then return nil end
      number, problem = (clock or reader):read(cell)
    elseif clock and not clock.takes_numbers then
      number, problem = clock:of_number(number, cell)
    end
    number = number and accept(number)
    if number then return number end
    if problem then fail("%s, %s: %s", path, place_of(line, column), problem) end
    local got = cell == "" and "nothing" or text.show(cell)
    reject(("%s: expected %s, got %s"):format(place_of(line, column), description, got))
  end
end

---@param column csv.Located
---@param reject csv.Rejecter
---@return csv.Converter
function cells.text_converter(column, reject)
  if not column.type then
    return function(cell) return cell ~= "" and cells.unguarded(cell) or nil end
  end
  return function(cell, line)
    if cell:find("[^%w_]") then cell = names.normal(cells.unguarded(names.trim(cell))) end
    if cell == "" and not column.optional then reject(place_of(line, column) .. ": expected text, got nothing") end
    return cell ~= "" and cell or nil
  end
end

--- A converter for each column, having looked at the records that come next.
---@param opened csv.Records
---@param columns csv.Located[]
---@param options csv.Shape
---@param reject? csv.Rejecter by default the file is refused
---@return csv.Converter[]
---@return csv.Habits
function cells.converters(opened, columns, options, reject)
  reject = reject or function(fault) fail("%s, %s", opened.path, fault) end
  local ahead, habits = opened:peek(), { decimal = options.decimal, delimiter = opened.delimiter }
  local converters = tables.map(columns, function(column)
    if not column.type or column.type == "string" then return cells.text_converter(column, reject) end
    local sample = tables.map(ahead, function(record) return cell_of(column, record) end)
    return number_converter(opened.path, column, sample, habits, options, reject)
  end)
  return converters, habits
end

--- Whether a column's cells are all numbers or missing, and one is a number. Codes are not numbers: neither 007, nor
--- more digits than an integer holds, nor an address such as 192.168.100.200.
---@param column string[]
---@return boolean
local function is_numeric(column)
  local any = false
  for _, cell in ipairs(column) do
    local number = plain_number(cell, true)
    if number then
      if cell:byte() == ZERO and cell:find("^0%d+$") then return false end
      if (number >= 2 ^ 63 or number < -2 ^ 63) and not cell:find("[.eE]") then return false end
      any = true
    else
      cell = names.trim(cell)
      local is_missing = MISSING[cell] or cell == NOT_AVAILABLE
      if not (is_missing or numbers.is_number(cell)) or cell:find("^%d+%.%d+%.%d+%.%d+$") then return false end
      any = any or not is_missing
    end
  end
  return any
end

--- Turns each column that has no type, and holds only numbers, into numbers.
---@param rows table[]
---@param lines integer[]
---@param columns csv.Located[]
---@param habits csv.Habits
---@param path string
function cells.infer_numbers(rows, lines, columns, habits, path)
  local numeric = {}
  habits.has_lists = habits.delimiter == ","
  for _, column in ipairs(columns) do
    local found = column.type and {} or tables.map(rows, function(row) return row[column.name] or "" end)
    if is_numeric(found) then
      local reader = numbers.reader(habits)
      reader:learn(found)
      numeric[#numeric + 1] = { column = column, cells = found, reader = reader }
    end
  end
  for _, each in ipairs(numeric) do
    local name, reader = each.column.name, each.reader
    for index, cell in ipairs(each.cells) do
      local number, problem = plain_number(cell, reader.takes_points), nil
      if not number then
        number, problem = reader:read(names.trim(cell))
      end
      if problem then fail("%s, %s: %s", path, place_of(lines[index], each.column), problem) end
      rows[index][name] = number
    end
  end
end

return cells
