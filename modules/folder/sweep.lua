--- A sweep's folder, and the plan that its `sweep.json` holds.
local attempt = require "sojourn.core.attempt"
local fail = require "sojourn.core.fail"
local files = require "sojourn.core.files"
local folders = require "sojourn.folder.run"
local guards = require "sojourn.folder.guards"
local json = require "sojourn.core.json"
local numbered = require "sojourn.folder.numbered"
local tables = require "sojourn.core.tables"
local types = require "sojourn.core.types"

---@class sweep.Plan
---@field format_version integer
---@field name string the experiment's
---@field experiment string a shipped name, or a file
---@field runs table[] the options of each
---@field judging table `metric`, `direction`, `reference` and `fresh_seeds`, as they were given
---@field winner? integer the first of the runs that won
---@field fresh_seeds? integer[] with which those options are trained again

---@class sweep.Job
---@field name string of its run folder, within the sweep's
---@field experiment string
---@field options table
---@field out string its run folder
---@field log string where its output goes
---@field outcome string the file that holds "finished", or else why it failed

local folder = {}

---@param path string
---@return boolean
function folder.is_sweep(path) return files.kind(path .. "/sweep.json") == "file" end

---@param path string
---@return sweep.Plan
function folder.read(path)
  local file = path .. "/sweep.json"
  if not folder.is_sweep(path) then fail("%s is not a sweep's folder: it has no sweep.json", path) end
  local plan, problem = json.decode(files.read(file))
  if type(plan) ~= "table" then fail("%s: %s", file, problem or "it holds no plan") end
  guards.check_format(path, types.check(plan.format_version, "integer", file .. ": format_version"))
  for name, kind in pairs { name = "string", experiment = "string", runs = "table[]", judging = "table" } do
    types.check(plan[name], kind, ("%s: %s"):format(file, name))
  end
  if plan.fresh_seeds then
    types.check(plan.fresh_seeds, "integer[]", file .. ": fresh_seeds")
    types.check(plan.runs[plan.winner or false], "table", file .. ": the winner's run")
  end
  return plan
end

---@param path string
---@param plan sweep.Plan
function folder.write(path, plan) files.write(path .. "/sweep.json", json.encode(plan, true) .. "\n", true) end

---@param path string
---@param plan sweep.Plan
---@param name string
---@param options table
---@return sweep.Job
local function job_of(path, plan, name, options)
  local stem = path .. "/logs/" .. name:match("[^/]*$")
  return {
    name = name,
    experiment = plan.experiment,
    options = options,
    out = path .. "/" .. name,
    log = stem .. ".log",
    outcome = stem .. ".outcome",
  }
end

---@param path string
---@param plan sweep.Plan
---@return sweep.Job[]
function folder.jobs(path, plan)
  return tables.map(plan.runs, function(options, number) return job_of(path, plan, "runs/" .. number, options) end)
end

--- The winner's runs on seeds that had no part in choosing it. They get test inputs of their own too.
---@param path string
---@param plan sweep.Plan
---@return sweep.Job[]
function folder.fresh_jobs(path, plan)
  return tables.map(plan.fresh_seeds or {}, function(seed)
    local options = tables.merge(plan.runs[plan.winner], { seed = seed })
    options["eval.seed"] = options["eval.seed"] and seed
    return job_of(path, plan, ("fresh/%d-seed%d"):format(plan.winner, seed), options)
  end)
end

folder.FINISHED = "finished\n"

---@param task sweep.Job
---@return "finished"|"failed"|"unfinished"
---@return string? reason
function folder.state_of(task)
  local outcome = files.kind(task.outcome) and files.read(task.outcome)
  if outcome == folder.FINISHED and files.kind(task.out .. "/config.json") then return "finished" end
  if outcome and outcome ~= folder.FINISHED then return "failed", (outcome:gsub("\n$", "")) end
  return "unfinished"
end

--- A script or an input that is no longer what the sweep's runs had.
---@param path string
---@param plan sweep.Plan
---@return string?
local function changed_file(path, plan)
  local digests = {}
  for _, task in ipairs(folder.jobs(path, plan)) do
    local own = files.kind(task.out .. "/config.json") and folders.open(task.out).config.digests or {}
    for file, digest in pairs(own) do
      if digest ~= (digests[file] or digest) then return file end
      digests[file] = digest
    end
  end
  return (guards.changed_input(digests))
end

--- Whether `plan` has all the runs of `stored`, in the same places.
---@param plan sweep.Plan
---@param stored sweep.Plan
---@return boolean
local function extends(plan, stored)
  return plan.experiment == stored.experiment
    and tables.equal(table.move(plan.runs, 1, #stored.runs, 1, {}), stored.runs)
end

--- The folder for a plan: `out`, or the newest under `runs` with the same plan and the same files, or a new one.
---@param plan sweep.Plan
---@param out? string
---@return string path
function folder.choose(plan, out)
  if out and folder.is_sweep(out) then
    local stored = folder.read(out)
    if not extends(plan, stored) then
      fail("%s holds another sweep, and is never overwritten; choose another out", out)
    end
    local changed = changed_file(out, stored)
    if changed then
      fail("%s has changed since the sweep in %s began; put it back, or choose another out", changed, out)
    end
  elseif out then
    guards.check_free(out)
    files.make_folder(out)
  end
  if out then return out:match("^(.-[^/])/*$") or out end
  for _, name in ipairs(numbered.list("runs")) do
    local path = "runs/" .. name
    local readable, stored = attempt(folder.read, path)
    if readable and #stored.runs == #plan.runs and extends(plan, stored) and not changed_file(path, stored) then
      return path
    end
  end
  return numbered.make("runs", plan.name .. "-sweep")
end

return folder
