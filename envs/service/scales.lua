--- How long an episode must be, and how many jobs it must have room for, as far as rough theory tells.
local systems = require "sojourn.envs.service.system"
local tables = require "sojourn.core.tables"

local scales = {}

--- Scales are taken at this load where a station has more, since they grow without bound towards 1.
local HIGHEST_LOAD = 0.99

--- An episode lasts so many of the times in which the system forgets its start, and has between so many events.
local RELAXATIONS, LEAST_EVENTS, MOST_EVENTS = 25, 4000, 400000

--- A fifth of it is the warm-up.
local WARMUP_SHARE = 0.2

--- Room is made for so many times the usual queues. A learner that lets them grow beyond the smaller has failed anyway.
local ROOM_TO_SCORE, ROOM_TO_TRAIN, MOST_JOBS = 12, 5, 1 << 20

--- What the classes of a station have in common, at worst.
---@param system service.System
---@param station integer
---@return { time: number, variance: number, is_bounded: boolean, forgetting: number }
local function worst_at(system, station)
  local worst, servers = { time = 0, variance = 0.5, is_bounded = true, forgetting = 0 }, system.staffing.means[station]
  local activities = tables.filter(system.network.activities, function(each) return each.station == station end)
  for _, activity in ipairs(activities) do
    local class, time = system.network.classes[activity.class], activity.mean_time
    worst.time, worst.variance =
      math.max(worst.time, time), math.max(worst.variance, (class.gaps.cv ^ 2 + class.work.cv ^ 2) / 2)
    worst.is_bounded = worst.is_bounded and systems.is_bounded(class)
    local by_room = (class.room + 1) ^ 2 * time / servers
    worst.forgetting = math.max(worst.forgetting, math.min(class.mean_patience, by_room))
  end
  return worst
end

---@class service.Scales
---@field event_rate number Arrivals and ends of service in a unit of time.
---@field arrival_rate number
---@field max_time number
---@field warmup number
---@field max_jobs integer

--- The most that a class's rate ever is, over its mean.
---@param system service.System
---@param class integer
---@return number
local function peak_of(system, class)
  local peak, mean = 0, system.arrivals.means[class]
  for _, rate in ipairs(system.arrivals.values[class]) do
    peak = math.max(peak, rate)
  end
  return mean > 0 and peak / mean or 1
end

---@param system service.System
---@param is_training boolean
---@return service.Scales
function scales.of(system, is_training)
  local network, arrival_rate, event_rate, relaxation, queues, jobs, peak = system.network, 0, 0, 0, 0, 100, 1
  for number, class in ipairs(network.classes) do
    arrival_rate, event_rate = arrival_rate + class.arrival_rate, event_rate + class.arrival_rate + system.flows[number]
    peak = math.max(peak, peak_of(system, number))
    local by_patience = 3 * class.mean_patience * system.flows[number] * peak_of(system, number)
    local bound = math.min(class.room + 1, by_patience == by_patience and by_patience or math.huge)
    jobs = jobs + (bound < math.huge and math.min(bound, 10000) or 0)
  end
  for station, load in ipairs(system.loads) do
    local worst, servers, most_servers = worst_at(system, station), system.staffing.means[station], 0
    for _, count in ipairs(system.staffing.values[station]) do
      most_servers = math.max(most_servers, count)
    end
    -- A queue forgets its state in about 2 / (1 - load)² services.
    local used = math.min(load, HIGHEST_LOAD)
    local own = 2 * used * worst.variance * worst.time / servers / (1 - used) ^ 2
    relaxation, jobs = relaxation + worst.time + math.min(own, worst.forgetting), jobs + most_servers
    if not worst.is_bounded then
      local backlog = system.period and math.max(0, load * peak - 1) * servers / worst.time * system.period / 4 or 0
      queues = queues + worst.variance * used / (1 - used) + backlog / ROOM_TO_TRAIN
    end
  end

  local max_time = math.max(LEAST_EVENTS, math.min(RELAXATIONS * relaxation * event_rate, MOST_EVENTS)) / event_rate
  local warmup = WARMUP_SHARE * max_time
  if system.period then -- whole periods, and an even number of them after the warm-up
    local period = system.period
    warmup, max_time = period * math.ceil(warmup / period), 2 * period * math.ceil((max_time - warmup) / (2 * period))
    max_time = warmup + max_time
  end
  jobs = jobs + (is_training and ROOM_TO_TRAIN or ROOM_TO_SCORE) * queues
  return {
    event_rate = event_rate,
    arrival_rate = arrival_rate,
    max_time = max_time,
    warmup = warmup,
    max_jobs = math.ceil(math.min(jobs, MOST_JOBS)),
  }
end

return scales
