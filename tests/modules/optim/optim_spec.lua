local reference = require "tests.support.reference"
local sojourn = require "sojourn"
local support = require "tests.support"
local optim, tensor, near = sojourn.optim, sojourn.tensor, support.near

for dtype, tolerance in pairs(reference.TOLERANCES) do
  describe("in " .. dtype .. ", PyTorch's", function()
    for name, Optimizer in pairs {
      sgd_momentum = optim.SGD,
      rmsprop = optim.RMSProp,
      adam = optim.Adam,
      adamw = optim.AdamW,
    } do
      it(name .. " is matched", function()
        local case = reference.load(name, dtype)
        local options, parameter = case.config, case["in"].param:requires_grad_()
        options.betas, options.beta1, options.beta2 = options.beta1 and { options.beta1, options.beta2 }, nil, nil
        options.parameters = { parameter }
        local optimizer = Optimizer(options)
        for step = 1, 5 do
          optimizer:minimize((parameter * case["in"].grads[step]):sum())
          near(case.out.params[step], parameter, tolerance)
        end
      end)
    end

    it("clipping is matched", function()
      local case, parameters = reference.load("clip_grad_norm", dtype), {}
      for index, name in ipairs { "a", "b" } do
        parameters[index] = tensor.zeros(case["in"][name].shape, dtype):requires_grad_()
        parameters[index].grad = case["in"][name]
      end
      near(case.out.norm, optim.clip_grad_norm(parameters, case.config.max_norm), tolerance)
      near(case.out.a, parameters[1].grad, tolerance)
      near(case.out.b, parameters[2].grad, tolerance)
    end)
  end)
end

describe("an optimizer", function()
  it("changes nothing on a gradient that is not finite", function()
    local a, b = tensor.ones(1):requires_grad_(), tensor.ones(1):requires_grad_()
    local optimizer = optim.Adam { parameters = { a, b } }
    support.fails("gradient of parameter 2", optimizer.minimize, optimizer, (a + b * (0 / 0)):sum())
    assert.same({ 1, 1 }, { a:item(), b:item() })
  end)

  it("steps a shared parameter once, and takes a new rate", function()
    local weight = tensor.ones(1):requires_grad_()
    local optimizer = optim.SGD { parameters = { weight, weight }, lr = 1, weight_decay = 0.5 }
    optimizer.lr = 0.25
    optimizer:minimize(weight:sum())
    assert.equal(1 - 0.25 * 1.5, weight:item())
    support.fails("tensors that require a gradient", optim.SGD, { parameters = { tensor.ones(1) } })
  end)
end)

describe("a schedule", function()
  it("has its values, and then stays", function()
    local line = optim.linear { from = 1, to = 0, steps = 1000 }
    near({ 1, 0.6, 0, 0 }, { line(0), line(400), line(1000), line(5000) })
    assert.equal(3, optim.linear { from = 3, steps = 10 }(20))
    local curve = optim.geometric { from = 1, to = 0.01, steps = 2 }
    local halving = optim.geometric { from = 1, factor = 0.5, to = 0.2 }
    near({ 0.1, 0.01, 0.25, 0.2 }, { curve(1), curve(9), halving(2), halving(3) })
    local points = { { 10, 1 }, { 20, 3 } }
    local joined, stepped =
      optim.piecewise { points = points }, optim.piecewise { points = points, interpolate = false }
    near({ 1, 2, 3, 1, 3, 7 }, { joined(0), joined(15), joined(99), stepped(19), stepped(20), optim.constant(7)(3) })
    support.fails("rising step", optim.piecewise, { points = { { 2, 1 }, { 1, 1 } } })
  end)

  it("takes its shape as data, and keeps above a floor", function()
    local function values(options)
      options.from, options.steps = 8, 4
      local schedule = optim.schedule(options)
      return { schedule(0), schedule(3), schedule(9) }
    end
    near({ 8, 3.5, 2 }, values { to = 2 })
    near({ 8, 5, 2 }, values { to = 2, shape = "root" })
    near({ 8, 4, 1 }, values { shape = { { 3, 0.5 }, { 4, 0.125 } } })
    near({ 8, 2, 1 }, values { to = 0, floor = 1 })
    near({ 8, 8, 8 }, values { to = 0, floor = 20 })
  end)

  it("misses no interval when the counter jumps", function()
    local function times(interval, stride, total)
      local count = 0
      for step = stride, total, stride do
        count = count + optim.times_due(interval, step - stride, step)
      end
      return count
    end
    assert.same({ 10, 4 }, { times(501, 10, 5010), times(10, 4, 40) })
  end)
end)

describe("a gradient that is not finite", function()
  it("is an error that names the parameter and the user's line", function()
    local network = sojourn.nn.MLP { inputs = 2, hidden = { 3 }, outputs = 1, rng = 1 }
    local loss = (network:parameters()[4] * (0 / 0)):sum()
    for _, action in ipairs {
      function() optim.Adam({ parameters = network }):minimize(loss) end,
      function() optim.SGD({ parameters = { network }, max_grad_norm = 1 }):step() end,
      function() optim.clip_grad_norm(network, 1) end,
    } do
      assert.matches("^tests/modules/optim/optim_spec.lua:%d+: ", support.fails("(2.bias of nn.MLP)", action))
    end
  end)
end)
