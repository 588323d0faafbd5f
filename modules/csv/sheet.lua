--- An open CSV file, whose header has been found and whose rows come as tables.
local bulk = require "sojourn.csv.bulk"
local cells = require "sojourn.csv.cells"
local columns = require "sojourn.csv.columns"
local fail = require "sojourn.core.fail"
local layout = require "sojourn.csv.layout"
local names = require "sojourn.csv.names"
local records = require "sojourn.csv.records"
local remarks = require "sojourn.core.remarks"
local shape = require "sojourn.csv.shape"
local source = require "sojourn.csv.source"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"
local times = require "sojourn.csv.times"

local sheet = {}

local DELIMITERS = { records.ONE_COLUMN, "\t", ";", ",", "|", " " }
local MOST_COLUMNS_NAMED = 40

---@class csv.Sheet.options: csv.read.options
---@field grows? boolean Whether a last line with no ending is still being written, and is left out.

--- Hold it in a `<close>` variable.
---@class csv.Sheet
---@field package pieces csv.Source
---@field records csv.Records
---@field shape csv.read.options with what its format adds
---@field format? string if it was found from the file
---@field header string[] as the file has it
---@field columns csv.Located[] those that are read
---@field habits csv.Habits
---@field rows fun(): table?, integer, string[]? gives each row, its line and all its cells
---@field skipped integer rows
---@field package first_fault? string
local Sheet = {}
Sheet.__index = Sheet

---@package
function Sheet:__close() local _ <close> = self.pieces end

--- How a message names a row of the file, or one of its cells.
---@param line integer
---@param name? string of a column
---@return string
function Sheet:place(line, name)
  local column = self.columns[tables.find(tables.pluck(self.columns, "name"), name)]
  return ("%s, %s"):format(self.records.path, columns.place(line, column))
end

--- Refuses a faulty row, or else counts it among those that are passed over.
---@param fault string from "line" on
function Sheet:reject(fault)
  if not self.shape.skip_bad_rows then fail("%s, %s", self.records.path, fault) end
  self.skipped, self.first_fault = self.skipped + 1, self.first_fault or fault
end

--- How a message names a column.
---@param position integer
---@return string
function Sheet:name_of(position)
  local name = self.header[position]
  return name:find("%S") and text.show(name) or tostring(position)
end

--- The positions of the columns that are not read.
---@return integer[]
function Sheet:unread()
  local is_read, unread = {}, {}
  for _, column in ipairs(self.columns) do
    for _, position in ipairs(column.joined or { column.position }) do
      is_read[position] = true
    end
  end
  for position in ipairs(self.header) do
    if not is_read[position] then unread[#unread + 1] = position end
  end
  return unread
end

--- Tells the user of each liberty that is taken with the columns.
---@param label? string in place of the path
function Sheet:remark(label)
  label = label or self.records.path
  local function listed(positions)
    local shown = table.move(positions, 1, MOST_COLUMNS_NAMED, 1, {})
    local more = #positions > #shown and (" and %d more"):format(#positions - #shown) or ""
    local list = table.concat(tables.map(shown, function(position) return self:name_of(position) end), ", ")
    return ("column%s %s%s"):format(positions[2] and "s" or "", list, more)
  end
  if self.format then
    local map = tables.map(
      self.columns,
      function(column) return column.name .. "=" .. table.concat(column.joined or { column.position }, "+") end
    )
    remarks.add("%s was taken for file_format=%s, with column_map=[%s].", label, self.format, table.concat(map, ","))
  end
  local unread = self:unread()
  if unread[1] then remarks.add("Passed over the %s of %s.", listed(unread), label) end
  local with_units = tables.filter(
    self.columns,
    function(column) return self.header[column.position]:find("[])]%s*$") end
  )
  if with_units[1] then
    remarks.add("No unit is converted in the %s of %s.", listed(tables.pluck(with_units, "position")), label)
  end
end

--- Sets the header and the columns. The row of the header is taken, if there is one.
---@package
function Sheet:find_columns()
  local opened, options = self.records, self.shape
  local place, wanted, map = opened.path, options.columns, options.column_map or {}
  if type(options.header) == "table" then
    self.header = options.header --[[@as string[] ]]
  elseif options.header == false then
    self.header = tables.map(opened:peek()[1] or {}, function() return "" end)
  else
    local record, line = opened()
    record = record or fail("%s is empty; expected a header and rows", place)
    -- NumPy starts its header with "# ", which is no column's name where spaces are the delimiter.
    if record[1] == "#" and opened.delimiter == " " and #record ~= #(opened:peek()[1] or {}) then
      table.remove(record, 1)
    end
    self.header = tables.map(table.move(record, 1, layout.filled_width(record), 1, {}), cells.unguarded)
    place = ("%s, line %d"):format(place, line)
  end
  if options.header == false and wanted and not next(map) then
    self.columns = tables.map(
      wanted,
      function(column, position) return tables.merge(column, { position = position }) end
    )
  else
    self.columns = columns.locate(self.header, wanted, map, place, options.header == false)
  end
  local _, highest = columns.sought({}, map)
  if highest > 0 and options.header == nil and self.header[highest]:find("^%s*[+-]?[.,]?%d") then
    local cell = text.show(self.header[highest])
    fail("%s has %s where a name would be; say header=false if it is a row, or else header=true", place, cell)
  end
end

--- Times of day with no date would lay all days on top of each other.
---@package
function Sheet:check_dates()
  local first = self.records:peek()[1] or {}
  for _, column in ipairs(self.columns) do
    if column.type == "time" and times.is_time_of_day(columns.cell(column, first)) then
      for _, position in ipairs(self:unread()) do
        local name = names.plain(self.header[position])
        if name:find("%f[%a]date%f[%A]") or name == "day" then
          local advice = ("column_map=[%s=%d+%d]"):format(column.name, position, column.position)
          fail("%s has its dates and times in two columns; join them with %s", self.records.path, advice)
        end
      end
      remarks.add("The times of day in %s are taken to be of one day.", self.records.path)
    end
  end
end

--- Sets `rows`, which is a closure as it is called for every row.
---@package
function Sheet:start_rows()
  local opened, located, width, fault = self.records, self.columns, #self.header, nil
  local converters
  converters, self.habits = cells.converters(opened, located, self.shape, function(found) fault = fault or found end)
  local keys, positions = tables.pluck(located, "name"), tables.pluck(located, "position")
  for index, column in ipairs(located) do
    local convert = converters[index]
    if column.joined then
      converters[index] = function(_, line, record) return convert(columns.cell(column, record), line) end
    end
  end
  function self.rows()
    for record, line in opened do
      local row = {}
      if #record < width or #record > width and layout.filled_width(record) > width then
        local advice = record[1]:find("^%s*#") and "; if it is a comment, say comment=#" or ""
        fault = ("line %d: expected %d cells, got %d%s"):format(line, width, #record, advice)
      else
        for index = 1, #located do
          row[keys[index]] = converters[index](record[positions[index]] or "", line, record)
        end
      end
      if not fault then return row, line, record end
      self:reject(fault)
      fault = nil
    end
    if self.skipped > 0 then
      local rows = self.skipped == 1 and "1 row" or self.skipped .. " rows"
      remarks.add("Passed over %s of %s; the first is at %s.", rows, opened.path, self.first_fault)
    end
    return nil, 0
  end
end

---@package
---@return table[] rows
---@return integer[] lines
function Sheet:read_one_by_one()
  local rows, lines = {}, {}
  for row, line in self.rows do
    rows[#rows + 1], lines[#lines + 1] = row, line
  end
  cells.infer_numbers(rows, lines, self.columns, self.habits, self.records.path)
  return rows, lines
end

--- All the rows, and their lines. A column with no type becomes numbers if it holds only those.
---@return table[] rows
---@return integer[] lines
function Sheet:read()
  local lists, lines = bulk.read(self)
  if not lists then return self:read_one_by_one() end
  return bulk.rows(lists, tables.pluck(self.columns, "name"), #lines), lines
end

--- The same as a list for each column, in which a missing value is false.
---@return any[][] lists
---@return integer[] lines
function Sheet:read_columns()
  local lists, their_lines = bulk.read(self)
  if lists then return lists, their_lines end
  local rows, lines = self:read_one_by_one()
  local function list_of(column)
    return tables.map(rows, function(row) return row[column.name] or false end)
  end
  return tables.map(self.columns, list_of), lines
end

---@param path string
---@param given csv.Sheet.options|csv.read.options
---@return csv.Sheet
function sheet.open(path, given)
  local pieces = source.open(path)
  local self = setmetatable({ pieces = pieces, skipped = 0 }, Sheet)
  local _ <close> = setmetatable({}, { __close = function(_, failure) local _ <close> = failure and pieces end })
  local start = pieces() or ""
  self.shape, self.format = shape.complete(given, start)
  self.records = records.open(pieces, start, self.shape, DELIMITERS, layout.judge(self.shape))
  self:find_columns()
  self:check_dates()
  self:start_rows()
  if given.note_unread then self:remark() end
  return self
end

--- The same for an env's file, whose columns have no order that a user could know.
---@param path string
---@param options table with those of a shape
---@param wanted csv.Column[]
---@return csv.Sheet
function sheet.open_input(path, options, wanted)
  if options.header == false and not options.column_map then
    fail("%s: with header=false, say which column is which, as in column_map=[%s=1,...]", path, wanted[1].name)
  end
  return sheet.open(path, tables.merge(shape.of(options), { columns = wanted }))
end

return sheet
