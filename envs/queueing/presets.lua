--- The named networks of Dai and Gluzman (2022), and the re-entrant lines of QGym (Chen and others, 2024).

--- Each makes a `queueing.Description`.
---@type table<string, fun(): queueing.Description>
local presets = {}

--- A network in which class j is served at `stations[j]` and then becomes `successors[j]`, or leaves.
---@param stations integer[]
---@param arrival_rates table<integer, number>
---@param service_rates number[]
---@param successors table<integer, integer>
---@param cap? integer
---@return queueing.Description
local function line(stations, arrival_rates, service_rates, successors, cap)
  local description = { classes = {}, stations = {}, activities = {}, cap = cap }
  for class, station in ipairs(stations) do
    description.stations[station] = tostring(station)
    description.activities[class] = { station = station, class = class, rate = service_rates[class], minimum = 1 }
    description.classes[class] = {
      name = tostring(class),
      arrival_rate = arrival_rates[class] or 0,
      holding_cost = 1,
      routing = successors[class] and { [successors[class]] = 1 } or {},
    }
  end
  return description
end

for balance, second_rate in pairs { I = 1.5, B = 1 } do
  for traffic, level in pairs {
    L = { rate = 0.3, cap = 20 },
    M = { rate = 0.6, cap = 40 },
    H = { rate = 0.9, cap = 120 },
  } do
    presets["crisscross_" .. balance .. traffic] = function()
      return line({ 1, 2, 1 }, { level.rate, 0, level.rate }, { 2, second_rate, 2 }, { 2 }, level.cap)
    end
  end
end

--- Three classes at each station, on three routes along all the stations. The first route feeds the second.
---@param length integer
---@param reentrant boolean whether the second feeds the third, which otherwise has arrivals of its own
---@return queueing.Description
local function chain_of_stations(length, reentrant)
  local RATES = { 1 / 8, 1 / 2, 1 / 4, 1 / 6, 1 / 7, 1 }
  local stations, service_rates, successors, last = {}, {}, {}, 3 * length
  for class = 1, last do
    stations[class], service_rates[class] = (class + 2) // 3, RATES[(class - 1) % #RATES + 1]
    successors[class] = class + 3 <= last and class + 3 or nil
  end
  successors[last - 2], successors[last - 1] = 2, reentrant and 3 or nil
  return line(stations, { 9 / 140, 0, reentrant and 0 or 9 / 140 }, service_rates, successors)
end

for length = 2, 10 do
  presets["sixclass_" .. length] = function() return chain_of_stations(length, false) end
  presets["reentrant_" .. length] = function() return chain_of_stations(length, true) end
end

function presets.reentrant_small() return line({ 1, 2, 1 }, { 1 }, { 5, 1 / 0.9, 1 / 0.75 }, { 2, 3 }) end

for load, cap in pairs { [0.9] = 240, [0.95] = 450 } do
  presets["nmodel_" .. load] = function()
    local description = line({ 1, 2 }, { 1.3 * load, 0.4 * load }, { 1, 1 }, {}, cap)
    -- The second server can help with the first class, at half the speed, when it has a job to spare.
    table.insert(description.activities, 2, { station = 2, class = 1, rate = 0.5, minimum = 2 })
    description.classes[1].holding_cost, description.loads = 3, { load, load }
    return description
  end
end

return presets
