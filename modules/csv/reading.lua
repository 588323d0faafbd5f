--- Reading rows.
local declarations = require "sojourn.core.options"
local fail = require "sojourn.core.fail"
local shape = require "sojourn.csv.shape"
local sheet = require "sojourn.csv.sheet"
local tables = require "sojourn.core.tables"
local tabulating = require "sojourn.csv.tabulating"
local types = require "sojourn.core.types"

local resolve = declarations.checker(...)

---@class sojourn.csv
local csv = {}

--- A column that a reader wants. Letter case, spaces and the order of columns do not matter.
---@class csv.Column
---@field name? string Its name in the header, and in the rows that are read.
---@field aliases? string[] Other names for it.
---@field pattern? string In place of `name`: every other column whose name, in lower case, matches this.
---@field type? string `string`, `time` (a date or a time, as seconds), or a type of number such as `Positive`.
---@field optional? boolean Whether it may be absent, and its cells empty.
---@field default? number What an empty cell stands for. A cell such as `NA` is then refused.
---@field any_unit? boolean For `time`: numbers may be in the user's own unit, so none is converted unasked.

---@class csv.read.options: csv.Shape
---@field columns? csv.Column[] The columns to read; by default all. With `header = false` and no `column_map`, they
--- are the file's columns in order.
---@field note_unread? boolean Whether to tell the user of the columns that are passed over.

local COLUMN = declarations.annotated(..., "csv.Column")

---@param name string of the caller
---@param path any
---@param given? csv.read.options
---@return csv.Sheet
local function open(name, path, given)
  local options = resolve("csv.read", given, name)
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
  local function next_row()
    local row, line = opened.rows()
    return row, line
  end
  return next_row, nil, nil, opened ---@diagnostic disable-line: redundant-return-value (the loop closes it)
end

--- A whole file. A column that holds only numbers becomes numbers, and an empty cell is nil. Byte-order marks,
--- UTF-16, Windows-1252, semicolons, tabs, decimal commas, empty rows and a title above the header are understood.
---@param path Path
---@param options? csv.read.options
---@return table[] rows with cells by column name
---@return string[] columns
---@return integer[] lines of the rows
function csv.read(path, options)
  local opened <close> = open("csv.read", path, options)
  local rows, lines = opened:read()
  return rows, tables.pluck(opened.columns, "name"), lines
end

--- Reads a whole file as `csv.read` does, and gives it by columns. A column of numbers is a tensor: int64 if they are
--- all whole, and otherwise float64, with NaN where one is missing. One of `true` and `false` is a tensor of bool. Any
--- other is a list of strings.
---
---     sojourn.csv.write("costs.csv", { load = { 0.5, 0.9 }, cost = sojourn.tensor.new { 1, 9 } })
---     print(sojourn.csv.read_columns("costs.csv").cost:mean())
---@param path Path
---@param options? csv.read.options
---@return table<string, Tensor|string[]> columns by name
---@return string[] names in the file's order
---@return integer[] lines of the rows
function csv.read_columns(path, options)
  local opened <close> = open("csv.read_columns", path, options)
  local lists, lines = opened:read_columns()
  local names, columns = tables.pluck(opened.columns, "name"), {}
  for index, name in ipairs(names) do
    columns[name] = tabulating.as_tensor(lists[index])
  end
  return columns, names, lines
end

--- The options of a `csv.Shape`, declared for an env that reads a file: `options = { ..., csv.shape_options() }`.
---@return table ...
function csv.shape_options() return shape.options() end

--- Those of an env's or an experiment's options that are a `csv.Shape`, as a new table.
---@param options table
---@return table
function csv.shape_of(options) return shape.of(types.check(options, "table", "csv.shape_of: the options")) end

return csv
