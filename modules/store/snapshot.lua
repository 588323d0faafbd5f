--- Saving all that a table reaches, and putting it back.
---
--- A file holds the tensors, and in its metadata a JSON list of nodes, one for each object. A node's `origin` is the
--- path at which the object was when the snapshot was made. Within a node, a reference is a list of one node number.
local attempt = require "sojourn.core.attempt"
local class = require "sojourn.core.class"
local fail = require "sojourn.core.fail"
local graph = require "sojourn.store.graph"
local json = require "sojourn.core.json"
local random = require "sojourn.random"
local safetensors = require "sojourn.store.safetensors"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"
local types = require "sojourn.core.types"

---@class sojourn.store
local store = {}

local FORMAT = 1

--- `store.Snapshot(root)`, called once everything is set up, can save the state of `root` at any later time and
--- restore it in a process that has set up the same. Objects that were there at the start are restored in place, so
--- whatever refers to them stays right; later ones are made anew. Functions and their upvalues are not saved, nor are
--- the contents of an object whose class has `__constant = true`. A later object that holds more than data, such as
--- an env, needs two metamethods: `__save(object)` returns plain contents, and `__load(object)` finds them in the
--- object and rebuilds the rest. A field that only the restoring process has set up keeps its value, so that a later
--- version of a program can add fields and still read its old files.
---@class store.Snapshot
---@field package root table
---@field package origins table<any, string>
---@field package originals table<string, any>
---@field package fields table<table, table> of each original table, as they were at the start
---@overload fun(root: table): store.Snapshot
local Snapshot = class.define "store.Snapshot"
store.Snapshot, Snapshot.__constant = Snapshot, true

--- A table's named fields, and its links to other objects.
---@param object table
---@return table
local function fields_of(object)
  local fields = {}
  for key, value in next, object do
    if type(key) == "string" or graph.is_object(value) then fields[key] = value end
  end
  return fields
end

---@package
function Snapshot:init(root)
  self.fields = {}
  self.root, self.originals = types.check(root, "table", "store.Snapshot: the root"), {}
  self.origins = setmetatable(select(2, graph.walk(root)), { __mode = "k" })
  for object, path in pairs(self.origins) do
    -- An object under a key that is itself an object has no name that another process would agree on.
    if path:find("?", 1, true) then
      self.origins[object] = nil
    else
      self.originals[path] = object
      self.fields[object] = graph.kind(object) == "table" and fields_of(object) or nil
    end
  end
end

--- The object that was at a path at the start, also if an added field has since given it a shorter one.
---@package
---@param path string
---@return any
function Snapshot:original_at(path)
  if self.originals[path] then return self.originals[path] end
  local object = self.root
  for step in path:gmatch("[^.]+") do
    local fields = self.fields[object] or {}
    object = step == "(metatable)" and getmetatable(object) or fields[step] or fields[tonumber(step)]
  end
  return self.origins[object] and object or nil
end

--- The names of the fields that a table had at the start, and that `contents` lacks.
---@param fields? table
---@param contents table
---@return string[]
local function names_missing(fields, contents)
  local missing = {}
  for key in pairs(fields or {}) do
    if type(key) == "string" and rawget(contents, key) == nil then missing[key] = true end
  end
  return tables.sorted_keys(missing)
end

--- What JSON cannot hold as it is goes into a table that says what it is.
---@param value any
---@param numbers table<any, integer>
---@return any
local function encode_value(value, numbers)
  if graph.is_object(value) then return { numbers[value] } end
  if type(value) == "number" and value - value ~= 0 then return { number = text.exact(value) } end
  if type(value) == "string" and (not utf8.len(value) or value:find("\0", 1, true)) then
    return { bytes = value:gsub(".", function(byte) return ("%02x"):format(byte:byte()) end) }
  end
  return value
end

---@param value any
---@param objects any[]
---@return any
local function decode_value(value, objects)
  if type(value) ~= "table" then return value end
  if value.bytes then return (value.bytes:gsub("..", function(digits) return string.char(tonumber(digits, 16)) end)) end
  return value.number and text.to_number(value.number) or assert(objects[value[1]], "a reference leads nowhere")
end

--- The state as it would be written. The tensors are the live ones.
---@param names? table<Tensor, string> names for some tensors, in place of their paths
---@return table<string, Tensor> tensors
---@return table<string, string> metadata
function Snapshot:capture(names)
  local stand_ins = {}
  local objects, paths = graph.walk(self.root, function(object)
    local save = not self.origins[object] and (getmetatable(object) or {}).__save
    stand_ins[object] = save and save(object) or nil
    return stand_ins[object] or object
  end)
  local numbers, nodes, tensors = {}, {}, {}
  for number, object in ipairs(objects) do
    numbers[object] = number
  end
  for object, name in pairs(names or {}) do
    tensors[name] = object
  end
  local function keep(name, values)
    while tensors[name] and tensors[name] ~= values do
      name = name .. "_"
    end
    tensors[name] = values
    return name
  end

  for number, object in ipairs(objects) do
    local kind, path = graph.kind(object), paths[object]
    local node = { kind = kind, origin = self.origins[object] }
    if kind == "table" then
      node.entries, node.metatable = {}, numbers[getmetatable(object) or false]
      local contents = stand_ins[object] or object
      local removed = names_missing(self.fields[object], contents)
      node.rebuilt, node.removed = stand_ins[object] and true, removed[1] and removed
      for _, key in ipairs(tables.sorted_keys(contents)) do
        table.insert(node.entries, encode_value(key, numbers))
        table.insert(node.entries, encode_value(rawget(contents, key), numbers))
      end
    elseif kind == "tensor" then
      node.tensor, node.learns =
        keep(names and names[object] or path, object), object.requires_grad and object.is_leaf or nil
      node.gradient = node.learns and object.grad and keep("gradient." .. node.tensor, object.grad) or nil
    elseif kind == "stream" then
      node.tensor = keep(path, object:get_state())
    elseif not node.origin then
      node.class = type(object) == "table"
        and class.known[rawget(object, "__name") or false] == object
        and object.__name
      if not node.class then
        fail(
          "%s is %s that was not there after setup, so it cannot be saved; make it in setup, or keep plain data",
          path,
          type(object) == "table" and rawget(object, "__index") and "a class" or text.show(object)
        )
      end
    elseif kind == "stateful" then
      node.fields = {}
      for field, values in pairs(object:get_state()) do
        node.fields[field] = keep(path .. "." .. field, values)
      end
    end
    nodes[number] = node
  end
  return tensors, { format_version = tostring(FORMAT), state = json.encode(nodes) }
end

--- The object that a node stands for, still without its contents.
---@param node table
---@param original any
---@param saved fun(name: string): Tensor
---@return any
local function prepare(node, original, saved)
  if original ~= nil and graph.kind(original) ~= node.kind then fail("%s is no longer a %s", node.origin, node.kind) end
  if node.kind == "tensor" then
    local values = saved(node.tensor)
    if original and not (tables.equal(original.shape, values.shape) and original.dtype == values.dtype) then
      fail(
        "tensor %s must be %s %s, got %s %s",
        node.tensor,
        original.dtype,
        text.show(original.shape),
        values.dtype,
        text.show(values.shape)
      )
    end
    return original or values:clone()
  end
  local made = node.kind == "table" and {}
    or node.kind == "stream" and random.new(0)
    or class.known[node.class or false]
  return original or made or fail("%s is not there after setup", node.origin or node.class)
end

--- A function that gives the object its contents. All that can be checked is checked before it is returned.
---@param node table
---@param object any
---@param objects any[]
---@param saved fun(name: string): Tensor
---@param fields? table the object's at the start
---@return function?
local function plan(node, object, objects, saved, fields)
  if node.kind == "table" then
    local contents, metatable = {}, node.metatable and types.check(objects[node.metatable], "table", "a metatable")
    for index = 1, #node.entries, 2 do
      contents[decode_value(node.entries[index], objects)] = decode_value(node.entries[index + 1], objects)
    end
    local added = {}
    for _, name in ipairs(names_missing(fields, contents)) do
      added[name] = not tables.find(node.removed or {}, name)
    end
    return function()
      for key in next, object do
        if not added[key] then rawset(object, key, nil) end
      end
      for index = 1, #node.entries, 2 do
        local key = decode_value(node.entries[index], objects)
        rawset(object, key, contents[key])
      end
      setmetatable(object, metatable)
    end
  elseif node.kind == "tensor" then
    local values, gradient = saved(node.tensor), node.gradient and saved(node.gradient):clone()
    return function()
      -- A tensor that is unchanged may be a view that cannot be written, such as an expanded one.
      if object:tobytes() ~= values:tobytes() then object:detach():copy_(values) end
      if node.learns then object:requires_grad_().grad = gradient end
    end
  elseif node.kind == "stream" then
    random.new(0):set_state(saved(node.tensor))
    return function() object:set_state(saved(node.tensor)) end
  elseif node.kind == "stateful" then
    local state = {}
    for field, name in pairs(node.fields) do
      state[field] = saved(name)
    end
    return next(state) and function() object:set_state(state) end
  end
end

--- Puts back what `capture` gave. If a tensor is missing or of another shape, nothing changes.
---@param tensors table<string, Tensor>
---@param metadata table<string, string>
function Snapshot:restore(tensors, metadata)
  if (tonumber(metadata.format_version) or 0) > FORMAT then
    fail("it has format %s, and this Sojourn reads up to %d; use a newer one", metadata.format_version, FORMAT)
  end
  local nodes = types.get("table[]").accept(json.decode(metadata.state or ""))
  if not nodes then fail("it holds tensors but no saved state") end
  local function saved(name) return tensors[name] or fail("tensor %s is missing", text.show(name)) end
  local objects = tables.map(
    nodes,
    function(node) return prepare(node, node.origin and self:original_at(node.origin), saved) end
  )
  local steps = { stateful = {}, other = {} }
  for number, node in ipairs(nodes) do
    local object = objects[number]
    table.insert(steps[node.kind] or steps.other, plan(node, object, objects, saved, self.fields[object]) or nil)
  end
  for _, step in ipairs(tables.join(steps.stateful, steps.other)) do
    step()
  end
  for number, node in ipairs(nodes) do
    if node.rebuilt then getmetatable(objects[number]).__load(objects[number]) end
  end
end

---@param path Path
function Snapshot:save(path) safetensors.save(path, self:capture()) end

---@param path Path
function Snapshot:load(path)
  local restored, problem = attempt(self.restore, self, safetensors.load(path))
  if not restored then fail("cannot restore %s: %s", path, problem) end
end

return store
