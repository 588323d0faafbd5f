--- Runs in groups, with their statistics, as tables and as a report.
local charts = require "sojourn.compare.charts"
local class = require "sojourn.core.class"
local configs = require "sojourn.folder.config"
local csv = require "sojourn.csv"
local estimates = require "sojourn.compare.estimates"
local fail = require "sojourn.core.fail"
local files = require "sojourn.core.files"
local groups = require "sojourn.compare.groups"
local json = require "sojourn.core.json"
local guards = require "sojourn.folder.guards"
local limits = require "sojourn.stats.limits"
local metrics_reader = require "sojourn.folder.metrics_reader"
local numbered = require "sojourn.folder.numbered"
local page = require "sojourn.report.page"
local plot = require "sojourn.plot"
local records = require "sojourn.compare.records"
local tables = require "sojourn.core.tables"
local tabular = require "sojourn.report.tabular"
local text = require "sojourn.core.text"
local types = require "sojourn.core.types"
local wording = require "sojourn.compare.wording"

local MOST_ROWS_PRINTED = 20

--- Runs that differ in their seeds alone.
---@class run.Group
---@field name string Such as "lr=0.001".
---@field options table Those that set it apart.
---@field runs { path: string, options: table }[] Its runs.
---@field seeds integer How many have a score.
---@field failed integer Its runs that failed or were unstable. They are in no mean.
---@field mean? stats.Interval The mean of their scores.
---@field iqm? stats.Interval The interquartile mean of their scores.
---@field difference? stats.Interval Its mean less the reference's.
---@field pairs? integer The seeds that the difference is paired on, or 0.
---@field probability_of_improvement? number The chance that one of its runs is better than one of the reference's.
---@field baseline? string The name of the best baseline.
---@field baseline_mean? number That baseline's mean score.
---@field baseline_difference? stats.Interval Its mean less that baseline's, paired by run.
---@field keeps_limits? boolean Whether its means keep its limits, if it has any.
---@field [string] any Further figures, for Sojourn's own use.

--- Printing one gives its table and its verdict.
---@public
---@class run.Comparison
---@field groups run.Group[] The groups, from the best to the worst.
---@field reference run.Group The group that the others are paired with.
---@field keys string[] The options that tell the groups apart.
---@field metric run.Metric.options The figure that they are compared on.
---@field policy string Whose scores are compared.
---@field path? string Where it was saved.
---@field [string] any Further figures, for Sojourn's own use.
---@overload fun(runs: compare.Record[], given: table): run.Comparison
local Comparison = class.define "run.Comparison"

---@param runs compare.Record[] those with results
---@param given table
---@return run.Metric.options
local function metric_of(runs, given)
  local headlines = records.gathered(runs, function(record) return { record.metric and record.metric.name } end)
  if not given.metric and #headlines ~= 1 then
    fail("compare: the runs' headline metrics are %s; choose one with metric=", text.show(headlines))
  end
  local name = given.metric or headlines[1]
  if not tables.find(headlines, name) then
    records.expect(runs, "metric", name, function(record) return tables.pluck(record.results, "metric") end)
  end
  local own = tables.filter(runs, function(record) return record.metric and record.metric.name == name end)[1]
  local metric = tables.merge(own and own.metric, { name = name, direction = given.direction })
  metric.at_most, metric.at_least = given.at_most, given.at_least -- beside these, each run keeps its own
  for _, limit in ipairs(limits.of(metric)) do
    records.expect(runs, "metric", limit.metric, function(record) return tables.pluck(record.results, "metric") end)
  end
  if not metric.direction then
    fail("compare: say which %s is better, with direction=lower or direction=higher", name)
  end
  return metric
end

---@package
function Comparison:init(runs, given)
  self.settings, self.policy, self.has_reference = given, given.policy or "learned", given.reference ~= nil
  local scored = tables.filter(runs, function(record) return record.results[1] end)
  if not scored[1] then fail("compare: none of the %d runs has scores yet", #runs) end
  records.expect(scored, "policy", self.policy, function(record) return tables.pluck(record.results, "policy") end)
  self.metric = metric_of(scored, given)
  self.runs = tables.filter(
    runs,
    function(record) return record.state == "failed" or records.scores(record, self.metric)[self.policy] end
  )
  if not self.runs[1] then fail("compare: no run has the %s of %s", self.metric.name, self.policy) end
  self.left_out, self.keys = #runs - #self.runs, given.by or groups.keys_of(self.runs)
  self.groups = groups.of(self.runs, self.keys)
  self.other_differences = groups.other_differences(self.runs, self.keys)
  estimates.rank(self.groups, self.metric, self.policy)
  -- A sweep's reference may have no finished run yet.
  self.reference = given.reference and groups.named(groups.of(runs, self.keys), given.reference) or self.groups[1]
  self.reference = tables.filter(self.groups, function(group) return group.name == self.reference.name end)[1]
    or self.reference
  for _, group in ipairs(self.groups) do
    estimates.against(group, self.reference, self.metric)
  end
end

--- Which group is best and how sure that is, in words.
---@return string
function Comparison:verdict() return table.concat(wording.verdict(self), "\n") end

local GROUP_COLUMNS = {}
for name in
  ([[metric seeds failed mean mean_low mean_high iqm iqm_low iqm_high difference difference_low difference_high pairs
  probability_of_improvement baseline baseline_mean baseline_difference baseline_difference_low baseline_difference_high
]]):gmatch("%S+")
do
  GROUP_COLUMNS[#GROUP_COLUMNS + 1] = name
end

---@param keys string[]
---@return string[]
local function option_columns(keys)
  return tables.map(keys, function(key) return records.column_of(key, GROUP_COLUMNS) end)
end

--- The rows of `groups.csv`: one for each group.
---@return table[]
function Comparison:rows()
  local names = option_columns(self.keys)
  return tables.map(self.groups, function(group)
    local row = { metric = self.metric.name }
    for index, key in ipairs(self.keys) do
      row[names[index]] = records.cell_of(group.options[key])
    end
    row.keeps_limits = group.keeps_limits
    for _, name in ipairs(GROUP_COLUMNS) do
      local figure = group[name]
      if type(figure) == "table" then
        row[name], row[name .. "_low"], row[name .. "_high"] = figure.value, figure.low, figure.high
      elseif figure then
        row[name] = figure
      end
    end
    return row
  end)
end

--- The rows of `summary.csv`: one for each run and metric.
---@return table[]
function Comparison:summary() return (records.summary(self.runs, self.keys, self.metric, self.policy)) end

--- The table of the groups. As CSV it has every digit.
---@param format? "text"|"csv"|"markdown"|"latex" text unless given
---@return string
function Comparison:table(format)
  format = types.check(format or "text", { "text", "csv", "markdown", "latex" }, "the format")
  if format ~= "csv" then return tabular[format](wording.cells(self)) end
  return csv.encode(self:rows(), { columns = tables.join(option_columns(self.keys), GROUP_COLUMNS) })
end

--- A chart of some columns of `metrics.csv` over training, with a line and a band for each of the best groups.
---@param column? string|string[] One column or several. By default it is the metric's.
---@param x? string The column that they run along. By default it is `total_steps`.
---@param band? string A kind of band, as in `plot.lines`.
---@return plot.Chart
function Comparison:curves(column, x, band)
  local settings = self.settings
  types.check(column or "", "string|string[]", "curves: the column")
  local chart, missing = charts.curves(self, column or settings.curve, x or settings.x, band or settings.band)
  if chart then return chart end
  if not self.groups[1].mean then fail("compare: no group has a score, and so none has a curve") end
  local _, known = metrics_reader.metrics(self.groups[1].runs[1].path .. "/metrics.csv")
  x = x or settings.x
  local wanted = x and not tables.find(known, x) and x or (column or settings.curve) and missing or self.metric.name
  return fail("compare: the runs log no %s; %s", wanted, text.suggest(wanted, known))
end

--- Writes the tables and the plots into a folder, and returns them as parts of a page.
---@nodoc
---@param folder string
---@return string[]
function Comparison:write_parts(folder)
  for name, format in pairs { ["groups.csv"] = "csv", ["groups.md"] = "markdown", ["groups.tex"] = "latex" } do
    files.write(folder .. "/" .. name, self:table(format))
  end
  local cells = wording.cells(self)
  local first = table.move(cells, 1, MOST_ROWS_PRINTED + 1, 1, {})
  local parts = {
    page.table(first, function(_, index) return index == 1 and self.groups[2] end),
    #cells > #first and page.folded(("All %d groups"):format(#self.groups), page.table(cells)) or "",
    page.paragraphs(wording.notes(self)),
  }
  files.make_folder(folder .. "/plots")
  for _, entry in ipairs(charts.all(self)) do
    local stem = folder .. "/plots/" .. entry.name
    entry.chart:save(stem)
    if self.settings.figures then plot.convert(stem .. ".svg", stem .. "." .. self.settings.figures) end
    parts[#parts + 1] = page.figure(entry.chart:svg())
  end
  local started = tables.filter(self.runs, function(record) return record.options.experiment end)
  local shared = tables.merge(started[1].options)
  for _, key in ipairs(tables.join(groups.differing(tables.pluck(started, "options")), { "file_version" })) do
    shared[key] = nil
  end
  return tables.join(parts, { page.folded("Options that all the runs share", page.options(shared)) })
end

--- Writes the tables, the plots and `report.html`. The folder must be new, or hold an earlier comparison.
---@param out? Path by default `runs/<N>-compare`
---@return string path
function Comparison:save(out)
  if out and not files.kind(types.check(out, "Path", "compare: out") .. "/compare.json") then guards.check_free(out) end
  self.path = out or numbered.make("runs", "compare")
  files.make_folder(self.path)
  local request =
    { format_version = guards.FORMAT, folders = self.folders or {}, options = tables.merge(self.settings) }
  request.options.out = nil
  files.write(self.path .. "/compare.json", json.encode(configs.plain(request), true) .. "\n")
  local rows, columns = records.summary(self.runs, self.keys, self.metric, self.policy)
  csv.write(self.path .. "/summary.csv", rows, { columns = columns })
  local title = ("Comparison of %d run%s"):format(#self.runs, self.runs[2] and "s" or "")
  page.write(self.path .. "/report.html", title, wording.verdict(self), self:write_parts(self.path))
  return self.path
end

--- The table of the best groups, and the notes to it.
---@nodoc
---@return string
function Comparison:overview()
  local rest = #self.groups - MOST_ROWS_PRINTED
  return tabular.text(table.move(wording.cells(self), 1, MOST_ROWS_PRINTED + 1, 1, {}))
    .. (rest > 0 and ("... and %d more in groups.csv\n\n"):format(rest) or "\n")
    .. table.concat(wording.notes(self), "\n")
end

---@package
function Comparison:__tostring()
  return table.concat({ self:overview(), self:verdict(), self.path and "comparison folder: " .. self.path }, "\n\n")
end

return Comparison
