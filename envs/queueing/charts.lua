--- What a policy does, as plots and as a table.
local csv = require "sojourn.csv"
local files = require "sojourn.core.files"
local plot = require "sojourn.plot"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"

---@class sojourn.envs.queueing
local queueing = {}

local MAX_SIDE, MAX_LEVELS, ROWS_AT_ONCE, MAX_LISTED_STATES = 40, 4, 1 << 12, 1e6

--- A plane through the states: two classes go from 1 to `side` jobs, and the others have `others`.
---@alias queueing.Plane { activity: integer, across: integer, up: integer, side: integer, others: integer }

--- The probability of the plane's activity, [up, across].
---@param network queueing.Network
---@param policy rl.Policy|rl.Rule
---@param plane queueing.Plane
---@return Tensor
local function chances_on(network, policy, plane)
  local states, counts =
    tensor.full({ plane.side, plane.side, #network.classes }, plane.others), tensor.range(1, plane.side)
  states:select(3, plane.across):copy_(counts)
  states:select(3, plane.up):copy_(counts:unsqueeze(2))
  local probabilities = network:probabilities(policy, states:reshape(-1, #network.classes))
  return probabilities:select(2, plane.activity):reshape(plane.side, plane.side)
end

--- The plane in which the policy changes most on the way up, for the first activity that has a rival.
---@param network queueing.Network
---@param policy rl.Policy|rl.Rule
---@param side integer
---@return queueing.Plane?
local function telling_plane(network, policy, side)
  local contested = tables.filter(network.activities, function(each) return network.spaces.groups[each.station] > 1 end)
  local best, record = nil, -1
  for up = 1, contested[1] and #network.classes or 0 do
    local plane = {
      activity = tables.find(network.activities, contested[1]),
      across = contested[up == contested[1].class and 2 or 1].class,
      up = up,
      side = side,
      others = math.ceil(network.typical_jobs / #network.classes),
    }
    local chances = chances_on(network, policy, plane)
    local change = (chances[side] - chances[1]):abs():mean():item()
    if change > record then
      best, record = plane, change
    end
  end
  return best
end

--- The policy on one plane through the states, unless no station has a choice.
---@param network queueing.Network
---@param policy rl.Policy|rl.Rule
---@param exact? queueing.Exact
---@return plot.Chart? chances
---@return plot.Chart? switching the learned switching curve beside the optimal one, where there is an optimum
function queueing.policy_charts(network, policy, exact)
  local optimal = exact and exact:optimal_rule()
  local side =
    math.max(2, math.min(MAX_SIDE, math.ceil(6 + 2 * network.typical_jobs), exact and exact.cap // 4 or MAX_SIDE))
  local plane = telling_plane(network, optimal or policy, side)
  if not plane then return end
  local activity, learned = network.activities[plane.activity], chances_on(network, policy, plane)
  local serves = ("station %s serves class %s"):format(
    network.stations[activity.station],
    network.classes[activity.class].name
  )
  local rest = #network.classes > 2 and (" (other classes: %d)"):format(plane.others) or ""
  local axes = {
    x_label = "jobs of class " .. network.classes[plane.across].name .. rest,
    y_label = "jobs of class " .. network.classes[plane.up].name,
  }
  local map = { values = learned, title = "Learned chance that " .. serves, origin = "bottom", low = 0, high = 1 }
  local heatmap = plot.heatmap(tables.merge(axes, map))
  if not optimal then return heatmap end

  -- The height of a switch is the number of states below it, which suits a policy that draws its picks too.
  local best = chances_on(network, optimal, plane)
  local below = best[1]:mean():item() >= best[side]:mean():item()
  local function curve(chances) return (below and chances or 1 - chances):sum(1) end
  return heatmap,
    plot.lines(tables.merge(axes, {
      title = ("Switching curve: %s %s it"):format(serves, below and "below" or "above"),
      series = { { name = "learned", y = curve(learned) }, { name = "optimal", y = curve(best), style = "dashed" } },
    }))
end

--- The validation cost over training against the best of the other policies. The cost of one iteration's own
--- runs is too noisy to show that.
---@param run run.Run
---@param scores run.Scoreboard
---@return plot.Chart? chart unless there were fewer than two validations
function queueing.progress_chart(run, scores)
  local rows = tables.filter(run:metrics(), function(row) return row.validation_cost end)
  local rivals = tables.filter(
    scores:results(),
    function(row) return row.metric == "cost" and row.role ~= "learned" and row.value end
  )
  if #rows < 2 then return end
  table.sort(rivals, function(a, b) return a.value < b.value or a.value == b.value and a.policy < b.policy end)
  local best = table.move(rivals, 1, math.min(#rivals, MAX_LEVELS), 1, {})
  local series = { name = "learned", x = tables.pluck(rows, "iteration"), y = tables.pluck(rows, "validation_cost") }
  return plot.lines {
    title = "Validation cost over training",
    x_label = "iteration",
    y_label = "cost",
    series = { series },
    levels = tables.map(best, function(row) return { name = row.policy, y = row.value } end),
  }
end

--- Writes the probability of each activity in every state up to the cap, unless those are over a million.
---@param path Path
---@param policy rl.Policy|rl.Rule
---@param exact queueing.Exact
function queueing.write_policy(path, policy, exact)
  local network, states = exact.network, exact:states()
  if #states > MAX_LISTED_STATES then return end
  local columns = tables.join(
    tables.map(network.classes, function(each) return "jobs_" .. each.name end),
    tables.map(
      network.activities,
      function(each)
        return ("station_%s_serves_%s"):format(network.stations[each.station], network.classes[each.class].name)
      end
    )
  )
  files.write(path, csv.encode({}, { columns = columns }))
  -- In pieces and with one format, since csv.write would hold every cell at once.
  local format = ("%d,"):rep(#network.classes) .. ("%.4g"):rep(#network.activities, ",") .. "\n"
  for first = 1, #states, ROWS_AT_ONCE do
    local rows = states:narrow(1, first, math.min(ROWS_AT_ONCE, #states - first + 1))
    local cells = tensor.cat({ rows, network:probabilities(policy, rows) }, 2):totable()
    files.append(path, table.concat(tables.map(cells, function(row) return format:format(table.unpack(row)) end)))
  end
end

return queueing
