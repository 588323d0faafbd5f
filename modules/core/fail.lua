local user_position = require "sojourn.core.position"

--- Raises an error that is placed at the user's line, not ours.
---@param format string
---@param ... any
---@return any # never; but `value or fail(...)` has the type of the value
return function(format, ...) return error(user_position() .. format:format(...), 0) end
