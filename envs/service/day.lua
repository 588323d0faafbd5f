--- The report's pictures of the day: arrivals, queues, waits and the use of each station, by the time of day.
local metrics = require "sojourn.envs.service.metrics"
local plot = require "sojourn.plot"
local rl = require "sojourn.rl"
local tables = require "sojourn.core.tables"

local day = {}

local PARTS, EPISODES = 24, 32

--- A chart has lines for so many classes or stations. With more classes it shows their total.
local MOST_OWNERS = 4

--- A policy's tallies, summed over its episodes.
---@alias service.Tallies fun(part: integer, tally: string, owners?: integer[]): number

---@param trial run.Trial
---@param entrant run.Entrant
---@return service.Tallies
local function tallies_of(trial, entrant)
  local episodes = trial.is_whole and trial.episodes or math.min(trial.episodes, EPISODES)
  local env = trial.env:remake { day_parts = PARTS, copies = episodes }
  local played = rl.evaluate(env, entrant.policy_for(env), { episodes = episodes })
  return function(part, tally, owners)
    local sum = 0
    for _, owner in ipairs(owners or { 0 }) do
      local name = metrics.of_part(part, tally, owner)
      for _, episode in ipairs(played) do
        sum = sum + episode.metrics[name]
      end
    end
    return sum
  end
end

--- Some classes or stations, each by itself or all together.
---@param owners { name: string }[]
---@param first integer
---@param last integer
---@return { name: string, numbers: integer[] }[]
local function each_of(owners, first, last)
  local sets, all = {}, {}
  for number = first, math.min(last, #owners) do
    sets[#sets + 1], all[#all + 1] = { name = owners[number].name, numbers = { number } }, number
  end
  return #sets > MOST_OWNERS and { { name = "all", numbers = all } } or sets
end

--- Draws the day of some policies. The lines of all but the first are dashed.
---@param trial run.Trial with a `run`
---@param entrants run.Entrant[]
function day.draw(trial, entrants)
  local system = trial.env.model.system --[[@as service.System]]
  local unit, network = trial.env.model.unit, system.network
  local in_hours = ({ seconds = 3600, minutes = 60, hours = 1 })[unit or ""]
  local times = {}
  for part = 1, PARTS do
    times[part] = (system.origin % system.period + (part - 0.5) * system.period / PARTS) / (in_hours or 1)
  end
  local tallies = tables.map(entrants, function(entrant) return tallies_of(trial, entrant) end)

  local function draw(name, title, y_label, sets, total, count, policies)
    local series = {}
    for _, set in ipairs(sets) do
      for index, entrant in ipairs(table.move(entrants, 1, policies or #entrants, 1, {})) do
        local function figure(_, part)
          return tallies[index](part, total, set.numbers)
            / tallies[index](part, count, count ~= "time" and set.numbers or nil)
        end
        local label = policies and set.name or ("%s, %s"):format(set.name, entrant.name)
        series[#series + 1] =
          { name = label, x = times, y = tables.map(times, figure), style = index > 1 and "dashed" or "line" }
        series[#series].color = tables.find(sets, set)
      end
    end
    local x_label = in_hours and "hour" or "time in the period"
    assert(trial.run):plot(name, plot.lines { title = title, x_label = x_label, y_label = y_label, series = series })
  end
  local classes, per = each_of(network.classes, 1, #network.classes), unit and unit:sub(1, -2) or "unit of time"
  draw("day_1_arrivals", "Arrivals", "jobs for each " .. per, classes, "arrived", "time", 1)
  draw("day_2_queues", "Queues", "jobs that wait", classes, "queue_time", "time")
  draw("day_3_waits", "Waits", "mean wait" .. (unit and ", in " .. unit or ""), classes, "waited", "left_queue")
  for first = 1, #network.stations, MOST_OWNERS do
    local stations = each_of(network.stations, first, first + MOST_OWNERS - 1)
    local name = "day_4_use" .. (first > 1 and ("_%03d"):format(first) or "")
    draw(name, "Use of the stations", "share of servers that are busy", stations, "busy_time", "duty_time")
  end
end

return day
