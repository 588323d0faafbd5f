--- What a run writes after each iteration: `metrics.csv`, and the same numbers for TensorBoard.
local cells = require "sojourn.csv.cells"
local class = require "sojourn.core.class"
local csv = require "sojourn.csv"
local tensorboard = require "sojourn.folder.tensorboard"
local fail = require "sojourn.core.fail"
local files = require "sojourn.core.files"
local metrics_reader = require "sojourn.folder.metrics_reader"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"

--- `MetricsWriter(path, iteration)` starts that file afresh, with the rows up to the iteration, and a new event file.
---@class folder.MetricsWriter
---@field last table the latest row
---@field package metrics csv.Log
---@field package events_path string
---@overload fun(path: string, iteration: integer): folder.MetricsWriter
local MetricsWriter = class.define "folder.MetricsWriter"

---@param row table
---@param time number
---@return string
local function event_of(row, time)
  local scalars = tables.merge(row)
  scalars.iteration = nil
  return tensorboard.scalars(time, math.tointeger(row.iteration) or 0, scalars)
end

--- The value that is written as this cell. Nothing is guessed, so text such as 007 stays as it is.
---@param cell string
---@return any
local function value_of(cell)
  local number = cell == "-0" and -0.0 or text.to_number(cell)
  if number and text.exact(number) == cell then return number end
  return cell ~= "" and cells.unguarded(cell) or nil
end

---@param path string
---@param iteration integer
---@return table[] rows
---@return string[] columns
local function rows_up_to(path, iteration)
  if iteration == 0 then return {}, { "iteration", "total_steps" } end
  local lines, rows = metrics_reader.lines(path), {}
  if not tables.find(lines[1], "iteration") then fail("%s is damaged: it lacks its header", path) end
  for index = 2, #lines do
    local row = {}
    for position, name in ipairs(lines[1]) do
      row[name] = value_of(lines[index][position] or "")
    end
    if math.type(row.iteration) and row.iteration <= iteration then rows[#rows + 1] = row end
  end
  return rows, lines[1]
end

--- Starts an event file. A running TensorBoard reads on in the file that it has open, and then in any whose name sorts
--- later, so the earlier files stay as they are.
---@param folder string
---@param rows table[] those so far, which are written only if no file has them
---@return string path
local function start_events(folder, rows)
  local now, latest = os.time(), nil
  for _, name in ipairs(files.list(folder)) do
    latest = math.tointeger(tonumber(name:match("^events%.out%.tfevents%.(%d+)%.sojourn$"))) or latest
  end
  local records = { tensorboard.first(now, latest and rows[1] and rows[#rows].iteration + 1 or 0) }
  for _, row in ipairs(latest and {} or rows) do
    records[#records + 1] = event_of(row, now)
  end
  local path = ("%s/events.out.tfevents.%d.sojourn"):format(folder, math.max(now, (latest or 0) + 1))
  files.write(path, table.concat(records))
  return path
end

function MetricsWriter:init(path, iteration)
  local rows, columns = rows_up_to(path, iteration)
  self.metrics, self.last = csv.Log(path, columns, rows), rows[#rows] or { iteration = 0 }
  self.events_path = start_events(files.split(path), rows)
  self:synchronize()
end

---@param row table
function MetricsWriter:add(row)
  self.metrics:write(row)
  self.last = row
  files.append(self.events_path, event_of(row, os.time()))
end

--- Puts the rows on the disk, as they must be before a checkpoint that counts on them.
function MetricsWriter:synchronize()
  files.synchronize(self.metrics.path)
  files.synchronize(self.events_path)
end

return MetricsWriter
