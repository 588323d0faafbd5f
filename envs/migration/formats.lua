--- Reading the files that hold mobility: preprocessed traces, and three kinds of GPS log.
local cells = require "sojourn.csv.cells"
local csv = require "sojourn.csv"
local doubts = require "sojourn.csv.doubts"
local fail = require "sojourn.core.fail"
local files = require "sojourn.core.files"
local layout = require "sojourn.csv.layout"
local numbers = require "sojourn.csv.numbers"
local records = require "sojourn.csv.records"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"
local text = require "sojourn.core.text"

local formats = {}

--- What a file holds, as far as it has been read.
---@class migration.Log
---@field path string
---@field kind "preprocessed"|"degrees"|"metres" For degrees, east is the longitude and north the latitude.
---@field period? number The seconds between a preprocessed file's time labels.
---@field lacks_ids? boolean Whether it is a CSV file that is taken for one vehicle's.

--- Takes a fix, and returns true to stop the reading.
---@alias migration.Visitor fun(id: string, time: number, east: number, north: number): true?

--- The same, after the line of the fix.
---@alias migration.Checker fun(line: integer, id: string, time: number, east: number, north: number): true?

---@param log migration.Log
---@param line integer
---@param form string
---@param record string[]
local function refuse(log, line, form, record)
  fail("%s, line %d: expected `%s`, got %s", log.path, line, form, text.show(table.concat(record, " ")))
end

--- Whether a record has so many cells, and no more but for those of further columns. After a space or a comma, a
--- digit might instead be the rest of a number or of a date.
---@param record string[]
---@param count integer
---@param delimiter string
---@return boolean
local function has_cells(record, count, delimiter)
  return #record == count
    or #record > count and not ((delimiter == " " or delimiter == ",") and record[count + 1]:find("^%d"))
end

---@param record string[]
---@return boolean
local function is_label(record) return record[1]:sub(1, 1) == "[" and layout.filled_width(record) == 1 end

---@param record string[]
---@param delimiter string
---@return boolean
local function is_sample(record, delimiter)
  return has_cells(record, 3, delimiter) and numbers.is_number(record[2]) and numbers.is_number(record[3])
end

local SAMPLE_COLUMNS = {
  { name = "id", position = 1, type = "string" },
  { name = "x", position = 2, type = "number" },
  { name = "y", position = 3, type = "number" },
}

---@param log migration.Log
---@param opened csv.Records
---@param options csv.Doubts
---@param add migration.Checker
local function read_preprocessed(log, opened, options, add)
  local id, x, y = table.unpack((cells.converters(opened, SAMPLE_COLUMNS, options)))
  local label = nil
  for record, line in opened do
    if is_label(record) then
      local time = tonumber((record[1]:gsub("[][]", ""):gsub(",", ".")))
      log.period, label = log.period or label and time and time - label, time
    else
      if not has_cells(record, 3, opened.delimiter) then refuse(log, line, "id x y", record) end
      if add(line, id(record[1], line), 0, x(record[2], line), y(record[3], line)) then return end
    end
  end
end

---@param record string[]
---@param delimiter string
---@return boolean
local function is_cab_fix(record, delimiter)
  return has_cells(record, 4, delimiter) and (record[3] == "0" or record[3] == "1")
end

local CAB_COLUMNS = {
  { name = "lat", position = 1, type = "number" },
  { name = "lon", position = 2, type = "number" },
  { name = "time", position = 4, type = "time" },
}

--- One cab of CRAWDAD's epfl/mobility.
---@param log migration.Log
---@param opened csv.Records
---@param options csv.Doubts
---@param add migration.Checker
local function read_cab(log, opened, options, add)
  local latitude, longitude, time = table.unpack((cells.converters(opened, CAB_COLUMNS, options)))
  for record, line in opened do
    if not is_cab_fix(record, opened.delimiter) then refuse(log, line, "lat lon occupied unix_seconds", record) end
    if add(line, log.path, time(record[4], line), longitude(record[2], line), latitude(record[1], line)) then return end
  end
end

local ROME_COLUMNS = { { name = "id", position = 1, type = "string" }, { name = "time", position = 2, type = "time" } }

---@param cell string
---@return number? first
---@return number? second
local function point_in(cell)
  local first, second = cell:match("^POINT%((%S+) (%S+)%)$") -- as the file comes
  first, second = tonumber(first), tonumber(second)
  if first and second then return first, second end
  first, second = cell:upper():gsub("(%d),(%d)", "%1.%2"):match("^ *POINT *%( *(%S+) +([^ )]+) *%) *$")
  return tonumber(first), tonumber(second)
end

--- CRAWDAD's roma/taxi. It has the latitude first, but other files with such points have it last, as the standard
--- for them says; so only a log that starts in Italy is taken for it.
---@param log migration.Log
---@param opened csv.Records
---@param options csv.Doubts
---@param add migration.Checker
local function read_rome(log, opened, options, add)
  local id, time = table.unpack((cells.converters(opened, ROME_COLUMNS, options)))
  local is_first = true
  for record, line in opened do
    local latitude, longitude = point_in(record[3] or "")
    if not (latitude and longitude) then return refuse(log, line, "id;date time;POINT(lat lon)", record) end
    if is_first and not (latitude > 36 and latitude < 48 and longitude > 6 and longitude < 19) then
      fail("%s, line %d: %s may have either coordinate first; use the columns lat and lon", log.path, line, record[3])
    end
    is_first = false
    if add(line, id(record[1], line), time(record[2], line), longitude, latitude) then return end
  end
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
---@param options csv.Doubts
---@param add migration.Checker
local function read_csv(log, options, add)
  local path, needed = log.path, nil
  for row, line in csv.rows(path, tables.merge(options, { columns = GPS_COLUMNS })) do
    if not needed then
      needed = (row.lat or row.lon) and { "lon", "lat" } or (row.x or row.y) and { "x", "y" }
      if not needed then
        fail("%s, line %d: expected the columns lat and lon, or x and y, with a value in each", path, line)
      end
      log.kind, log.lacks_ids, needed[3] = needed[1] == "x" and "metres" or "degrees", not row.id, row.id and "id"
    end
    for _, name in ipairs(needed) do
      if not row[name] then fail("%s, line %d: expected a value for %s, got nothing", path, line, name) end
    end
    if row.id and log.lacks_ids then fail("%s, line %d has an id, and the rows before it have none", path, line) end
    if
      add(line --[[@as integer]], row.id or path, row.time, row[needed[1]], row[needed[2]])
    then
      return
    end
  end
end

--- The reader that suits a file with no header, if it starts at a row; and how sure that is.
---@param rows string[][]
---@param index integer
---@param delimiter string
---@return function? read
---@return number merit
local function recognise(rows, index, delimiter)
  local row = rows[index]
  if #row >= 3 and row[3]:lower():find("^%s*point%s*%(") and delimiter ~= " " then return read_rome, 3 end
  if is_label(row) and row[1]:find("^%[[%d.,]*%]$") then
    return read_preprocessed, rows[index + 1] and is_sample(rows[index + 1], delimiter) and 3 or 0.5
  end
  if is_cab_fix(row, delimiter) and numbers.is_number(row[1]) and numbers.is_number(row[2]) then return read_cab, 1 end
  if layout.filled_width(row) == 3 and is_sample(row, delimiter) then return read_preprocessed, 1 end
  return nil, 0
end

--- Looks below any title for the first line of a format with no header. A header that names columns of a GPS log
--- counts for more than mere numbers do. A line that is largely numbers is no title, but perhaps a damaged fix.
---@type csv.Judge
local function judge(rows, delimiter)
  local position, merit = 1, 0
  for index, row in ipairs(rows) do
    position, merit = index, select(2, recognise(rows, index, delimiter))
    if merit > 0 or numbers.is_number(row[1]) or 2 * layout.count_numbers(row) >= #row then break end
  end
  local header, named = layout.find_names(table.move(rows, 1, position, 1, {}), GPS_COLUMNS)
  if merit < 2 and named >= 2 and (delimiter ~= " " or 2 * named > #rows[header]) then return header or 1, 2 end
  return merit > 0 and position or 1, merit
end

local DELIMITERS = { " ", "\t", ";", "|", "," }

--- The files of a path: itself, or a folder's San Francisco cabs.
---@param path string
---@return string[]
function formats.files_of(path)
  if files.kind(path) ~= "folder" then return { path } end
  local cabs = tables.filter(files.list(path), function(name) return name:find("^new_.*%.txt$") end)
  if #cabs == 0 then
    fail("%s is a folder with no files named new_<cab>.txt; for other formats, name the file", path)
  end
  return tables.map(cabs, function(name) return path .. "/" .. name end)
end

--- Gives each fix of a file, in any of the formats, to `visit`. A preprocessed file's times are all 0.
---@param log migration.Log with only its path, at first
---@param options csv.Doubts
---@param visit migration.Visitor
function formats.scan(log, options, visit)
  local function add(line, id, time, east, north)
    if (time - time) + (east - east) + (north - north) ~= 0 then
      fail("%s, line %d: times and positions must be finite", log.path, line)
    elseif log.kind == "degrees" and (north > 90 or north < -90 or east > 180 or east < -180) then
      local expected = "a latitude within ±90 and a longitude within ±180"
      fail("%s, line %d: expected %s, got %s and %s", log.path, line, expected, north, east)
    end
    return visit(id, time, east, north)
  end
  local opened <close> = records.open(log.path, DELIMITERS, judge)
  local ahead = opened:peek()
  local read = ahead[1] and recognise(ahead, 1, opened.delimiter)
  log.kind = read == read_preprocessed and "preprocessed" or "degrees"
  if read then
    read(log, opened, doubts.of(options), add)
  elseif ahead[1] then
    read_csv(log, doubts.of(options), add)
  end
end

--- Whether a file holds preprocessed traces, and not a log.
---@param path string
---@return boolean
function formats.is_preprocessed(path)
  if files.kind(path) == "folder" then return false end
  local opened <close> = records.open(path, DELIMITERS, judge)
  local ahead = opened:peek()
  if not ahead[1] then fail("%s is empty; expected traces or a GPS log", path) end
  return recognise(ahead, 1, opened.delimiter) == read_preprocessed
end

local FIXES_IN_A_PACK = 512

--- A whole file, at 24 bytes a fix.
---@param path string
---@param options csv.Doubts
---@return { id: string, fixes: Tensor }[] vehicles in the order of their first lines; fixes are time, east and north
---@return migration.Log
function formats.read(path, options)
  local log, vehicles, by_id = { path = path }, {}, {}
  formats.scan(log, options, function(id, time, east, north)
    if not by_id[id] then
      by_id[id] = { id = id, packs = {}, waiting = {} }
      vehicles[#vehicles + 1] = by_id[id]
    end
    local vehicle = by_id[id]
    vehicle.waiting[#vehicle.waiting + 1] = string.pack("ddd", time, east, north)
    if #vehicle.waiting == FIXES_IN_A_PACK then
      vehicle.packs[#vehicle.packs + 1], vehicle.waiting = table.concat(vehicle.waiting), {}
    end
  end)
  for _, vehicle in ipairs(vehicles) do
    local bytes = table.concat(vehicle.packs) .. table.concat(vehicle.waiting)
    vehicle.fixes, vehicle.packs, vehicle.waiting = tensor.frombytes(bytes, { #bytes // 24, 3 }, "float64"), nil, nil
  end
  return vehicles, log
end

return formats
