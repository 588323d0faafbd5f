--- A service system as the options and their files describe it: its network, its day and its loads.
local descriptions = require "sojourn.envs.service.description"
local fail = require "sojourn.core.fail"
local loads = require "sojourn.envs.service.loads"
local names = require "sojourn.csv.names"
local network_rows = require "sojourn.envs.queueing.rows"
local presets = require "sojourn.envs.service.presets"
local remarks = require "sojourn.core.remarks"
local routes = require "sojourn.envs.queueing.description"
local schedules = require "sojourn.envs.service.schedules"
local shape = require "sojourn.csv.shape"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"
local trace = require "sojourn.envs.service.trace"
local trace_parts = require "sojourn.envs.trace_parts"

--- Values through one period, from 0: `values[owner][step]` holds from `times[step]` on.
---@alias service.Day { times: number[], values: number[][], means: number[] }

---@class service.System
---@field network service.Description Its classes' `arrival_rate` are the means, with the option `load` in them.
---@field period? number If anything depends on the time of day.
---@field origin number The time in the user's files at which the period begins.
---@field arrivals service.Day
---@field staffing service.Day
---@field trace? { jobs: Tensor, part: envs.TracePart, span: number }
---@field flows number[] The jobs that come to each class in a unit of time, if none is lost.
---@field loads number[] Of each station.
---@field is_overloaded boolean Whether jobs pile up under every policy.
---@field summary string

local systems = {}

local MOST_LOADS_LISTED, MOST_TIMES_TRIED = 10, 200

--- What stands for no server, so that nothing is divided by 0.
local NO_SERVER = 1e-6

--- Whether a class's queue cannot grow without bound.
---@param class service.Class
---@return boolean
function systems.is_bounded(class)
  return class.mean_patience < math.huge or class.room < math.huge or class.is_impatient == true
end

--- How each file is laid out. Marks hold for all. What concerns lines and columns is about the trace if there is one,
--- and else the network; but `column_map` also takes `time` for the files of arrivals and staffing.
---@param options table
---@return table<"network"|"trace"|"schedules", table>
local function shapes_of(options)
  local main, marks, timing = shape.of(options), {}, {}
  for _, name in ipairs { "delimiter", "decimal", "date_order", "time_unit", "comment" } do
    marks[name] = options[name]
  end
  local map = shape.column_map(options.column_map)
  if map.time and (options.arrivals or options.staffing) then
    timing.column_map, map.time = { time = map.time }, nil
  end
  main.column_map = next(map) and map or nil
  if not (options.trace or network_rows.is_sheet(options.network)) then
    local unused = tables.merge(main)
    for name in pairs((options.arrivals or options.staffing) and marks or {}) do
      unused[name] = nil
    end
    shape.refuse_unused(unused, "network")
  end
  return { trace = main, network = options.trace and marks or main, schedules = tables.merge(marks, timing) }
end

---@param schedule? service.Schedule
---@param usual number[]
---@param system service.System
---@return service.Day
local function day_of(schedule, usual, system)
  local period = system.period or 1
  local times, values = schedules.laid_out(schedule, usual, system.origin, period)
  local means = tables.map(values, function(own)
    local mean = 0
    for step, value in ipairs(own) do
      mean = mean + value * ((times[step + 1] or period) - times[step]) / period
    end
    return mean
  end)
  return { times = times, values = values, means = means }
end

---@param system service.System
---@param unit? string
---@return string
local function summary_of(system, unit)
  local network = system.network
  local each = tables.map(
    network.stations,
    function(station, number) return text.rounded(system.loads[number], 3) .. " at station " .. station.name end
  )
  if #each > MOST_LOADS_LISTED then
    local least, most = math.min(table.unpack(system.loads)), math.max(table.unpack(system.loads))
    each = { ("from %s to %s at its %d stations"):format(text.rounded(least, 3), text.rounded(most, 3), #each) }
  end
  return table.concat {
    ("The system has %d class%s; the load is %s"):format(
      #network.classes,
      network.classes[2] and "es" or "",
      table.concat(each, ", ")
    ),
    network.is_shared and ", if shared jobs are divided at best" or "",
    system.period
        and (", on average over a period of %s %s"):format(text.rounded(system.period, 8), unit or "units of time")
      or "",
    ".",
    system.is_overloaded and " Warning: at a load of 1 or more the jobs pile up under every policy." or "",
  }
end

--- Sets the flows and the loads. Jobs that may give up or be lost never overload a station.
---@param system service.System
---@param works? number[] the mean work of each class's jobs from outside, if it is not 1
local function measure(system, works)
  local network, servers = system.network, system.staffing.means
  for number, station in ipairs(network.stations) do
    if servers[number] == 0 then fail("%s: station %s never has a server", network.name, station.name) end
  end
  local rates = tables.pluck(network.classes, "arrival_rate")
  local function loads_of(is_left_out)
    local flows = loads.flows(network.classes, rates, is_left_out)
    local work = tables.map(flows, function(flow, class)
      if is_left_out and is_left_out(network.classes[class]) then return 0 end
      return flow + rates[class] * ((works and works[class] or 1) - 1)
    end)
    return loads.of(network, work, servers), flows
  end
  system.loads, system.flows = loads_of()
  local is_full = math.max(table.unpack(system.loads)) >= 1 - 1e-12
  system.is_overloaded = is_full and math.max(table.unpack((loads_of(systems.is_bounded)))) >= 1 - 1e-12
end

--- The busiest station's load at the busiest time of the period, of the times at which a rate or a shift changes.
---@param system service.System with a period
---@param load number the option
---@return number load
---@return number time in the user's files
function systems.peak(system, load)
  local function at(day, time)
    local step = #tables.filter(day.times, function(start) return start <= time end)
    return tables.pluck(day.values, step)
  end
  local times, peak, when = tables.distinct(tables.join(system.arrivals.times, system.staffing.times)), 0, 0
  for index = 1, #times, math.ceil(#times / MOST_TIMES_TRIED) do
    local rates = tables.map(at(system.arrivals, times[index]), function(rate) return rate * load end)
    local servers = tables.map(at(system.staffing, times[index]), function(count) return math.max(count, NO_SERVER) end)
    local most = math.max(table.unpack(loads.of(system.network, loads.flows(system.network.classes, rates), servers)))
    if most > peak then
      peak, when = most, times[index]
    end
  end
  return peak > 1 / math.sqrt(NO_SERVER) and math.huge or peak, when + system.origin
end

--- Remarks on numbers in the network that a schedule overrides.
---@param schedule? service.Schedule
---@param owners table[]
---@param field string
---@param default number
local function note_overridden(schedule, owners, field, default)
  local overridden = tables.filter(
    tables.sorted_keys(schedule and schedule.values or {}),
    function(number) return owners[number][field] ~= default end
  )
  if overridden[1] then remarks.add("%s takes the place of the network's %s.", assert(schedule).path, field) end
end

--- Remarks on each station whose number of servers is left out, where that of another is given.
---@param network service.Description
---@param staffing? service.Schedule
local function note_unstaffed(network, staffing)
  local lacking = {}
  for number, station in ipairs(network.stations) do
    if station.lacks_servers and not (staffing and staffing.values[number]) then table.insert(lacking, station.name) end
  end
  for _, name in ipairs(#lacking < #network.stations and lacking or {}) do
    remarks.add("%s gives no servers for station %s, so it has 1.", network.name, name)
  end
end

---@param options table the env's
---@return service.System
function systems.read(options)
  if options.trace and options.arrivals then fail("service: a trace has its own arrivals, so leave arrivals= out") end
  local shapes, source, arrivals = shapes_of(options), options.network, nil
  if not source then
    source, arrivals = presets.system(options.preset or "call_centre", options.times)
  end
  local network = descriptions.read(source, shapes.network)
  local classes, unit = network.classes, options.unit or arrivals and "minutes"
  if options.arrivals or options.trace then
    arrivals = options.arrivals and schedules.read(options.arrivals, classes, "class", shapes.schedules, unit)
  end
  local staffing = options.staffing
    and schedules.read(options.staffing, network.stations, "station", shapes.schedules, unit)
  note_overridden(arrivals, classes, "arrival_rate", 0)
  note_overridden(staffing, network.stations, "servers", 1)
  note_unstaffed(network, staffing)

  local given = tables.join({ arrivals }, { staffing })
  local system = { network = network, period = schedules.period_of(given, options.period) }
  system.origin = given[1] and not options.trace and given[1].times[1] or 0
  system.staffing = day_of(staffing, tables.pluck(network.stations, "servers"), system)
  local rates, works = tables.pluck(classes, "arrival_rate"), nil
  if options.trace then
    local jobs = trace.read(options.trace, classes, shapes.trace, unit)
    local part = trace_parts.of(options.trace, jobs:size(2), options.trace_part or options.purpose, options)
    local demand = trace.demand(jobs, part, #classes)
    system.trace, rates, works =
      { jobs = jobs, part = part, span = demand.span / options.load }, demand.rates, demand.works
    for number, class in ipairs(classes) do
      class.is_impatient = demand.impatient[number]
    end
  end
  system.arrivals = day_of(arrivals, rates, system)
  for number, class in ipairs(classes) do
    class.arrival_rate, class.key = system.arrivals.means[number] * options.load, names.plain(class.name)
  end
  routes.check_routes(classes --[[@as any]], network.name, network.place)
  measure(system, works)
  system.is_overloaded = system.is_overloaded and not system.trace -- which ends, and is then served to the last job
  system.summary = summary_of(system, unit)
  if given[1] and system.period and system.period < 2 * math.max(table.unpack(tables.pluck(classes, "first_time"))) then
    remarks.add(
      "The period, %s, is hardly longer than a service. Are the files' times in the same unit?",
      system.period
    )
  end
  return system
end

return systems
