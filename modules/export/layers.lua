--- Translates each kind of module into C statements.
local Program = require "sojourn.export.program"
local fail = require "sojourn.core.fail"
local routines = require "sojourn.export.routines"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"

local layers = {}

--- By the name of the module's class. `path` is the module's name in the policy, such as "network.0".
---@type table<string, fun(program: export.Program, module: any, path: string, input: export.Value): export.Value>
local kinds = {}
layers.kinds = kinds

--- Writes the statements of a module, and returns its output.
---@param program export.Program
---@param module nn.Module
---@param path string
---@param input export.Value
---@return export.Value
function layers.translate(program, module, path, input)
  local kind = getmetatable(module).__name
  if not kinds[kind] then
    fail("%s is a %s, whose forward is Lua and has no C form; format=safetensors saves its weights", path, kind)
  end
  return kinds[kind](program, module, path, input)
end

---@param fits boolean
---@param path string
---@param input export.Value
local function expect(fits, path, input)
  if not fits then fail("%s cannot take an input of shape %s", path, text.show(input.shape)) end
end

--- The shape of a value, with another last dimension.
---@param value export.Value
---@param width integer
---@return integer[]
local function resized(value, width)
  local shape = tables.join(value.shape)
  shape[#shape] = width
  return shape
end

--- `suffix` follows "weight" and "bias" in the names of the module's tensors.
---@return export.Value
local function linear(program, module, path, input, suffix)
  local weight, bias = "weight" .. suffix, "bias" .. suffix
  expect(input.width == module[weight]:size(2), path, input)
  local output = program:declare(suffix == "" and "layer" or "gates", resized(input, module[weight]:size(1)))
  program:call(
    "linear",
    output.name,
    input.name,
    program:constant(path .. "." .. weight, module[weight]),
    program:constant(path .. "." .. bias, module[bias]),
    input.rows,
    input.width,
    output.width
  )
  return output
end

---@param program export.Program
---@param output export.Value may be the input
---@param input export.Value
---@param name string
---@param negative_slope number
local function activate(program, output, input, name, negative_slope)
  if name == "none" then return end
  if routines[name] then program:use(name) end
  program:write(
    "for (int i = 0; i < %d; i++)\n        %s[i] = %s(%s[i]%s);",
    input.count,
    output.name,
    routines[name] and name or name .. program.suffix, -- the others are in <math.h>
    input.name,
    name == "leaky_relu" and ", " .. program:literal(negative_slope) or ""
  )
end

kinds["nn.Linear"] = function(program, module, path, input) return linear(program, module, path, input, "") end

kinds["nn.MLP"] = function(program, module, path, input)
  local options, value = module.options, input
  for index, layer in ipairs(module.layers) do
    value = linear(program, layer, path .. "." .. 2 * index - 2, value, "")
    local activation = index < #module.layers and options.activation or options.output_activation
    activate(program, value, value, activation, options.negative_slope)
  end
  return value
end

kinds["nn.Activation"] = function(program, module, _, input)
  local name = module.options.name
  local output = name == "none" and input or program:declare("activated", input.shape)
  activate(program, output, input, name, module.options.negative_slope)
  return output
end

kinds["rl.Normalizer"] = function(program, module, path, input)
  local shape = module.options.shape
  expect(tables.equal(shape, { table.unpack(input.shape, #input.shape - #shape + 1) }), path, input)
  local output = program:declare("normalized", input.shape)
  local shift, scale =
    program:constant(path .. ".shift", module.shift), program:constant(path .. ".scale", module.scale)
  local clip = program:literal(module.options.clip)
  program:call("normalize", output.name, input.name, shift, scale, input.count, module.shift:numel(), clip)
  return output
end

kinds["nn.LayerNorm"] = function(program, module, path, input)
  expect(input.width == module.options.size, path, input)
  local output, eps = program:declare("normalized", input.shape), program:literal(module.options.eps)
  local weight, bias =
    program:constant(path .. ".weight", module.weight), program:constant(path .. ".bias", module.bias)
  program:call("layer_norm", output.name, input.name, weight, bias, input.rows, input.width, eps)
  return output
end

kinds["nn.Embedding"] = function(program, module, path, input)
  local output = program:declare("embedded", tables.join(input.shape, { module.options.size }))
  local weight = program:constant(path .. ".weight", module.weight)
  program:call("embed", output.name, input.name, weight, input.count, module.options.count, output.width)
  return output
end

kinds["nn.Select"] = function(program, module, path, input)
  local columns = tables.map(module.options.columns, function(column)
    expect(column <= input.width, path, input)
    return ("%d"):format(column - 1)
  end)
  expect(#columns > 0, path, input)
  local output = program:declare("picked", resized(input, #columns))
  local name = program:array("int", path .. ".columns", tostring(#columns), columns)
  program:call("pick", output.name, input.name, name, input.rows, input.width, output.width)
  return output
end

kinds["nn.Flatten"] = function(_, _, path, input)
  expect(#input.shape > 1, path, input)
  local shape = { table.unpack(input.shape, 1, #input.shape - 1) }
  shape[#shape] = shape[#shape] * input.width
  return Program.value(input.name, shape)
end

kinds["nn.Dueling"] = function(program, _, path, input)
  expect(input.width > 1, path, input)
  local output = program:declare("values", resized(input, input.width - 1))
  program:call("dueling", output.name, input.name, input.rows, output.width)
  return output
end

--- The hidden state of a recurrent layer, and what the input and that state each give its gates.
---@return export.Value hidden
---@return string from_input
---@return string from_hidden
local function gates(program, module, path, input)
  expect(#input.shape == 1, path, input)
  local hidden = Program.value(program:remember(path .. ".hidden", module.options.hidden), { module.options.hidden })
  return hidden,
    linear(program, module, path, input, "_ih_l0").name,
    linear(program, module, path, hidden, "_hh_l0").name
end

kinds["nn.LSTM"] = function(program, module, path, input)
  local hidden, from_input, from_hidden = gates(program, module, path, input)
  local cell = program:remember(path .. ".cell", hidden.width)
  program:call("lstm", hidden.name, cell, from_input, from_hidden, hidden.width)
  return hidden
end

kinds["nn.GRU"] = function(program, module, path, input)
  local hidden, from_input, from_hidden = gates(program, module, path, input)
  program:call("gru", hidden.name, from_input, from_hidden, hidden.width)
  return hidden
end

kinds["nn.Sequential"] = function(program, module, path, input)
  for index, part in ipairs(module.options) do
    input = layers.translate(program, part, path .. "." .. index - 1, input)
  end
  return input
end

--- The outputs of a container's modules on one input. They may differ in the last dimension only.
---@return export.Value[]
local function branches(program, module, path, input)
  local outputs = {}
  for index, part in ipairs(module.options) do
    outputs[index] = layers.translate(program, part, path .. "." .. index - 1, input)
    expect(tables.equal(resized(outputs[index], 1), resized(outputs[1], 1)), path, outputs[index])
  end
  return outputs
end

kinds["nn.Sum"] = function(program, module, path, input)
  local terms = branches(program, module, path, input)
  local output = program:declare("sum", resized(terms[1], math.max(table.unpack(tables.pluck(terms, "width")))), true)
  for _, term in ipairs(terms) do
    expect(term.width == output.width or term.width == 1, path, term)
    program:call("add", output.name, term.name, output.count, output.width // term.width)
  end
  return output
end

kinds["nn.Concat"] = function(program, module, path, input)
  local parts, starts = branches(program, module, path, input), { 0 }
  for index, part in ipairs(parts) do
    starts[index + 1] = starts[index] + part.width
  end
  local output = program:declare("joined", resized(parts[1], starts[#starts]))
  for index, part in ipairs(parts) do
    program:call("place", output.name .. " + " .. starts[index], part.name, part.rows, part.width, output.width)
  end
  return output
end

return layers
