--- Reads a user's network, from a list of rows or a file of them, and finds its loads.
local cached = require "sojourn.csv.cache"
local fail = require "sojourn.core.fail"
local names = require "sojourn.csv.names"
local remarks = require "sojourn.core.remarks"
local scripts = require "sojourn.core.scripts"
local shape = require "sojourn.csv.shape"
local sheet = require "sojourn.csv.sheet"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"
local types = require "sojourn.core.types"

--- A station serving a class, which it can while the class has at least `minimum` jobs.
---@alias queueing.Activity { station: integer, class: integer, rate: number, minimum: integer }

--- `routing[k]` is the chance that a job becomes class k after its service.
---@alias queueing.Class { name: string, arrival_rate: number, holding_cost: number, routing: table<integer, number> }

---@class queueing.Description
---@field classes queueing.Class[]
---@field stations string[]
---@field activities queueing.Activity[]
---@field loads? number[] Given where a class has several stations.
---@field cap? integer

local description = {}

local MAX_CLASSES, ROUNDING = 256, 1e-9
local COLUMNS = {
  { name = "class", type = "string" },
  { name = "station", type = "string" },
  { name = "arrival_rate", type = "NonNegative", optional = true, default = 0 },
  { name = "service_rate", type = "Positive" },
  { name = "holding_cost", type = "NonNegative", optional = true, default = 1 },
}

--- Runs a user's Lua file. Options come from run folders too, and code that is stored in one is never run.
---@param path string
---@return any
function description.load_script(path)
  scripts.refuse_stored(path)
  return (scripts.load(path))
end

--- How a class is spelled in the name of a `to_` column.
---@param name string
---@return string
local function column_of(name) return names.plain("to_" .. name) end

--- Rows with a function that says where a row, or one of its cells, came from.
---@alias queueing.Place fun(row: integer, column?: string): string

--- Other columns are passed over, so a misspelled one that is optional would take its default.
---@param opened csv.Sheet
---@param rows table[]
local function check_other_columns(opened, rows)
  local found = tables.join(tables.pluck(opened.columns, "name"), tables.sorted_keys(opened.shape.column_map or {}))
  local absent = tables.filter(tables.pluck(COLUMNS, "name"), function(name) return not tables.find(found, name) end)
  local routes = {}
  for _, row in ipairs(rows) do
    local route = column_of(row.class)
    routes[route:gsub("_", "")] = route
    if not tables.find(found, route) then routes[route:sub(3):gsub("_", "")] = route end
  end
  for _, position in ipairs(opened:unread()) do
    local name = names.plain(opened.header[position])
    local route = routes[name:gsub("[%p]", "")]
    local meant = route and ("did you mean %s?"):format(route) or text.suggest(name, absent):match("^did you mean.*")
    if meant then
      local advice = "Say which column that is, or none, with column_map"
      fail("%s, column %d: unknown column %s; %s %s", opened.records.path, position, name, meant, advice)
    end
  end
  opened:remark()
  if opened:unread()[1] then
    remarks.add(
      "In any case, each station has one server and no limit on its queue, and only to_CLASS columns route jobs."
    )
  end
end

---@param path string
---@param settings csv.Shape
---@return { rows: table[], place: queueing.Place }
local function rows_of_csv(path, settings)
  local routing = { pattern = "^to_", type = "Fraction", optional = true, default = 0 }
  local opened <close> = sheet.open_input(path, settings, tables.join(COLUMNS, { routing }))
  local rows, lines = {}, {}
  for row, line in opened.rows do
    if #rows == MAX_CLASSES then opened.records:refuse("a network can have at most %d classes", MAX_CLASSES) end
    rows[#rows + 1], lines[#lines + 1] = row, line
  end
  check_other_columns(opened, rows)
  return { rows = rows, place = function(row, column) return opened:place(lines[row], column) end }
end

---@param list any
---@param name string
---@return table[] rows
---@return queueing.Place
local function rows_of_list(list, name)
  local function place(row, column) return ("%s, row %d%s"):format(name, row, column and ", " .. column or "") end
  local function checked(given, index)
    local row, known = {}, tables.pluck(COLUMNS, "name")
    for _, key in ipairs(tables.sorted_keys(given)) do
      if tostring(key):find("^to_") then
        row[key] = types.check(given[key], "Fraction", place(index, key))
      elseif not tables.find(known, key) then
        fail("%s: unknown field %s; %s", place(index), text.show(key), text.suggest(key, known))
      end
    end
    for _, column in ipairs(COLUMNS) do
      local value, is_name = given[column.name], column.type == "string"
      if value ~= nil or not column.optional then
        value = types.check(value, is_name and "string|integer" or column.type, place(index, column.name))
        row[column.name] = is_name and names.normal(tostring(value)) or value
      end
    end
    return row
  end
  return tables.map(types.check(list, "table[]", name), checked), place
end

---@param row table
---@param numbers table<string, integer> of the classes, by their columns
---@param place fun(column?: string): string
---@return table<integer, number>
local function routing_of(row, numbers, place)
  local routing, total = {}, 0
  for _, column in ipairs(tables.sorted_keys(row)) do
    if column:find("^to_") and row[column] > 0 then
      local target = numbers[names.plain(column)]
        or fail("%s: there is no such class; %s", place(column), text.suggest(column, tables.sorted_keys(numbers)))
      routing[target], total = (routing[target] or 0) + row[column], total + row[column]
      if total > 1 + ROUNDING then
        fail("%s: the chances of routing must add up to at most 1, got %s", place(column), text.rounded(total, 10))
      end
    end
  end
  return routing
end

--- The chance that a job leaves after its service.
---@param class queueing.Class
---@return number
function description.exit_chance(class)
  local chance = 1
  for _, target in ipairs(tables.sorted_keys(class.routing)) do
    chance = chance - class.routing[target]
  end
  return chance > ROUNDING and chance or 0
end

--- The numbers of the classes that no chain of steps reaches from the first ones.
---@param classes queueing.Class[]
---@param is_first fun(class: queueing.Class): boolean
---@param is_step fun(from: integer, to: integer): any
---@return integer[]
local function unreached(classes, is_first, is_step)
  local reached, others = {}, {}
  for number, class in ipairs(classes) do
    table.insert(is_first(class) and reached or others, number)
  end
  for _, from in ipairs(reached) do
    for index = #others, 1, -1 do
      if is_step(from, others[index]) then table.insert(reached, table.remove(others, index)) end
    end
  end
  return others
end

--- The number of a station, which is added if it is new. A slip in its name would silently add a server.
---@param stations string[]
---@param name string
---@param place string
---@return integer
local function number_station(stations, name, place)
  local function loosely(spelling) return (names.plain(spelling):gsub("_$", "")) end
  local number = tables.find(tables.map(stations, loosely), loosely(name)) or #stations + 1
  stations[number] = stations[number] or name
  if stations[number] ~= name then
    fail("%s: %s is nearly %s; spell one station alike, and two apart", place, name, stations[number])
  end
  return number
end

--- The network in a CSV file, in a Lua file or in a list, with a row for each class.
---@param source? string|table[]
---@param options table with those of a shape
---@return queueing.Description? # nil with no source
function description.read(source, options)
  local name = type(source) == "string" and source or "the network"
  local rows, place
  if type(source) == "string" and not scripts.is_path(source) then
    local file = cached(rows_of_csv, source, shape.of(options))
    rows, place = file.rows, file.place
  else
    shape.refuse_unused(options, "network")
    if not source then return nil end
    rows, place = rows_of_list(type(source) == "string" and description.load_script(source) or source, name)
  end
  if #rows == 0 or #rows > MAX_CLASSES then fail("%s: expected 1 to %d classes, got %d", name, MAX_CLASSES, #rows) end

  local network, numbers, arrivals = { classes = {}, stations = {}, activities = {} }, {}, 0
  for index, row in ipairs(rows) do
    if numbers[column_of(row.class)] then fail("%s: the class %s comes twice", place(index, "class"), row.class) end
    numbers[column_of(row.class)], arrivals = index, arrivals + (row.arrival_rate or 0)
  end
  if arrivals == 0 then fail("%s: no job ever arrives; give some class an arrival_rate above 0", name) end
  for index, row in ipairs(rows) do
    local station = number_station(network.stations, row.station, place(index, "station"))
    network.activities[index] = { station = station, class = index, rate = row.service_rate, minimum = 1 }
    network.classes[index] = {
      name = row.class,
      arrival_rate = row.arrival_rate or 0,
      holding_cost = row.holding_cost or 1,
      routing = routing_of(row, numbers, function(column) return place(index, column) end),
    }
  end
  local classes = network.classes
  local function has_exit(class) return description.exit_chance(class) > 0 end
  local function has_arrivals(class) return class.arrival_rate > 0 end
  local function leads(from, to) return classes[from].routing[to] end
  local trap = unreached(classes, has_exit, function(to, from) return leads(from, to) end)[1]
  if trap then
    fail("%s: jobs of class %s can never leave; some route must add up to less than 1", place(trap), rows[trap].class)
  end
  local idle = tables.map(unreached(classes, has_arrivals, leads), function(number) return classes[number].name end)
  if idle[1] then
    local cause = "for lack of an arrival_rate or a to_ column that leads there"
    remarks.add("In %s no job ever reaches class %s, %s.", name, table.concat(idle, ", "), cause)
  end
  return network
end

return description
