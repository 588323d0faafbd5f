--- The jobs that are running on this machine, each in a process of its own.
local class = require "sojourn.core.class"
local files = require "sojourn.core.files"
local folder = require "sojourn.folder.sweep"
local job = require "sojourn.sweep.job"
local process = require "sojourn.system.process"
local system = require "sojourn.system"

--- Closing it stops those that still run.
---@class sweep.Processes
---@field count integer
---@field package running table<sweep.Job, system.Process>
---@field package executable string
---@field package threads integer
---@overload fun(threads: integer): sweep.Processes
local Processes = class.define "sweep.Processes"

local SECONDS_BETWEEN_LOOKS = 0.002

function Processes:init(threads)
  self.running, self.count, self.threads, self.executable = {}, 0, threads, files.absolute("/proc/self/exe")
end

---@param task sweep.Job
function Processes:start(task)
  self.running[task] = process.start({ self.executable, "-e", job.code(task, self.threads) }, task.log)
  self.count = self.count + 1
end

--- Waits a moment, and returns the jobs that have ended since the last call. Each then has an outcome.
---@return sweep.Job[]
function Processes:collect()
  process.sleep(SECONDS_BETWEEN_LOOKS)
  if system.received_signal() then error("interrupted", 0) end
  local ended = {}
  for task, child in pairs(self.running) do
    local status, signal = child:status()
    if status then
      self.running[task], self.count, ended[#ended + 1] = nil, self.count - 1, task
      if folder.state_of(task) == "unfinished" then
        job.record_failure(
          task,
          signal and "its process died: " .. signal or "its process ended with status " .. status
        )
      end
    end
  end
  return ended
end

--- All are told to stop before any is waited for, so that they save their checkpoints side by side.
function Processes:__close()
  for _, child in pairs(self.running) do
    child:stop()
  end
  for _, child in pairs(self.running) do
    local _ <close> = child
  end
end

return Processes
