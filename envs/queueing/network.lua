--- A queueing network as its uniformised chain: each step draws one arrival or one possible end of a service.
local class = require "sojourn.core.class"
local descriptions = require "sojourn.envs.queueing.description"
local fail = require "sojourn.core.fail"
local linalg = require "sojourn.linalg"
local native = require "sojourn.envs.queueing.native"
local network_rows = require "sojourn.envs.queueing.rows"
local presets = require "sojourn.envs.queueing.presets"
local scripts = require "sojourn.core.scripts"
local shallow = require "sojourn.envs.queueing.shallow"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"
local text = require "sojourn.core.text"
local types = require "sojourn.core.types"

local resolve = require("sojourn.core.options").checker(...)

---@class sojourn.envs.queueing
local queueing = {}

--- The times that a run should be as long as the network takes to forget its start, for its interval to hold.
local RELAXATIONS_NEEDED = 20

--- Scales are taken at this load where a station has more, since they grow without bound towards 1.
local HIGHEST_LOAD = 0.99
local MAX_LOADS_LISTED = 10

---@class queueing.Network.options: csv.Shape
---@field network? Path|table A CSV or Lua file, or a list, with a row for each class.
---@field preset? string A named network, if there is no `network`. Default: "crisscross_IH".
---@field cost? string|function `linear` is the sum of the holding costs, and `quadratic` squares each count first.
--- Or a function from states [rows, classes] to costs [rows], or a Lua file that returns one. Default: "linear".

--- A state is a row with the jobs of each class. A policy gives a probability to each *activity*: a station serving
--- one of its classes. Activities are in the order of their stations.
---@class queueing.Network
---@field classes queueing.Class[] The classes of jobs.
---@field stations string[] The names of the stations.
---@field activities queueing.Activity[] Each pair of a station and a class that it can serve.
---@field spaces { actions: integer, groups: integer[] } As `rl.Policy` takes them.
---@field loads number[] The load of each station.
---@field activity_loads? number[] Each activity's part of them, unless a class has several stations.
---@field workloads? Tensor [classes, stations]: the time that a job will still take of each station.
---@field typical_jobs number The mean number of jobs under the rule `proportional`.
---@field relaxation_steps number Roughly how long the busiest station takes to forget its state.
---@field arrival_chance number The chance that a step is an arrival.
---@field holding_costs Tensor What a job of each class costs in a step.
---@field cost_function? fun(states: Tensor): Tensor The cost of some states, unless it is linear.
---@field description queueing.Description The network as it was read.
---@field events { activity: integer, from: integer, to: integer, chance: number }[] 0 stands for none, or outside.
---@field chain any The C side.
---@field package membership Tensor [activities, activities]: 1 where two share a station.
---@field package event_chances Tensor [events, 1 + activities]
---@field package service_chances Tensor [activities]
---@overload fun(options?: queueing.Network.options): queueing.Network
local Network = class.define "queueing.Network"
queueing.Network, Network.__constant = Network, true

---@param network queueing.Network
---@return table[]
local function events_of(network)
  local events, total = {}, 0
  local function add(activity, from, to, rate)
    if rate == 0 then return end
    events[#events + 1], total = { activity = activity, from = from, to = to, chance = rate }, total + rate
  end
  for index, each in ipairs(network.classes) do
    add(0, 0, index, each.arrival_rate)
  end
  for index, activity in ipairs(network.activities) do
    local served = network.classes[activity.class]
    for _, target in ipairs(tables.sorted_keys(served.routing)) do
      add(index, activity.class, target, activity.rate * served.routing[target])
    end
    add(index, activity.class, 0, activity.rate * descriptions.exit_chance(served))
  end
  for _, event in ipairs(events) do
    event.chance = event.chance / total
  end
  return events
end

--- Solves W = T + R W, for the routing matrix R and the time T that a class's next service takes of each activity.
---@param network queueing.Network
---@return Tensor # [classes, activities]
local function work_of(network)
  local staying = tensor.eye(#network.classes, "float64")
  local times = tensor.zeros({ #network.classes, #network.activities }, "float64")
  for index, activity in ipairs(network.activities) do
    times:set(activity.class, index, 1 / activity.rate)
    for target, chance in pairs(network.classes[activity.class].routing) do
      staying:set(activity.class, target, staying:get(activity.class, target) - chance)
    end
  end
  return linalg.solve(staying, times)
end

--- Sets the loads, and the scales that follow from them.
---@param network queueing.Network
local function measure(network)
  local arrival_rates = tensor.new(tables.pluck(network.classes, "arrival_rate"), "float64")
  network.loads = network.description.loads
  if not network.loads then
    local work, stations = work_of(network), tensor.new(tables.pluck(network.activities, "station"))
    network.workloads = work:matmul(stations:unsqueeze(2):eq(tensor.range(1, #network.stations)):to("float64"))
    network.activity_loads = arrival_rates:matmul(work):totable()
    network.loads = arrival_rates:matmul(network.workloads):totable()
  end
  network.typical_jobs, network.relaxation_steps = 0, 1
  for _, load in ipairs(network.loads) do
    network.typical_jobs = network.typical_jobs + math.min(load, HIGHEST_LOAD) / (1 - math.min(load, HIGHEST_LOAD))
  end
  -- A queue forgets its state in about 2 / (1 - load)² services, and the slowest class sets their pace.
  for index, activity in ipairs(network.activities) do
    local load = math.min(network.loads[activity.station], HIGHEST_LOAD)
    local steps = 2 * load / (1 - load) ^ 2 / network.service_chances[index]
    network.relaxation_steps = math.max(network.relaxation_steps, math.min(steps, 1e7))
  end
end

---@param cost string|function
---@param holding_costs Tensor
---@return function?
local function cost_function_of(cost, holding_costs)
  if cost == "linear" then return nil end
  if cost == "quadratic" then
    return function(states) return states:square():matmul(holding_costs) end
  end
  if type(cost) == "function" then return cost end
  if not scripts.is_path(cost) then fail("cost must be linear, quadratic or a Lua file, got %s", text.show(cost)) end
  return types.check(network_rows.load_script(cost), "function", ("what %s returns"):format(cost))
end

---@package
function Network:init(given)
  local options = resolve("queueing.Network", given)
  local preset = types.check(options.preset, tables.sorted_keys(presets), "queueing.Network: preset")
  local description = descriptions.read(options.network, options) or presets[preset]()
  self.description, self.classes, self.stations = description, description.classes, description.stations
  self.activities, self.spaces = {}, { actions = #description.activities, groups = {} }
  for station in ipairs(self.stations) do
    local own = tables.filter(description.activities, function(activity) return activity.station == station end)
    self.activities, self.spaces.groups[station] = tables.join(self.activities, own), #own
  end
  self.events = events_of(self)
  self.chain = native.chain(
    tables.pluck(self.classes, "holding_cost"),
    tables.map(self.activities, function(each) return { each.station, each.class, each.minimum } end),
    tables.map(self.events, function(each) return { each.activity, each.from, each.to, each.chance } end)
  )

  local stations = tensor.new(tables.pluck(self.activities, "station"))
  local chances = tensor.zeros({ #self.events, 1 + #self.activities }, "float64")
  for index, event in ipairs(self.events) do
    chances:set(index, 1 + event.activity, event.chance)
  end
  self.membership, self.event_chances = stations:unsqueeze(2):eq(stations):to("float32"), chances
  self.arrival_chance = chances:sum(1)[1]
  self.service_chances = chances:sum(1):narrow(1, 2, #self.activities):to("float32")
  self.holding_costs = tensor.new(tables.pluck(self.classes, "holding_cost"))
  self.cost_function = cost_function_of(options.cost, self.holding_costs)
  measure(self)
  self:costs(tensor.eye(#self.classes):index_select(1, { 1, 1, #self.classes })) -- refuses a faulty function early
end

--- The cost of a step in each state.
---@param states Tensor [rows, classes]
---@return Tensor
function Network:costs(states)
  if not self.cost_function then return states:matmul(self.holding_costs) end
  local costs = types.check(self.cost_function(states), "Tensor", "what the cost function returns")
  if not tables.equal(costs.shape, { #states }) then
    fail("the cost function must return shape [%d], a cost for each state, got %s", #states, text.show(costs.shape))
  end
  if not costs:isfinite():all():item() then fail("the cost function must return finite costs") end
  return costs:to("float32")
end

--- Which activities have a job to serve.
---@param states Operand [rows, classes]
---@return Tensor
function Network:mask(states) return self.chain:mask(states) end

--- A policy's probabilities [rows, activities].
---@param policy rl.Policy|rl.Rule
---@param states Operand
---@return Tensor
function Network:probabilities(policy, states)
  return policy:probabilities(tensor.as_tensor(states), { mask = self:mask(states) })
end

--- The chance that a job moves in the next step.
---@param probabilities Tensor [rows, activities]
---@return Tensor
function Network:move_chance(probabilities) return probabilities:matmul(self.service_chances) + self.arrival_chance end

--- Gives each activity the sum over its station.
---@param values Tensor [..., activities]
---@return Tensor
function Network:station_sums(values) return values:matmul(self.membership) end

--- A function f at some states, and how it is expected to change in one step. With the picks u, the expectation
--- after the step is `values + arrivals + Σ u × services`.
---@param f nn.Module|function from states [rows, classes] to [rows] or [rows, 1]
---@param states Operand
---@return Tensor values [rows]
---@return Tensor arrivals [rows]
---@return Tensor services [rows, activities]
function Network:drifts(f, states)
  local weights = shallow.of_critic(self, f)
  if weights then return self.chain:drifts(states, weights) end
  local around, positions = self.chain:neighbours(states)
  local values = tensor.no_grad(f --[[@as function]], around):reshape(#around):index_select(1, positions)
  local changes = values:narrow(2, 2, #self.events) - values:narrow(2, 1, 1)
  local drifts = changes:matmul(self.event_chances:to(changes.dtype))
  return values:select(2, 1), drifts:select(2, 1), drifts:narrow(2, 2, #self.activities)
end

--- Whether some station gets at least as much work as it can do, so that no policy is stable.
---@return boolean
function Network:is_overloaded() return math.max(table.unpack(self.loads)) >= 1 - 1e-12 end

--- The size and the loads, in a sentence.
---@package
function Network:__tostring()
  local loads = tables.map(
    self.stations,
    function(name, station) return ("%s at station %s"):format(text.rounded(self.loads[station]), name) end
  )
  if #loads > MAX_LOADS_LISTED then
    local least, most = math.min(table.unpack(self.loads)), math.max(table.unpack(self.loads))
    loads = { ("from %s to %s at its %d stations"):format(text.rounded(least), text.rounded(most), #loads) }
  end
  local classes = #self.classes == 1 and "1 class" or #self.classes .. " classes"
  return ("The network has %s; the load is %s."):format(classes, table.concat(loads, ", "))
end

--- The number of states with at most `cap` jobs.
---@nodoc
---@param cap number
---@return number
function Network:count_states(cap)
  local states = 1
  for classes = 1, #self.classes do
    states = states * (cap + classes) / classes
  end
  return states
end

--- Why runs of some length are too short to trust, if they are.
---@nodoc
---@param steps number
---@return string?
function Network:doubt_of_length(steps)
  if steps >= RELAXATIONS_NEEDED * self.relaxation_steps then return nil end
  return "the runs are short beside the time in which the network forgets its start, so they have not settled"
end

return queueing
