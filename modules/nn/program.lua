--- Gathers the parts of a C file while a network is translated: weights, routines, statements and memory.
local class = require "sojourn.core.class"
local fail = require "sojourn.core.fail"
local routines = require "sojourn.nn.routines"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"
local types = require "sojourn.core.types"

---@class sojourn.nn
local nn = {}

--- An array of an exported C file. Its shape is that of one observation's worth, with no dimension for the batch.
---@class nn.Array
---@field name string Its name in the C file.
---@field shape integer[] The size of each dimension.
---@field width integer The last dimension.
---@field rows integer The product of the others.
---@field count integer The number of its elements.

--- What a module's `emit_c(program, input)` writes its C into, for `sojourn export`. The type `real` is `float`, or
--- `double` if the policy has float64 parameters, and `$f` is the suffix of the <math.h> functions for it.
---
---     local layer = sojourn.nn.Linear { inputs = 2, outputs = 3, rng = 1 }
---     local program = sojourn.nn.Program(layer)
---     print(program:emit(layer, program:declare("input", { 2 })).name)
---@class nn.Program
---@field real "float"|"double" The C type of its real numbers.
---@field suffix string What `$f` stands for.
---@field parts table<string, string[]> The `constants`, `routines`, `statements` and `fields` of the state.
---@field weights integer How many numbers the constants hold.
---@field scratch integer How many the statements keep on the stack.
---@field package names table<Tensor|string, any> the constants' names, and the names and routines that are taken
---@field package module? any the one that is being written
---@field package path string its name in the policy, such as "network.0"
---@overload fun(policy: nn.Module): nn.Program
local Program = class.define "nn.Program"
nn.Program = Program

local LINE_WIDTH = 116

---@package
function Program:init(policy)
  self.real, self.suffix, self.weights, self.scratch, self.names, self.path = "float", "f", 0, 0, {}, ""
  self.parts = { constants = {}, routines = {}, statements = {}, fields = {} }
  for _, parameter in
    ipairs((types.check(policy, "nn.Module", "nn.Program: the policy"):clone():requires_grad_():parameters()))
  do
    if parameter.dtype == "float64" then
      self.real, self.suffix = "double", ""
    end
  end
end

--- Words on lines that each begin with `start`.
---@nodoc
---@param words string[]
---@param start string
---@return string
function Program.wrap(words, start)
  local lines, line, width = {}, {}, #start
  for _, word in ipairs(words) do
    if line[1] and width + #word > LINE_WIDTH then
      lines[#lines + 1], line, width = start .. table.concat(line, " "), {}, #start
    end
    line[#line + 1], width = word, width + #word + 1
  end
  lines[#lines + 1] = start .. table.concat(line, " ")
  return table.concat(lines, "\n")
end

--- An array under a name, such as another's seen in a new shape.
---@param name string
---@param shape Count[]
---@return nn.Array
function Program.array(name, shape)
  local rows, width = 1, types.check(shape[#shape], "Count", "the last dimension of an array")
  for dimension = 1, #shape - 1 do
    rows = rows * shape[dimension]
  end
  return { name = name, shape = shape, width = width, rows = rows, count = rows * width }
end

--- The dotted name of something that the present module holds.
---@param program nn.Program
---@param member any
---@param otherwise string its name if it is no member
---@return string
local function path_of(program, member, otherwise)
  local module = program.module or { members = {} }
  local name = tables.filter(module.members, function(key) return module[key] == member end)[1] or otherwise
  return program.path == "" and name or program.path .. "." .. name
end

--- A C name like `path`, which nothing else has.
---@param program nn.Program
---@param path string
---@return string
local function new_name(program, path)
  local stem = path:gsub("%W", "_"):gsub("^%d", "part_%0")
  local name, count = stem, 1
  while program.names[name] or routines[name] do
    count = count + 1
    name = ("%s_%d"):format(stem, count)
  end
  program.names[name] = true
  return name
end

--- Fails unless a module's C stands for its Lua. A class that overrides a method has outgrown its parent's C.
---@nodoc
---@param module nn.Module
---@param path string
---@param emitter string
---@param ... string the methods that it stands for
function Program.check_emitter(module, path, emitter, ...)
  local level, kind = module, getmetatable(module).__name ---@type any, string
  while level and not rawget(level, emitter) do
    local overrides = tables.filter({ ... }, function(method) return rawget(level, method) end)[1]
    level = not overrides and getmetatable(level).__index
  end
  if not level then
    fail(
      "%s is a %s, which has no method %s for its own %s; add one, or use format=safetensors",
      path,
      kind,
      emitter,
      ...
    )
  end
end

--- Writes a module's statements, and returns its output.
---@param module nn.Module
---@param input nn.Array
---@param ... any further arguments for its `emit_c`
---@return nn.Array
function Program:emit(module, input, ...)
  local outer, outer_path = self.module, self.path
  local path = outer and path_of(self, module, "part") or ""
  Program.check_emitter(
    types.check(module, "nn.Module", "emit: the module"),
    outer and path or "it",
    "emit_c",
    "forward"
  )
  self.module, self.path = module, path
  local output = types.check(module:emit_c(self, input, ...), "table", ("the result of %s's emit_c"):format(path))
  self.module, self.path = outer, outer_path
  return output
end

--- Refuses an input that the present module cannot take.
---@param fits boolean
---@param input nn.Array
function Program:expect(fits, input)
  if not fits then fail("%s cannot take an input of shape %s", self.path, text.show(input.shape)) end
end

--- A number with the digits that give back its every bit.
---@param number number
---@return string
function Program:literal(number)
  local single = self.real == "float"
  if single then number = ("f"):unpack(("f"):pack(number)) end
  if math.abs(number) == math.huge then return number > 0 and "(real)INFINITY" or "-(real)INFINITY" end
  local digits = single and ("%.9g"):format(number) or text.exact(number + 0.0)
  return (digits:find("[.e]") and digits or digits .. ".0") .. self.suffix
end

--- The name of a constant array with a tensor's values, or `NULL` for none. It holds `int` for int64, or else `real`.
---@param values? Tensor
---@param name? string by default the one that it has as a member of the present module
---@return string
function Program:constant(values, name)
  if not values then return "NULL" end
  if self.names[values] then return self.names[values] end
  local path, is_whole = path_of(self, values, name or "constant"), values.dtype == "int64"
  if not values:isfinite():all():item() then fail("its tensor %s holds numbers that are not finite", path) end
  local words = tables.map(
    values:detach():flatten():totable(),
    function(number) return (is_whole and tostring(number) or self:literal(number)) .. "," end
  )
  self.names[values], self.weights = new_name(self, path), self.weights + (is_whole and 0 or #words)
  local size, items = values:dim() > 0 and table.concat(values.shape, " * ") or "1", self.wrap(words, "    ")
  local kind = is_whole and "int" or "real"
  table.insert(
    self.parts.constants,
    ("static const %s %s[%s] = {\n%s\n};"):format(kind, self.names[values], size, items)
  )
  return self.names[values]
end

--- Adds a C function, once: one of `modules/nn/routines.lua` by its name, or else the text of one.
---@param routine string
function Program:use(routine)
  if self.names[routine] then return end
  local known = routines[routine] or { code = routine }
  if not known.code:find("{") then fail("no C routine is named %s; give its text to use", text.show(routine)) end
  for _, needed in ipairs(known.needs or {}) do
    self:use(needed)
  end
  self.names[routine] = true
  table.insert(self.parts.routines, known.code)
end

--- Adds a statement.
---@param format string
---@param ... any
function Program:write(format, ...) table.insert(self.parts.statements, format:format(...)) end

--- Adds a call of one of the routines that have a name.
---@param name string
---@param ... string|integer
function Program:call(name, ...)
  self:use(name)
  self:write("%s(%s);", name, table.concat({ ... }, ", "))
end

--- Declares an array of zeros on the stack.
---@param stem string says what it holds
---@param shape Count[]
---@param width? Count takes the place of the last dimension
---@return nn.Array
function Program:declare(stem, shape, width)
  shape = tables.join(shape)
  shape[#shape] = width or shape[#shape]
  local array = Program.array(new_name(self, stem .. #self.parts.statements), shape)
  self.scratch = self.scratch + array.count
  self:write("real %s[%s] = {0};", array.name, table.concat(shape, " * "))
  return array
end

--- Adds an array to the state, which lasts from step to step and is 0 at the start of an episode.
---@param name string
---@param size Count
---@param kind? string its C type, by default that of `real`
---@return nn.Array
function Program:remember(name, size, kind)
  name = new_name(self, path_of(self, self, name))
  table.insert(self.parts.fields, ("%s %s[%d];"):format(kind or self.real, name, size))
  return Program.array("state->" .. name, { size })
end

--- Writes `input × weightᵀ + bias`.
---@param input nn.Array
---@param weight Tensor
---@param bias? Tensor
---@return nn.Array
function Program:linear(input, weight, bias)
  self:expect(input.width == weight:size(2), input)
  local output = self:declare("layer", input.shape, weight:size(1))
  local weights, biases = self:constant(weight), self:constant(bias)
  self:call("linear", output.name, input.name, weights, biases, input.rows, input.width, output.width)
  return output
end

--- Writes one of the functions of `nn.Activation`.
---@param input nn.Array
---@param name string
---@param negative_slope? number
---@return nn.Array
function Program:activate(input, name, negative_slope)
  if name == "none" then return input end
  if routines[name] then self:use(name) end
  local output = self:declare("activated", input.shape)
  self:write(
    "for (int i = 0; i < %d; i++)\n        %s[i] = %s(%s[i]%s);",
    input.count,
    output.name,
    routines[name] and name or name .. "$f", -- the others are in <math.h>
    input.name,
    name == "leaky_relu" and ", " .. self:literal(negative_slope or 0.01) or ""
  )
  return output
end

return nn
