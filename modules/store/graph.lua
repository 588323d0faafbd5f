--- The objects that a table reaches, in an order and under names that are the same in every process.
local random = require "sojourn.random"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"

local graph = {}

local LONGEST_PATH = 200

---@param value any
---@return boolean
function graph.is_object(value)
  local kind = type(value)
  return kind == "table" or kind == "userdata" or kind == "function" or kind == "thread"
end

--- How an object is saved. A "fixed" one is not: it must be there again when the snapshot is restored.
---@param object any
---@return "table"|"tensor"|"stream"|"stateful"|"fixed"
function graph.kind(object)
  local metatable = getmetatable(object)
  if type(object) == "table" then
    local is_class = rawget(object, "__index") ~= nil or rawget(object, "__constant")
    return (is_class or metatable and rawget(metatable, "__constant")) and "fixed" or "table"
  end
  if tensor.is_tensor(object) then return "tensor" end
  if random.is_stream(object) then return "stream" end
  local methods = type(object) == "userdata" and metatable and metatable.__index
  return type(methods) == "table" and methods.get_state and methods.set_state and "stateful" or "fixed"
end

---@param object table
---@return boolean
local function is_growing(object)
  local metatable = getmetatable(object)
  return type(metatable) == "table" and rawget(metatable, "__grows") == true
end

--- Breadth first, so that each object gets its shortest path, such as "optimizer.steps".
---@param root table
---@param contents_of? fun(object: table): table what to take for a table's contents
---@return any[] objects
---@return table<any, string> paths unique
---@return table<any, true> unnamed those under a key that is itself an object, whose paths differ between processes,
--- and the parts of an object that `__grows`
function graph.walk(root, contents_of)
  local objects, paths, taken, unnamed = { root }, { [root] = "" }, { [""] = true }, {}
  local function reach(object, parent, key)
    if not graph.is_object(object) or paths[object] then return end
    local step = graph.is_object(key) and "?" or tostring(key)
    local path = parent == root and step or paths[parent] .. "." .. step
    if #path > LONGEST_PATH or taken[path] or not utf8.len(path) or path:find("\0") then path = "#" .. #objects end
    while taken[path] do -- a key may look like such a number
      path = path .. "_"
    end
    objects[#objects + 1], paths[object], taken[path] = object, path, true
    unnamed[object] = unnamed[parent] or graph.is_object(key) or is_growing(parent) and key ~= "(metatable)" or nil
  end
  for _, object in ipairs(objects) do
    if graph.kind(object) == "table" then
      local linked, contents = {}, contents_of and contents_of(object) or object
      for key, value in next, contents do
        linked[key] = (graph.is_object(key) or graph.is_object(value)) or nil
      end
      for _, key in ipairs(tables.sorted_keys(linked)) do
        reach(key, object, key)
        reach(rawget(contents, key), object, key)
      end
      reach(getmetatable(object), object, "(metatable)")
    end
  end
  return objects, paths, unnamed
end

--- The names of the fields that a table had at the start, and that `contents` lacks.
---@param fields? table
---@param contents table
---@return string[]
function graph.names_missing(fields, contents)
  local missing = {}
  for key in pairs(fields or {}) do
    if type(key) == "string" and rawget(contents, key) == nil then missing[key] = true end
  end
  return tables.sorted_keys(missing)
end

return graph
