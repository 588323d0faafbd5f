local user_position = require "sojourn.core.position"

---@param succeeded boolean
---@param ... any
---@return boolean, any ...
local function conclude(succeeded, ...)
  if succeeded then return true, ... end
  local problem = ...
  if problem == "interrupted" then error(problem, 0) end
  local message, position = tostring(problem), user_position()
  return false, message:sub(1, #position) == position and message:sub(#position + 1) or message
end

--- As `pcall`, for code that goes on to report the failure in its own words. An interruption is raised again. The
--- problem comes as text, without the position that `fail` would give it a second time; any other position, such as
--- a line of the user's that the action called, stays.
---@param action function
---@param ... any
---@return boolean succeeded
---@return any ... the results, or the problem
return function(action, ...) return conclude(pcall(action, ...)) end
