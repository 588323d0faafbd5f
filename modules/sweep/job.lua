--- One run of a sweep. A job is plain data and leaves its outcome in files, so any process that sees the folder can
--- do it, and any other can tell how it went.
local attempt = require "sojourn.core.attempt"
local files = require "sojourn.core.files"
local folder = require "sojourn.folder.sweep"
local json = require "sojourn.core.json"
local resuming = require "sojourn.experiment.commands.resume"
local tables = require "sojourn.core.tables"
local training = require "sojourn.experiment.commands.train"

local job = {}

---@param task sweep.Job
---@param reason string
function job.record_failure(task, reason) files.write(task.outcome, "error: " .. reason .. "\n") end

--- Forgets how an earlier try ended.
---@param task sweep.Job
function job.reopen(task) os.remove(task.outcome) end

---@param task sweep.Job
---@param controls table
local function train_or_resume(task, controls)
  -- The process of a sweep that was killed may still be saving its last checkpoint.
  if files.kind(task.out) then files.lock(task.out, true):close() end
  if files.kind(task.out .. "/config.json") then return resuming.resume(task.out, controls) end
  return training.train(task.experiment, tables.merge(task.options, controls, { out = task.out }))
end

--- Does a job in this process, going on from its last checkpoint if it has one. A failure is recorded, not raised.
---@param task sweep.Job
---@param threads integer
---@return boolean finished
function job.run(task, threads)
  local finished, problem = attempt(train_or_resume, task, { threads = threads })
  if finished then
    files.write(task.outcome, folder.FINISHED, true)
  else
    io.stderr:write(problem, "\n")
    job.record_failure(task, problem)
  end
  return finished
end

--- Lua code that does a job, for `sojourn -e`.
---@param task sweep.Job
---@param threads integer
---@return string
function job.code(task, threads)
  local code = 'require "sojourn"; require("sojourn.sweep.job").run(require("sojourn.core.json").decode(%q), %d)'
  return code:format(json.encode(task), threads)
end

return job
