--- Numbers and times as people write them. A reader returns the value; or nil, and the problem if there is one to name.
local text = require "sojourn.core.text"

--- How a file writes its values: as the options say, or as its cells show.
---@class csv.Habits
---@field decimal? "."|","
---@field date_order? "dmy"|"mdy"
---@field doubts_points? boolean whether "1.234" may be a thousand and more

local cells = {}

local OTHER_MARK = { ["."] = ",", [","] = "." }

---@param cell string
---@return string
function cells.trim(cell)
  if cell:find("\u{A0}", 1, true) then cell = cell:gsub("\u{A0}", " ") end
  local first = cell:find("%S")
  return first and cell:match(".*%S", first) or ""
end

--- The number, if `mark` is the decimal mark and any other separators group thousands.
---@param cell string
---@param mark string
---@return number?
local function with_mark(cell, mark)
  local sign, whole, rest = cell:match("^([+-]?)([%d '" .. OTHER_MARK[mark] .. "]*)(.*)$")
  local grouped = whole:gsub("%D%d%d%d", "_"):find("^[1-9]%d?%d?_+$")
  if whole:find("%D") and not grouped or rest:find("[ ']") or rest:find(OTHER_MARK[mark], 1, true) then return nil end
  return text.to_number(sign .. whole:gsub("%D", "") .. rest:gsub(",", "."))
end

---@param cell string
---@return number? with_point
---@return number? with_comma
local function readings(cell)
  cell = cell:gsub("^\u{2212}", "-"):gsub("\u{A0}", " "):gsub("\u{202F}", " "):gsub("\u{2019}", "'")
  return with_mark(cell, "."), with_mark(cell, ",")
end

---@param cell string
---@param habits csv.Habits
---@return number?
---@return string? problem
function cells.number(cell, habits)
  local plain = not habits.doubts_points and habits.decimal ~= "," and text.to_number(cell)
  if plain then return plain end
  local percent = cell:match("^(.-) ?%%$")
  local point, comma = readings(percent or cell)
  local number = point or comma
  if point and comma and point ~= comma then
    if not habits.decimal and (habits.doubts_points or cell:find(",")) then
      return nil, ('%s may be %s or %s; say which with decimal="." or decimal=","'):format(cell, point, comma)
    end
    number = habits.decimal == "," and comma or point
  end
  return number and percent and number / 100 or number
end

--- Days since 1970 in the Gregorian calendar, or nil if there is no such day. The year is counted from March, which
--- puts the leap day last.
---@return integer?
local function days_of(year, month, day)
  local function first_of(which)
    local years, months = year + (which - 3) // 12, (which - 3) % 12
    return years * 365 + years // 4 - years // 100 + years // 400 + (153 * months + 2) // 5 - 719468
  end
  if month < 1 or month > 12 or day < 1 or day > first_of(month + 1) - first_of(month) then return nil end
  return first_of(month) + day - 1
end

--- Seconds since midnight UTC, from "14:05", "2:05:30.5 PM" or "14:05:30+01:00".
---@param clock string
---@return number?
local function seconds_of(clock)
  if clock == "" then return 0 end
  local hours, minutes, seconds, rest = clock:upper():match("^[T ,]*(%d%d?):(%d%d):?([%d.,]*) *(.*)$")
  seconds = hours and (seconds == "" and 0 or tonumber((seconds:gsub(",", "."))))
  if not seconds or tonumber(hours) > 24 or tonumber(minutes) > 59 or seconds >= 61 then return nil end
  local half, zone = rest:match("^([AP])M *(.*)$")
  hours, zone = half and hours % 12 + (half == "P" and 12 or 0) or hours, zone or rest
  local sign, zone_hours, zone_minutes = zone:match("^([+-])(%d%d):?(%d?%d?)$")
  if not sign and zone ~= "" and zone ~= "Z" and zone ~= "UTC" and zone ~= "GMT" then return nil end
  local offset = sign and (sign .. "1") * (zone_hours * 60 + (tonumber(zone_minutes) or 0)) or 0
  return (hours * 60 + minutes - offset) * 60 + seconds
end

local DAY_FIRST_OR_MONTH = "^(%d%d?)([/.-])(%d%d?)%2(%d%d%d%d)(.*)$"

--- A number as it is, or a date and time as Unix seconds.
---@param cell string
---@param habits csv.Habits
---@return number?
---@return string? problem
function cells.time(cell, habits)
  local year, _, month, day, clock = cell:match("^(%d%d%d%d)([/.-])(%d%d?)%2(%d%d?)(.*)$")
  if not year then
    local mark
    day, mark, month, year, clock = cell:match(DAY_FIRST_OR_MONTH)
    if not day then return cells.number(cell, habits) end
    local order = habits.date_order
      or (mark == "." or tonumber(day) > 12 or day + 0 == month + 0) and "dmy"
      or tonumber(month) > 12 and "mdy"
    if not order then
      return nil,
        ("%s may start with the day or the month; say which with date_order=dmy or date_order=mdy"):format(cell)
    end
    if order == "mdy" then
      day, month = month, day
    end
  end
  local days, seconds = days_of(tonumber(year), tonumber(month), tonumber(day)), seconds_of(clock)
  return days and seconds and days * 86400 + seconds
end

--- What a sample of cells shows beyond doubt. Signs of both ways settle nothing.
---@param sample string[]
---@param delimiter string
---@return csv.Habits
function cells.habits(sample, delimiter)
  local seen = {}
  for _, cell in ipairs(sample) do
    local point, comma = readings(cell)
    local first, _, second = cell:match(DAY_FIRST_OR_MONTH)
    seen.point, seen.comma = seen.point or point and not comma, seen.comma or comma and not point
    seen.dmy, seen.mdy = seen.dmy or first and tonumber(first) > 12, seen.mdy or second and tonumber(second) > 12
  end
  return {
    decimal = seen.point and not seen.comma and "." or seen.comma and not seen.point and "," or nil,
    date_order = seen.dmy and not seen.mdy and "dmy" or seen.mdy and not seen.dmy and "mdy" or nil,
    doubts_points = seen.comma or delimiter == ";" and not seen.point or false,
  }
end

return cells
