--- Starting values for weights.
local tensor = require "sojourn.tensor"

local initial = {}

--- Gram-Schmidt on Gaussian rows. Doing without LAPACK spares a short run the time of loading it.
---@param rng Stream
---@param rows integer
---@param columns integer
---@return Tensor
local function orthogonal(rng, rows, columns)
  if rows > columns then return orthogonal(rng, columns, rows):transpose() end
  local matrix = rng:normal({ rows, columns }, "float64")
  for index = 1, rows do
    local row = matrix[index]
    if index > 1 then
      local before = matrix:narrow(1, 1, index - 1)
      row:sub_((before * (before * row):sum(2, true)):sum(1))
    end
    row:div_(row:norm())
  end
  return matrix
end

---@param values Tensor
---@param dtype DType
---@return Tensor
function initial.parameter(values, dtype) return tensor.new(values, dtype):requires_grad_() end

--- Uniform within ±1/√fan_in, as PyTorch starts its layers.
---@param rng Stream
---@param shape integer[]
---@param fan_in integer
---@return Tensor
function initial.uniform(rng, shape, fan_in) return rng:uniform(-fan_in ^ -0.5, fan_in ^ -0.5, shape, "float64") end

--- An [outputs, inputs] weight, before its gain.
---@type table<string, fun(rng: Stream, outputs: integer, inputs: integer): Tensor>
initial.weights = {
  uniform = function(rng, outputs, inputs) return initial.uniform(rng, { outputs, inputs }, inputs) end,
  normal = function(rng, outputs, inputs) return rng:normal(0, inputs ^ -0.5, { outputs, inputs }, "float64") end,
  xavier = function(rng, outputs, inputs) return initial.uniform(rng, { outputs, inputs }, (inputs + outputs) / 6) end,
  orthogonal = orthogonal,
}

return initial
