--- Comparing runs, in groups by the options that differ.
local Comparison = require "sojourn.run.compare.comparison"
local fail = require "sojourn.core.fail"
local files = require "sojourn.core.files"
local guards = require "sojourn.run.guards"
local json = require "sojourn.core.json"
local options = require "sojourn.core.options"
local records = require "sojourn.run.compare.records"
local settings = require "sojourn.run.settings"
local sojourn = require "sojourn"
local sweeps = require "sojourn.run.sweep.folder"
local tables = require "sojourn.core.tables"
local types = require "sojourn.core.types"

---@class sojourn.run
local run = {}

---@class run.compare.options
---@field reference? string|table The group that the others are paired with: its options, such as `lr=0.001`, or the
--- folder of one of its runs. By default it is the best.
---@field metric? string What the runs are compared on, if not the headline metric.
---@field direction? "lower"|"higher" Which is better, for that metric.
---@field by? string[] The options to group by. By default, those that differ.
---@field policy? string Whose scores are compared. Default: "learned".
---@field curve? string The column of `metrics.csv` that the curves show, if not the metric's.
---@field x? string The column that they run along. By default it is `total_steps`.
---@field out? Path The folder to write the tables, the plots and the report to.
local SCHEMA = options.annotated(..., "run.compare.options")

--- Groups runs by the options that differ, and compares the groups. It writes nothing unless `out` is given.
---
---     local comparison = sojourn.run.compare({ "runs" }, { reference = "lr=0.001" })
---     print(comparison:table "markdown", comparison:curves())
---@param paths Path|any[] runs, sweeps, and folders that hold them; as paths, or as what `train` and `sweep` return
---@param given? run.compare.options
---@return run.Comparison
function run.compare(paths, given)
  local rest = settings.flatten(given)
  local chosen = settings.take(rest, SCHEMA, "compare")
  options.resolve(SCHEMA, rest, "compare")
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

--- Makes a saved comparison again, from the folders and the options that it was made with.
---@param path string
---@return run.Comparison
local function compare_again(path)
  local file = path .. "/compare.json"
  local request, problem = json.decode(files.read(file))
  if type(request) ~= "table" or type(request.options) ~= "table" then
    fail("%s: %s", file, problem or "it has no options")
  end
  guards.check_format(path, tonumber(request.format_version) or 0)
  return run.compare(request.folders, tables.merge(request.options, { out = path }))
end

--- Draws the report of a run, a sweep or a comparison again, also while its runs are going.
---@param path Path
---@return run.Run|run.Sweep|run.Comparison
function run.report(path)
  if files.kind(types.check(path, "Path", "report: the folder") .. "/compare.json") then return compare_again(path) end
  local opened = (sweeps.is_sweep(path) and sojourn.run.open_sweep or sojourn.run.open)(path)
  opened:report()
  return opened
end

return run
