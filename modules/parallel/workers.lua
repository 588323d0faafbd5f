--- Starting workers, and what they share.
local class = require "sojourn.core.class"
local fail = require "sojourn.core.fail"
local graph = require "sojourn.store.graph"
local message = require "sojourn.parallel.message"
local native = require "sojourn.parallel.native"
local tensor = require "sojourn.tensor"
local types = require "sojourn.core.types"

---@class sojourn.parallel
local parallel = {}

local MOST_WORKERS = 256

--- `parallel.Workers(count)` starts threads, each with a Lua state of its own that lasts from one `run` to the next.
--- They end on `close`, or when collected. An experiment may keep them on `self`; their states are not checkpointed.
---@class parallel.Workers
---@field count integer The number of workers.
---@field package team any
---@overload fun(count: Count): parallel.Workers
local Workers = class.define "parallel.Workers"
parallel.Workers, Workers.__constant = Workers, true

---@package
function Workers:init(count)
  self.count = types.check(count, "Count", "the number of workers")
  if self.count > MOST_WORKERS then fail("there can be at most %d workers, got %d", MOST_WORKERS, self.count) end
  self.team = native.start(self.count)
end

--- Calls `body(worker, ...)` in every worker at once, and waits for them. Each gets a copy of the arguments and of the
--- local variables that `body` uses, but tensors are shared, also those within networks and optimizers. An error in one
--- worker stops them all, and is raised here with that worker's traceback.
---@param body fun(worker: parallel.Worker, ...: any): any
---@param ... any
---@return any[] results what each worker returned
function Workers:run(body, ...)
  if not self.team then fail("run: these workers have been closed") end
  types.check(body, "function", "run: the body")
  local job = { body = body, arguments = table.pack(...), path = package.path, cpath = package.cpath }
  local replies, culprit, problem = self.team:run(message.encode(job, "an argument"))
  if not replies then error(("worker %d: %s"):format(culprit, problem ~= "" and problem or "out of memory"), 0) end
  local results = {}
  for index, reply in ipairs(replies) do
    results[index] = message.decode(reply[1], reply[2])[1]
  end
  return results
end

--- Ends the threads. Workers that are declared `<close>` do it by themselves.
function Workers:close()
  if self.team then self.team:close() end
  self.team = nil
end

Workers.__close = Workers.close

---@package
function Workers:__tostring() return ("%d workers%s"):format(self.count, self.team and "" or ", closed") end

--- Starts `count` workers for one `run`.
---@param count Count
---@param body fun(worker: parallel.Worker, ...: any): any
---@param ... any
---@return any[] results
function parallel.run(count, body, ...)
  local workers <close> = Workers(count)
  return workers:run(body, ...)
end

--- Adds to a counter in one indivisible step, so that no worker's share is lost.
---@param counter Tensor int64, of one element
---@param amount? integer 1 unless given; 0 reads the counter
---@return integer sum
function parallel.increment(counter, amount) return native.increment(counter, amount) end

--- Declares that workers will read and write the tensors within `value` at the same time and on purpose (Niu and
--- others, 2011). ThreadSanitizer then lets those races pass and reports all others. Other builds need no declaration.
---@generic T
---@param value T a tensor, a network, an optimizer or any table
---@return T value
function parallel.lock_free(value)
  for _, object in ipairs((graph.walk { value })) do
    if tensor.is_tensor(object) then native.lock_free(object) end
  end
  return value
end

return parallel
