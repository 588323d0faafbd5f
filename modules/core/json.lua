---@meta

---@class sojourn.core.json
local json = {}

--- An empty table becomes a list. Numbers must be finite, and text UTF-8.
---@param value any
---@param pretty? boolean
---@return string
function json.encode(value, pretty) end

---@param text string
---@return any value
---@return string? problem
function json.decode(text) end

return json
