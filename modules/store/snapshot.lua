--- Saving all that a table reaches, and putting it back.
local attempt = require "sojourn.core.attempt"
local class = require "sojourn.core.class"
local fail = require "sojourn.core.fail"
local graph = require "sojourn.store.graph"
local landmarks = require "sojourn.store.landmarks"
local nodes = require "sojourn.store.nodes"
local restore = require "sojourn.store.restoring"
local safetensors = require "sojourn.store.safetensors"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"
local types = require "sojourn.core.types"

---@class sojourn.store
local store = {}

--- `store.Snapshot(root)`, called once everything is set up, can save the state of `root` at any later time and
--- restore it in a process that has set up the same. Objects that were there at the start are restored in place, so
--- whatever refers to them stays right; later ones are made anew, and a later view gets memory of its own.
--- Functions and their upvalues are not saved, nor are the contents of an object whose class has `__constant = true`.
--- State may come to refer to a function or a class that an env's or an experiment's file defines, but not to a
--- closure that was made since the start.
--- With `__grows = true`, the parts of an object are always made anew, so its tensors may be of any size.
--- A later object that holds more than data, such as an env, needs two metamethods: `__save(object)` returns plain
--- contents, and `__load(object)` finds them in the object and rebuilds the rest. `__restored(object)` is called on any
--- object once all are restored, to renew what it caches elsewhere. A field that only the restoring process has set up
--- keeps its value, so that a later version of a program can add fields and read its old files.
---@class store.Snapshot
---@field package root table
---@field package origins table<any, string>
---@field package originals table<string, any>
---@field package fields table<table, table> of each original table, as they were at the start
---@field package routes table<any, any[]> to the later functions and classes that it has met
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
  local _, paths, unnamed = graph.walk(types.check(root, "table", "store.Snapshot: the root"))
  self.root, self.origins, self.originals, self.fields, self.routes = root, {}, {}, {}, {}
  for object, path in pairs(paths) do
    if not unnamed[object] then
      self.origins[object], self.originals[path] = path, object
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
  local numbers, list, tensors = {}, {}, {}
  for number, object in ipairs(objects) do
    numbers[object] = number
  end
  for object, name in pairs(names or {}) do
    tensors[name] = object
  end
  local function encode(value) return nodes.encode_value(value, numbers) end
  local function keep(name, values)
    while tensors[name] and tensors[name] ~= values or name == "__metadata__" do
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
      local removed = graph.names_missing(self.fields[object], contents)
      node.rebuilt, node.removed = stand_ins[object] and true, removed[1] and tables.map(removed, encode)
      for _, key in ipairs(tables.sorted_keys(contents)) do
        table.insert(node.entries, encode(key))
        table.insert(node.entries, encode(rawget(contents, key)))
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
        self.routes[object] = self.routes[object] or landmarks.route_to(object)
        node.route = self.routes[object]
      end
      if not (node.class or node.route) then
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
    list[number] = node
  end
  return tensors, nodes.write(list)
end

--- Puts back what `capture` gave. If a tensor is missing or of another shape, nothing changes.
---@param tensors table<string, Tensor>
---@param metadata table<string, string>
function Snapshot:restore(tensors, metadata)
  types.check(tensors, "table", "Snapshot:restore: the tensors")
  local list = nodes.read(types.check(metadata, "table", "Snapshot:restore: the metadata"))
  restore(list, tensors, function(path) return self:original_at(path) end, self.fields)
end

--- Writes the present state to a safetensors file.
---@param path Path
function Snapshot:save(path) safetensors.save(path, self:capture()) end

--- Puts back the state that such a file holds.
---@param path Path
function Snapshot:load(path)
  local restored, problem = attempt(self.restore, self, safetensors.load(path))
  if not restored then fail("cannot restore %s: %s", path, problem) end
end

return store
