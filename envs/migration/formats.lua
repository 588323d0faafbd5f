--- Reading the files that hold mobility: preprocessed traces, and three kinds of GPS log.
local cells = require "sojourn.csv.cells"
local csv = require "sojourn.csv"
local fail = require "sojourn.core.fail"
local files = require "sojourn.core.files"
local source = require "sojourn.csv.source"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"
local text = require "sojourn.core.text"

local formats = {}

--- What a file holds.
---@class migration.Log
---@field vehicles migration.Vehicle[] In the order of their first lines.
---@field kind "preprocessed"|"degrees"|"metres" For degrees, east is the longitude and north the latitude.
---@field period? number The seconds between a preprocessed file's time labels.
---@field package by_id table<string, migration.Vehicle>

--- Fixes are packed as they come, at 24 bytes each, since the Rome file has 22 million.
---@class migration.Vehicle
---@field id string
---@field package packed string[]
---@field package waiting string[]

local FIXES_IN_A_PACK = 512
local LARGEST_UNIX_SECONDS = 1e11 -- in the year 5138, so a larger time is in milliseconds

---@param log migration.Log
---@param id string
---@param time number
---@param east number
---@param north number
---@return string? problem
local function add(log, id, time, east, north)
  if (time - time) + (east - east) + (north - north) ~= 0 then return "times and positions must be finite" end
  if log.kind == "degrees" and (math.abs(north) > 90 or math.abs(east) > 180) then
    return ("expected a latitude within ±90 and a longitude within ±180, got %s and %s"):format(north, east)
  end
  local vehicle = log.by_id[id]
  if not vehicle then
    vehicle = { id = id, packed = {}, waiting = {} }
    log.by_id[id], log.vehicles[#log.vehicles + 1] = vehicle, vehicle
  end
  local waiting = vehicle.waiting
  waiting[#waiting + 1] = string.pack("ddd", time, east, north)
  if #waiting == FIXES_IN_A_PACK then
    vehicle.packed[#vehicle.packed + 1], vehicle.waiting = table.concat(waiting), {}
  end
end

--- A vehicle's fixes in the file's order, which it then lets go of.
---@param vehicle migration.Vehicle
---@return Tensor fixes [count, 3]: time, east and north
function formats.take_fixes(vehicle)
  local bytes = table.concat(vehicle.packed) .. table.concat(vehicle.waiting)
  vehicle.packed, vehicle.waiting = {}, {}
  return tensor.frombytes(bytes, { #bytes // 24, 3 }, "float64")
end

--- Calls `read` on each line that is not blank. It returns a problem, which becomes an error, or `true` to stop.
---@param path string
---@param read fun(line: string): string|true|nil
local function each_line(path, read)
  local next_piece, opened = source(path)
  local _ <close>, number = opened, 0
  for piece in next_piece do
    local ending = piece:find("\n", 1, true) and "\n" or "\r"
    for line in (piece:sub(-1) == ending and piece or piece .. ending):gmatch("([^" .. ending .. "]*)" .. ending) do
      number = number + 1
      local outcome = line:find("%S") and read(line)
      if outcome == true then return end
      if outcome then fail("%s, line %d: %s", path, number, outcome) end
    end
  end
end

---@param form string
---@param line string
---@return string
local function malformed(form, line) return ("expected %s, got %s"):format(form, text.show(cells.trim(line))) end

---@param line string
---@return string? id
---@return number? x
---@return number? y
local function preprocessed_sample(line)
  local id, x, y = line:match("^%s*(%S+)%s+(%S+)%s+(%S+)%s*$")
  if id then return id, text.to_number(x), text.to_number(y) end
end

---@param log migration.Log
---@param path string
local function read_preprocessed(log, path)
  local label
  each_line(path, function(line)
    if line:find("^%s*%[") then
      local time = tonumber(line:match("%[(.-)%]") or "")
      log.period, label = log.period or label and time and time - label, time
      return nil
    end
    local id, x, y = preprocessed_sample(line)
    if not (id and x and y) then return malformed("`id x y`", line) end
    return add(log, id, 0, x, y)
  end)
end

---@param line string
---@return number? time
---@return number? longitude
---@return number? latitude
local function cab_fix(line)
  local latitude, longitude, time = line:match("^%s*(%S+)%s+(%S+)%s+[01]%s+(%S+)%s*$")
  if time then return text.to_number(time), text.to_number(longitude), text.to_number(latitude) end
end

--- One cab of CRAWDAD's epfl/mobility.
---@param log migration.Log
---@param path string
local function read_cab(log, path)
  each_line(path, function(line)
    local time, longitude, latitude = cab_fix(line)
    if not (time and longitude and latitude) then return malformed("`lat lon occupied unix_seconds`", line) end
    return add(log, path, time, longitude, latitude)
  end)
end

local ROME_LINE = "^%s*([^;]+);([^;:]+:%d%d):([0-6]%d%.?%d*)([^;]*);POINT%((%S+) +(%S+)%)%s*$"

--- CRAWDAD's roma/taxi. Some thousand lines in a row share their minute, which is worked out once.
---@param log migration.Log
---@param path string
local function read_rome(log, path)
  local known_minute, known_zone, minute_start
  each_line(path, function(line)
    local id, minute, seconds, zone, latitude, longitude = line:match(ROME_LINE)
    if id and (minute ~= known_minute or zone ~= known_zone) then
      known_minute, known_zone, minute_start = minute, zone, cells.time(minute .. ":00" .. zone, {})
    end
    latitude, longitude = id and tonumber(latitude), id and tonumber(longitude)
    if not (latitude and longitude and minute_start) then return malformed("`id;date time;POINT(lat lon)`", line) end
    return add(log, id, minute_start + tonumber(seconds), longitude, latitude)
  end)
end

local GPS_COLUMNS = {
  {
    name = "id",
    aliases = { "vehicle", "vehicle_id", "device", "device_id", "user", "user_id", "taxi_id" },
    type = "string",
    optional = true,
  },
  { name = "time", aliases = { "timestamp", "datetime" }, type = "time" },
  { name = "lat", aliases = { "latitude" }, type = "number", optional = true },
  { name = "lon", aliases = { "longitude", "lng", "long" }, type = "number", optional = true },
  { name = "x", type = "number", optional = true },
  { name = "y", type = "number", optional = true },
}

--- The first row says which columns count. With no id, the file is one vehicle's.
---@param log migration.Log
---@param path string
---@param options table
local function read_csv(log, path, options)
  local reading, needed = { columns = GPS_COLUMNS, decimal = options.decimal, date_order = options.date_order }, nil
  for row, line in csv.rows(path, reading) do
    if not needed then
      needed = (row.lat or row.lon) and { "lon", "lat" } or (row.x or row.y) and { "x", "y" }
      if not needed then
        fail("%s, line %d: expected the columns lat and lon, or x and y, with a value in each", path, line)
      end
      log.kind, needed[3] = needed[1] == "x" and "metres" or "degrees", row.id and "id"
    end
    for _, name in ipairs(needed) do
      if not row[name] then fail("%s, line %d: expected a value for %s, got nothing", path, line, name) end
    end
    if row.id and not needed[3] then fail("%s, line %d has an id, and the rows before it have none", path, line) end
    local time = row.time > LARGEST_UNIX_SECONDS and row.time / 1000 or row.time
    local problem = add(log, row.id or path, time, row[needed[1]], row[needed[2]])
    if problem then fail("%s, line %d: %s", path, line, problem) end
  end
end

--- The reader that suits a file's first line, and the kind of log that it gives.
---@param path string
---@return fun(log: migration.Log, path: string, options: table)
---@return "preprocessed"|"degrees"
local function reader_for(path)
  local first
  each_line(path, function(line)
    first = line
    return true
  end)
  if not first then fail("%s is empty; expected traces or a GPS log", path) end
  if first:find("^%s*%[") or not first:find("[,;]") and select(3, preprocessed_sample(first)) then
    return read_preprocessed, "preprocessed"
  end
  return first:find(";POINT(", 1, true) and read_rome or cab_fix(first) and read_cab or read_csv, "degrees"
end

--- Reads a file of any of the formats, or a folder of San Francisco's cabs.
---@param path string
---@param options { decimal: string?, date_order: string? }
---@return migration.Log
function formats.read(path, options)
  local log = { vehicles = {}, by_id = {}, kind = "degrees" }
  if files.kind(path) == "folder" then
    local cabs = tables.filter(files.list(path), function(name) return name:find("^new_.*%.txt$") end)
    if #cabs == 0 then
      fail("%s is a folder with no files named new_<cab>.txt; for other formats, name the file", path)
    end
    for _, name in ipairs(cabs) do
      read_cab(log, path .. "/" .. name)
    end
  else
    local read, kind = reader_for(path)
    log.kind = kind
    read(log, path, options)
  end
  if #log.vehicles == 0 then fail("%s holds no positions", path) end
  return log
end

return formats
