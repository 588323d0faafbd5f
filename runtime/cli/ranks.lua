--- A command under `mpirun`.
local native = require "sojourn.parallel.ranks.native"
local process = require "sojourn.system.process"
local system = require "sojourn.system"

local ranks = {}

local RANK, SIZE = native.identity()
local SHARED = { run = true, resume = true, sweep = true }

--- A fault in the command line is the same on every rank. The others wait this long, so that it is told once.
local SECONDS_FOR_THE_FIRST = 2

--- Runs a script or a shared command on every rank, and any other command on the first alone.
---@param command? string nil for a script
---@param action fun(): integer?
---@return integer? status
function ranks.perform(command, action)
  -- A script that leaves early would keep the others waiting. After a failure, mpirun ends them itself.
  local exit = os.exit
  rawset(os, "exit", function(status, close)
    if status == nil or status == true or status == 0 then native.finish() end
    exit(status, close)
  end)
  local status = (RANK == 1 or not command or SHARED[command]) and action() or nil
  native.finish()
  return status
end

--- Says why this rank has failed, and ends them all.
---@param message string
---@param status integer
---@param is_common boolean whether the first rank is likely to fail in the same way
---@return boolean told false if this process is no rank after all
function ranks.give_up(message, status, is_common)
  if SIZE == 1 then return false end
  if is_common and RANK > 1 and not system.received_signal() then pcall(process.sleep, SECONDS_FOR_THE_FIRST) end
  -- When one rank fails, mpirun signals the rest. They have nothing to add.
  if RANK == 1 or not system.received_signal() then
    io.stderr:write(("sojourn: rank %d of %d: %s\n"):format(RANK, SIZE, message))
  end
  native.abort(status)
  return true
end

return ranks
