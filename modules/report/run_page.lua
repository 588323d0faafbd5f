--- A run's `report.html`, drawn from the files of its folder, even while it trains.
local files = require "sojourn.core.files"
local page = require "sojourn.report.page"
local plot = require "sojourn.plot"
local stats = require "sojourn.stats"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"
local verdict = require "sojourn.scoring.verdict"

local report = {}

local MOST_LEVELS, MOST_COLUMNS, MOST_POINTS = 4, 6, 150

--- One column against another, where both hold a number.
---@param columns table<string, number[]>
---@param x string
---@param y string
---@return { x: number[], y: number[] }?
function report.series(columns, x, y)
  local series = { x = {}, y = {} }
  for index, value in ipairs(columns[x] and columns[y] or {}) do
    if value - value == 0 and columns[x][index] == columns[x][index] then
      series.x[#series.x + 1], series.y[#series.y + 1] = columns[x][index], value
    end
  end
  return series.y[1] and series
end

--- Scores as bars, from the best down. A role has the same colour in every report, and costs far above that of the
--- learned policy and its nearest rivals are cut.
---@param bars table[]
---@param metric run.Metric.options
---@return plot.Chart
function report.scores_chart(bars, metric)
  local near, seen = 0, {}
  for _, bar in ipairs(bars) do
    local counts = not seen[bar.group] or bar.group == "learned"
    near, seen[bar.group] = math.max(near, counts and (bar.high or bar.value) or 0), true
  end
  return plot.bars {
    title = "Test scores",
    x_label = page.axis_label(metric),
    bars = bars,
    groups = { "learned", "baseline", "bound" },
    x_max = metric.direction == "lower" and near > 0 and near * 3 < math.huge and near * 3 or nil,
  }
end

--- The headline metric of each policy, as bars.
---@param results run.Result[]
---@param metric run.Metric.options
---@return plot.Chart?
local function results_chart(results, metric)
  local bars = {}
  for _, entry in ipairs(verdict.ranking(results, metric)) do
    local own = tables.filter(results, function(row)
      local is_headline = row.metric == metric.name or row.metric == metric.exact
      return is_headline and row.policy == entry.policy and row.value == entry.value
    end)[1]
    bars[#bars + 1] = entry.value
      and own
      and { name = entry.policy, group = entry.role, value = entry.value, low = own.low, high = own.high }
  end
  return bars[1] and report.scores_chart(bars, metric)
end

--- Whether values span so much that a linear axis would flatten most of them.
---@param values number[]
---@return boolean
function report.needs_log_axis(values)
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
local function learning_chart(columns, results, metric)
  local series, levels = {}, {}
  for _, source in ipairs { { "training", metric.name }, { "validation", "validation_" .. metric.name } } do
    local logged = report.series(columns, "iteration", source[2])
    series[#series + 1] = logged and smoothed(logged, source[1])
  end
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
    log_y = report.needs_log_axis(tables.join(values, { bottom })),
    y_min = bottom,
    y_max = top,
  }
end

---@param run run.Run
---@return string[]
local function figures(run)
  local folder, first = run:file("plots"), { "results.svg", "learning.svg" }
  local names = files.kind(folder) and files.list(folder) or {}
  local others = tables.filter(names, function(name) return name:find("%.svg$") and not tables.find(first, name) end)
  return tables.map(
    tables.join(first, others),
    function(name) return tables.find(names, name) and page.figure(files.read(folder .. "/" .. name)) or "" end
  )
end

--- The table of scores, in parts that each fit the page.
---@param cells string[][]
---@return string
local function scores_table(cells)
  local parts = {}
  for first = 3, #cells[1], MOST_COLUMNS - 2 do
    local rows = tables.map(cells, function(row)
      local own = table.move(row, first, first + MOST_COLUMNS - 3, 1, {})
      return table.concat(own) ~= "" and tables.join({ row[1], row[2] }, own) or {}
    end)
    local shown = page.table(tables.filter(rows, next), function(row) return row[2] == "learned" end)
    parts[#parts + 1] = first == 3 and shown or page.folded(table.concat(rows[1], ", ", 3), shown)
  end
  return table.concat(parts, "\n")
end

--- What stands in place of the verdict while a run has not been scored, or has trained on since.
---@param run run.Run
---@param columns table<string, number[]>
---@param scored boolean
---@return string[]
local function state_of(run, columns, scored)
  local planned, metric = run.config.command == "run" and run.config.options.iterations, run.config.metric
  local done = columns.iteration and columns.iteration[#columns.iteration] or 0
  if not (math.type(planned) and done < planned) then return { not scored and "There are no scores." or nil } end
  local latest = metric and report.series(columns, "iteration", metric.name)
  return {
    ("This run is at iteration %s of %s. %s"):format(
      done,
      planned,
      scored and "The scores are from before it was lengthened." or "It is scored when it ends."
    ),
    latest and ("Its latest %s in training is %s."):format(metric.name, text.rounded(latest.y[#latest.y])) or nil,
  }
end

--- Draws the standard plots, and then the page with every plot in the folder.
---@param run run.Run
---@param columns table<string, number[]> of `metrics.csv`
function report.write(run, columns)
  local config, results = run.config, run:results()
  local metric, scored = config.metric, config.metric and results[1] ~= nil
  local charts = metric
    and { results = results_chart(results, metric), learning = learning_chart(columns, results, metric) }
  for name, chart in pairs(charts or {}) do
    run:plot(name, chart)
  end
  local problem = config.options.preset or type(config.options.env) == "string" and config.options.env
  page.write(
    run:file("report.html"),
    config.experiment .. (problem and ", " .. select(2, files.split(tostring(problem))) or ""),
    tables.join(state_of(run, columns, scored), scored and run:sentences() or {}),
    tables.join(
      scored and { scores_table(verdict.cells(results, metric)), page.paragraphs { "Intervals are at 95%." } } or {},
      { page.paragraphs(run:notes()) },
      figures(run),
      { page.heading("Options"), page.options(config.options) }
    )
  )
end

return report
