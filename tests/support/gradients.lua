-- Checks a function's gradients against central differences, in float64.
local sojourn = require "sojourn"
local support = require "tests.support"
local tensor = sojourn.tensor

local STEP = 1e-6

--- `compute(table.unpack(inputs))` returns a tensor. Its elements get random weights, so that every one counts.
return function(compute, inputs, what)
  local output = compute(table.unpack(inputs))
  local weights = sojourn.random.new(7):normal(output.shape, "float64")
  local function total()
    return tensor.no_grad(function() return (compute(table.unpack(inputs)) * weights):sum():item() end)
  end
  for _, input in ipairs(inputs) do
    input.grad = nil
  end
  output:backward(weights)
  for number, input in ipairs(inputs) do
    local elements, estimate = input:detach():flatten(), {}
    for index = 1, #elements do
      local value = elements[index]
      elements[index] = value + STEP
      local above = total()
      elements[index] = value - STEP
      estimate[index] = (above - total()) / (2 * STEP)
      elements[index] = value
    end
    local gradient = input.grad or tensor.zeros(input.shape)
    support.near(estimate, gradient:flatten(), 1e-6, ("%s, input %d"):format(what or "the gradient", number))
  end
end
