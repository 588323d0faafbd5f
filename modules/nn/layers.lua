--- Layers without memory. Each works on the last dimension of its input.
local define = require("sojourn.nn.module").define
local fail = require "sojourn.core.fail"
local from_seed = require "sojourn.random.from_seed"
local initial = require "sojourn.nn.initial"
local native = require "sojourn.nn.native"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"

local resolve = require("sojourn.core.options").checker(...)

---@class sojourn.nn
local nn = {}

---@class nn.Linear.options
---@field inputs Count The numbers in one row of the input.
---@field outputs Count The numbers in one row of the output.
---@field rng Seed Draws the starting weights.
---@field bias? boolean Whether it adds a bias. Default: true.
---@field init? "uniform"|"normal"|"xavier"|"orthogonal" `uniform` is PyTorch's, `normal` has variance 1/inputs, and all
--- but `uniform` start the bias at 0. Default: "uniform".
---@field gain? number Multiplies the starting values. Default: 1.
---@field dtype? "float32"|"float64" The type of its parameters. Default: "float32".

--- A linear layer, which computes `input × weightᵀ + bias`.
---@class nn.Linear: nn.Module
---@field weight Tensor Its shape is [outputs, inputs].
---@field bias? Tensor Its shape is [outputs].
---@overload fun(options: nn.Linear.options): nn.Linear
local Linear = define "nn.Linear"
nn.Linear = Linear

---@package
function Linear:init(given)
  local options = resolve("nn.Linear", given)
  local rng, outputs, inputs = from_seed(options.rng), options.outputs, options.inputs
  self.options = options
  self.weight = initial.parameter(initial.weights[options.init](rng, outputs, inputs) * options.gain, options.dtype)
  if options.bias then
    local bias = options.init == "uniform" and initial.uniform(rng, { outputs }, inputs) or tensor.zeros(outputs)
    self.bias = initial.parameter(bias * options.gain, options.dtype)
  end
end

---@package
function Linear:forward(input) return native.dense(input, { self }) end

---@package
function Linear:emit_c(program, input) return program:linear(input, self.weight, self.bias) end

---@class nn.MLP.options: nn.Linear.options
---@field hidden? Count[] The width of each hidden layer. Default: { 64, 64 }.
---@field activation? "tanh"|"relu"|"leaky_relu"|"squared_relu"|"sigmoid"|"gelu"|"silu"|"none" The function after each
--- hidden layer. Default: "tanh".
---@field output_activation? "tanh"|"relu"|"leaky_relu"|"squared_relu"|"sigmoid"|"none" The function after the last
--- layer. Default: "none".
---@field negative_slope? NonNegative The share of a negative input that `leaky_relu` lets through. Default: 0.01.
---@field output_gain? number Takes the place of `gain` in the last layer.

--- Linear layers with activations between them, run as one fused operation. They are named 0, 2, 4 and so on, as in
--- the PyTorch `Sequential` that does the same.
---@class nn.MLP: nn.Module
---@field layers nn.Linear[] Its linear layers, in order.
---@overload fun(options: nn.MLP.options): nn.MLP
local MLP = define "nn.MLP"
nn.MLP = MLP

---@package
function MLP:init(given)
  local options = resolve("nn.MLP", given)
  local rng, sizes = from_seed(options.rng), tables.join({ options.inputs }, options.hidden, { options.outputs })
  if #sizes - 1 > native.MAX_LAYERS then
    fail("nn.MLP: at most %d layers fit in one, got %d; join several with nn.Sequential", native.MAX_LAYERS, #sizes - 1)
  end
  self.options = options
  rawset(self, "layers", {}) -- not a member: each layer is one under its own name
  for index = 1, #sizes - 1 do
    self.layers[index] = Linear {
      inputs = sizes[index],
      outputs = sizes[index + 1],
      rng = rng,
      bias = options.bias,
      init = options.init,
      gain = index == #sizes - 1 and options.output_gain or options.gain,
      dtype = options.dtype,
    }
    self[tostring(2 * index - 2)] = self.layers[index]
  end
end

---@package
function MLP:forward(input)
  local options = self.options
  if options.activation == "gelu" or options.activation == "silu" then -- whose outputs do not tell their slopes
    for index = 1, #self.layers - 1 do
      input = native.dense(input, { self.layers[index] })
      input = input[options.activation](input)
    end
    return native.dense(input, { self.layers[#self.layers] }, nil, options.output_activation, options.negative_slope)
  end
  return native.dense(input, self.layers, options.activation, options.output_activation, options.negative_slope)
end

---@package
function MLP:emit_c(program, input)
  for index, layer in ipairs(self.layers) do
    local activation = index < #self.layers and self.options.activation or self.options.output_activation
    input = program:activate(program:emit(layer, input), activation, self.options.negative_slope)
  end
  return input
end

---@class nn.Embedding.options
---@field count Count The indices run from 1 to this.
---@field size Count The length of each vector.
---@field rng Seed Draws the starting weights.
---@field gain? number The deviation of the starting values. Default: 1.
---@field dtype? "float32"|"float64" The type of its parameters. Default: "float32".

--- A learned vector for each index, in a new last dimension.
---@class nn.Embedding: nn.Module
---@field weight Tensor Its shape is [count, size].
---@overload fun(options: nn.Embedding.options): nn.Embedding
local Embedding = define "nn.Embedding"
nn.Embedding = Embedding

---@package
function Embedding:init(given)
  local options = resolve("nn.Embedding", given)
  local values = from_seed(options.rng):normal({ options.count, options.size }, "float64")
  self.options = options
  self.weight = initial.parameter(values * options.gain, options.dtype)
end

---@package
function Embedding:forward(indices) return self.weight:index_select(1, indices) end

---@package
function Embedding:emit_c(program, input)
  local output = program:declare("embedded", tables.join(input.shape, { self.options.size }))
  program:call("embed", output.name, input.name, program:constant(self.weight), input.count, #self.weight, output.width)
  return output
end

---@class nn.LayerNorm.options
---@field size Count The length of a row.
---@field eps? Positive What is added to the variance, so that it is never 0. Default: 1e-5.
---@field dtype? "float32"|"float64" The type of its parameters. Default: "float32".

--- Standardises each row, then scales and shifts it (Ba, Kiros and Hinton, 2016).
---@class nn.LayerNorm: nn.Module
---@field weight Tensor What each element is multiplied by.
---@field bias Tensor What is then added to each.
---@overload fun(options: nn.LayerNorm.options): nn.LayerNorm
local LayerNorm = define "nn.LayerNorm"
nn.LayerNorm, LayerNorm.draws_nothing = LayerNorm, true

---@package
function LayerNorm:init(given)
  self.options = resolve("nn.LayerNorm", given)
  self.weight = initial.parameter(tensor.ones(self.options.size), self.options.dtype)
  self.bias = initial.parameter(tensor.zeros(self.options.size), self.options.dtype)
end

---@package
function LayerNorm:forward(input) return native.layer_norm(input, self.weight, self.bias, self.options.eps) end

---@package
function LayerNorm:emit_c(program, input)
  program:expect(input.width == self.options.size, input)
  local output, eps = program:declare("normalized", input.shape), program:literal(self.options.eps)
  local weight, bias = program:constant(self.weight), program:constant(self.bias)
  program:call("layer_norm", output.name, input.name, weight, bias, input.rows, input.width, eps)
  return output
end

---@class nn.Activation.options
---@field name "tanh"|"relu"|"leaky_relu"|"squared_relu"|"sigmoid"|"gelu"|"silu"|"softplus"|"exp"|"log"|"log1p"|"none"
--- Which function it is.
---@field negative_slope? NonNegative The share of a negative input that `leaky_relu` lets through. Default: 0.01.

--- A function of each element.
---@class nn.Activation: nn.Module
---@overload fun(options: nn.Activation.options): nn.Activation
local Activation = define "nn.Activation"
nn.Activation, Activation.draws_nothing = Activation, true

---@package
function Activation:init(given) self.options = resolve("nn.Activation", given) end

---@package
function Activation:forward(input)
  local name, values = self.options.name, tensor.as_tensor(input)
  if name == "leaky_relu" then return tensor.where(values:gt(0), values, values * self.options.negative_slope) end
  if name == "squared_relu" then return values:relu():square() end
  return name == "none" and values or values[name](values)
end

---@package
function Activation:emit_c(program, input)
  return program:activate(input, self.options.name, self.options.negative_slope)
end

---@class nn.Dropout.options
---@field rng Seed Draws what is dropped.
---@field probability? Fraction The chance that an element is dropped. Default: 0.5.

--- In training it sets each element to 0 with some chance, and scales the others up to keep the mean (Srivastava and
--- others, 2014). After `eval` it changes nothing, nor does it in a policy that is scored or exported.
---@class nn.Dropout: nn.Module
---@field rng Stream The stream that it draws from.
---@overload fun(options: nn.Dropout.options): nn.Dropout
local Dropout = define "nn.Dropout"
nn.Dropout = Dropout

---@package
function Dropout:init(given)
  self.options = resolve("nn.Dropout", given)
  -- A split alone would give two layers that are made from one stream the same draws.
  local rng = from_seed(self.options.rng)
  self.rng = rng:split(rng:integer(1 << 52))
end

--- Whether it drops anything now.
---@return boolean
function Dropout:is_active() return self.training and self.options.probability > 0 end

---@package
function Dropout:forward(input)
  input = tensor.as_tensor(input)
  if not self:is_active() then return input end
  local kept = 1 - self.options.probability
  return tensor.where(self.rng:bernoulli(kept, input.shape), input * (kept > 0 and 1 / kept or 0), 0)
end

---@package
function Dropout.emit_c(_, _, input) return input end

return nn
