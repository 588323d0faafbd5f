--- From a snapshot's nodes back to objects. All that can be checked is checked before anything changes.
local attempt = require "sojourn.core.attempt"
local class = require "sojourn.core.class"
local decode_value = require("sojourn.store.nodes").decode_value
local fail = require "sojourn.core.fail"
local graph = require "sojourn.store.graph"
local landmarks = require "sojourn.store.landmarks"
local random = require "sojourn.random"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"

---@class store.Restoring
---@field objects any[] What each node stands for.
---@field is_new table<any, boolean> Whether an object was made for its node. A new tensor has its values already.
---@field saved fun(name: string): Tensor
---@field fields table<table, table> Of each original table, as they were at the start.

---@param name string
---@param values Tensor
---@param original Tensor
local function check_fit(name, values, original)
  if original.dtype == values.dtype and tables.equal(original.shape, values.shape) then return end
  local expected, got = text.show(original.shape), text.show(values.shape)
  fail("tensor %s must be %s %s, got %s %s", name, original.dtype, expected, values.dtype, got)
end

--- The object that a node stands for, still without its contents.
---@param node store.Node
---@param original any
---@param saved fun(name: string): Tensor
---@return any
local function prepare(node, original, saved)
  if original ~= nil and graph.kind(original) ~= node.kind then fail("%s is no longer a %s", node.origin, node.kind) end
  if node.kind == "tensor" then
    if original then check_fit(node.tensor, saved(node.tensor), original) end
    return original or saved(node.tensor):clone()
  end
  return original
    or node.kind == "table" and {}
    or node.kind == "stream" and random.new(0)
    or node.kind == "fixed" and class.known[node.class or false]
    or node.kind == "fixed" and node.route and landmarks.follow(node.route)
    or fail("%s is not there after setup", node.origin or node.class or text.show(node.route))
end

--- Each checks a node, and returns a function that gives the object its contents.
---@type table<string, fun(node: store.Node, object: any, work: store.Restoring): function?>
local PLANS = {}

function PLANS.table(node, object, work)
  local entries, contents = {}, {}
  for index = 1, #node.entries, 2 do
    local key, value =
      decode_value(node.entries[index], work.objects), decode_value(node.entries[index + 1], work.objects)
    if key ~= key then fail("its state is damaged: a key is nan") end
    entries[index], entries[index + 1], contents[key] = key, value, true
  end
  local metatable = node.metatable and work.objects[node.metatable] or nil
  if node.metatable and type(metatable) ~= "table" then fail("its state is damaged: a metatable is no table") end
  if node.rebuilt and type((metatable or {}).__load) ~= "function" then
    fail("an object that `__save` wrote has no `__load` to read it")
  end
  local added = {}
  for _, name in ipairs(graph.names_missing(work.fields[object], contents)) do
    added[name] = true
  end
  for _, name in ipairs(node.removed or {}) do
    added[decode_value(name, work.objects)] = nil
  end
  return function()
    for key in next, object do
      if not added[key] then rawset(object, key, nil) end
    end
    for index = 1, #entries, 2 do
      rawset(object, entries[index], entries[index + 1])
    end
    setmetatable(object, metatable)
  end
end

function PLANS.tensor(node, object, work)
  local values, gradient = work.saved(node.tensor), node.gradient and work.saved(node.gradient):clone() or nil
  if gradient then check_fit(node.gradient, gradient, values) end
  return function()
    if not work.is_new[object] and object:tobytes() ~= values:tobytes() then object:detach():copy_(values) end
    if node.learns or object.requires_grad and object.is_leaf then -- it may have been frozen since the start
      object:requires_grad_(node.learns == true).grad = gradient
    end
  end
end

function PLANS.stream(node, object, work)
  random.new(0):set_state(work.saved(node.tensor))
  return function() object:set_state(work.saved(node.tensor)) end
end

function PLANS.stateful(node, object, work)
  local state = {}
  for field, name in pairs(node.fields) do
    state[field] = work.saved(name)
  end
  return next(state) and function() object:set_state(state) end
end

function PLANS.fixed() end

---@param nodes store.Node[]
---@param tensors table<string, Tensor>
---@param original_at fun(path: string): any
---@param fields table<table, table>
return function(nodes, tensors, original_at, fields)
  local function saved(name) return tensors[name] or fail("tensor %s is missing", text.show(name)) end
  local objects, is_new = {}, {}
  for number, node in ipairs(nodes) do
    local original = node.origin and original_at(node.origin) or nil
    objects[number] = prepare(node, original, saved)
    is_new[objects[number]] = original == nil
  end
  local work = { objects = objects, is_new = is_new, saved = saved, fields = fields }
  local steps = { stateful = {}, tensor = {}, other = {} }
  for number, node in ipairs(nodes) do
    table.insert(steps[node.kind] or steps.other, PLANS[node.kind](node, objects[number], work) or nil)
  end
  for _, step in ipairs(steps.stateful) do -- first, since a native object may still refuse its state
    step()
  end
  -- An expanded view cannot be written. It is right once the tensor that it shows is, so it gets a second try.
  local refused = tables.filter(steps.tensor, function(step) return not attempt(step) end)
  for _, step in ipairs(tables.join(refused, steps.other)) do
    step()
  end
  for number, node in ipairs(nodes) do
    if node.kind == "table" and node.rebuilt then getmetatable(objects[number]).__load(objects[number]) end
  end
  for number, node in ipairs(nodes) do
    local restored = node.kind == "table" and (getmetatable(objects[number]) or {}).__restored
    if restored then restored(objects[number]) end
  end
end
