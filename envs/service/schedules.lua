--- Files of arrival rates or of staff by time, and the period after which they repeat.
local cached = require "sojourn.csv.cache"
local clock = require "sojourn.envs.service.clock"
local fail = require "sojourn.core.fail"
local names = require "sojourn.csv.names"
local remarks = require "sojourn.core.remarks"
local sheet = require "sojourn.csv.sheet"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"

--- Values that hold from some times on.
---@class service.Schedule
---@field path string
---@field times number[] Rising.
---@field values table<integer, number[]> By the number of the class or station, for those that have a column.
---@field period? number The one that the file implies; none if it has one row.

local schedules = {}

local MAX_ROWS = 100000

--- Periods that two files imply are the same within this share.
local SAME = 1e-9

--- A column that is passed over may be a misspelled name, whose class would then get no arrivals.
---@param opened csv.Sheet
---@param wanted string[]
---@param kind string
local function check_columns(opened, wanted, kind)
  local found = tables.pluck(opened.columns, "name")
  local absent = tables.filter(wanted, function(name) return not tables.find(found, name) end)
  local unread = opened:unread()[1]
  if #absent == #wanted or absent[1] and unread then
    local place = unread and ("%s, column %d"):format(opened.records.path, unread) or opened.records.path
    local name = unread and names.plain(opened.header[unread])
    local cause = name and ("there is no %s %s; %s"):format(kind, name, text.suggest(name, absent))
    fail("%s: %s", place, cause or ("expected a column for each %s beside time"):format(kind))
  end
  opened:remark()
end

---@param path string
---@param settings { shape: table, names: string[], kind: string, type: string, unit: string? }
---@return service.Schedule
local function read(path, settings)
  if tables.find(settings.names, "time") then
    fail("%s: no %s can be named time, as that is a column here", path, settings.kind)
  end
  local wanted = tables.map(
    settings.names,
    function(name) return { name = name, type = settings.type, optional = true } end
  )
  table.insert(wanted, 1, { name = "time", type = "time", any_unit = true })
  local opened <close> = sheet.open_input(path, settings.shape, wanted)
  check_columns(opened, settings.names, settings.kind)
  local times, values, divisor, is_of_a_day = {}, {}, nil, false
  for number, name in ipairs(settings.names) do
    values[number] = tables.find(tables.pluck(opened.columns, "name"), name) and {} or nil
  end
  for row, line, record in opened.rows do
    if not divisor then
      divisor, is_of_a_day = clock.divisor(opened, "time", line, assert(record), settings.unit)
    end
    local time = row.time / divisor
    if #times == MAX_ROWS then opened.records:refuse("there can be at most %d rows", MAX_ROWS) end
    if not (time >= 0 and time < 1e15 and time > (times[#times] or -1)) then
      fail(
        "%s: times must be at least 0, and rise from row to row; got %s",
        opened:place(line, "time"),
        text.exact(time)
      )
    end
    times[#times + 1] = time
    for number, list in pairs(values) do
      local name = settings.names[number]
      list[#times] = row[name] or fail("%s: expected a number, got nothing; write 0 for none", opened:place(line, name))
      if row[name] > 1e12 then
        fail("%s: expected at most 1e12, got %s", opened:place(line, name), text.exact(row[name]))
      end
    end
  end
  if not times[1] then fail("%s has no rows under its header", path) end
  local last = #times
  local period = is_of_a_day and clock.UNITS.days / divisor or times[2] and 2 * times[last] - times[last - 1] - times[1]
  return { path = path, times = times, values = values, period = period }
end

--- The schedule in a file, which is parsed again only if it has changed.
---@param path string
---@param owners { name: string }[] the classes or the stations
---@param kind "class"|"station"
---@param shape table
---@param unit? string
---@return service.Schedule
function schedules.read(path, owners, kind, shape, unit)
  local wanted = tables.map(owners, function(owner) return names.plain(owner.name) end)
  local cell_type = kind == "class" and "NonNegative" or "Natural"
  return cached(read, path, { shape = shape, names = wanted, kind = kind, type = cell_type, unit = unit })
end

--- The period of some schedules.
---@param list service.Schedule[]
---@param given? number
---@return number? # unless nothing varies
function schedules.period_of(list, given)
  local period = given
  for _, schedule in ipairs(list) do
    local times = schedule.times
    if not given and period and schedule.period and math.abs(schedule.period / period - 1) > SAME then
      local format = "%s repeats every %s, and %s every %s; say which it is with period="
      fail(format, list[1].path, text.rounded(period, 8), schedule.path, text.rounded(schedule.period, 8))
    end
    period = period or schedule.period
    if period and times[#times] - times[1] >= period then
      local format =
        "%s spans %s, which is no less than the period, %s; a row holds until the next, so leave the last out"
      fail(format, schedule.path, text.rounded(times[#times] - times[1], 8), text.rounded(period, 8))
    end
  end
  for _, schedule in ipairs(list) do
    local times = schedule.times
    local rest = times[2] and times[1] + period - times[#times]
    local is_open =
      tables.filter(tables.sorted_keys(schedule.values), function(key) return schedule.values[key][#times] > 0 end)[1]
    if rest and is_open and rest > 2 * (times[#times] - times[#times - 1]) and times[3] then
      local format =
        "The last row of %s holds for %s, until the period begins again. If the day ends sooner, add a row of zeros."
      remarks.add(format, schedule.path, text.rounded(rest))
    end
  end
  return period
end

--- A schedule over one period from 0, with a value for everyone.
---@param schedule? service.Schedule
---@param usual number[] the values of those that have no column
---@param origin number the time in the file at which the period begins
---@param period number
---@return number[] times from 0
---@return number[][] values for each class or station, at each time
function schedules.laid_out(schedule, usual, origin, period)
  local steps = tables.map(
    schedule and schedule.times or { origin },
    function(time, row) return { time = (time - origin) % period, row = row } end
  )
  table.sort(steps, function(first, second) return first.time < second.time end)
  if steps[1].time > 0 then table.insert(steps, 1, { time = 0, row = steps[#steps].row }) end
  local values = tables.map(usual, function(value, number)
    local own = schedule and schedule.values[number]
    return tables.map(steps, function(step) return own and own[step.row] or value end)
  end)
  return tables.pluck(steps, "time"), values
end

return schedules
