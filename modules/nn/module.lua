--- What all layers and networks have in common.
local class = require "sojourn.core.class"
local copy = require "sojourn.store.copy"
local fail = require "sojourn.core.fail"
local random = require "sojourn.random"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"
local text = require "sojourn.core.text"
local types = require "sojourn.core.types"

---@class sojourn.nn
local nn = {}

local MAX_DEPTH = 100

--- A layer or a network. `module(input, state, episode_start)` calls its `forward` and returns the output and the next
--- state. A module without memory ignores the last two arguments. The tensors, modules and lists of modules that
--- `init` puts on `self` are its members, in that order, and the tensors that require a gradient are its parameters.
---@class nn.Module
---@field options table What it was made from.
---@field training boolean Whether layers such as dropout act as in training. It starts true.
---@field package frozen? table<string, true> The names of its own parameters that do not learn for now.
---@field package members string[]
---@field package building? boolean
---@field forward fun(self, input: Operand, state?: table, episode_start?: Tensor): Tensor, table? Computes the output,
--- and the next state if it has memory.
---@field emit_c? fun(self, program: nn.Program, input: nn.Array, ...: any): nn.Array Writes `forward` in C.
---@overload fun(input: Operand, state?: table, episode_start?: Tensor): Tensor, table?
local Module = class.define "nn.Module"
nn.Module, Module.training = Module, true

---@param value any
---@return boolean
local function is_module(value) return type(value) == "table" and class.is_instance(value, Module) end

---@package
function Module:init() end

---@package
function Module:__call(...) return self:forward(...) end

---@package
function Module:__newindex(name, value)
  if value == nil then return end
  rawset(self, name, value)
  local learns = is_module(value) or tensor.is_tensor(value) and value.requires_grad and value.is_leaf
  if (self.building or learns) and not tables.find(self.members, name) then table.insert(self.members, name) end
end

--- Calls `visit(name, member)` on each tensor and module below a member, parents first.
---@param member any
---@param name? string
---@param visit fun(name: string, member: any)
---@param depth? integer
local function walk(member, name, visit, depth)
  local prefix, below = name and name .. "." or "", (depth or 0) + 1
  if below > MAX_DEPTH + 1 then
    fail("modules are nested more than %d deep, or one holds itself, at %s", MAX_DEPTH, text.show(name))
  end
  if is_module(member) then
    if name then visit(name, member) end
    for _, key in ipairs(member.members) do
      walk(member[key], prefix .. key, visit, below)
    end
  elseif tensor.is_tensor(member) then
    visit(name --[[@as string]], member)
  elseif type(member) == "table" and is_module(member[1]) then
    for index, item in ipairs(member) do
      walk(item, prefix .. index - 1, visit, below)
    end -- PyTorch counts from 0
  end
end

--- The live tensors by PyTorch's names, such as "0.weight", statistics included.
---@return table<string, Tensor> tensors
---@return string[] names in order
function Module:state_dict()
  local tensors, names = {}, {}
  walk(self, nil, function(name, member)
    if tensor.is_tensor(member) then
      tensors[name], names[#names + 1] = member, name
    end
  end)
  return tensors, names
end

--- The live parameters, each once, in a fixed order.
---@return Tensor[] parameters
---@return string[] names
function Module:parameters()
  local tensors, names = self:state_dict()
  local parameters, kept, seen = {}, {}, {}
  for _, name in ipairs(names) do
    local member = tensors[name]
    if member.requires_grad and not seen[member] then
      parameters[#parameters + 1], kept[#kept + 1], seen[member] = member, name, true
    end
  end
  return parameters, kept
end

--- A module's `state_dict`, once it is clear that some others have just its names and shapes.
---@param module nn.Module
---@param given table<string, Tensor>
---@return table<string, Tensor> tensors
---@return string[] names
local function checked_tensors(module, given)
  local own, names = module:state_dict()
  for name in pairs(types.check(given, "table", "load_state_dict: the tensors")) do
    if not own[name] then fail("load_state_dict: unknown tensor %s; %s", name, text.suggest(name, names)) end
  end
  for _, name in ipairs(names) do
    local shape = tensor.is_tensor(given[name]) and given[name].shape
    if not tables.equal(shape, own[name].shape) then
      fail(
        "load_state_dict: %s must have shape %s, got %s",
        name,
        text.show(own[name].shape),
        text.show(shape or given[name])
      )
    end
  end
  return own, names
end

--- Copies values in by name. If a name or a shape does not fit, nothing changes.
---@param given table<string, Tensor>
---@return self
function Module:load_state_dict(given)
  local own, names = checked_tensors(self, given)
  tensor.no_grad(function()
    for _, name in ipairs(names) do
      own[name]:copy_(given[name])
    end
  end)
  return self
end

--- Takes another module's values, or moves the share `tau` of the way to them.
---@param other nn.Module
---@param tau? Fraction
---@return self
function Module:copy_from(other, tau)
  local values = types.check(other, "nn.Module", "copy_from: the source"):state_dict()
  if types.check(tau or 1, "Fraction", "copy_from: tau") == 1 then return self:load_state_dict(values) end
  local own, moved = checked_tensors(self, values), {}
  for name, each in pairs(own) do
    local is_real = each.dtype == "float32" or each.dtype == "float64"
    if not moved[each] and is_real then
      each:detach():lerp_(values[name]:detach(), tau --[[@as number]])
    end
    if not is_real then each:copy_(values[name]) end
    moved[each] = true
  end
  return self
end

--- Calls `visit` on a module and on all below it.
---@param module nn.Module
---@param visit fun(module: nn.Module)
local function each_module(module, visit)
  visit(module)
  walk(module, nil, function(_, member)
    if is_module(member) then visit(member) end
  end)
end

--- Freezes all its parameters, or lets them learn again. While frozen they get no gradient, so no optimizer moves them,
--- and `parameters` leaves them out. Gradients still pass through the module to its input.
---@param flag? boolean true unless given
---@return self
function Module:requires_grad_(flag)
  local learns = types.check(flag == nil or flag, "boolean", "requires_grad_: the flag")
  each_module(self, function(module)
    local frozen = module.frozen or {}
    for _, name in ipairs(module.members) do
      local member = module[name]
      if tensor.is_tensor(member) and (member.requires_grad or frozen[name]) then
        member:requires_grad_(learns)
        frozen[name] = true
        if not learns then member.grad = nil end
      end
    end
    rawset(module, "frozen", not learns and next(frozen) and frozen or nil)
  end)
  return self
end

--- Sets `training` in this module and in all that it holds.
---@param flag? boolean true unless given
---@return self
function Module:train(flag)
  local is_training = types.check(flag == nil or flag, "boolean", "train: the flag")
  each_module(self, function(module) rawset(module, "training", is_training) end)
  return self
end

--- Turns `training` off, so that layers such as dropout change nothing.
---@return self
function Module:eval() return self:train(false) end

--- An independent copy.
---@return self
function Module:clone() return copy(self) end

--- Clears the gradients of its parameters.
function Module:zero_grad()
  for _, parameter in ipairs((self:parameters())) do
    parameter.grad = nil
  end
end

--- How many numbers its parameters hold.
---@return integer
function Module:parameter_count()
  local count = 0
  for _, parameter in ipairs((self:parameters())) do
    count = count + parameter:numel()
  end
  return count
end

--- A copy of all the parameters in one vector.
---@return Tensor
function Module:get_flat_parameters()
  return tensor.cat(tables.map(self:parameters(), function(parameter) return parameter:detach():flatten() end))
end

--- A copy of all the gradients in one vector, with zeros where there is none.
---@return Tensor
function Module:get_flat_gradients()
  return tensor.cat(
    tables.map(
      self:parameters(),
      function(parameter)
        return parameter.grad and parameter.grad:flatten() or tensor.zeros(parameter:numel(), parameter.dtype)
      end
    )
  )
end

---@param module nn.Module
---@param flat Operand
---@param assign fun(parameter: Tensor, piece: Tensor)
local function distribute(module, flat, assign)
  flat = tensor.as_tensor(flat, "float64"):detach()
  if not tables.equal(flat.shape, { module:parameter_count() }) then
    fail("expected a vector of %d numbers, got shape %s", module:parameter_count(), text.show(flat.shape))
  end
  local start = 1
  for _, parameter in ipairs((module:parameters())) do
    assign(parameter, tensor.new(flat:narrow(1, start, parameter:numel()), parameter.dtype):reshape(parameter.shape))
    start = start + parameter:numel()
  end
end

--- Sets all the parameters from one vector, in the order of `get_flat_parameters`.
---@param flat Operand
function Module:set_flat_parameters(flat)
  distribute(self, flat, function(parameter, piece) parameter:detach():copy_(piece) end)
end

--- Sets all the gradients from one vector, in that same order.
---@param flat Operand
function Module:set_flat_gradients(flat)
  distribute(self, flat, function(parameter, piece) parameter.grad = piece end)
end

--- Whether it has memory.
---@return boolean
function Module:is_recurrent()
  local found = false
  walk(self, nil, function(_, member)
    -- The walk reaches every level, so only those that answer for themselves are asked.
    found = found or is_module(member) and member.is_recurrent ~= Module.is_recurrent and member:is_recurrent()
  end)
  return found
end

---@param value any
---@return any
local function describe(value)
  if is_module(value) then return value:describe() end
  if type(value) == "function" or type(value) == "userdata" or type(value) == "thread" then
    fail("a module whose options hold %s cannot be described as data", text.show(value))
  end
  if type(value) ~= "table" then return value end
  return tables.map_values(value, describe)
end

--- Its structure as plain data, from which `nn.build` makes one like it.
---@return { module: string, options: table }
function Module:describe()
  local options = tables.merge(self.options)
  options.rng = nil
  return { module = getmetatable(self).__name, options = describe(options) }
end

---@package
function Module:__tostring()
  local rows = { { getmetatable(self).__name, ("%d parameters"):format(self:parameter_count()) } }
  walk(self, nil, function(name, member)
    local what = is_module(member) and getmetatable(member).__name or text.show(member.shape)
    local count = is_module(member) and member:parameter_count() or 0
    rows[#rows + 1] =
      { "  " .. name:gsub("[^.]+%.", "  "), count > 0 and ("%s, %d parameters"):format(what, count) or what }
  end)
  return text.columns(rows)
end

--- A new class of modules. Give it `init(options)` and `forward(input)`.
---
---     local nn = sojourn.nn
---     local Gate = nn.define "Gate"
---     function Gate:init(options) self.layer = nn.Linear(options) end
---     function Gate:forward(input) return input * self.layer(input):sigmoid() end
---@param name string
---@param parent? table
---@return any
function nn.define(name, parent)
  if parent ~= nil and not class.extends(parent, Module) then
    fail("nn.define: the parent must be a class of module, got %s", text.show(parent))
  end
  local defined = class.define(types.check(name, "string", "nn.define: the name"), parent or Module)
  getmetatable(defined).__call = function(_, options)
    options = types.check(options == nil and {} or options, "table", name .. ": the options")
    local module = setmetatable({ options = options, members = {}, building = true }, defined)
    module:init(options)
    module.building = nil
    return module
  end
  return defined
end

--- A module with that description, and weights that are still to be loaded.
---@param description { module: string, options: table }
---@return any
function nn.build(description)
  local defined = class.known[types.check(description, "table", "nn.build: the description").module]
  if not class.extends(defined, Module) then
    fail("nn.build: no module is named %s; load the script that defines it", text.show(description.module))
  end
  local function build(value)
    if type(value) ~= "table" then return value end
    if value.module then return nn.build(value) end
    return tables.map_values(value, build)
  end
  local options = build(types.check(description.options, "table", "nn.build: the options"))
  if not defined.draws_nothing then options.rng = random.new(0) end
  return defined(options)
end

return nn
