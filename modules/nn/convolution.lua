--- Convolutions, whose input has its channels before its places, as in PyTorch.
local define = require("sojourn.nn.module").define
local fail = require "sojourn.core.fail"
local from_seed = require "sojourn.random.from_seed"
local initial = require "sojourn.nn.initial"
local native = require "sojourn.nn.native"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"
local text = require "sojourn.core.text"

local resolve = require("sojourn.core.options").checker(...)

---@class sojourn.nn
local nn = {}

--- Where there are two sides, a size is one number for both or a list of the height's and the width's.
---@class nn.Convolution.options
---@field inputs Count The channels of the input.
---@field outputs Count The channels of the output.
---@field kernel Count|Count[] The size of the window.
---@field rng Seed Draws the starting weights.
---@field stride? Count|Count[] How far the window moves each time. Default: 1.
---@field padding? Natural|Natural[]|"same" Zeros at each end. `same` keeps the size, with an odd kernel and a stride of
--- 1. Default: 0.
---@field bias? boolean Whether it adds a bias. Default: true.
---@field init? "uniform"|"normal"|"xavier"|"orthogonal" As for `nn.Linear`. Default: "uniform".
---@field gain? number Multiplies the starting values. Default: 1.
---@field dtype? "float32"|"float64" The type of its parameters. Default: "float32".

--- What `nn.Conv1d` and `nn.Conv2d` have in common.
---@class nn.Convolution: nn.Module
---@field weight Tensor Its shape is [outputs, inputs, and the kernel's sides].
---@field bias? Tensor Its shape is [outputs].
---@field package sides integer
---@field package sizes { kernel: integer[], stride: integer[], padding: integer[] } for a height and a width
local Convolution = define "nn.Convolution"

--- One of the sizes, for a height and a width. A convolution with one side has a height of 1.
---@param layer nn.Convolution
---@param name string
---@param of_no_side integer
---@return integer[]
local function both_sides(layer, name, of_no_side)
  local given = layer.options[name]
  local sizes = type(given) == "table" and given or { given, layer.sides == 2 and given or nil }
  if #sizes ~= layer.sides then
    fail(
      "%s: %s must be a number or a list of %d, got %s",
      getmetatable(layer).__name,
      name,
      layer.sides,
      text.show(given)
    )
  end
  return layer.sides == 2 and sizes or { of_no_side, sizes[1] }
end

---@package
function Convolution:init(given)
  local options = resolve("nn.Convolution", given, getmetatable(self).__name)
  self.options = options
  local kernel, stride, rng = both_sides(self, "kernel", 1), both_sides(self, "stride", 1), from_seed(options.rng)
  local is_same = options.padding == "same"
  if is_same and (kernel[1] * kernel[2] % 2 == 0 or stride[1] * stride[2] > 1) then
    fail("%s: padding=same needs an odd kernel and a stride of 1", getmetatable(self).__name)
  end
  local padding = is_same and { kernel[1] // 2, kernel[2] // 2 } or both_sides(self, "padding", 0)
  rawset(self, "sizes", { kernel = kernel, stride = stride, padding = padding })

  local outputs, fan_in = options.outputs, options.inputs * kernel[1] * kernel[2]
  local weight = initial.weights[options.init](rng, outputs, fan_in) * options.gain
  local shape = { outputs, options.inputs, table.unpack(kernel, 3 - self.sides) }
  self.weight = initial.parameter(weight:reshape(shape), options.dtype)
  if options.bias then
    local bias = options.init == "uniform" and initial.uniform(rng, { outputs }, fan_in) or tensor.zeros(outputs)
    self.bias = initial.parameter(bias * options.gain, options.dtype)
  end
end

--- The shape of what it makes of an input of some shape.
---@param shape Count[] [..., channels, and the sides]
---@return integer[]
function Convolution:output_shape(shape)
  local sizes, rank, name = self.sizes, #shape, getmetatable(self).__name
  if shape[rank - self.sides] ~= self.options.inputs then
    local sides = self.sides == 2 and "height, width" or "length"
    fail("%s: the input must have shape [..., %d, %s], got %s", name, self.options.inputs, sides, text.show(shape))
  end
  local result = tables.join(shape)
  result[rank - self.sides] = self.options.outputs
  for side = 3 - self.sides, 2 do
    local room = shape[rank - 2 + side] + 2 * sizes.padding[side] - sizes.kernel[side]
    if room < 0 then fail("%s: an input of shape %s is smaller than the kernel", name, text.show(shape)) end
    result[rank - 2 + side] = room // sizes.stride[side] + 1
  end
  return result
end

---@package
function Convolution:forward(input)
  input = tensor.as_tensor(input, self.options.dtype)
  local shape, stride, padding = self:output_shape(input.shape), self.sizes.stride, self.sizes.padding
  local images = input:reshape(-1, self.options.inputs, self.sides == 2 and input:size(-2) or 1, input:size(-1))
  local weight = self.sides == 2 and self.weight or self.weight:unsqueeze(3)
  return native.convolution(images, weight, self.bias, stride[1], stride[2], padding[1], padding[2]):reshape(shape)
end

---@package
function Convolution:emit_c(program, input)
  program:expect(#input.shape == self.sides + 1, input)
  local output, sizes = program:declare("convolved", self:output_shape(input.shape)), self.sizes
  local function sides_of(array) return { self.sides == 2 and array.shape[2] or 1, array.width } end
  local numbers = tables.join(sides_of(input), sides_of(output), sizes.kernel, sizes.stride, sizes.padding)
  local layout = program:constant(tensor.new(numbers, "int64"), "sizes")
  local weight, bias = program:constant(self.weight), program:constant(self.bias)
  program:call("convolve", output.name, input.name, weight, bias, input.shape[1], output.shape[1], layout)
  return output
end

--- A convolution over [..., channels, length].
---@class nn.Conv1d: nn.Convolution
---@overload fun(options: nn.Convolution.options): nn.Conv1d
local Conv1d = define("nn.Conv1d", Convolution)
nn.Conv1d, Conv1d.sides = Conv1d, 1

--- A convolution over [..., channels, height, width].
---@class nn.Conv2d: nn.Convolution
---@overload fun(options: nn.Convolution.options): nn.Conv2d
local Conv2d = define("nn.Conv2d", Convolution)
nn.Conv2d, Conv2d.sides = Conv2d, 2

return nn
