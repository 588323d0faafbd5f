--- The names of the metrics, in the order in which simulator.c measures them, and the tallies of a part of the day.
local names = require "sojourn.csv.names"
local systems = require "sojourn.envs.service.system"
local tables = require "sojourn.core.tables"

local metrics = {}

--- What only scoring reads: the figures of the first half of an episode, and whether its jobs outgrew their room.
metrics.OF_HALVES = { "first_half_cost", "first_half_jobs", "overflowed" }

--- As in system.h.
local OWN_TALLIES = { "time", "cost", "early_time", "early_cost", "early_jobs" }
local CLASS_TALLIES = { "job_time", "queue_time", "arrived", "waited", "left_queue", "gave_up", "lost", "late" }
local STATION_TALLIES = { "busy_time", "duty_time" }

--- Whether any job can be late, give up or be lost. Otherwise no class has such figures of its own.
---@param network service.Description
---@return boolean
function metrics.has_losses(network)
  local function can_lose(class) return systems.is_bounded(class) or class.target_wait < math.huge end
  return tables.filter(network.classes, can_lose)[1] ~= nil
end

--- The metric that holds a tally of one part of the day.
---@param part integer
---@param tally string
---@param owner? integer its class or station
---@return string
function metrics.of_part(part, tally, owner) return ("part %d %s %d"):format(part, tally, owner or 0) end

---@param network service.Description
---@param with_halves boolean
---@param parts integer of the day
---@return string[]
function metrics.names(network, with_halves, parts)
  local list = { "cost", "jobs", "wait", "abandoned", "late" }
  local of_a_class = table.move(list, 2, metrics.has_losses(network) and 5 or 3, 1, {})
  local function add(owners, kinds, name_of)
    for number, owner in ipairs(owners) do
      for _, kind in ipairs(kinds) do
        list[#list + 1] = name_of(kind, owner, number)
      end
    end
  end
  local function owned(kind, owner) return kind .. "_" .. names.plain(owner.name) end
  add(network.classes, of_a_class, owned)
  add(network.stations, { "utilization" }, owned)
  list = tables.join(list, with_halves and metrics.OF_HALVES or {})
  for part = 1, parts > 1 and parts or 0 do
    local function tallied(kind, _, number) return metrics.of_part(part, kind, number) end
    add({ {} }, OWN_TALLIES, function(kind) return metrics.of_part(part, kind) end)
    add(network.classes, CLASS_TALLIES, tallied)
    add(network.stations, STATION_TALLIES, tallied)
  end
  return list
end

return metrics
