--- Hands jobs to processes as they come free: on this machine, and under `mpirun` on the other ranks too.
---
--- A rank has a slot for each job that it may run at a time. For a free slot it sends the first rank the number of the
--- job that has ended there, or 0 at the start. The answer is the number of the next job, or 0, which closes the slot.
local Processes = require "sojourn.sweep.processes"
local native = require "sojourn.parallel.ranks.native"
local sharing = require "sojourn.parallel.shared_training"
local tables = require "sojourn.core.tables"

local dispatch = {}

local LEADER, NONE = 1, 0

--- On the first rank. Returns when every job has an outcome.
---@param tasks sweep.Job[]
---@param limits { jobs: integer, threads: integer } of each rank
---@param ended fun(task: sweep.Job)
function dispatch.lead(tasks, limits, ended)
  sharing.from_leader { tasks = tasks, limits = limits }
  local own <close> = Processes(limits.threads)
  local handed, open_slots = 0, (sharing.size - 1) * limits.jobs
  while handed < #tasks or own.count > 0 or open_slots > 0 do
    while handed < #tasks and own.count < limits.jobs do
      handed = handed + 1
      own:start(tasks[handed])
    end
    for _, task in ipairs(own:collect()) do
      ended(task)
    end
    while open_slots > 0 do
      local rank, number = native.poll()
      if not rank then break end
      local following = handed < #tasks and handed + 1 or NONE
      native.send(rank, following)
      handed, open_slots = math.max(handed, following), open_slots - (following == NONE and 1 or 0)
      if number ~= NONE then ended(tasks[number]) end
    end
  end
end

---@param tasks sweep.Job[]
---@param limits { jobs: integer, threads: integer }
local function serve_round(tasks, limits)
  local own <close> = Processes(limits.threads)
  local open_slots = limits.jobs
  for _ = 1, open_slots do
    native.send(LEADER, NONE)
  end
  while open_slots > 0 do
    local _, number = native.poll()
    if number == NONE then
      open_slots = open_slots - 1
    elseif number then
      own:start(tasks[number])
    end
    for _, task in ipairs(own:collect()) do
      native.send(LEADER, tables.find(tasks, task) or NONE)
    end
  end
end

--- On every other rank. Does jobs until it is dismissed.
---@return string path of the sweep's folder
function dispatch.serve()
  while true do
    local order = sharing.from_leader {}
    if order.path then return order.path end
    serve_round(order.tasks, order.limits)
  end
end

--- On the first rank, once the sweep's folder is complete.
---@param path string
function dispatch.dismiss(path) sharing.from_leader { path = path } end

return dispatch
