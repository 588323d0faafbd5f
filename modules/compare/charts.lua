--- The plots of a comparison.
local estimates = require "sojourn.compare.estimates"
local metrics_reader = require "sojourn.folder.metrics_reader"
local page = require "sojourn.report.page"
local plot = require "sojourn.plot"
local run_charts = require "sojourn.report.run_charts"
local stats = require "sojourn.stats"
local tables = require "sojourn.core.tables"

local charts = {}

local MOST_BARS, MOST_CURVES, MOST_POINTS, MOST_OPTIONS = 30, 6, 200, 6

--- The best groups that have a score, with the reference among them.
---@param comparison run.Comparison
---@param most integer
---@return run.Group[]
local function leading(comparison, most)
  local shown = table.move(tables.filter(comparison.groups, function(group) return group.mean end), 1, most, 1, {})
  if comparison.reference.mean and not tables.find(shown, comparison.reference) then
    shown[most] = comparison.reference
  end
  return shown
end

---@param comparison run.Comparison
---@param group run.Group
---@return string
local function label_of(comparison, group) return comparison.keys[1] and group.name or comparison.policy end

--- The best baseline and the best bound of a group.
---@param group run.Group
---@return table[]
local function best_rivals(group)
  local found = {}
  for _, role in ipairs { "baseline", "bound" } do
    found[#found + 1] = tables.filter(group.rivals, function(rival) return rival.role == role end)[1]
  end
  return found
end

--- Those of the first group, if all the groups have about the same: then they face one problem.
---@param shown run.Group[]
---@return table[]
local function common_rivals(shown)
  return tables.filter(best_rivals(shown[1]), function(rival)
    return not tables.filter(shown, function(group)
      local own = tables.filter(group.rivals, function(other) return other.name == rival.name end)[1]
      local same_seeds = tables.equal(group.samples.seeds, shown[1].samples.seeds)
      return not own or math.abs(own.mean - rival.mean) > (same_seeds and 1e-9 or 0.05) * math.abs(rival.mean)
    end)[1]
  end)
end

--- Each group's mean, with its interval.
---@param comparison run.Comparison
---@return plot.Chart?
function charts.groups(comparison)
  local shown = leading(comparison, MOST_BARS)
  if not shown[1] then return nil end
  local function bar_of(name, group, mean)
    return { name = name, group = group, value = mean.value, low = mean.low, high = mean.high }
  end
  local bars = tables.map(
    shown,
    function(group) return bar_of(label_of(comparison, group), comparison.policy, group.mean) end
  )
  for _, rival in ipairs(common_rivals(shown)) do
    bars[#bars + 1] = bar_of(rival.name, rival.role, stats.student(rival.samples.values))
  end
  return run_charts.scores(bars, comparison.metric)
end

--- A curve's values at some places, by straight lines between its points.
---@param curve { x: number[], y: number[] }
---@param places number[] rising, and within the curve
---@return number[]
local function interpolated(curve, places)
  local xs, ys, at = curve.x, curve.y, 1
  return tables.map(places, function(x)
    while xs[at] < x and xs[at + 1] do
      at = at + 1
    end
    if xs[at] == x or at == 1 then return ys[at] end
    return ys[at - 1] + (ys[at] - ys[at - 1]) * (x - xs[at - 1]) / (xs[at] - xs[at - 1])
  end)
end

--- The curves of some runs, one for each seed, over the stretch that all of them cover.
---@param runs compare.Record[]
---@param curves table<compare.Record, { x: number[], y: number[] }>
---@return table?
local function curves_by_seed(runs, curves)
  runs = tables.filter(runs, function(record) return curves[record] end)
  local first, last = -math.huge, math.huge
  for _, record in ipairs(runs) do
    first, last = math.max(first, curves[record].x[1]), math.min(last, curves[record].x[#curves[record].x])
  end
  local inside = tables.filter(runs[1] and curves[runs[1]].x or {}, function(x) return x >= first and x <= last end)
  local series, count = { x = {}, runs = {} }, math.min(#inside, MOST_POINTS)
  for index = 1, count do
    series.x[index] = inside[1 + (index - 1) * (#inside - 1) // math.max(1, count - 1)]
  end
  local values = tables.map(runs, function(record) return interpolated(curves[record], series.x) end)
  for index = 1, count do
    for seed, value in ipairs(estimates.by_seed(runs, function(_, run) return values[run][index] end).values) do
      series.runs[seed] = series.runs[seed] or {}
      series.runs[seed][index] = value
    end
  end
  return count > 0 and series or nil
end

--- Some columns of the `metrics.csv` of each finished run.
---@param groups run.Group[]
---@param names string[]
---@return table<compare.Record, table<string, number[]>> logged
---@return table<string, true> present the columns that any run has
---@return boolean counts_steps whether all count their steps
local function read_logs(groups, names)
  local logged, present, counts_steps = {}, {}, true
  for _, group in ipairs(groups) do
    for _, record in ipairs(tables.filter(group.runs, function(run) return run.state == "finished" end)) do
      local columns = metrics_reader.metrics(record.path .. "/metrics.csv", tables.join(names, { "iteration" }))
      local steps = columns.total_steps or {}
      if columns.iteration and (steps[#steps] or 0) <= 0 then counts_steps = false end
      for name in pairs(columns) do
        present[name] = true
      end
      logged[record] = columns
    end
  end
  return logged, present, counts_steps
end

--- The stretch of the axis that holds the lines. A wide band is cut, as it would flatten them.
---@param chart plot.Chart
---@return { log_y: boolean, y_min: number, y_max: number }
local function heights_of(chart)
  local rows = tables.filter(chart:rows(), function(row) return row.y end)
  local function known(name)
    return tables.filter(tables.map(rows, function(row) return row[name] or row.y end), function(y) return y == y end)
  end
  local values, bands = known "y", tables.join(known "y", known "low", known "high")
  local low, high, log_y = stats.quantile(values, 0), stats.quantile(values, 1), run_charts.needs_log_axis(values)
  return {
    log_y = log_y,
    y_min = math.max(stats.quantile(bands, 0), log_y and low / 1.5 or low - (high - low) / 4),
    y_max = math.min(stats.quantile(bands, 1), log_y and high * 1.5 or high + (high - low) / 4),
  }
end

--- Columns of `metrics.csv` over training, as each group's mean and its band.
---@param comparison run.Comparison
---@param wanted? string|string[] the metric's, or else its validation's, unless given
---@param across? string `total_steps` unless given, or `iteration` where no steps are counted
---@param band? string
---@return plot.Chart?
---@return string? missing a column that no run has
function charts.curves(comparison, wanted, across, band)
  local shown, metric, series = leading(comparison, MOST_CURVES), comparison.metric, {}
  local of_metric = { metric.name, "validation_" .. metric.name }
  ---@type any[]
  local names = type(wanted) == "table" and wanted or { wanted }
  local logged, present, counts_steps =
    read_logs(shown, tables.join(names[1] and names or of_metric, { across or "total_steps" }))
  names = names[1] and names or { present[metric.name] and metric.name or of_metric[2] }
  across = across or counts_steps and "total_steps" or "iteration"
  for _, name in ipairs(names) do
    local curves, before = {}, #series
    for record, columns in pairs(logged) do
      curves[record] = run_charts.series(columns, across, name)
    end
    for _, group in ipairs(shown) do
      local curve, label = curves_by_seed(group.runs, curves), label_of(comparison, group)
      if names[2] then label = shown[2] and ("%s, %s"):format(name, label) or name end
      series[#series + 1] = curve and tables.merge(curve, { name = label })
    end
    if #series == before then return nil, name end
  end

  local is_metric = #tables.filter(names, function(name) return tables.find(of_metric, name) end) == #names
  local titles = { [metric.name] = "Learning curves, in training", [of_metric[2]] = "Learning curves, in validation" }
  local options = {
    title = not names[2] and titles[names[1]] or nil,
    x_label = across == "total_steps" and "steps" or across,
    y_label = is_metric and page.axis_label(metric) or not names[2] and names[1] or nil,
    series = series,
    band = band,
    marks = tables.map(comparison.settings.marks or {}, function(x) return { x = x } end),
    levels = tables.map(
      is_metric and common_rivals(shown) or {},
      function(rival) return { name = rival.name .. ", on test inputs", y = rival.mean } end
    ),
  }
  return plot.lines(tables.merge(options, heights_of(plot.lines(options))))
end

--- The groups' means against one option, if it takes three or more numbers.
---@param comparison run.Comparison
---@param key string
---@return plot.Chart?
local function against_option(comparison, key)
  local shown = tables.filter(
    comparison.groups,
    function(group) return group.mean and math.type(group.options[key]) end
  )
  table.sort(
    shown,
    function(a, b) return a.options[key] < b.options[key] or a.options[key] == b.options[key] and a.order < b.order end
  )
  local xs = tables.map(shown, function(group) return group.options[key] end)
  if #tables.distinct(xs) < 3 then return nil end
  local function field(name)
    return tables.map(shown, function(group) return group.mean[name] or (0 / 0) end)
  end
  local series = { { name = comparison.policy, style = "points", x = xs, y = field "value" } }
  series[1].low, series[1].high = field "low", field "high"
  local levels = tables.map(common_rivals(shown), function(rival) return { name = rival.name, y = rival.mean } end)
  if not levels[1] and shown[1].baseline then
    local y = tables.map(shown, function(group) return group.baseline_mean or (0 / 0) end)
    series[2] = { name = "best baseline", style = comparison.keys[2] and "points" or "dashed", x = xs, y = y }
  end
  return plot.lines {
    title = "Test scores by " .. key,
    x_label = key,
    y_label = page.axis_label(comparison.metric),
    series = series,
    levels = levels,
    log_x = xs[1] > 0 and xs[#xs] >= 10 * xs[1] and stats.quantile(xs, 0.5) < xs[#xs] / 2.5,
    log_y = run_charts.needs_log_axis(series[1].y),
  }
end

--- Every plot that the comparison has data for, by the name of its file.
---@param comparison run.Comparison
---@return { name: string, chart: plot.Chart }[]
function charts.all(comparison)
  local found = {}
  local function add(name, chart) found[#found + 1] = chart and { name = name, chart = chart } end
  local settings = comparison.settings
  add("curves", (charts.curves(comparison, settings.curve, settings.x, settings.band)))
  add("groups", charts.groups(comparison))
  for _, key in ipairs(table.move(comparison.keys, 1, MOST_OPTIONS, 1, {})) do
    add("by_" .. key:gsub("[^%w_.-]", "_"), against_option(comparison, key))
  end
  return found
end

return charts
