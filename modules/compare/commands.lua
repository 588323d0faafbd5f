--- Comparing runs, in groups by the options that differ.
local Comparison = require "sojourn.compare.comparison"
local files = require "sojourn.core.files"
local limits = require "sojourn.stats.limits"
local options = require "sojourn.core.options"
local records = require "sojourn.compare.records"
local tables = require "sojourn.core.tables"
local types = require "sojourn.core.types"

---@class sojourn.run
local run = {}

---@class run.compare.options
---@field reference? string|table The group that the others are paired with: its options, such as `lr=0.001`, or the
--- folder of one of its runs. By default it is the best.
---@field metric? string What the runs are compared on, if not the headline metric.
---@field direction? "lower"|"higher" Which is better, for that metric.
---@field at_most? table<string, number> Limits to rank by, beside each run's own; `at_most.METRIC=VALUE` in a command.
---@field at_least? table<string, number> Limits of the same kind, from below.
---@field by? string[] The options to group by. By default, those that differ.
---@field policy? string Whose scores are compared. Default: "learned".
---@field curve? string[]|string The column of `metrics.csv` that the curves show, or several as in [a,b]. By default
--- it is the metric's.
---@field x? string The column that they run along. By default it is `total_steps`.
---@field band? "interval"|"standard_error"|"deviation"|"range"|"quartiles"|"none" How the seeds of a curve are summed
--- up. By default it is the 95% interval of the mean, but the range if there are fewer than five.
---@field marks? number[] The places along the curves that get an upright line, such as those of task switches.
---@field figures? "pdf"|"png" Writes each plot in this format too.
---@field out? Path The folder to write the tables, the plots and the report to.
local SCHEMA = options.annotated(..., "run.compare.options")

--- Groups runs by the options that differ, and compares the groups. It writes nothing unless `out` is given.
---
---     for _, lr in ipairs { 0.001, 0.01 } do sojourn.run.train("ppo", { env = "bandit", iterations = 2, lr = lr }) end
---     local comparison = sojourn.run.compare({ "runs" }, { reference = "lr=0.001" })
---     print(comparison:table "markdown", comparison:curves())
---@param paths Path|any[] runs, sweeps, and folders that hold them; as paths, or as what `train` and `sweep` return
---@param given? run.compare.options
---@return run.Comparison
function run.compare(paths, given)
  local rest = tables.merge(types.check(given or {}, "table", "compare: the options"))
  for key, bound in pairs(given or {}) do
    local side, name = limits.read_key(key)
    if side and name then
      rest[side] = tables.merge(
        rest[side],
        { [name] = options.read({ name = key, type = "number", help = "" }, bound, "compare") }
      )
      rest[key] = nil
    end
  end
  local chosen = options.read_all(SCHEMA, rest, "compare")
  local function path_of(item)
    return types.check(type(item) == "table" and item.path or item, "Path", "compare: a folder")
  end
  paths = tables.map(tables.is_list(paths) and paths --[[@as any[] ]] or { paths or false }, path_of)
  local runs = records.find(paths)
  for _, key in ipairs(chosen.by or {}) do
    records.expect(runs, "option", key, function(record) return tables.sorted_keys(record.options) end)
  end
  local comparison = Comparison(runs, chosen)
  comparison.folders = tables.map(paths, files.absolute)
  if chosen.curve or chosen.x then comparison:curves() end -- fails if they name no column
  if chosen.out then comparison:save(chosen.out) end
  return comparison
end

return run
