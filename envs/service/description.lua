--- Reads a service network, which has a row for each class at each station that can serve it.
local fail = require "sojourn.core.fail"
local names = require "sojourn.csv.names"
local network_rows = require "sojourn.envs.queueing.rows"
local routes = require "sojourn.envs.queueing.description"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"

--- The shape of a time whose mean is given elsewhere.
---@alias service.Spread { distribution: string, cv: number }

--- `patience`, `room` and `target_wait` are infinite if there is none.
---@class service.Class
---@field name string
---@field arrival_rate number
---@field gaps service.Spread
---@field work service.Spread
---@field patience service.Spread
---@field mean_patience number
---@field room number
---@field target_wait number
---@field holding_cost number
---@field waiting_cost number
---@field abandonment_cost number
---@field routing table<integer, number>
---@field key? string Its name as metrics and columns spell it.
---@field is_impatient? boolean Whether a trace gives its jobs a patience.
---@field first_time number The mean time of its first row.

---@alias service.Activity { station: integer, class: integer, mean_time: number }

---@class service.Description
---@field name string
---@field classes service.Class[]
---@field stations { name: string, servers: integer, lacks_servers: boolean }[]
---@field activities service.Activity[] In the order of their stations.
---@field is_shared boolean Whether some class has several stations.
---@field place fun(class: integer): string

local description = {}

local MAX_CLASSES, MAX_STATIONS, MAX_ROWS, MAX_SERVERS = 256, 256, 4096, 100000

local DISTRIBUTIONS = { "exponential", "deterministic", "gamma", "lognormal", "hyperexponential" }

--- A coefficient of variation is 0 or within these. Beyond them no run of a practical length would show the mean.
local LEAST_CV, MOST_CV = 1e-6, 100

--- Times and costs are within this factor of 1.
local WIDEST = 1e50

--- The columns that belong to a class, with their types.
local OF_A_CLASS = {
  { "arrival_rate", "NonNegative" },
  { "service_cv", "NonNegative" },
  { "arrival_cv", "NonNegative" },
  { "patience_cv", "NonNegative" },
  { "service_distribution", "string" },
  { "arrival_distribution", "string" },
  { "patience_distribution", "string" },
  { "patience", "Limit" },
  { "room", "Natural" },
  { "holding_cost", "NonNegative" },
  { "waiting_cost", "NonNegative" },
  { "abandonment_cost", "NonNegative" },
  { "target_wait", "NonNegative" },
}

---@type queueing.Form
description.FORM = {
  columns = tables.join({
    { name = "class", type = "string" },
    { name = "station", type = "string" },
    { name = "servers", type = "Natural", optional = true },
    { name = "service_rate", type = "Positive", optional = true },
    { name = "service_time", type = "Positive", optional = true },
  }, tables.map(OF_A_CLASS, function(column) return { name = column[1], type = column[2], optional = true } end)),
  most_rows = MAX_ROWS,
  too_many = ("a network can have at most %d rows"):format(MAX_ROWS),
}

--- What the rows of one class or station say, and the row that says each thing.
---@alias service.Facts { values: table<string, any>, rows: table<string, integer>, first: integer }

--- Takes in a cell that belongs to a class or a station, and so may be given once or repeated.
---@param facts service.Facts
---@param column string
---@param value any
---@param row integer
---@param place queueing.Place
---@param owner string
local function note(facts, column, value, row, place, owner)
  if value == nil then return end
  if math.type(value) and value > WIDEST and column ~= "patience" then
    fail("%s: expected at most %g, got %s", place(row, column), WIDEST, text.show(value))
  end
  local earlier = facts.values[column]
  if earlier ~= nil and earlier ~= value then
    local format = "%s: %s has %s here but %s at %s; give it once, or the same in each row"
    fail(
      format,
      place(row, column),
      owner,
      text.show(value),
      text.show(earlier),
      place(facts.rows[column]):match("%a+ %d+$")
    )
  end
  facts.values[column], facts.rows[column] = value, facts.rows[column] or row
end

--- The distribution that a class's cells name or imply.
---@param facts service.Facts
---@param kind "service"|"arrival"|"patience"
---@param place queueing.Place
---@return service.Spread
local function spread_of(facts, kind, place)
  local named, cv = facts.values[kind .. "_distribution"], facts.values[kind .. "_cv"]
  local function at(column)
    return place(facts.rows[kind .. column] or facts.rows[kind .. "_distribution"], kind .. column)
  end
  if named and not tables.find(DISTRIBUTIONS, named) then
    fail(
      "%s: there is no distribution %s; %s",
      at "_distribution",
      text.show(named),
      text.suggest(named, DISTRIBUTIONS)
    )
  end
  cv = cv or named == "deterministic" and 0 or 1
  local usual = kind == "service" and "lognormal" or "gamma"
  local distribution = named or cv == 1 and "exponential" or cv == 0 and "deterministic" or usual
  local fixed = ({ exponential = 1, deterministic = 0 })[distribution]
  if fixed and cv ~= fixed then
    fail("%s: %s times have a cv of %d, got %s; leave one of the two out", at "_cv", distribution, fixed, text.show(cv))
  elseif distribution == "hyperexponential" and not (cv >= 1 and cv * cv < 3) then
    fail("%s: two phases with equal chances give a cv from 1 to below 1.732, got %s", at "_cv", text.show(cv))
  elseif cv > MOST_CV then
    fail("%s: a cv is the standard deviation over the mean, and at most %d; got %s", at "_cv", MOST_CV, text.show(cv))
  end
  return { distribution = cv < LEAST_CV and "deterministic" or distribution, cv = cv }
end

---@param row table
---@param place fun(column?: string): string
---@return number
local function mean_time_of(row, place)
  local time = row.service_time or row.service_rate and 1 / row.service_rate
  if not time then fail("%s: expected a service_time or a service_rate, got neither", place()) end
  if row.service_rate and math.abs(time * row.service_rate - 1) > 1e-6 then
    fail("%s: service_rate is not 1 over service_time; give one of the two", place "service_rate")
  elseif time > WIDEST or time < 1 / WIDEST then
    fail("%s: a mean time must be from %g to %g, got %s", place(), 1 / WIDEST, WIDEST, text.show(time))
  end
  return time
end

---@param name string
---@param facts service.Facts
---@param place queueing.Place
---@param has_waiting_costs boolean
---@return service.Class
local function class_of(name, facts, place, has_waiting_costs)
  local values = facts.values
  return {
    name = name,
    arrival_rate = values.arrival_rate or 0,
    gaps = spread_of(facts, "arrival", place),
    work = spread_of(facts, "service", place),
    patience = spread_of(facts, "patience", place),
    mean_patience = values.patience or math.huge,
    room = values.room or math.huge,
    target_wait = values.target_wait or math.huge,
    holding_cost = values.holding_cost or has_waiting_costs and 0 or 1,
    waiting_cost = values.waiting_cost or 0,
    abandonment_cost = values.abandonment_cost or 0,
    routing = {},
    first_time = values.first_time,
  }
end

--- The facts of each class and station, and the activities in the order of the rows.
---@param rows table[]
---@param place queueing.Place
---@return { names: string[], facts: service.Facts[] } classes
---@return { names: string[], facts: service.Facts[] } stations
---@return service.Activity[]
local function gather(rows, place)
  local classes, stations, activities, seen = { names = {}, facts = {} }, { names = {}, facts = {} }, {}, {}
  for index, row in ipairs(rows) do
    local function facts_in(list, kind, most)
      list.numbers = list.numbers or {}
      local number = list.numbers[row[kind]] or routes.number_of(list.names, row[kind], place(index, kind), kind)
      if number > most then fail("%s: a network can have at most %d of these", place(index, kind), most) end
      list.numbers[row[kind]], list.facts[number] =
        number, list.facts[number] or { values = {}, rows = {}, first = index }
      return number, list.facts[number]
    end
    local class, of_class = facts_in(classes, "class", MAX_CLASSES)
    local station, of_station = facts_in(stations, "station", MAX_STATIONS)
    if seen[class * MAX_STATIONS + station] then
      fail("%s: class %s comes twice at station %s", place(index), row.class, row.station)
    elseif (row.servers or 0) > MAX_SERVERS then
      fail(
        "%s: a station can have at most %d servers, got %s",
        place(index, "servers"),
        MAX_SERVERS,
        text.show(row.servers)
      )
    end
    seen[class * MAX_STATIONS + station] = true
    note(of_station, "servers", row.servers, index, place, "station " .. row.station)
    for column, value in pairs(row) do
      if column:find("_distribution$") then value = names.plain(value):gsub("_", "") end
      local is_of_class = not tables.find({ "class", "station", "servers", "service_rate", "service_time" }, column)
      if is_of_class then note(of_class, column, value, index, place, "class " .. row.class) end
    end
    local mean_time = mean_time_of(row, function(column) return place(index, column) end)
    of_class.values.first_time = of_class.values.first_time or mean_time
    activities[index] = { station = station, class = class, mean_time = mean_time }
  end
  return classes, stations, activities
end

--- The network in a CSV file, in a Lua file or in a list.
---@param source string|table[]
---@param shape table how a file is laid out
---@return service.Description
function description.read(source, shape)
  local rows, place, name = network_rows.read(source, shape, description.FORM)
  if #rows == 0 or #rows > MAX_ROWS then fail("%s: expected 1 to %d rows, got %d", name, MAX_ROWS, #rows) end
  local classes, stations, activities = gather(rows, place)
  local has_waiting_costs = tables.filter(rows, function(row) return row.waiting_cost end)[1] ~= nil
  local network, numbers = { name = name, stations = {}, activities = {} }, {}
  network.classes = tables.map(classes.names, function(own, number)
    numbers[network_rows.route_to(own)] = number
    return class_of(own, classes.facts[number], place, has_waiting_costs)
  end)
  network.is_shared = #activities > #classes.names
  for number, facts in ipairs(classes.facts) do
    local function place_of(column) return place(facts.rows[column] or facts.first, column) end
    network.classes[number].routing = routes.routing_of(facts.values, numbers, place_of)
  end
  for number, own in ipairs(stations.names) do
    local servers = stations.facts[number].values.servers
    network.stations[number] = { name = own, servers = math.tointeger(servers or 1), lacks_servers = not servers }
    local of_station = tables.filter(activities, function(activity) return activity.station == number end)
    table.move(of_station, 1, #of_station, #network.activities + 1, network.activities)
  end
  function network.place(class) return place(classes.facts[class].first) end
  return network
end

return description
