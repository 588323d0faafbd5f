--- One run of a sweep. A job is plain data and leaves its outcome in files, so any process that sees the folder can
--- do it, and any other can tell how it went.
local files = require "sojourn.core.files"
local folder = require "sojourn.run.sweep.folder"
local json = require "sojourn.core.json"
local tables = require "sojourn.core.tables"
local training = require "sojourn.run.training"

---@class sweep.Job
---@field name string of its run folder, within the sweep's
---@field experiment string
---@field options table
---@field out string its run folder
---@field log string where its output goes
---@field outcome string the file that holds "finished", or else why it failed

local job = {}

local FINISHED = "finished\n"

---@param task sweep.Job
---@return "finished"|"failed"|"unfinished"
---@return string? reason
function job.state(task)
  local outcome = files.kind(task.outcome) and files.read(task.outcome)
  if outcome == FINISHED and files.kind(task.out .. "/config.json") then return "finished" end
  if outcome and outcome ~= FINISHED then return "failed", (outcome:gsub("\n$", "")) end
  return "unfinished"
end

---@param task sweep.Job
---@param reason string
function job.record_failure(task, reason) files.write(task.outcome, "error: " .. reason .. "\n") end

--- Forgets how an earlier try ended.
---@param task sweep.Job
function job.reopen(task) os.remove(task.outcome) end

--- Removes a link, and not what it points to.
---@param path string
local function remove(path)
  if os.remove(path) then return end
  for _, name in ipairs(files.list(path)) do
    remove(path .. "/" .. name)
  end
  assert(os.remove(path))
end

---@param task sweep.Job
---@param controls table
local function train_or_resume(task, controls)
  if files.kind(task.out .. "/metrics.csv") then return training.resume(task.out, controls) end
  if files.kind(task.out) then -- it was stopped before its first iteration, so it holds no work
    local _ <close> = folder.hold(task.out)
    remove(task.out)
  end
  return training.train(task.experiment, tables.merge(task.options, controls, { out = task.out }))
end

--- Does a job in this process, going on from its last checkpoint if it has one. A failure is recorded, not raised.
---@param task sweep.Job
---@param threads integer
---@return boolean finished
function job.run(task, threads)
  local finished, problem = pcall(train_or_resume, task, { threads = threads })
  if problem == "interrupted" then error(problem, 0) end
  if finished then
    files.write(task.outcome, FINISHED)
  else
    io.stderr:write(tostring(problem), "\n")
    job.record_failure(task, tostring(problem))
  end
  return finished
end

--- Lua code that does a job, for `sojourn -e`.
---@param task sweep.Job
---@param threads integer
---@return string
function job.code(task, threads)
  local code = 'require "sojourn"; require("sojourn.run.sweep.job").run(require("sojourn.core.json").decode(%q), %d)'
  return code:format(json.encode(task), threads)
end

return job
