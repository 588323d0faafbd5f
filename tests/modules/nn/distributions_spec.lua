local check_gradients = require "tests.support.gradients"
local sojourn = require "sojourn"
local support = require "tests.support"
local nn, tensor, near = sojourn.nn, sojourn.tensor, support.near

describe("a categorical distribution", function()
  local rng = sojourn.random.new(1)

  it("gives a masked action no probability, no entropy and no gradient", function()
    local logits = tensor.new({ 0, 100, 0 }):requires_grad_()
    local choice = nn.Categorical(logits, { true, false, true })
    near({ 0.5, 0, 0.5 }, choice:probabilities(), 1e-6)
    near(math.log(2), choice:entropy(), 1e-6)
    local total = choice:log_prob(1) + choice:entropy() + choice:kl(nn.Categorical({ 1, 2, 3 }, { true, false, true }))
    total:backward()
    assert.equal(0, logits.grad[2])
    assert.is_true(logits.grad:isfinite():all():item())
  end)

  it("never takes a masked action, however low the legal ones are", function()
    local choice = nn.Categorical(tensor.new({ -1e9, 0 }):expand(500, 2), tensor.new({ true, false }):expand(500, 2))
    assert.is_true(choice:sample(rng):eq(1):all():item() and choice:mode():eq(1):all():item())
    local nothing_legal = nn.Categorical({ { 0, 0 } }, { { false, false } })
    support.fails("row 1 has no legal action", nothing_legal.sample, nothing_legal, rng)
  end)

  it(
    "stays finite on extreme logits",
    function() assert.same({ 0, -1000 }, nn.Categorical({ 1000, 0 }).log_probs:totable()) end
  )

  it("samples by its probabilities", function()
    local logits = tensor.new({ 0.2, 0.5, 0.3 }):log():expand(20000, 3)
    near({ 0.2, 0.5, 0.3 }, tensor.one_hot(nn.Categorical(logits):sample(rng), 3):mean(1), 0.01)
  end)

  it("takes a legal action among 1,400 on a draw just below 1", function()
    local mask = tensor.ones(1400, "bool")
    mask[1400] = false
    local stream = sojourn.random.new(1)
    stream:set_state(tensor.new({ 0, 0, 1, 0, -1 }, "int64")) -- xoshiro256++ gives all ones from here
    assert.is_true(stream:clone():uniform() > 1 - 1e-15)
    assert.equal(1399, nn.Categorical(tensor.zeros(1400), mask):sample(stream):item())
  end)

  it("makes a choice in each group, and none in an empty one", function()
    local choice = nn.Categorical(
      { { 0, 0, 5, 5, 0, math.log(3) } },
      { { true, true, false, false, true, true } },
      { 2, 2, 2 }
    )
    assert.equal(0, choice:sample(rng)[1][2])
    near({ math.log(0.5 * 0.75) }, choice:log_prob { { 1, 0, 2 } }, 1e-6)
    near({ math.log(2) - 0.25 * math.log(0.25) - 0.75 * math.log(0.75) }, choice:entropy(), 1e-6)
  end)

  it("has the gradients of finite differences, at every width", function()
    for width = 1, 6 do
      local groups = width == 6 and { 2, 4 } or nil
      local logits, other = rng:normal({ 9, width }, "float64"), rng:normal({ 9, width }, "float64")
      local actions = nn.Categorical(logits, nil, groups):sample(rng)
      check_gradients(function(a, b)
        local choice = nn.Categorical(a, nil, groups)
        return choice:log_prob(actions) + 2 * choice:entropy() + 3 * choice:kl(nn.Categorical(b, nil, groups))
      end, { logits:requires_grad_(), other:requires_grad_() })
    end
  end)
end)

describe("a Gaussian distribution", function()
  it("samples with its mean and deviation", function()
    local draws = nn.Gaussian(tensor.new({ 1, -2 }):expand(20000, 2), { 0, math.log(3) }):sample(sojourn.random.new(1))
    near({ 1, -2 }, draws:mean(1), 0.02)
    near({ 1, 3 }, draws:std(1), 0.02)
  end)
end)

describe("a loss", function()
  it("leaves padding out of its mean", function()
    assert.equal(3, nn.weighted_mean({ 2, 4, 0, math.huge }, { true, true, false, false }):item())
    assert.equal(0, nn.weighted_mean({ 2 }, { false }):item())
  end)

  it("has its textbook value", function()
    near(5, nn.mse_loss({ 1, 3 }, { 0, 0 }))
    near((0.125 + 2.5) / 2, nn.huber_loss({ 0.5, -3 }, { 0, 0 }))
    near(-math.log(0.75), nn.cross_entropy({ { 0, math.log(3) } }, { 2 }), 1e-6)
    local input = tensor.new({ 0.5, -3, 2 }, "float64"):requires_grad_()
    check_gradients(
      function(x) return nn.huber_loss(x, { 0, 0, 0 }, { 1, 2, 0 }) + nn.mse_loss(x, { 1, 1, 1 }) end,
      { input }
    )
  end)

  it(
    "refuses to broadcast",
    function() support.fails("one shape, got [2, 1] and [2]", nn.mse_loss, { { 1 }, { 2 } }, { 1, 2 }) end
  )
end)
