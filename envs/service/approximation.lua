--- The network of `queueing` that a service system is close to, if there is one.
local systems = require "sojourn.envs.service.system"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"

--- `queueing` learns a larger network too slowly to be worth a try.
local MOST_CLASSES = 40

--- Its iterations: so many for each class, between these bounds.
local ITERATIONS_OF_A_CLASS, LEAST_ITERATIONS, MOST_ITERATIONS = 150, 500, 1400

--- What the counts are multiplied by before that policy sees them. Times that vary more make longer queues, and the
--- stocks that keep the stations busy must grow with them.
---@param classes service.Class[]
---@return number
local function scale_of(classes)
  local variance = 0
  for _, class in ipairs(classes) do
    variance = variance + class.work.cv ^ 2 / #classes
  end
  return math.max(0.5, math.min(variance, 4)) ^ -0.6
end

--- A network with more classes is learned at this load at most, where its costs are far less noisy.
local MOST_CLASSES_AT_FULL_LOAD, EASY_LOAD, LEAST_SHRINKING = 8, 0.81, 0.4

--- What a large network's arrival rates are multiplied by, and how much shorter its queues are for that.
---@param system service.System
---@return number easing
---@return number shrinking
local function easing_of(system)
  local load = math.max(table.unpack(system.loads))
  if #system.network.classes <= MOST_CLASSES_AT_FULL_LOAD or load <= EASY_LOAD then return 1, 1 end
  return EASY_LOAD / load, math.max(LEAST_SHRINKING, EASY_LOAD / (1 - EASY_LOAD) * (1 - load) / load)
end

--- Each pool becomes one fast server, and each time exponential. Skills, patience, limited room and busy hours have no
--- counterpart there.
---@param model table the env's, after its setup
---@return envs.Approximation?
return function(model)
  local system = model.system --[[@as service.System]]
  local network, classes = system.network, system.network.classes
  local is_plain = not network.is_shared and not tables.filter(classes, systems.is_bounded)[1]
  if not is_plain or system.period or system.trace or system.is_overloaded then return nil end
  if #classes == #network.stations or #classes > MOST_CLASSES then return nil end

  local rows, choices = {}, {}
  local easing, shrinking = easing_of(system)
  local observations = tensor.zeros { #classes, #model:spaces().observation_names }
  for number, activity in ipairs(network.activities) do
    local class, station = classes[activity.class], activity.station
    rows[number] = {
      class = "c" .. activity.class,
      station = station,
      arrival_rate = easing * class.arrival_rate,
      service_rate = system.staffing.means[station] / activity.mean_time,
      holding_cost = class.holding_cost + class.waiting_cost,
    }
    for target, chance in pairs(class.routing) do
      rows[number]["to_c" .. target] = chance
    end
    observations:set(number, activity.class, 1)
    if not model.counts_only then observations:set(number, #classes + activity.class, 1) end
    choices[#choices + 1] = number
    local is_last = (network.activities[number + 1] or {}).station ~= station
    if model.can_hold and is_last then choices[#choices + 1] = 0 end
  end
  local iterations = math.max(LEAST_ITERATIONS, math.min(ITERATIONS_OF_A_CLASS * #classes, MOST_ITERATIONS))
  return {
    about = "the learner of queueing, on the Markov network that is nearest to the system",
    experiment = "queueing",
    options = { network = rows, recipe = "heavy", iterations = iterations },
    observations = observations * (shrinking * scale_of(classes)),
    choices = model.can_hold and choices or nil,
  }
end
