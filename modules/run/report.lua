--- Drawing a report again, whichever kind of folder it is in.
local comparing = require "sojourn.compare.commands"
local fail = require "sojourn.core.fail"
local files = require "sojourn.core.files"
local folders = require "sojourn.folder.run"
local guards = require "sojourn.folder.guards"
local json = require "sojourn.core.json"
local sweep_folder = require "sojourn.folder.sweep"
local sweeping = require "sojourn.sweep.commands"
local tables = require "sojourn.core.tables"
local types = require "sojourn.core.types"

---@class sojourn.run
local run = {}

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
  return comparing.compare(request.folders, tables.merge(request.options, { out = path }))
end

--- Draws the report of a run, a sweep or a comparison again, also while its runs are going.
---@param path Path
---@return run.Run|run.Sweep|run.Comparison
function run.report(path)
  if files.kind(types.check(path, "Path", "report: the folder") .. "/compare.json") then return compare_again(path) end
  local opened = (sweep_folder.is_sweep(path) and sweeping.open_sweep or folders.open)(path)
  opened:report()
  return opened
end

return run
