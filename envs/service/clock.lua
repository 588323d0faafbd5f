--- Times in a file, in the network's unit. Numbers are in that unit already, and dates and clock times are not.
local columns = require "sojourn.csv.columns"
local fail = require "sojourn.core.fail"
local tables = require "sojourn.core.tables"
local times = require "sojourn.csv.times"

local clock = {}

--- The seconds in each unit.
clock.UNITS = { seconds = 1, minutes = 60, hours = 3600, days = 86400 }

--- What a column of times must be divided by, going by its first cell.
---@param opened csv.Sheet
---@param name string of the column
---@param line integer
---@param record string[]
---@param unit? string of the network
---@return number divisor
---@return boolean is_time_of_day
function clock.divisor(opened, name, line, record, unit)
  local column = tables.filter(opened.columns, function(each) return each.name == name end)[1]
  local cell = columns.cell(column, record)
  local is_on_the_clock = cell:find("[:/]") or cell:find("%d[-.]%w+[-.]%d") or cell:find("%a%a%a")
  local has_exponent = cell:find("^[%d.,]+[eE][-+]?%d+$")
  if not opened.shape.time_unit and (has_exponent or not is_on_the_clock) then return 1, false end
  if not unit then
    local format = "%s: %s is a time on the clock, so say what the network's times are in, as with unit=minutes"
    fail(format, opened:place(line, name), cell)
  end
  return clock.UNITS[unit], times.is_time_of_day(cell)
end

return clock
