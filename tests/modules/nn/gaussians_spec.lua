-- Real actions, against sums over a fine grid.
local check_gradients = require "tests.support.gradients"
local sojourn = require "sojourn"
local support = require "tests.support"
local nn, tensor, near = sojourn.nn, sojourn.tensor, support.near

local function vector(...) return tensor.new({ ... }, "float64") end

for name, span in pairs { Gaussian = { -12, 12 }, SquashedGaussian = { -1, 5 } } do
  describe("a " .. name, function()
    local function make(mean, log_std)
      if name == "Gaussian" then return nn.Gaussian(mean, log_std) end
      return nn.SquashedGaussian(mean, log_std, 2, 3)
    end

    it("has a density that sums to 1, with its entropy and its divergence", function()
      local width = (span[2] - span[1]) / 20000
      local grid = (tensor.range(0.5, 20000, 1, "float64") * width + span[1]):unsqueeze(2)
      local own, other = make(vector(0.3):expand(grid.shape), -0.5), make(vector(-0.2):expand(grid.shape), -0.1)
      local logs = own:log_prob(grid)
      local masses = logs:exp() * width
      near(1, masses:sum(), 1e-5)
      near(-(masses * logs):sum(), own:entropy()[1], 1e-4)
      near((masses * (logs - other:log_prob(grid))):sum(), own:kl(other)[1], 1e-4)
    end)

    it("gives draws that carry gradients, with their own densities", function()
      local inputs = { vector(0.3, -1):requires_grad_(), vector(-0.5, 0.2):requires_grad_() }
      local actions, log_probs = make(table.unpack(inputs)):rsample(sojourn.random.new(1))
      near(make(table.unpack(inputs)):log_prob(actions), log_probs, 1e-8)
      check_gradients(function(...)
        local drawn, logs = make(...):rsample(sojourn.random.new(1))
        return drawn + logs
      end, inputs)
    end)
  end)
end

describe("a policy whose deviation depends on the state", function()
  it("takes it from the second half of the output, and stays within its bounds if it is squashed", function()
    local policy = sojourn.rl.Policy {
      network = nn.Activation { name = "none" },
      spaces = { low = { 10 }, high = { 14 } },
      deviation = "state",
      squashed = true,
      rng = 1,
    }
    near(12 + 2 * (math.exp(1) - 1) / (math.exp(1) + 1), policy:act(tensor.new { { 0.5, -20 } }):item(), 1e-6)
    local wide = policy:act(tensor.new({ 0, 2 }):expand(1000, 2))
    near({ 10, 14 }, tensor.stack { wide:min(), wide:max() }, 1e-6)
  end)
end)
