--- How a snapshot is stored: tensors, and in the metadata a JSON list of nodes, one for each object. The list is flat,
--- so objects may nest to any depth.
local fail = require "sojourn.core.fail"
local graph = require "sojourn.store.graph"
local json = require "sojourn.core.json"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"
local types = require "sojourn.core.types"

---@class store.Node
---@field kind "table"|"tensor"|"stream"|"stateful"|"fixed"
---@field origin? string The path at which the object was when the snapshot was made.
---@field entries any[] A table's keys and values in turn. A reference is a list of one node's number.
---@field metatable? integer
---@field removed? any[] The fields that the table had at the start and has lost.
---@field rebuilt? boolean Whether the entries are what `__save` gave.
---@field tensor string The name of a tensor's values, or of a stream's state.
---@field learns? boolean
---@field gradient? string
---@field fields table<string, string> The names of the tensors that hold a native object's state.
---@field class? string|false
---@field route? any[] To a function or a class of the user's that was not in the state at the start.

local nodes = {}

--- The version of all that Sojourn stores. docs/experiments.md has the rule for changing it.
nodes.FORMAT = 1

local REQUIRED = {
  table = { entries = "table" },
  tensor = { tensor = "string" },
  stream = { tensor = "string" },
  stateful = { origin = "string", fields = "table" },
  fixed = {},
}
local OPTIONAL =
  { origin = "string", metatable = "Count", removed = "table", gradient = "string", class = "string", route = "table" }

--- What JSON cannot hold as it is goes into a table that says what it is.
---@param value any
---@param numbers table<any, integer> of the objects
---@return any
function nodes.encode_value(value, numbers)
  if graph.is_object(value) then return { numbers[value] } end
  if type(value) == "number" and value - value ~= 0 then return { number = text.exact(value) } end
  if type(value) == "string" and (not utf8.len(value) or value:find("\0", 1, true)) then
    return { bytes = value:gsub(".", function(byte) return ("%02x"):format(byte:byte()) end) }
  end
  return value
end

---@param value any
---@param objects any[]
---@return any # never nil
function nodes.decode_value(value, objects)
  if type(value) ~= "table" and value ~= nil then return value end
  value = value or {}
  if type(value.bytes) == "string" and not value.bytes:find("%X") then
    return (value.bytes:gsub("..", function(digits) return string.char(tonumber(digits, 16)) end))
  end
  return type(value.number) == "string" and text.to_number(value.number)
    or objects[value[1] or false]
    or fail("its state is damaged: a value is missing, or refers to no object")
end

---@param list store.Node[]
---@return table<string, string> metadata
function nodes.write(list)
  -- One at a time, as the encoder takes many times the memory of its text.
  local encoded = tables.map(list, function(node) return json.encode(node) end)
  return { format_version = tostring(nodes.FORMAT), state = "[" .. table.concat(encoded, ",") .. "]" }
end

---@param node table
---@param place string
local function check(node, place)
  local required = REQUIRED[node.kind or false] or fail("%s is of the unknown kind %s", place, text.show(node.kind))
  for field, kind in pairs(required) do
    types.check(node[field], kind, place .. "'s " .. field)
  end
  for field, kind in pairs(OPTIONAL) do
    if node[field] then types.check(node[field], kind, place .. "'s " .. field) end
  end
end

--- Fails if a file is of a later format.
---@param path string
---@param version number
function nodes.check_format(path, version)
  if version > nodes.FORMAT then
    fail("%s has format %s, and this Sojourn reads up to %d; use a newer one", path, version, nodes.FORMAT)
  end
end

---@param metadata table<string, string>
---@return store.Node[]
function nodes.read(metadata)
  nodes.check_format("it", tonumber(metadata.format_version) or 0)
  local list, problem = json.decode(metadata.state or fail("it holds tensors but no saved state"))
  list = types.get("table[]").accept(list) or fail("its state is damaged: %s", problem or "it is no list of objects")
  for number, node in ipairs(list) do
    check(node, "its state is damaged: object " .. number)
  end
  return list
end

return nodes
