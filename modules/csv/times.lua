--- Dates and times as people write them, read as Unix seconds.
local names = require "sojourn.csv.names"
local tables = require "sojourn.core.tables"

local times = {}

local DAY, CELLS_TO_JUDGE_BY = 86400, 1000
local MONTHS = "january february march april may june july august september october november december"

--- How many of each unit make a second.
local PER_SECOND = { seconds = 1, milliseconds = 1e3, microseconds = 1e6, nanoseconds = 1e9 }

--- In a spreadsheet's count of days: the start of 1970, and those of 2000 and 2050, between which a number is suspect.
local UNIX_EPOCH, FIRST_SUSPECT, LAST_SUSPECT = 25569, 36526, 54789

--- Unix times from 1973 to 5138, in each unit, lie between this many and a thousand times as many.
local FINE_UNITS = { milliseconds = 1e11, microseconds = 1e14, nanoseconds = 1e17 }

--- A spreadsheet shows, and saves, six digits of a number that has twelve or more.
local CUT_SHORT = "^%d[.,]%d?%d?%d?%d?%d?E%+1[1-9]$"

local UNIT_IN_DOUBT = " may be %s; say time_unit=%s, or time_unit=seconds to take it as it is"

--- Days since 1970 in the Gregorian calendar, or nil if there is no such day. The year is counted from March, which
--- puts the leap day last.
---@param year_text string of two digits, which POSIX puts between 1969 and 2068, or of four
---@param month_text string|integer
---@param day_text string
---@return integer?
local function days_of(year_text, month_text, day_text)
  local year, month, day = tonumber(year_text), tonumber(month_text), tonumber(day_text)
  year = #year_text == 4 and year or #year_text == 2 and 1969 + (year - 69) % 100 or nil
  local function first_of(which)
    local years, months = year + (which - 3) // 12, (which - 3) % 12
    return years * 365 + years // 4 - years // 100 + years // 400 + (153 * months + 2) // 5 - 719468
  end
  if not year or #day_text > 2 or month < 1 or month > 12 then return nil end
  return day >= 1 and day <= first_of(month + 1) - first_of(month) and first_of(month) + day - 1 or nil
end

--- Seconds since midnight UTC, from "14:05", "2:05:30.5 PM" or "14:05:30+01:00".
---@param clock string
---@return number?
local function seconds_of(clock)
  if clock == "" then return 0 end
  local hours, minutes, seconds, rest = clock:upper():match("^[T ,:]+(%d%d?):(%d%d):?([%d.,]*) *(.*)$")
  seconds = hours and (seconds == "" and 0 or tonumber((seconds:gsub(",", "."))))
  if not seconds or tonumber(hours) > 24 or tonumber(minutes) > 59 or seconds >= 61 then return nil end
  local half, zone = rest:match("^([AP])M *(.*)$")
  hours = half and hours % 12 + (half == "P" and 12 or 0) or hours
  zone = (zone or rest):gsub("^Z$", ""):gsub("^UTC", ""):gsub("^GMT", "")
  local sign, zone_hours, zone_minutes = zone:match("^([+-])(%d%d):?(%d?%d?)$")
  if not sign and zone ~= "" then return nil end
  local offset = sign and (sign .. "1") * (zone_hours * 60 + (tonumber(zone_minutes) or 0)) or 0
  return (hours * 60 + minutes - offset) * 60 + seconds
end

--- Whether a cell is a time such as 09:30 or 09:30:05.5, with no date. A cell such as 09:30.5 is minutes and seconds.
---@param cell string
---@return boolean
function times.is_time_of_day(cell) return cell:find("^%s*%d%d?:%d%d") ~= nil and not cell:find("^[^:]*:%d%d[%d.,]") end

--- The number of a month, from its English name or three letters or more of that.
---@param name string
---@return integer
local function month_of(name)
  local position = #name >= 3 and MONTHS:find("%f[%a]" .. name:lower())
  return position and select(2, MONTHS:sub(1, position):gsub("%a+", "")) or 0
end

--- The days of a date that can be read in one way only, and the clock after it.
---@param cell string
---@return integer? days
---@return string? clock
local function plain_date(cell)
  local year, _, month, day, clock = cell:match("^(%d%d%d%d)([/.-])(%d%d?)%2(%d%d?)(.*)$")
  if year then return days_of(year, month, day), clock end
  year, month, day, clock = cell:match("^(%d%d%d%d)(%d%d)(%d%d)(T.*)$")
  if year then return days_of(year, month, day), (clock:gsub("^T(%d%d)(%d%d)", "T%1:%2")) end
  cell = cell:gsub("^%a+,? (%d%d? %a)", "%1"):gsub("^%a+,? (%a)", "%1") -- the day of the week
  day, month, year, clock = cell:match("^(%d%d?)%.?[ /-](%a+)[.,]?[ /-](%d+)(.*)$")
  if not day then
    month, day, year, clock = cell:match("^(%a+)%.? (%d%d?),? (%d%d%d%d)(.*)$")
  end
  if day then return days_of(year, month_of(month), day), clock end
end

--- The days of a date such as 03/04/24 in each order in which it is one, and the clock after it.
---@param cell string
---@param is_told boolean whether the user gave the order; if not, 03.04.2024 has the day first, as it always has
---@return table<string, integer>? days
---@return string? clock
local function days_by_order(cell, is_told)
  local first, mark, second, third, clock = cell:match("^(%d%d?)([/.-])(%d%d?)%2(%d+)(.*)$")
  if not first then return nil end
  local days = { dmy = days_of(third, second, first) }
  if is_told or mark ~= "." then
    days.mdy, days.ymd = days_of(third, first, second), days_of(first, second, third)
  end
  return days, clock
end

--- Reads one column's cells, which must be trimmed.
---@class csv.Times
---@field takes_numbers boolean whether a cell that is a number is that time, as it stands
---@field package numbers csv.Numbers
---@field package options csv.Shape
---@field package orders string[] those in which all the dates so far can be read
---@field package unit? string of the cells that are numbers; "digits" for dates such as 20240314093000
---@field package is_of_one_day boolean whether the cells are times of day, as the first one shows
---@field package doubt? string about that unit
---@field package minute { start: string?, zone: string?, time: any } the latest, which neighbouring rows share
local Times = {}
Times.__index = Times

--- Keeps the orders in which a date can be read, unless there are none.
---@package
---@param days table<string, integer>
---@return boolean
function Times:narrow(days)
  local orders = tables.filter(self.orders, function(order) return days[order] end)
  self.orders = orders[1] and orders or self.orders
  return orders[1] ~= nil
end

---@package
---@param cell string
---@return number?
---@return string? problem
function Times:date(cell)
  local by_order, clock = days_by_order(cell, self.options.date_order ~= nil)
  local days = nil
  if not by_order then
    days, clock = plain_date(cell)
  elseif self:narrow(by_order) then
    days = by_order[self.orders[1]]
    if tables.filter(self.orders, function(order) return by_order[order] ~= days end)[1] then
      local choices = table.concat(self.orders, " or date_order=")
      return nil, ("%s leaves the order of day and month in doubt; say which with date_order=%s"):format(cell, choices)
    end
  elseif next(by_order) then
    return nil, ("%s is no date in the order %s, which the others have; see date_order"):format(cell, self.orders[1])
  end
  local seconds = days and seconds_of(clock --[[@as string]])
  return seconds and days * DAY + seconds
end

---@param cell string
---@return number?
local function date_in_digits(cell)
  local year, month, day, clock = cell:match("^([12][09]%d%d)(%d%d)(%d%d)(%d*)$")
  local days = year and (#clock == 0 or #clock == 6) and days_of(year, month, day)
  local seconds = days and seconds_of((clock:gsub("^(%d%d)(%d%d)", " %1:%2")))
  return seconds and days * DAY + seconds or nil
end

--- A length of time in seconds.
---@param length number
---@param unit? string as the option time_unit has it
---@return number
function times.in_seconds(length, unit)
  if unit == "spreadsheet" then return (length * DAY * 1000 + 0.5) // 1 / 1000 end -- it keeps milliseconds
  return unit and length / PER_SECOND[unit] or length
end

--- The time of a cell that is a number; or nil, and the doubt about its unit.
---@param number number
---@param cell string
---@return number?
---@return string? problem
function Times:of_number(number, cell)
  local unit = self.unit
  if self.is_of_one_day then return nil end
  if self.doubt then return nil, cell .. self.doubt end
  if not unit then return number end
  if unit == "digits" then return date_in_digits(cell) end
  return times.in_seconds(unit == "spreadsheet" and number - UNIX_EPOCH or number, unit)
end

--- The time; or nil, and the problem if it is one of doubt.
---@param cell string
---@return number?
---@return string? problem
function Times:read(cell)
  if self.is_of_one_day then return times.is_time_of_day(cell) and seconds_of(" " .. cell) or nil end
  local start, seconds, zone = cell:match("^([^:]+:%d%d):([0-5]%d%.?%d*)(.*)$")
  seconds = tonumber(seconds)
  if seconds and seconds < 60 then
    local minute = self.minute
    if start ~= minute.start or zone ~= minute.zone then
      minute.start, minute.zone, minute.time =
        start, zone, not zone:find("^[:.,]") and self:date(start .. ":00" .. zone)
    end
    if minute.time then return minute.time + seconds end
  end
  local number, problem = self.numbers:read(cell)
  if number then return self:of_number(number, cell) end
  if problem then return nil, problem end
  return self:date(cell)
end

--- Finds what the numbers among some cells count.
---@package
---@param cells string[]
---@param any_unit? boolean
function Times:find_unit(cells, any_unit)
  local values, are_dates = {}, true
  for index = 1, math.min(#cells, CELLS_TO_JUDGE_BY) do
    local cell = names.trim(cells[index])
    local value = tonumber(cell) or not cell:find(":", 1, true) and self.numbers:read(cell) or nil
    if cell:find(CUT_SHORT) then
      self.doubt = " has lost its last digits, as a long number does in a spreadsheet; go back to the original file"
      return
    elseif value and value == value then
      values[#values + 1], are_dates = value, are_dates and date_in_digits(cell) ~= nil
    end
  end
  if not values[1] then return end
  table.sort(values)
  if are_dates then self.unit = "digits" end
  if values[1] >= FIRST_SUSPECT and values[#values] < LAST_SUSPECT then
    self.doubt = UNIT_IN_DOUBT:format("a date in a spreadsheet's count of days", "spreadsheet")
  end
  local median = values[(#values + 1) // 2]
  for unit, least in pairs(FINE_UNITS) do
    if not are_dates and median >= least and median < 1000 * least then
      self.unit = unit
      if any_unit then self.doubt = UNIT_IN_DOUBT:format("a Unix time in " .. unit, unit) end
    end
  end
end

---@param numbers csv.Numbers for the same column
---@param options csv.Shape
---@param sample string[] its first cells, which may show the order of its dates and the unit of its numbers
---@param any_unit? boolean whether numbers may be in a unit of the user's own, so that their size proves nothing
---@return csv.Times
function times.reader(numbers, options, sample, any_unit)
  local orders = options.date_order and { options.date_order } or { "dmy", "mdy", "ymd" }
  local reader = setmetatable({ numbers = numbers, options = options, orders = orders, minute = {} }, Times)
  local latest = nil
  for _, cell in ipairs(sample) do
    local date = reader.orders[2] and cell:match("^ *(%d%d?[/.-]%d%d?[/.-]%d+)")
    if date and date ~= latest then reader:narrow(days_by_order(date, false) or {}) end
    latest = date
  end
  reader.unit, reader.is_of_one_day = options.time_unit, times.is_time_of_day(sample[1] or "")
  if not reader.unit then reader:find_unit(sample, any_unit) end
  reader.takes_numbers = not (reader.unit or reader.doubt or reader.is_of_one_day)
  return reader
end

return times
