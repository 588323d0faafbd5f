--- Reads the CSV files of a run quickly, and while they are being written.
local csv = require "sojourn.csv"
local files = require "sojourn.core.files"
local native = require "sojourn.csv.native"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"

local metrics_reader = {}

--- The header and the whole lines, as lists of text; or nil unless the file is as Sojourn writes it.
---@param path string
---@param start string how its header begins
---@param grows boolean whether its last line may be half written
---@return string[][]?
local function plain_lines(path, start, grows)
  local contents = files.kind(path) and files.read(path) or start .. "\n"
  local has_decimal_commas = contents:find('"%-?%d+,%d') and not contents:find(",%-?%d+%.%d")
  local is_edited = contents:sub(1, #start) ~= start or contents:find("\r", 1, true) or has_decimal_commas
  if is_edited or not grows and contents:sub(-1) ~= "\n" then return nil end
  return (native.parse(contents:match("^.*\n") or start, ","))
end

--- The header and the whole lines of `metrics.csv`, as lists of the text in its cells.
---@param path string
---@return string[][]
function metrics_reader.lines(path)
  local lines = plain_lines(path, "iteration,total_steps", true)
  if lines then return lines end
  local rows, header = csv.read(path) -- it has been through a spreadsheet
  local function cells_of(row)
    return tables.map(
      header,
      function(name)
        return math.type(row[name]) and text.exact(row[name]) or row[name] == nil and "" or tostring(row[name])
      end
    )
  end
  return tables.join({ header }, tables.map(rows, cells_of))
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

local RESULTS_HEADER = "policy,role,metric,value,low,high,n,status"

--- The same as `run:results()`, without looking for the habits of a spreadsheet.
---@param run run.Run
---@return run.Result[]
function metrics_reader.results(run)
  local lines, results = plain_lines(run:file("results.csv"), RESULTS_HEADER, false), {}
  for index = 2, lines and #lines or 0 do
    local policy, role, metric, value, low, high, n, status = table.unpack((lines or {})[index])
    local number = status and text.to_number(value)
    if not (number or status and value == "") or policy:find("^'") or metric:find("^'") then return run:results() end
    results[index - 1] = { policy = policy, role = role, metric = metric, value = number, status = status }
    results[index - 1].low, results[index - 1].high, results[index - 1].n = tonumber(low), tonumber(high), tonumber(n)
    if (low .. high ~= "") ~= (number and tonumber(low) and tonumber(high) and true or false) then
      return run:results()
    end
  end
  return lines and results or run:results()
end

return metrics_reader
