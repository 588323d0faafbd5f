--- Reads the CSV files of a run, even while they are being written.
local files = require "sojourn.core.files"
local sheet = require "sojourn.csv.sheet"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"

local metrics_reader = {}

local METRICS = { own_start = "iteration,total_steps", grows = true }
local IS_FIGURE = { value = true, low = true, high = true, n = true }

--- The whole rows of `metrics.csv`.
---@param path string
---@return table[]
function metrics_reader.rows(path)
  if not files.kind(path) then return {} end
  local opened <close> = sheet.open(path, METRICS)
  return (opened:read())
end

--- The header and the whole lines of `metrics.csv`, as lists of the text that Sojourn writes in its cells.
---@param path string
---@return string[][]
function metrics_reader.lines(path)
  if not files.kind(path) then return { { "iteration", "total_steps" } } end
  local opened <close> = sheet.open(path, METRICS)
  local lines = { opened.header }
  if opened:is_plain() then
    for record in opened.records do
      lines[#lines + 1] = record
    end
    return lines
  end
  for index, row in ipairs((opened:read())) do
    lines[index + 1] = tables.map(opened.columns, function(column)
      local value = row[column.name]
      return math.type(value) and text.exact(value) or value or ""
    end)
  end
  return lines
end

--- The numbers of `metrics.csv`, by column. A cell that holds none is NaN.
---@param path string
---@param names? string[] the columns wanted, by default all
---@return table<string, number[]> columns only those that hold a number
---@return string[] names of those, in order
function metrics_reader.metrics(path, names)
  local lines, columns, found = metrics_reader.lines(path), {}, {}
  for position, name in ipairs(lines[1]) do
    local values, any = {}, false
    for line = 2, (not names or tables.find(names, name)) and #lines or 0 do
      local value = tonumber(lines[line][position] or "")
      values[line - 1], any = value or (0 / 0), any or value ~= nil
    end
    if any then
      columns[name], found[#found + 1] = values, name
    end
  end
  return columns, found
end

--- Returns a function that reads the rows of a file of figures, such as `results.csv`.
---@param names string[] of its columns
---@return fun(path: string): table[]
function metrics_reader.of_figures(names)
  local function column(name)
    return { name = name, type = IS_FIGURE[name] and "number" or "string", optional = IS_FIGURE[name] }
  end
  local options = { own_start = table.concat(names, ","), columns = tables.map(names, column) }
  return function(path)
    if not files.kind(path) then return {} end
    local opened <close>, rows = sheet.open(path, options), {}
    for row in opened.rows do
      if (row.low == nil) ~= (row.high == nil) or row.low and not row.value then
        opened.records:refuse("an interval needs its value, low and high")
      end
      rows[#rows + 1] = row
    end
    return rows
  end
end

return metrics_reader
