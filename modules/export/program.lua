--- Gathers the parts of a C file while a network is translated: weights, routines, statements and memory.
local class = require "sojourn.core.class"
local fail = require "sojourn.core.fail"
local routines = require "sojourn.export.routines"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"
local text = require "sojourn.core.text"

--- An array of the C file. Its shape is that of one observation's worth, with no dimension for the batch.
---@class export.Value
---@field name string
---@field shape integer[]
---@field width integer the last dimension
---@field rows integer the product of the others
---@field count integer

---@class export.Program
---@field real "float"|"double"
---@field suffix string of the <math.h> functions for that type
---@field constants string[]
---@field routines string[]
---@field statements string[] the body of `evaluate`
---@field fields string[] of the state
---@field weights integer how many numbers the constants hold
---@field scratch integer how many the body keeps on the stack
---@field package names table<Tensor|string, string>
---@field package arrays integer
---@overload fun(policy: nn.Module): export.Program
local Program = class.define "export.Program"

local LINE_WIDTH = 116

---@param policy nn.Module
function Program:init(policy)
  self.real, self.suffix = "float", "f"
  for _, parameter in ipairs((policy:parameters())) do
    if parameter.dtype == "float64" then
      self.real, self.suffix = "double", ""
    end
  end
  self.constants, self.routines, self.statements, self.fields, self.names = {}, {}, {}, {}, {}
  self.weights, self.scratch, self.arrays = 0, 0, 0
end

--- Words on lines that each begin with `start`.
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

--- The C name for a dotted one, such as "network.0.weight".
---@param path string
---@return string
function Program.identifier(path) return (path:gsub("%W", "_")) end

---@param name string
---@param shape integer[]
---@return export.Value
function Program.value(name, shape)
  local rows = 1
  for dimension = 1, #shape - 1 do
    rows = rows * shape[dimension]
  end
  return { name = name, shape = shape, width = shape[#shape], rows = rows, count = rows * shape[#shape] }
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

--- Adds a constant array, and returns its name.
---@param kind string a C type
---@param path string
---@param size string
---@param items string[]
---@return string
function Program:array(kind, path, size, items)
  local name, words = Program.identifier(path), tables.map(items, function(item) return item .. "," end)
  table.insert(
    self.constants,
    ("static const %s %s[%s] = {\n%s\n};"):format(kind, name, size, self.wrap(words, "    "))
  )
  return name
end

--- The name of a tensor's array, which is added at its first use.
---@param path string
---@param values? Tensor
---@return string
function Program:constant(path, values)
  if not values then return "NULL" end
  if not self.names[values] then
    if not values:isfinite():all():item() then fail("its tensor %s holds numbers that are not finite", path) end
    local numbers = tensor.as_tensor(values):detach():flatten():totable()
    local literals = tables.map(numbers, function(number) return self:literal(number) end)
    self.names[values] =
      self:array("real", path, values:dim() > 0 and table.concat(values.shape, " * ") or "1", literals)
    self.weights = self.weights + #numbers
  end
  return self.names[values]
end

--- Adds a routine of `routines.lua`, once.
---@param name string
function Program:use(name)
  if self.names[name] then return end
  for _, needed in ipairs(routines[name].needs or {}) do
    self:use(needed)
  end
  self.names[name] = name
  table.insert(self.routines, routines[name].code)
end

--- Adds a statement.
---@param format string
---@param ... any
function Program:write(format, ...) table.insert(self.statements, format:format(...)) end

--- Adds a call of a routine.
---@param name string
---@param ... string|integer
function Program:call(name, ...)
  self:use(name)
  self:write("%s(%s);", name, table.concat({ ... }, ", "))
end

--- Declares an array on the stack.
---@param stem string says what it holds
---@param shape integer[]
---@param zeroed? boolean
---@return export.Value
function Program:declare(stem, shape, zeroed)
  self.arrays = self.arrays + 1
  local value = Program.value(("%s%d"):format(stem, self.arrays), shape)
  self.scratch = self.scratch + value.count
  self:write("real %s[%s]%s;", value.name, table.concat(shape, " * "), zeroed and " = {0}" or "")
  return value
end

--- Adds an array to the state that lasts from step to step, and returns the expression for it.
---@param path string
---@param size integer
---@return string
function Program:remember(path, size)
  table.insert(self.fields, ("%s %s[%d];"):format(self.real, Program.identifier(path), size))
  return "state->" .. Program.identifier(path)
end

return Program
