--- Does a sweep's jobs on this machine, each in a process of its own.
local files = require "sojourn.core.files"
local job = require "sojourn.run.sweep.job"
local process = require "sojourn.host.process"
local system = require "sojourn.system"
local tables = require "sojourn.core.tables"

local SECONDS_BETWEEN_LOOKS = 0.002

--- All are told to stop before any is waited for, so that they save their checkpoints side by side.
local Running = {
  __close = function(running)
    for _, child in pairs(running) do
      child:stop()
    end
    for _, child in pairs(running) do
      local _ <close> = child
    end
  end,
}

--- Returns when every job has an outcome.
---@param tasks sweep.Job[]
---@param limits { jobs: integer, threads: integer }
---@param ended fun(task: sweep.Job)
return function(tasks, limits, ended)
  local executable, waiting, count = files.absolute("/proc/self/exe"), tables.join(tasks), 0
  local running <close> = setmetatable({}, Running)
  while waiting[1] or count > 0 do
    while waiting[1] and count < limits.jobs do
      local task = table.remove(waiting, 1)
      running[task], count = process.start({ executable, "-e", job.code(task, limits.threads) }, task.log), count + 1
    end
    process.sleep(SECONDS_BETWEEN_LOOKS)
    if system.received_signal() then error("interrupted", 0) end
    for task, child in pairs(running) do
      local status, signal = child:status()
      if status then
        running[task], count = nil, count - 1
        if job.state(task) == "unfinished" then
          job.record_failure(
            task,
            signal and "its process died: " .. signal or "its process ended with status " .. status
          )
        end
        ended(task)
      end
    end
  end
end
