--- The named systems: every network of `queueing`, and a call centre.
local of_queueing = require "sojourn.envs.queueing.presets"
local tables = require "sojourn.core.tables"

local presets = {}

--- The options that go with each.
presets.OPTIONS = tables.map_values(of_queueing, function() return { preemptive = true, idling = false } end)
presets.OPTIONS.call_centre = {}

--- Times are in minutes. Experts can do everything, and are the only ones to be quick with an outage.
-- stylua: ignore
local CALL_CENTRE = {
  { class = "outage", station = "experts", servers = 4, service_time = 9, service_cv = 1.2, patience = 12,
    waiting_cost = 3, abandonment_cost = 40, target_wait = 2 },
  { class = "outage", station = "support", servers = 5, service_time = 14 },
  { class = "repair", station = "experts", service_time = 7, service_cv = 0.9, patience = 9, waiting_cost = 1.5,
    abandonment_cost = 15, target_wait = 5 },
  { class = "repair", station = "support", service_time = 8 },
  { class = "billing", station = "experts", service_time = 6, service_cv = 0.7, patience = 7, waiting_cost = 1,
    abandonment_cost = 8, target_wait = 5 },
  { class = "billing", station = "support", service_time = 7 },
  { class = "billing", station = "front", servers = 3, service_time = 4 },
}

--- Its calls a minute at the peak, and each hour's share of those from 8:00 on. It closes at 20:00.
local PEAK_RATES, HOURS = { 0.33, 0.55, 0.75 }, { 0.45, 0.8, 1, 0.95, 0.7, 0.65, 0.8, 0.9, 0.85, 0.65, 0.45, 0.3, 0 }

--- Under `times=hyper` a time is exponential with 1.8 or 0.2 times its mean (Che, Dong and Namkoong, 2024).
local HYPER_CV = math.sqrt(1 + 2 * 0.8 ^ 2)

--- A preset as the rows of a network, and its arrivals if they vary.
---@param name string
---@param times "exp"|"hyper"
---@return table[] rows
---@return service.Schedule?
function presets.system(name, times)
  if name == "call_centre" then
    local function over_the_day(peak)
      return tables.map(HOURS, function(share) return peak * share end)
    end
    local starts = tables.map(HOURS, function(_, hour) return 60 * (7 + hour) end)
    return CALL_CENTRE, { path = name, times = starts, values = tables.map(PEAK_RATES, over_the_day), period = 1440 }
  end
  local network = of_queueing[name]()
  local varied = times ~= "hyper" and {} or name:find("^crisscross") and { "arrival" } or { "arrival", "service" }
  local rows = tables.map(network.activities, function(activity)
    local class = network.classes[activity.class]
    ---@type table<string, any>
    local row = { class = class.name, station = network.stations[activity.station], service_rate = activity.rate }
    row.arrival_rate, row.holding_cost = class.arrival_rate, class.holding_cost
    for target, chance in pairs(class.routing) do
      row["to_" .. network.classes[target].name] = chance
    end
    for _, kind in ipairs(varied) do
      row[kind .. "_distribution"], row[kind .. "_cv"] = "hyperexponential", HYPER_CV
    end
    return row
  end)
  return rows
end

return presets
