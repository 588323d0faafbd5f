--- Serves the Python package, which starts one process for each env or policy. A request names a method of that.
local explain = require("sojourn.cli").explain
local files = require "sojourn.core.files"
local system = require "sojourn.system"
local wire = require "sojourn.store.wire"

--- Goes up when a request or a reply changes. python/sojourn/_process.py has it too.
local PROTOCOL = 1

--- Answers until the requests end.
---@param reading integer a file descriptor
---@param writing integer
return function(reading, writing)
  local requests <close> = files.open("/dev/fd/" .. reading, "rb")
  local replies <close> = files.open("/dev/fd/" .. writing, "wb")
  local served
  local function answer(request)
    if request.method ~= "open" then return wire.encode(served[request.method](served, request)) end
    if request.protocol ~= PROTOCOL then
      error("this executable and the Python package are of different versions", 0)
    end
    served = require("sojourn.python." .. request.kind)(request)
    return wire.encode(served:describe())
  end
  system.threads(1)
  for request in wire.decode, function(bytes) return requests:read(bytes) end do
    local succeeded, reply = xpcall(answer, explain, request)
    if not succeeded then
      reply =
        wire.encode { problem = require("sojourn.core.text").valid(reply:gsub("%s*called from %(command line.*", "")) }
    end
    io.stdout:flush()
    replies:write(reply)
    replies:flush()
  end
end
