local graph = require "sojourn.store.graph"
local random = require "sojourn.random"
local tensor = require "sojourn.tensor"

--- A deep copy that keeps shared references shared. Functions, and objects whose class is `__constant`, are not copied.
---@generic T
---@param original T
---@param kept? any[] more objects to leave uncopied
---@param copies? table<any, any> what stands for some objects already
---@return T
return function(original, kept, copies)
  local waiting = {}
  copies = copies or {}
  for _, object in ipairs(kept or {}) do
    copies[object] = object
  end
  local function copy_of(value)
    if not graph.is_object(value) then return value end
    if copies[value] or graph.kind(value) == "fixed" then return copies[value] or value end
    if tensor.is_tensor(value) then
      copies[value] = value:detach():clone():requires_grad_(value.requires_grad and value.is_leaf)
    elseif type(value) == "table" then
      copies[value], waiting[#waiting + 1] = {}, value
    else
      copies[value] = random.is_stream(value) and value:clone() or value
    end
    return copies[value]
  end

  local result = copy_of(original)
  while #waiting > 0 do -- no recursion: a linked list may be long
    local source = table.remove(waiting)
    for key, value in next, source do
      copies[source][copy_of(key)] = copy_of(value)
    end
    setmetatable(copies[source], getmetatable(source))
  end
  return result
end
