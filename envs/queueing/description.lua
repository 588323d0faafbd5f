--- Reads a user's network, from a list of rows or a file of them.
local fail = require "sojourn.core.fail"
local names = require "sojourn.csv.names"
local network_rows = require "sojourn.envs.queueing.rows"
local remarks = require "sojourn.core.remarks"
local shape = require "sojourn.csv.shape"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"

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

---@type queueing.Form
local FORM = {
  columns = {
    { name = "class", type = "string" },
    { name = "station", type = "string" },
    { name = "arrival_rate", type = "NonNegative", optional = true, default = 0 },
    { name = "service_rate", type = "Positive" },
    { name = "holding_cost", type = "NonNegative", optional = true, default = 1 },
  },
  most_rows = MAX_CLASSES,
  too_many = ("a network can have at most %d classes"):format(MAX_CLASSES),
  empty_route = 0,
  -- stylua: ignore
  foreign = {
    "servers", "service_time", "service_cv", "arrival_cv", "patience_cv", "service_distribution",
    "arrival_distribution", "patience_distribution", "patience", "room", "waiting_cost", "abandonment_cost",
    "target_wait",
  },
  passed_over = "In any case, each station has one server and no limit on its queue, "
    .. "and only to_CLASS columns route jobs.",
}

---@param row table
---@param numbers table<string, integer> of the classes, by their columns
---@param place fun(column?: string): string
---@return table<integer, number>
function description.routing_of(row, numbers, place)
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

--- The number of a station or a class, which is added if it is new. A slip in its name would silently add one.
---@param known string[]
---@param name string
---@param place string
---@param kind string
---@return integer
function description.number_of(known, name, place, kind)
  local function loosely(spelling) return (names.plain(spelling):gsub("_$", "")) end
  local number = tables.find(tables.map(known, loosely), loosely(name)) or #known + 1
  known[number] = known[number] or name
  if known[number] ~= name then
    fail("%s: %s is nearly %s; spell one %s alike, and two apart", place, name, known[number], kind)
  end
  return number
end

--- Fails if some jobs can never leave, and remarks on classes that no job ever reaches.
---@param classes queueing.Class[]
---@param name string of the network
---@param place fun(class: integer): string
function description.check_routes(classes, name, place)
  local function has_exit(class) return description.exit_chance(class) > 0 end
  local function has_arrivals(class) return class.arrival_rate > 0 end
  local function leads(from, to) return classes[from].routing[to] end
  if not tables.filter(classes, has_arrivals)[1] then
    fail("%s: no job ever arrives; give some class an arrival_rate above 0", name)
  end
  local trap = unreached(classes, has_exit, function(to, from) return leads(from, to) end)[1]
  if trap then
    fail("%s: jobs of class %s can never leave; some route must add up to less than 1", place(trap), classes[trap].name)
  end
  local idle = tables.map(unreached(classes, has_arrivals, leads), function(number) return classes[number].name end)
  if idle[1] then
    local cause = "for lack of an arrival_rate or a to_ column that leads there"
    remarks.add("In %s no job ever reaches class %s, %s.", name, table.concat(idle, ", "), cause)
  end
end

--- The network in a CSV file, in a Lua file or in a list, with a row for each class.
---@param source? string|table[]
---@param options table with those of a shape
---@return queueing.Description? # nil with no source
function description.read(source, options)
  if not network_rows.is_sheet(source) then shape.refuse_unused(options, "network") end
  if not source then return nil end
  local rows, place, name = network_rows.read(source, options, FORM)
  if #rows == 0 or #rows > MAX_CLASSES then fail("%s: expected 1 to %d classes, got %d", name, MAX_CLASSES, #rows) end

  local network, numbers = { classes = {}, stations = {}, activities = {} }, {}
  for index, row in ipairs(rows) do
    if numbers[network_rows.route_to(row.class)] then
      fail(
        "%s: the class %s comes twice; only service lets several stations share one",
        place(index, "class"),
        row.class
      )
    end
    numbers[network_rows.route_to(row.class)] = index
  end
  for index, row in ipairs(rows) do
    local station = description.number_of(network.stations, row.station, place(index, "station"), "station")
    network.activities[index] = { station = station, class = index, rate = row.service_rate, minimum = 1 }
    network.classes[index] = {
      name = row.class,
      arrival_rate = row.arrival_rate or 0,
      holding_cost = row.holding_cost or 1,
      routing = description.routing_of(row, numbers, function(column) return place(index, column) end),
    }
  end
  description.check_routes(network.classes, name, place)
  return network
end

return description
