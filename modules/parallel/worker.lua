--- What runs in a worker's own Lua state.
local class = require "sojourn.core.class"
local message = require "sojourn.parallel.message"
local native = require "sojourn.parallel.native"
local tensor = require "sojourn.tensor"
local types = require "sojourn.core.types"

--- The first argument of the function that workers run.
---@public
---@class parallel.Worker
---@field index integer Which worker this is, from 1 to `count`.
---@field count integer The number of workers.
local Worker = class.define "parallel.Worker"

--- Waits until every worker that is still running has come here, or one has called `stop`.
---@return boolean go_on false after a stop
function Worker:barrier()
  native.barrier()
  return not native.stopped()
end

--- Asks all the workers to return soon. From now on no barrier holds anyone.
function Worker:stop() native.stop() end

--- Whether any worker has called `stop`.
---@return boolean
function Worker:stopped() return native.stopped() end

local unlocking = setmetatable({}, { __close = function() native.unlock() end })

--- Calls `body` while no other worker is inside `locked`, and returns its results.
---@param body function
---@param ... any its arguments
---@return any ...
function Worker:locked(body, ...)
  types.check(body, "function", "locked: the body")
  native.lock()
  local _ <close> = unlocking
  return body(...)
end

---@param worker parallel.Worker
local function run_job(worker)
  local job = message.decode(native.receive())
  package.path, package.cpath = job.path, job.cpath
  local result = job.body(worker, table.unpack(job.arguments, 1, job.arguments.n))
  native.reply(message.encode({ result }, "the result"))
end

local serving = { is_serving = false }

---@param index integer
---@param count integer
function serving.serve(index, count)
  serving.is_serving = true
  tensor.set_grad_enabled(true)
  run_job(setmetatable({ index = index, count = count }, Worker))
  collectgarbage() -- or an idle worker would keep the caller's tensors alive
end

return serving
