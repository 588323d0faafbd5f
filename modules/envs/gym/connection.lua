--- A Python process that steps Gymnasium envs. One serves all the envs of a Lua state that name that Python.
local class = require "sojourn.core.class"
local fail = require "sojourn.core.fail"
local process = require "sojourn.system.process"
local scripts = require "sojourn.core.scripts"
local wire = require "sojourn.store.wire"

--- Makes a package of the files that follow as arguments, so that the user need install nothing but Gymnasium. Ctrl-C
--- is left to Sojourn, which may want to finish its iteration. The socket is descriptor 3.
local START = [[
import signal, sys, types
signal.signal(signal.SIGINT, signal.SIG_IGN)
if sys.version_info < (3, 10):
    sys.exit(91)
try:
    import gymnasium
except ModuleNotFoundError:
    sys.exit(90)
if not hasattr(gymnasium.Env, "has_wrapper_attr"):
    sys.exit(91)
sys.modules["_sojourn"] = types.ModuleType("_sojourn")
for name, source in zip(("_wire", "_spaces", "_server"), sys.argv[1:]):
    module = sys.modules["_sojourn." + name] = types.ModuleType("_sojourn." + name)
    module.__package__ = "_sojourn"
    exec(compile(source, "<sojourn>", "exec"), module.__dict__)
del sys.argv[1:]
module.serve(3)
]]

--- By the status with which that ends.
local CANNOT_START = {
  [90] = "%s has no Gymnasium; install it there, or name another Python with python=PATH",
  [91] = "%s is too old, or its Gymnasium is: they must be at least Python 3.10 and Gymnasium 1.1",
  [127] = "cannot run %s; name the Python that has your env with python=PATH",
}

---@class gym.Connection
---@field python string
---@field batches integer Those that have been numbered.
---@field dropped integer[] The batches that Python may close.
---@field package process? system.Process Nil once it has ended.
---@overload fun(python: string): gym.Connection
local Connection = class.define "gym.Connection"
Connection.__constant = true

--- The next message. After a failure or Ctrl-C the two sides would be out of step, so Python is ended.
---@param self gym.Connection
---@param request? table to send first
---@return table
local function exchange(self, request)
  local python, reply = assert(self.process), nil
  self.process = nil
  local _ <close> = setmetatable({}, { __close = function() local _ <close> = not reply and python end })
  if request then python:send(wire.encode(request)) end
  reply = wire.decode(function(bytes) return python:receive(bytes) end)
  if reply then
    self.process = python
    return reply
  end
  local status, signal = python:hang_up()
  if not request and CANNOT_START[status] then fail(CANNOT_START[status], self.python) end
  local cause = signal and "was killed: " .. signal or "ended with the status " .. status
  return fail("the env's Python process, %s, %s", self.python, cause)
end

function Connection:init(python)
  scripts.refuse_stored_program(python)
  local words = { python, "-B", "-c", START }
  for _, name in ipairs { "_wire", "_spaces", "_server" } do
    words[#words + 1] = require("sojourn.envs.gym." .. name)
  end
  self.python, self.batches, self.dropped, self.process = python, 0, {}, process.connect(words)
  exchange(self)
end

---@return boolean
function Connection:is_open() return self.process ~= nil end

--- Sends a request, and waits for its reply.
---@param request table
---@return table
function Connection:ask(request)
  request.dropped, self.dropped = self.dropped, {}
  return exchange(self, request)
end

---@type table<string, gym.Connection>
local by_python = {}

--- The connection to a Python, which is started if it is not running.
---@param python string
---@return gym.Connection
return function(python)
  if not (by_python[python] and by_python[python]:is_open()) then by_python[python] = Connection(python) end
  return by_python[python]
end
