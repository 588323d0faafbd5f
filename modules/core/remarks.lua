--- What a user should know although it is no error, such as a column that a reader passed over. A command gathers
--- these for its run's notes; with nobody listening they go to stderr.
local tables = require "sojourn.core.tables"

local remarks = {}

--- The lists that are gathering, from the outermost.
---@type string[][]
local listeners = {}

--- What has gone to stderr.
---@type table<string, true>
local printed = {}

--- Says something, once to each listener.
---@param format string of a whole sentence
---@param ... any
function remarks.add(format, ...)
  local remark = format:format(...)
  if #listeners == 0 and not printed[remark] then
    printed[remark] = true
    io.stderr:write(remark, "\n")
  end
  for _, heard in ipairs(listeners) do
    if not tables.find(heard, remark) then heard[#heard + 1] = remark end
  end
end

local Listener = {}

function Listener:__close() table.remove(listeners, tables.find(listeners, self) or #listeners + 1) end

--- A list that gathers every remark until it is closed: `local heard <close> = remarks.listen()`.
---@return string[]
function remarks.listen()
  listeners[#listeners + 1] = setmetatable({}, Listener)
  return listeners[#listeners]
end

return remarks
