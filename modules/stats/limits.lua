--- Limits on metrics: who keeps them, and the one order in which policies are ranked under them.
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"

local limits = {}

limits.SIDES = { "at_most", "at_least" }

--- What a figure lacks of a limit counts as this much if there is no figure. It is finite, so that JSON can hold it.
local UNKNOWN_EXCESS = 1e100

--- A figure that is beyond a limit by no more than this share of it was only rounded.
local ROUNDING = 1e-12

--- A limit on the mean of a metric.
---@class scoring.Limit
---@field metric string
---@field side "at_most"|"at_least"
---@field bound number
---@field sign integer 1 if a higher figure is the worse one, and else -1

--- The side and the metric that a key such as "at_most.late" names, if it is one.
---@param key any
---@return string? side
---@return string? metric
function limits.read_key(key)
  local side, metric = tostring(key):match("^(at_%l+)%.(.+)$")
  if tables.find(limits.SIDES, side) then return side, metric end
end

--- A metric with more limits: those that an env declares, and over them those among a run's options.
---@param metric run.Metric.options
---@param declared? table with the fields `at_most` and `at_least`
---@param options? table
---@return run.Metric.options
function limits.added(metric, declared, options)
  local limited = tables.merge(metric)
  for _, side in ipairs(limits.SIDES) do
    local bounds = tables.merge(declared and declared[side], metric[side])
    for key, bound in pairs(options or {}) do
      local its_side, name = limits.read_key(key)
      if name and its_side == side then bounds[name] = bound end
    end
    for name, bound in pairs(bounds) do
      if bound == (side == "at_most" and math.huge or -math.huge) then bounds[name] = nil end -- which lifts it
    end
    limited[side] = next(bounds) and bounds or nil
  end
  return limited
end

---@param metric run.Metric.options
---@return scoring.Limit[]
function limits.of(metric)
  local list = {}
  for _, side in ipairs(limits.SIDES) do
    for _, name in ipairs(tables.sorted_keys(metric[side] or {})) do
      list[#list + 1] = { metric = name, side = side, bound = metric[side][name], sign = side == "at_most" and 1 or -1 }
    end
  end
  return list
end

--- "late at most 0.05"
---@param limit scoring.Limit
---@return string
function limits.spelled(limit)
  return ("%s %s %s"):format(limit.metric, limit.side:gsub("_", " "), text.rounded(limit.bound, 6))
end

--- How far a figure is beyond a limit, as a share of the limit.
---@param limit scoring.Limit
---@param value? number
---@return number
local function strain_of(limit, value)
  if not value or value ~= value then return UNKNOWN_EXCESS end
  return math.min(
    limit.sign * (value - limit.bound) / (limit.bound ~= 0 and math.abs(limit.bound) or 1),
    UNKNOWN_EXCESS
  )
end

--- The same, but 0 if it is within.
---@param limit scoring.Limit
---@param value? number
---@return number
local function excess_of(limit, value)
  local strain = strain_of(limit, value)
  return strain > ROUNDING and strain or 0
end

--- How a policy stands to some limits.
---@class scoring.Keeping
---@field excess number 0 if its figures keep them all.
---@field is_sure boolean Whether the intervals leave no doubt of that, or of the opposite.
---@field may_keep boolean Whether they leave it possible that it keeps them all.
---@field strain number As `excess`, for the tightest limit alone, and below 0 where there is room to spare.

---@param list scoring.Limit[]
---@param figure_of fun(metric: string): { value: number?, low: number?, high: number? }?
---@return scoring.Keeping
function limits.keeping(list, figure_of)
  local excess, least, most, strain = 0, 0, 0, -UNKNOWN_EXCESS
  for _, limit in ipairs(list) do
    local figure = figure_of(limit.metric) or {}
    local own = excess_of(limit, figure.value)
    local at_low, at_high = excess_of(limit, figure.low), excess_of(limit, figure.high)
    excess, most = excess + own, most + math.max(at_low, at_high)
    strain = math.max(strain, strain_of(limit, figure.value))
    if figure.low or not figure.value then least = least + math.min(at_low, at_high) end
  end
  return { excess = excess, is_sure = most == 0 or least > 0, may_keep = least == 0, strain = strain }
end

--- The same for a policy among the rows of `results.csv`.
---@param list scoring.Limit[]
---@param results run.Result[]
---@param policy string
---@return scoring.Keeping
function limits.keeping_in(list, results, policy)
  return limits.keeping(list, function(metric)
    return tables.filter(results, function(row) return row.policy == policy and row.metric == metric end)[1]
  end)
end

--- Whether one outcome ranks before another: those that keep the limits come first, by their headline figures, and then
--- the others, by how far they are from keeping them. One with no figure comes last.
---@param metric run.Metric.options
---@param ours { value: number?, excess: number? }
---@param theirs? { value: number?, excess: number? }
---@return boolean
function limits.comes_before(metric, ours, theirs)
  local value, other = ours.value, theirs and theirs.value
  if not value or value ~= value then return false end
  if not (theirs and other) or other ~= other then return true end
  if (ours.excess or 0) ~= (theirs.excess or 0) then return (ours.excess or 0) < (theirs.excess or 0) end
  if metric.direction == "lower" then return value < other end
  return value > other
end

--- Sorts outcomes in that order. Those that tie stay as they were.
---@generic T
---@param metric run.Metric.options
---@param outcomes T[]
---@return T[] sorted a new list
function limits.ranked(metric, outcomes)
  local sorted, places = tables.join(outcomes), {}
  for place, outcome in ipairs(sorted) do
    places[outcome] = place
  end
  table.sort(sorted, function(first, second)
    if limits.comes_before(metric, first, second) then return true end
    return not limits.comes_before(metric, second, first) and places[first] < places[second]
  end)
  return sorted
end

--- The rows of `limits.csv`: one for each policy and limit.
---@param results run.Result[]
---@param metric run.Metric.options
---@return table[] rows
---@return string[] columns
function limits.rows(results, metric)
  local rows = {}
  for _, limit in ipairs(limits.of(metric)) do
    for _, result in ipairs(tables.filter(results, function(row) return row.metric == limit.metric end)) do
      local keeping = limits.keeping_in({ limit }, results, result.policy)
      local row = tables.merge(result, { side = limit.side, limit = limit.bound })
      row.kept, row.sure, row.n, row.status = keeping.excess == 0, keeping.is_sure, nil, nil
      rows[#rows + 1] = row
    end
  end
  return rows, { "policy", "role", "metric", "side", "limit", "value", "low", "high", "kept", "sure" }
end

return limits
