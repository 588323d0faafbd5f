--- A service system: pools of servers with skills, general times, impatient jobs, and rates that vary through the day.
local clock = require "sojourn.envs.service.clock"
local compiled = require "sojourn.envs.compiled"
local fail = require "sojourn.core.fail"
local metrics = require "sojourn.envs.service.metrics"
local names = require "sojourn.csv.names"
local native = require "sojourn.envs.service.native"
local presets = require "sojourn.envs.service.presets"
local scales = require "sojourn.envs.service.scales"
local shape = require "sojourn.csv.shape"
local systems = require "sojourn.envs.service.system"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"
local text = require "sojourn.core.text"
local trace_parts = require "sojourn.envs.trace_parts"

--- The part of a trace that is scored falls into at most so many sections, each with at least so many jobs.
local MOST_SECTIONS, SHORTEST_SECTION = 20, 100

local NEVER = 1e300

local Service = compiled.define("service", {
  metric = { name = "cost", direction = "lower", also = { "wait", "abandoned", "late" } },
  scoring = require "sojourn.envs.service.scoring",
  presets = presets.OPTIONS,
  options = tables.join({
    {
      "network",
      nil,
      "Path|table",
      "A CSV or Lua file with a row for each class at each station. It takes the place of a preset.",
    },
    { "arrivals", nil, "Path", "A CSV file with the column time, and each class's arrival rate from that time on." },
    { "staffing", nil, "Path", "A CSV file with the column time, and each station's servers from that time on." },
    {
      "period",
      nil,
      "Positive",
      "The time after which those two repeat. By default their last row holds as long as the one before.",
    },
    {
      "unit",
      nil,
      tables.sorted_keys(clock.UNITS),
      "The unit of the network's times. It is needed if a file has dates or clock times.",
    },
    {
      "trace",
      nil,
      "Path",
      "A CSV log to replay, with the columns arrival, class, service_time and perhaps patience.",
    },
    { "load", 1, "Positive", "Multiplies every arrival rate." },
    { "preemptive", false, "boolean", "Whether a job in service may be interrupted. It keeps its remaining work." },
    { "idling", true, "boolean", "Whether a free server may be held back while a job that it could take waits." },
    {
      "times",
      "exp",
      { "exp", "hyper" },
      "Whether the times of a preset of queueing are exponential or hyperexponential.",
    },
    {
      "priority",
      nil,
      "(string|integer)[]",
      "The classes from the most urgent to the least, for the rules priority and reserve.",
    },
    { "events", nil, "Limit", "Ends an episode after so many arrivals and ends of service. There is then no warm-up." },
    {
      "max_jobs",
      nil,
      "Count",
      "Ends an episode if more jobs than this are present. By default it is far more than are usual.",
    },
    {
      "day_parts",
      1,
      "Count",
      "Splits the period into so many parts, each with metrics of its own, which the report draws.",
    },
  }, { trace_parts.options() }, { shape.options("file_format") }),
})

Service.approximation = require "sojourn.envs.service.approximation"

--- Each class's place in the order of urgency.
---@param classes service.Class[]
---@param priority (string|integer)[]
---@return integer[]
local function ranks_of(classes, priority)
  local known, order = tables.pluck(classes, "key"), {}
  for _, name in ipairs(priority) do
    local number = tables.find(known, names.plain(tostring(name)))
    if not number then fail("priority: there is no class %s; %s", name, text.suggest(name, known)) end
    if tables.find(order, number) then fail("priority: the class %s comes twice", name) end
    order[#order + 1] = number
  end
  for number in ipairs(classes) do
    order[#order + 1] = not tables.find(order, number) and number or nil
  end
  return tables.map(classes, function(_, number) return tables.find(order, number) end)
end

--- Settles how long an episode is.
---@param self envs.Definition
local function plan_episodes(self)
  local options, trace, usual = self.options, self.system.trace, self.scales
  self.max_events = options.events ~= math.huge and options.events and math.ceil(math.min(options.events, 1e18)) or nil
  self.sections = 0
  if trace and options.purpose ~= "training" and not (options.max_time or options.max_steps or self.max_events) then
    self.sections = math.max(1, math.min(MOST_SECTIONS, trace.part.count // SHORTEST_SECTION))
    self.max_time, self.warmup, self.half_way = NEVER, 0, NEVER
    return
  end
  local by_events = self.max_events and (2 * self.max_events + 100) / usual.arrival_rate + (self.system.period or 0)
  self.max_time = options.max_time or by_events or math.min(usual.max_time, trace and trace.span or NEVER)
  local has_none = self.max_events or options.max_steps or options.purpose == "training"
  self.warmup = options.warmup
    or has_none and 0
    or math.min(usual.warmup, self.max_time * usual.warmup / usual.max_time)
  self.half_way = self.max_events and self.max_events / usual.event_rate / 2 or (self.warmup + self.max_time) / 2
end

function Service:setup()
  local options = self.options
  if options.network then self:note_unused({ "preset", "times" }, "with a network of your own") end
  if not (options.network or options.preset and options.preset ~= "call_centre") then
    self:note_unused({ "times" }, "in the preset call_centre")
    self.unit = "minutes"
  end
  if not options.trace then self:note_unused({ "trace_part", "validation_share", "test_share" }, "without a trace") end
  local system = systems.read(options)
  local network = system.network
  if options.day_parts > (system.period and 256 or 1) then
    fail("service: day_parts needs a period, and is at most 256")
  end
  self.system, self.unit = setmetatable(system, { __constant = true }), options.unit or self.unit
  self.scales = scales.of(system, options.purpose == "training")
  self.ranks, self.max_jobs =
    ranks_of(network.classes, options.priority or {}), options.max_jobs or self.scales.max_jobs
  local has_pools = system.staffing.times[2] or math.max(table.unpack(system.staffing.means)) > 1
  self.can_hold = options.idling or network.is_shared
  self.counts_only = options.preemptive and not (network.is_shared or has_pools)
  plan_episodes(self)
end

--- The times of a period, and the integral of each class's rate and of their sum.
---@param system service.System
---@param load number
---@return Tensor
local function rate_table(system, load)
  local times = tensor.new(tables.join(system.arrivals.times, { system.period or 1 }), "float64")
  local rates = tensor.new(system.arrivals.values, "float64") * load
  local steps = tensor.cat { rates, rates:sum(1, true) }
    * (times:narrow(1, 2, #times - 1) - times:narrow(1, 1, #times - 1))
  return tensor.cat { times:unsqueeze(1), tensor.cat({ tensor.zeros({ #steps, 1 }, "float64"), steps:cumsum(2) }, 2) }
end

---@return userdata
function Service:simulator()
  local options, system, routes = self.options, self.system, {}
  local network, trace = system.network, system.trace
  for from, class in ipairs(network.classes) do
    for _, to in ipairs(tables.sorted_keys(class.routing)) do
      routes[#routes + 1] = { from = from, to = to, chance = class.routing[to] }
    end
  end
  local reports_halves = options.purpose ~= "training"
  return native.simulator {
    classes = tables.map(
      network.classes,
      function(class, number) return tables.merge(class, { rank = self.ranks[number] }) end
    ),
    activities = network.activities,
    routes = routes,
    period = system.period or 0,
    rates = rate_table(system, options.load),
    staffing = tensor.new(tables.join({ system.staffing.times }, system.staffing.values), "float64"),
    trace = trace and trace.jobs,
    first_job = trace and trace.part.first,
    trace_jobs = trace and trace.part.count,
    sections = self.sections,
    load = options.load,
    preemptive = options.preemptive,
    idling = options.idling,
    counts_only = self.counts_only,
    warmup = self.warmup,
    half_way = self.half_way,
    horizon = self.max_time,
    max_events = self.max_events or math.maxinteger,
    max_jobs = self.max_jobs,
    bins = options.day_parts,
    reports_losses = metrics.has_losses(network),
    reports_halves = reports_halves,
    metrics = table.concat(metrics.names(network, reports_halves, options.day_parts), "\0"),
  }
end

---@param start string
---@param owners { name: string }[]
---@return string[]
local function named(start, owners)
  return tables.map(owners, function(owner) return start .. text.valid(owner.name):gsub("%c", " ") end)
end

---@return envs.Spaces.options
function Service:spaces()
  local network = self.system.network
  local classes, stations, actions = network.classes, network.stations, {}
  local counts = self.counts_only and named("jobs_", classes)
    or tables.join(named("waiting_", classes), named("serving_", classes), named("free_", stations))
  for number, activity in ipairs(network.activities) do
    actions[#actions + 1] = named("serve ", { classes[activity.class] })[1]
    local is_last = (network.activities[number + 1] or {}).station ~= activity.station
    if self.can_hold and is_last then actions[#actions + 1] = "hold" end
  end
  return {
    max_time = self.max_time,
    warmup = self.warmup,
    observation_names = tables.join(
      counts,
      named("oldest_", classes),
      self.system.period and { "time_of_day", "arrival_rate" } or {}
    ),
    action_names = actions,
    group_names = named("station_", stations),
  }
end

---@param state table
---@return string
function Service:render(state)
  local network = self.system.network
  local queues = tables.map(network.classes, function(class, number)
    local waiting = state.waiting[number]
    return { class.name, ("%s %d waiting"):format(("#"):rep(math.min(waiting, 50)), waiting) }
  end)
  local pools = tables.map(
    network.stations,
    function(station, number)
      return { station.name, ("%d of %d busy"):format(state.busy[number], state.servers[number]) }
    end
  )
  return ("at time %s\n%s"):format(text.rounded(state.now), text.columns(tables.join(queues, pools)))
end

---@param env envs.Env
---@param wanted fun(class: service.Class): any
---@return boolean
local function has_class(env, wanted) return tables.filter(env.model.system.network.classes, wanted)[1] ~= nil end

function Service.baselines.cmu_theta.applies(env)
  return has_class(env, function(class) return class.mean_patience < math.huge end)
end

function Service.baselines.reserve.applies(env)
  return env.options.idling and not env.options.preemptive and env.model.system.network.classes[2] ~= nil
end

--- The servers to keep free: each number up to 4, and then half as many again each time, short of all that can serve
--- the most urgent class.
function Service.baselines.reserve.grid(env)
  local system, servers, levels = env.model.system, 0, { 0 }
  for _, activity in ipairs(system.network.activities) do
    if env.model.ranks[activity.class] == 1 then servers = servers + system.staffing.means[activity.station] end
  end
  while levels[#levels] + 1 < math.min(servers, 3 * math.sqrt(servers)) do
    levels[#levels + 1] = math.max(levels[#levels] + 1, 3 * levels[#levels] // 2)
  end
  return { servers = levels }
end
Service.baselines.reserve.exhaustive = true

return Service
