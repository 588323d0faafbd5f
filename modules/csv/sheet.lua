--- An open CSV file, whose header has been found and whose rows come as tables.
local cells = require "sojourn.csv.cells"
local fail = require "sojourn.core.fail"
local layout = require "sojourn.csv.layout"
local records = require "sojourn.csv.records"
local tables = require "sojourn.core.tables"

local sheet = {}

local DELIMITERS = { records.ONE_COLUMN, "\t", ";", ",", "|", " " }

---@class csv.Sheet
---@field records csv.Records to be closed
---@field header string[] as the file has it
---@field columns csv.Located[] those that are read
---@field habits csv.Habits
---@field rows fun(): table?, integer gives each row and its line

---@param opened csv.Records
---@param wanted? csv.Column[]
---@return string[] header
---@return csv.Located[]
local function read_header(opened, wanted)
  local record, line = opened()
  record = record or fail("%s is empty; expected a header and rows", opened.path)
  local header = tables.map(table.move(record, 1, layout.filled_width(record), 1, {}), cells.unguarded)
  return header, layout.locate(header, wanted, ("%s, line %d"):format(opened.path, line))
end

--- The first row, which is not taken, and the columns by their order.
---@param opened csv.Records
---@param wanted? csv.Column[]
---@return string[] first
---@return csv.Located[]
local function number_columns(opened, wanted)
  local first = opened:peek()[1] or {}
  local columns = wanted or tables.map(first, function(_, position) return { name = position } end)
  return first, tables.map(columns, function(column, position) return tables.merge(column, { position = position }) end)
end

---@param path string
---@param options csv.read.options
---@return csv.Sheet
function sheet.open(path, options)
  local has_header = options.header ~= false
  local judge = layout.judge(options.columns or {}, has_header)
  local opened = records.open(path, options.delimiter and { options.delimiter } or DELIMITERS, judge)
  local _ <close> = records.closed_on_error(opened)
  local header, columns = (has_header and read_header or number_columns)(opened, options.columns)
  local converters, habits = cells.converters(opened, columns, options --[[@as csv.Doubts]])
  local width = #header

  local function rows()
    local record, line = opened()
    if not record then return nil, 0 end
    if #record < width or #record > width and layout.filled_width(record) > width then
      fail("%s, line %d: expected %d cells, got %d", path, line, width, #record)
    end
    local row = {}
    for index = 1, #columns do
      local column = columns[index]
      row[column.name] = converters[index](record[column.position] or "", line)
    end
    return row, line
  end
  return { records = opened, header = header, columns = columns, habits = habits, rows = rows }
end

return sheet
