--- Reading the files that hold mobility: preprocessed traces, and GPS logs.
local cells = require "sojourn.csv.cells"
local fail = require "sojourn.core.fail"
local files = require "sojourn.core.files"
local layout = require "sojourn.csv.layout"
local numbers = require "sojourn.csv.numbers"
local plausibility = require "sojourn.envs.migration.plausibility"
local records = require "sojourn.csv.records"
local remarks = require "sojourn.core.remarks"
local shape = require "sojourn.csv.shape"
local sheet = require "sojourn.csv.sheet"
local source = require "sojourn.csv.source"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"
local text = require "sojourn.core.text"

local formats = {}

--- What a file holds, as far as it has been read.
---@class migration.Log
---@field path string
---@field name? string Of its folder, by which remarks then call it.
---@field kind "preprocessed"|"degrees"|"metres" For degrees, east is the longitude and north the latitude.
---@field period? number The seconds between a preprocessed file's time labels.
---@field lacks_ids? boolean Whether it is taken for one vehicle's.

--- Takes one vehicle's fixes, and returns true to stop the reading.
---@alias migration.Vehicle { add: fun(self: any, time: number, east: number, north: number): true? }

--- Takes a fix, with the file at the record that it came from, and likewise returns true to stop.
---@alias migration.Visitor fun(opened: csv.Records, id: string, time: number, east: number, north: number): true?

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
---@param options csv.Shape
---@param visit migration.Visitor
local function read_preprocessed(log, opened, options, visit)
  local id, x, y = table.unpack((cells.converters(opened, SAMPLE_COLUMNS, options)))
  local label, has_more = nil, false
  if options.skip_bad_rows then
    fail("%s: skip_bad_rows cannot be used on preprocessed traces, whose rows have no times", log.path)
  end
  for record, line in opened do
    if is_label(record) then
      local time = tonumber((record[1]:gsub("[][]", ""):gsub(",", ".")))
      log.period, label = log.period or label and time and time - label, time
    else
      if not has_cells(record, 3, opened.delimiter) then
        opened:refuse("expected `id x y`, got %s", text.show(table.concat(record, " ")))
      end
      has_more = has_more or layout.filled_width(record) > 3
      if visit(opened, id(record[1], line), 0, x(record[2], line), y(record[3], line)) then return end
    end
  end
  if has_more then remarks.add("Passed over the columns of %s after the third.", log.path) end
end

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

--- Gives a row of CRAWDAD's roma/taxi its `lat` and `lon`. That has the latitude first, but other files with such
--- points have it last, as the standard for them says; so only a log that starts in Italy is taken for it.
---@param row table
---@param opened csv.Records
---@param is_first boolean
local function place_in_rome(row, opened, is_first)
  row.lat, row.lon = point_in(row.point or "")
  if not is_first then return end
  if not (row.lat and row.lon) then opened:refuse("expected POINT(lat lon), got %s", text.show(row.point)) end
  if not (row.lat > 36 and row.lat < 48 and row.lon > 6 and row.lon < 19) then
    opened:refuse("%s may have either coordinate first; use the columns lat and lon", row.point)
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

--- The columns of the logs that have no header and are known by their rows: CRAWDAD's epfl/mobility and roma/taxi.
local HEADERS = { cab = { "lat", "lon", "occupied", "time" }, rome = { "id", "time", "point" } }

local FIXES_TO_JUDGE_BY = 20000

--- The columns that every row must fill, as the first row shows: east, north and perhaps the id.
---@param opened csv.Sheet
---@param row table the first
---@return string[]?
local function needed_in(opened, row)
  local map = opened.shape.column_map or {}
  local needed, other = { "lon", "lat" }, { "x", "y" }
  if not (row.lat or row.lon) or (row.x or row.y) and (map.x or map.y) and not (map.lat or map.lon) then
    needed, other = other, needed
  end
  if not (row[needed[1]] or row[needed[2]]) then return nil end
  opened.columns = tables.filter(opened.columns, function(column) return not tables.find(other, column.name) end)
  return tables.join(needed, { row.id and "id" })
end

--- A log with no id is one vehicle's, unless some column that is not read shows otherwise.
---@param log migration.Log
---@param opened csv.Sheet
---@param fixes migration.Fix[]
---@param max_gap number
local function check_one_vehicle(log, opened, fixes, max_gap)
  local position = plausibility.hidden_ids(fixes, opened:unread(), log.kind, max_gap)
  if not position then return end
  fail(
    "%s has no column id, yet its column %s seems to tell vehicles apart; say column_map=[id=%d], or else [id=none]",
    log.path,
    opened:name_of(position),
    position
  )
end

---@param log migration.Log
---@param options table
---@param visit migration.Visitor
---@param is_rome boolean
local function read_log(log, options, visit, is_rome)
  local path, needed, fixes, is_judged = log.path, nil, {}, nil
  local wanted = tables.join(GPS_COLUMNS, { is_rome and { name = "point" } or nil })
  local opened <close> = sheet.open_input(path, options, wanted)
  for row, line, record in opened.rows do
    if is_rome then place_in_rome(row, opened.records, not needed) end
    if not needed then
      needed = needed_in(opened, row)
      if needed then
        log.kind, log.lacks_ids = needed[1] == "x" and "metres" or "degrees", not row.id
        is_judged = log.lacks_ids and not opened.shape.column_map.id and not opened.format and opened:unread()[1] ~= nil
        opened:remark(log.name)
      end
    end
    local east, north = needed and row[needed[1]], needed and row[needed[2]]
    if not needed then
      local advice = "column_map=[lat=NAME,lon=NAME] says which they are"
      opened:reject(
        ("line %d: expected the columns lat and lon, or x and y, with a value in each; %s"):format(line, advice)
      )
    elseif not (east and north and (row.id or log.lacks_ids)) then
      local lacking = tables.filter(needed, function(name) return not row[name] end)[1]
      opened:reject(("line %d: expected a value for %s, got %s"):format(line, lacking, row.point or "nothing"))
    elseif row.id and log.lacks_ids then
      fail("%s, line %d has an id, and the rows before it have none", path, line)
    else
      if visit(opened.records, row.id or path, row.time, east, north) then return end
      if is_judged and #fixes < FIXES_TO_JUDGE_BY and (east ~= 0 or north ~= 0) then
        fixes[#fixes + 1] = { time = row.time, east = east, north = north, cells = record }
      end
    end
  end
  if is_judged then check_one_vehicle(log, opened, fixes, options.max_gap or math.huge) end
end

--- What a file with no header is, if it starts at a row; and how sure that is.
---@param rows string[][]
---@param index integer
---@param delimiter string
---@return "rome"|"cab"|"preprocessed"? kind
---@return number merit
local function recognise(rows, index, delimiter)
  local row = rows[index]
  if #row >= 3 and row[3]:lower():find("^%s*point%s*%(") and delimiter ~= " " then return "rome", 3 end
  if is_label(row) and row[1]:find("^%[[%d.,]*%]$") then
    return "preprocessed", rows[index + 1] and is_sample(rows[index + 1], delimiter) and 3 or 0.5
  end
  local has_fare = has_cells(row, 4, delimiter) and (row[3] == "0" or row[3] == "1")
  if has_fare and numbers.is_number(row[1]) and numbers.is_number(row[2]) then return "cab", 1 end
  if layout.filled_width(row) == 3 and is_sample(row, delimiter) then return "preprocessed", 1 end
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

--- A file from its first row, and what it is if that row shows it and the options do not.
---@param pieces csv.Source
---@param options csv.Shape
---@return csv.Records
---@return string? kind
local function open(pieces, options)
  local start = pieces() or ""
  local is_told = options.column_map or options.header or shape.format_of(options, start)
  local opened = records.open(pieces, start, options, DELIMITERS, judge)
  local ahead = opened:peek()
  return opened, ahead[1] and not is_told and recognise(ahead, 1, opened.delimiter) or nil
end

--- The logs in a folder are those whose names fit the first of these that any does. GeoLife's lie in folders within.
local LOG_NAMES = { "^new_[^/]*%.txt$", "%.plt$", "^[^/]*%.csv$", "^[^/]*%.txt$" }

--- Those of GeoLife lie as deep as Data/000/Trajectory.
local MOST_INNER_FOLDERS = 3

--- The files in a folder and in those within it, from that folder on, but for hidden ones.
---@param path string
---@param depth integer
---@return string[]
local function names_in(path, depth)
  local found = {}
  for _, name in ipairs(files.list(path)) do
    local is_hidden, inner = name:find("^[._]"), path .. "/" .. name
    if not is_hidden and depth > 0 and files.kind(inner) == "folder" then
      for _, within in ipairs(names_in(inner, depth - 1)) do
        found[#found + 1] = name .. "/" .. within
      end
    elseif not is_hidden then
      found[#found + 1] = name
    end
  end
  return found
end

--- The files of a path: itself, or a folder's logs.
---@param path string
---@return string[]
function formats.files_of(path)
  if files.kind(path) ~= "folder" then return { path } end
  local all = names_in(path, 0)
  if not tables.filter(all, function(name) return name:find(LOG_NAMES[1]) or name:find("%.csv$") end)[1] then
    all = names_in(path, MOST_INNER_FOLDERS)
  end
  for _, pattern in ipairs(LOG_NAMES) do
    local logs = tables.filter(all, function(name) return name:find(pattern) end)
    local others = tables.filter(all, function(name) return not name:find(pattern) end)
    if logs[1] and others[1] then remarks.add("Passed over %s in %s.", text.show(others), path) end
    if logs[1] then
      return tables.map(logs, function(name) return path .. "/" .. name end)
    end
  end
  return fail(
    "%s is a folder with no files named new_<cab>.txt, nor any .plt, .csv or .txt; name a log or its folder",
    path
  )
end

--- Gives each fix of a file, in any of the formats, to its vehicle. A preprocessed file's times are all 0.
---@generic V: migration.Vehicle
---@param log migration.Log with only its path, at first
---@param options csv.Shape
---@param new_vehicle fun(id: string): V
---@return V[]? # in the order of their first lines; nil if one stopped the reading
function formats.scan(log, options, new_vehicle)
  local vehicles, by_id, is_stopped = {}, {}, nil
  local function visit(opened, id, time, east, north)
    if (time - time) + (east - east) + (north - north) ~= 0 then
      opened:refuse("times and positions must be finite")
    elseif log.kind == "degrees" and (north > 90 or north < -90 or east > 180 or east < -180) then
      opened:refuse("expected a latitude within ±90 and a longitude within ±180, got %s and %s", north, east)
    end
    if not by_id[id] then
      by_id[id] = new_vehicle(id)
      vehicles[#vehicles + 1] = by_id[id]
    end
    is_stopped = by_id[id]:add(time, east, north)
    return is_stopped
  end
  local pieces <close> = source.open(log.path)
  local opened, kind = open(pieces, options)
  log.kind = kind == "preprocessed" and kind or "degrees"
  if kind == "preprocessed" then
    read_preprocessed(log, opened, options, visit)
  elseif opened:peek()[1] then
    local first, line = opened()
    local header = kind and tables.map(assert(first), function(_, position) return HEADERS[kind][position] or "" end)
    local found = kind and { header = header, delimiter = opened.delimiter, skip_lines = line - 1 }
    read_log(log, tables.merge(options, found), visit, kind == "rome")
  end
  return not is_stopped and vehicles or nil
end

--- Whether a file holds preprocessed traces, and not a log.
---@param path string
---@param options csv.Shape
---@return boolean
function formats.is_preprocessed(path, options)
  if files.kind(path) == "folder" then return false end
  local pieces <close> = source.open(path)
  local opened, kind = open(pieces, options)
  if not opened() then fail("%s is empty; expected traces or a GPS log", path) end
  return kind == "preprocessed"
end

local FIXES_IN_A_PACK = 512

--- A whole file, at 24 bytes a fix.
---@param path string
---@param options csv.Shape
---@param name? string of its folder
---@return { id: string, fixes: Tensor }[] vehicles in the order of their first lines; fixes are time, east and north
---@return migration.Log
function formats.read(path, options, name)
  local function add(vehicle, time, east, north)
    vehicle.waiting[#vehicle.waiting + 1] = string.pack("ddd", time, east, north)
    if #vehicle.waiting == FIXES_IN_A_PACK then
      vehicle.packs[#vehicle.packs + 1], vehicle.waiting = table.concat(vehicle.waiting), {}
    end
  end
  local log = { path = path, name = name }
  local vehicles = formats.scan(log, options, function(id) return { id = id, packs = {}, waiting = {}, add = add } end)
  for _, vehicle in ipairs(assert(vehicles)) do
    local bytes = table.concat(vehicle.packs) .. table.concat(vehicle.waiting)
    vehicle.fixes, vehicle.packs, vehicle.waiting = tensor.frombytes(bytes, { #bytes // 24, 3 }, "float64"), nil, nil
  end
  return assert(vehicles), log
end

return formats
