--- Modules that join others or rearrange their input, so that a whole network can be described as data.
local define = require("sojourn.nn.module").define
local fail = require "sojourn.core.fail"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"
local text = require "sojourn.core.text"
local types = require "sojourn.core.types"

local resolve = require("sojourn.core.options").checker(...)

---@class sojourn.nn
local nn = {}

--- Made from a list of modules, which are named 0, 1, 2 and so on. Its state has an entry for each one with memory.
---@class nn.Container: nn.Module
local Container = define "nn.Container"
Container.draws_nothing = true

---@package
function Container:init(modules)
  local name = getmetatable(self).__name
  self.options = types.check(modules, "nn.Module[]", name .. ": the argument")
  if #modules == 0 then fail("%s: expected at least one module", name) end
  for index, module in ipairs(modules) do
    self[tostring(index - 1)] = module
  end
end

--- Runs each module, on the output of the one before or else on the same input.
---@param container nn.Container
---@param outputs? Tensor[] to be filled, if they all take the same input
---@return Tensor output of the last, if they are chained
---@return table? state
local function run_each(container, outputs, input, state, episode_start)
  local modules, next_state = container.options, nil
  if state then types.check(state, "table", "the state") end
  for index = 1, #modules do
    local output, memory = modules[index]:forward(input, state and state[index], episode_start)
    if outputs then
      outputs[index] = output
    else
      input = output
    end
    if memory then
      next_state = next_state or {}
      next_state[index] = memory
    end
  end
  return input, next_state
end

--- Writes each module on one input. Their outputs may differ in the last dimension only.
---@param container nn.Container
---@param program nn.Program
---@param input nn.Array
---@return nn.Array[] outputs
local function emit_each(container, program, input)
  local outputs = tables.map(container.options, function(module) return program:emit(module, input) end)
  local function leading(array) return { table.unpack(array.shape, 1, #array.shape - 1) } end
  for _, output in ipairs(outputs) do
    program:expect(tables.equal(leading(output), leading(outputs[1])), output)
  end
  return outputs
end

--- Each module feeds the next.
---@class nn.Sequential: nn.Container
---@overload fun(modules: nn.Module[]): nn.Sequential
local Sequential = define("nn.Sequential", Container)
nn.Sequential = Sequential

---@package
function Sequential:forward(...) return run_each(self, nil, ...) end

---@package
function Sequential:emit_c(program, input)
  for _, module in ipairs(self.options) do
    input = program:emit(module, input)
  end
  return input
end

--- The sum of the modules' outputs on one input.
---@class nn.Sum: nn.Container
---@overload fun(modules: nn.Module[]): nn.Sum
local Sum = define("nn.Sum", Container)
nn.Sum = Sum

---@package
function Sum:forward(...)
  local outputs = {}
  local _, state = run_each(self, outputs, ...)
  local sum = outputs[1]
  for index = 2, #outputs do
    sum = sum + outputs[index]
  end
  return sum, state
end

---@package
function Sum:emit_c(program, input)
  local terms = emit_each(self, program, input)
  local output = program:declare("sum", terms[1].shape, math.max(table.unpack(tables.pluck(terms, "width"))))
  for _, term in ipairs(terms) do
    program:expect(term.width == output.width or term.width == 1, term)
    program:call("add", output.name, term.name, output.count, output.width // term.width)
  end
  return output
end

--- The modules' outputs on one input, side by side.
---@class nn.Concat: nn.Container
---@overload fun(modules: nn.Module[]): nn.Concat
local Concat = define("nn.Concat", Container)
nn.Concat = Concat

---@package
function Concat:forward(...)
  local outputs = {}
  local _, state = run_each(self, outputs, ...)
  return tensor.cat(outputs, -1), state
end

---@package
function Concat:emit_c(program, input)
  local parts, starts = emit_each(self, program, input), { 0 }
  for index, part in ipairs(parts) do
    starts[index + 1] = starts[index] + part.width
  end
  local output = program:declare("joined", parts[1].shape, starts[#starts])
  for index, part in ipairs(parts) do
    program:call("place", output.name .. " + " .. starts[index], part.name, part.rows, part.width, output.width)
  end
  return output
end

---@class nn.Select.options
---@field columns Count[] The positions to keep, in the order in which they come out.

--- Some positions of the last dimension.
---@class nn.Select: nn.Module
---@overload fun(options: nn.Select.options): nn.Select
local Select = define "nn.Select"
nn.Select, Select.draws_nothing = Select, true

---@package
function Select:init(given) self.options = resolve("nn.Select", given) end

---@package
function Select:forward(input) return tensor.as_tensor(input):index_select(-1, self.options.columns) end

---@package
function Select:emit_c(program, input)
  local columns = tensor.new(self.options.columns, "int64")
  program:expect(#columns > 0 and columns:max():item() <= input.width, input)
  local output, picked = program:declare("picked", input.shape, #columns), program:constant(columns - 1, "columns")
  program:call("pick", output.name, input.name, picked, input.rows, input.width, output.width)
  return output
end

--- Joins the last two dimensions, as a matrix observation needs before a linear layer.
---@class nn.Flatten: nn.Module
---@overload fun(): nn.Flatten
local Flatten = define "nn.Flatten"
nn.Flatten, Flatten.draws_nothing = Flatten, true

---@package
function Flatten.forward(_, input) return tensor.as_tensor(input):flatten(-2) end

---@package
function Flatten.emit_c(_, program, input)
  program:expect(#input.shape > 1, input)
  local shape = { table.unpack(input.shape, 1, #input.shape - 1) }
  shape[#shape] = shape[#shape] * input.width
  return program.array(input.name, shape)
end

---@class nn.Reshape.options
---@field inputs Count[] The last dimensions of the input.
---@field outputs Count[] What they become, with as many elements.

--- Gives the last dimensions another shape, such as that of a picture with its channels, or that of a vector.
---@class nn.Reshape: nn.Module
---@overload fun(options: nn.Reshape.options): nn.Reshape
local Reshape = define "nn.Reshape"
nn.Reshape, Reshape.draws_nothing = Reshape, true

---@package
function Reshape:init(given) self.options = resolve("nn.Reshape", given) end

---@package
function Reshape:forward(input)
  input = tensor.as_tensor(input)
  local shape, inputs = input.shape, self.options.inputs
  if not tables.equal({ table.unpack(shape, #shape - #inputs + 1) }, inputs) then
    fail("nn.Reshape: expected a shape that ends in %s, got %s", text.show(inputs), text.show(shape))
  end
  return input:reshape(tables.join({ table.unpack(shape, 1, #shape - #inputs) }, self.options.outputs))
end

---@package
function Reshape:emit_c(program, input)
  local shape = self:forward(tensor.zeros(input.shape)).shape
  return program.array(input.name, shape)
end

--- Reads a state's value and then each action's advantage, and returns the actions' values (Wang and others, 2016).
---@class nn.Dueling: nn.Module
---@overload fun(): nn.Dueling
local Dueling = define "nn.Dueling"
nn.Dueling, Dueling.draws_nothing = Dueling, true

---@package
function Dueling.forward(_, input)
  input = tensor.as_tensor(input)
  if input:size(-1) < 2 then fail("nn.Dueling: expected at least 2 inputs, got shape %s", text.show(input.shape)) end
  local advantages = input:narrow(-1, 2, input:size(-1) - 1)
  return advantages + (input:narrow(-1, 1, 1) - advantages:mean(-1, true))
end

---@package
function Dueling.emit_c(_, program, input)
  program:expect(input.width > 1, input)
  local output = program:declare("values", input.shape, input.width - 1)
  program:call("dueling", output.name, input.name, input.rows, output.width)
  return output
end

return nn
