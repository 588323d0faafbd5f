--- Values on their way to another Lua state: bytes, and a list of the tensors that they refer to.
---
--- The bytes are a Lua chunk that returns a node for each object. Within a node, a reference is a list of one node
--- number. What both states have, such as Sojourn's modules with their classes and functions, goes by name.
local class = require "sojourn.core.class"
local fail = require "sojourn.core.fail"
local graph = require "sojourn.store.graph"
local random = require "sojourn.random"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"
local text = require "sojourn.core.text"

local message = {}

local STANDARD = { "_G", "coroutine", "debug", "io", "math", "os", "package", "string", "table", "utf8" }

--- Each object that another state can get from `require`, with its module and perhaps its field or its class.
---@return table<any, string[]>
local function find_named_objects()
  local nodes, modules = {}, {}
  for name, module in next, package.loaded do
    modules[name] = tostring(name):find("^sojourn") and package.preload[name] and module or nil
  end
  for _, name in ipairs(STANDARD) do
    modules[name] = package.loaded[name]
  end
  for name, module in next, modules do
    for key, field in next, type(module) == "table" and module or {} do
      local is_code = type(field) == "function" or type(field) == "table" and rawget(field, "__index") == field
      local is_standard = name ~= "_G" or type(field) == "function" and debug.getinfo(field, "S").what == "C"
      if (is_code or io.type(field)) and is_standard and type(key) == "string" then nodes[field] = { name, key } end
    end
  end
  for name, module in next, modules do
    nodes[module] = { name }
  end
  for defined, module in next, class.modules do
    nodes[defined] = nodes[defined] or { module, nil, defined.__name }
  end
  return nodes
end

local last_search = { modules = 0, found = {} }

--- The same, searched for again only when more modules have been loaded.
---@return table<any, string[]>
local function named_objects()
  local count = 0
  for _ in next, package.loaded do
    count = count + 1
  end
  if count ~= last_search.modules then last_search = { modules = count, found = find_named_objects() } end
  return last_search.found
end

--- Whether a value went by its name in the last message.
---@param value any
---@return boolean
function message.is_named(value) return last_search.found[value] ~= nil end

--- `encode` at work.
---@class parallel.Encoder
---@field objects any[] in the order in which they were reached
---@field numbers table<any, integer>
---@field places string[] where each was found, for errors
---@field tensors Tensor[]
---@field is_ordered? boolean
---@field upvalues table<any, string> the first function and position that has each

---@param encoder parallel.Encoder
---@param value any
---@param place any
---@return string
local function literal(encoder, value, place)
  if not graph.is_object(value) then return ("%q"):format(value) end
  if not encoder.numbers[value] then
    local number = #encoder.objects + 1
    encoder.objects[number], encoder.numbers[value], encoder.places[number] = value, number, place
  end
  return ("{%d}"):format(encoder.numbers[value])
end

---@param encoder parallel.Encoder
---@param object table
---@param place string
---@return string
local function table_node(encoder, object, place)
  local entries, keys = {}, {}
  for key in next, object do
    keys[#keys + 1] = key
  end
  if encoder.is_ordered then table.sort(keys, tables.comes_before) end
  for _, key in ipairs(keys) do
    entries[#entries + 1] = literal(encoder, key, place)
    entries[#entries + 1] = literal(encoder, rawget(object, key), type(key) == "string" and key or place)
  end
  local metatable = literal(encoder, debug.getmetatable(object), place)
  return ("{entries={%s},metatable=%s}"):format(table.concat(entries, ","), metatable)
end

--- Functions that share a variable here will share its copy.
---@param encoder parallel.Encoder
---@param object function
---@return string
local function function_node(encoder, object)
  local upvalues = {}
  for index = 1, debug.getinfo(object, "u").nups do
    local name, value = debug.getupvalue(object, index)
    local identity = debug.upvalueid(object, index)
    upvalues[index] = encoder.upvalues[identity]
      or ("{value=%s}"):format(literal(encoder, name == "_ENV" and package.loaded._G or value, name))
    encoder.upvalues[identity] = encoder.upvalues[identity]
      or ("{owner=%d,index=%d}"):format(encoder.numbers[object], index)
  end
  return ("{code=%q,upvalues={%s}}"):format(string.dump(object), table.concat(upvalues, ","))
end

---@param encoder parallel.Encoder
---@param object any
---@param place string
---@return string
local function node_of(encoder, object, place)
  if type(object) == "table" then return table_node(encoder, object, place) end
  if type(object) == "function" and debug.getinfo(object, "S").what ~= "C" then
    return function_node(encoder, object)
  end
  local is_stream = random.is_stream(object)
  if not (is_stream or tensor.is_tensor(object)) then
    fail(
      "%s is %s, which cannot pass between workers; make it, or the env that holds it, in the worker",
      place,
      type(object) == "function" and "a C function" or text.show(object)
    )
  end
  table.insert(encoder.tensors, is_stream and object:get_state() or object)
  local learns = not is_stream and object.requires_grad and object.is_leaf
  return ("{tensor=%d,is_stream=%s,learns=%s}"):format(#encoder.tensors, is_stream, learns)
end

---@param values table
---@param place string how an error names them
---@param is_ordered? boolean whether equal values must give equal bytes, however their tables have been filled
---@return string bytes
---@return Tensor[] tensors
---@return parallel.Encoder
function message.encode(values, place, is_ordered)
  local encoder = { objects = {}, numbers = {}, places = {}, tensors = {}, upvalues = {}, is_ordered = is_ordered }
  local named, nodes = named_objects(), {}
  literal(encoder, values, place)
  for number, object in ipairs(encoder.objects) do -- which grows meanwhile
    local name = named[object]
    nodes[number] = name and ("{module=%q,field=%q,class=%q}"):format(name[1], name[2], name[3])
      or node_of(encoder, object, encoder.places[number])
  end
  return ("return{%s}"):format(table.concat(nodes, ",")), encoder.tensors, encoder
end

--- The object that a node stands for, still without its contents.
---@param node table
---@param tensors Tensor[]
---@return any
local function prepare(node, tensors)
  if node.entries then return {} end
  if node.code then return assert(load(node.code, nil, "b")) end
  if node.module then
    local module = require(node.module)
    if node.class then return class.known[node.class] end
    return node.field and module[node.field]
      or not node.field and module
      or fail("%s has no %s here", node.module, node.field)
  end
  if not node.is_stream then return tensors[node.tensor]:requires_grad_(node.learns) end
  local stream = random.new(0)
  stream:set_state(tensors[node.tensor])
  return stream
end

---@param bytes string
---@param tensors Tensor[]
---@return table values
---@return any[] objects in the encoder's order
function message.decode(bytes, tensors)
  local nodes, objects = assert(load(bytes, "=message", "t", {}))(), {}
  local function value_of(entry) return type(entry) == "table" and objects[entry[1]] or entry end
  for number, node in ipairs(nodes) do
    objects[number] = prepare(node, tensors)
  end
  for number, node in ipairs(nodes) do
    for index = 1, #(node.entries or {}), 2 do
      objects[number][value_of(node.entries[index])] = value_of(node.entries[index + 1])
    end
    for index, upvalue in ipairs(node.upvalues or {}) do
      if upvalue.owner then
        debug.upvaluejoin(objects[number], index, objects[upvalue.owner], upvalue.index)
      else
        debug.setupvalue(objects[number], index, value_of(upvalue.value))
      end
    end
  end
  for number, node in ipairs(nodes) do
    if node.metatable then setmetatable(objects[number], value_of(node.metatable)) end
  end
  return objects[1], objects
end

return message
