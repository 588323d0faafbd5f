--- The charts that every scored run has.
local limits = require "sojourn.stats.limits"
local page = require "sojourn.report.page"
local plot = require "sojourn.plot"
local stats = require "sojourn.stats"
local tables = require "sojourn.core.tables"
local verdict = require "sojourn.scoring.verdict"

local charts = {}

local MOST_LEVELS, MOST_POINTS = 3, 60

--- With so many validations, the noisier figures of training are left out of the curve.
local ENOUGH_VALIDATIONS = 5

--- An axis holds the leading scores, and any others within so many times their spread.
local REACH = 2

--- One column against another, where both hold a number.
---@param columns table<string, number[]>
---@param x string
---@param y string
---@return { x: number[], y: number[] }?
function charts.series(columns, x, y)
  local series = { x = {}, y = {} }
  for index, value in ipairs(columns[x] and columns[y] or {}) do
    if value - value == 0 and columns[x][index] == columns[x][index] then
      series.x[#series.x + 1], series.y[#series.y + 1] = columns[x][index], value
    end
  end
  return series.y[1] and series
end

--- The stretch of an axis that is worth showing: that of the learned policies and of the best of each other role,
--- and of whatever is near them.
---@param points { value: number, low: number?, high: number?, group: string }[] from the best down
---@return number low
---@return number high
local function stretch_of(points)
  local low, high, seen = math.huge, -math.huge, {}
  local function hold(point)
    low, high = math.min(low, point.low or point.value), math.max(high, point.high or point.value)
  end
  for _, point in ipairs(points) do
    seen[point.group] = (seen[point.group] or 0) + 1
    if point.group == "learned" or seen[point.group] == 1 then hold(point) end
  end
  local reach = math.max(REACH * (high - low), 0.05 * math.abs(high))
  local least, most = low - reach, high + reach
  for _, point in ipairs(points) do
    if point.value >= least and point.value <= most then hold(point) end
  end
  return low, high
end

--- Scores as points with their intervals, from the best down. A role has the same colour in every report, and scores
--- far from those of the learned policy and its nearest rivals are off the axis.
---@param points table[]
---@param metric run.Metric.options
---@param captions? table
---@return plot.Chart
function charts.scores(points, metric, captions)
  local low, high = stretch_of(points)
  return plot.bars(tables.merge({
    title = "Test scores",
    x_label = page.axis_label(metric),
    bars = points,
    style = "points",
    groups = { "learned", "baseline", "bound" },
    x_min = low < high and low or nil,
    x_max = low < high and high or nil,
  }, captions))
end

---@param entry scoring.Ranked
---@return string
local function label_of(entry) return entry.policy .. (entry.excess > 0 and " (breaks a limit)" or "") end

--- A point for each policy that has a row of that kind.
---@param ranked scoring.Ranked[]
---@param row_of fun(entry: scoring.Ranked): table?
---@return table[]
local function points_of(ranked, row_of)
  local points = {}
  for _, entry in ipairs(ranked) do
    local row = entry.value and row_of(entry)
    points[#points + 1] = row
        and row.value - row.value == 0
        and { name = label_of(entry), group = entry.role, value = row.value, low = row.low, high = row.high }
      or nil
  end
  return points
end

--- The headline metric of each policy.
---@param results run.Result[]
---@param metric run.Metric.options
---@return plot.Chart?
function charts.results(results, metric)
  local points = points_of(verdict.ranking(results, metric), function(entry)
    return tables.filter(results, function(row)
      local is_headline = row.metric == metric.name or row.metric == metric.exact
      return is_headline and row.policy == entry.policy and row.value == entry.value
    end)[1]
  end)
  return points[1] and charts.scores(points, metric)
end

--- Each policy's headline figure less the learned one's. All met the same luck, so these intervals are much narrower
--- than those of the scores. Exact scores need no such chart.
---@param results run.Result[]
---@param comparisons table[]
---@param metric run.Metric.options
---@return plot.Chart?
function charts.differences(results, comparisons, metric)
  if tables.filter(results, function(row) return row.policy == "learned" and row.metric == metric.exact end)[1] then
    return nil
  end
  local points = points_of(verdict.ranking(results, metric), function(entry)
    if entry.policy == "learned" then return { value = 0 } end
    local gap = tables.filter(comparisons, function(row)
      local is_ours = row.policy == "learned" and row.reference == entry.policy
      return is_ours and row.metric == metric.name and row.statistic == "difference" and row.low
    end)[1]
    return gap and { value = -gap.value, low = -gap.high, high = -gap.low }
  end)
  return points[2]
    and charts.scores(points, metric, { title = "Differences from the learned policy, on the same inputs" })
end

--- A limited metric against the headline, with a point for each policy.
---@param results run.Result[]
---@param metric run.Metric.options
---@param limit scoring.Limit
---@return plot.Chart?
function charts.trade_off(results, metric, limit)
  local ranked = verdict.ranking(results, metric)
  local low, high = stretch_of(points_of(ranked, function(entry) return entry end))
  local series = {}
  for _, entry in ipairs(ranked) do
    local row =
      tables.filter(results, function(own) return own.policy == entry.policy and own.metric == limit.metric end)[1]
    local is_near = entry.value and (entry.value >= low and entry.value <= high or #ranked <= 4)
    if is_near and row and row.value then
      local interval = { low = row.low and { row.low }, high = row.high and { row.high } }
      series[#series + 1] =
        tables.merge({ name = entry.policy, style = "points", x = { entry.value }, y = { row.value } }, interval)
    end
  end
  return series[1]
    and plot.lines {
      title = ("%s against %s"):format(limit.metric, metric.name),
      x_label = page.axis_label(metric),
      y_label = limit.metric,
      series = series,
      levels = { { name = limits.spelled(limit), y = limit.bound } },
    }
end

--- Whether values span so much that a linear axis would flatten most of them.
---@param values number[]
---@return boolean
function charts.needs_log_axis(values)
  local low, high = stats.quantile(values, 0), stats.quantile(values, 1)
  return low > 0 and high > 4 * stats.quantile(values, 0.5)
end

--- A long curve as the means of equal stretches, in which its course shows through its noise.
---@param curve { x: number[], y: number[] }
---@param name string
---@return table series
local function smoothed(curve, name)
  local stretch = math.ceil(#curve.y / MOST_POINTS)
  local series = { name = stretch > 1 and ("%s, means of %d"):format(name, stretch) or name, x = {}, y = {} }
  for first = 1, #curve.y, stretch do
    local function mean_of(values) return stats.mean(table.move(values, first, first + stretch - 1, 1, {})) end
    series.x[#series.x + 1], series.y[#series.y + 1] = mean_of(curve.x), mean_of(curve.y)
  end
  return series
end

--- The headline metric over training, with the best other policies as levels. A level far from the curve would
--- flatten it, and so is named in the legend alone.
---@param columns table<string, number[]>
---@param results run.Result[]
---@param metric run.Metric.options
---@return plot.Chart?
function charts.learning(columns, results, metric)
  local series, levels = {}, {}
  local training = charts.series(columns, "iteration", metric.name)
  local validation = charts.series(columns, "iteration", "validation_" .. metric.name)
  if training and not (validation and #validation.y >= ENOUGH_VALIDATIONS) then
    series[1] = smoothed(training, "training")
  end
  series[#series + 1] = validation and smoothed(validation, "validation")
  if not series[1] then return nil end
  local values = tables.join(table.unpack(tables.pluck(series, "y")))
  local low, high = stats.quantile(values, 0), stats.quantile(values, 1)
  local reach = math.max(3 * (high - low), math.abs(high), math.abs(low))
  local top, bottom = high, low
  for _, entry in ipairs(verdict.ranking(results, metric)) do
    if entry.role ~= "learned" and entry.value and #levels < MOST_LEVELS then
      levels[#levels + 1] = { name = entry.policy .. ", on test inputs", y = entry.value }
      if #levels <= 2 or entry.value >= low - reach and entry.value <= high + reach then
        top, bottom = math.max(top, entry.value), math.min(bottom, entry.value)
      end
    end
  end
  return plot.lines {
    title = "Learning curve",
    x_label = "iteration",
    y_label = page.axis_label(metric),
    series = series,
    levels = levels,
    log_y = charts.needs_log_axis(tables.join(values, { bottom })),
    y_min = bottom,
    y_max = top,
  }
end

return charts
