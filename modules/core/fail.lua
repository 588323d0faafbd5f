local system = require "sojourn.system"

--- Raises an error that is placed at the user's line, not ours.
---@param format string
---@param ... any
return function(format, ...)
  error(system.user_position() .. format:format(...), 0)
end
