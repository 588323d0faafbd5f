local sojourn = require "sojourn"
local support = require "tests.support"
local optim, rl, tensor = sojourn.optim, sojourn.rl, sojourn.tensor

describe("an update", function()
  local function fitted(values, options)
    local weight = tensor.zeros(1, "float64"):requires_grad_()
    options.optimizers, options.rng = { optim.SGD { parameters = { weight }, lr = 0.25 } }, sojourn.random.new(1)
    options.loss = function(batch)
      return (weight - batch.values):square():mean(), { mean = batch.values:mean(), values = batch.values }
    end
    return weight, rl.update({ values = values }, options)
  end

  -- Each step halves the distance to the mean, which is 3.5, and the variance is 35/12.
  for name, options in pairs {
    whole = {},
    ["in parts of samples"] = { at_once = 4 },
    ["in parts of rows"] = { at_once = 2, sequences = true },
    ["of flat samples"] = { flat = true },
  } do
    it("descends as the closed form says, " .. name, function()
      local values = tensor.range(1, 6, 1, "float64")
      options.count, options.epochs = 1, 2
      local weight, means = fitted(options.flat and values or values:reshape(2, 3), options)
      support.near(3.5 * 3 / 4, weight:item())
      support.near({ 35 / 12 + (3.5 ^ 2 + 1.75 ^ 2) / 2, 3.5 }, { means.loss, means.mean })
      assert.is_nil(means.values)
    end)
  end

  it("gives the terms of its last minibatch", function()
    local _, means, terms, last = fitted(tensor.range(1, 6, 1, "float64"), { count = 3, flat = true })
    support.near(3.5, means.mean)
    assert.same({ 2, last.values }, { #last.values, terms.values })
  end)
end)
