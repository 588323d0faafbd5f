local check_gradients = require "tests.support.gradients"
local reference = require "tests.support.reference"
local sojourn = require "sojourn"
local support = require "tests.support"
local nn, rl, tensor, near = sojourn.nn, sojourn.rl, sojourn.tensor, support.near

local function column(values)
  return tensor.new(values, type(values[1]) == "boolean" and "bool" or "float64"):unsqueeze(2)
end

describe("advantages", function()
  local function advantages(terminated, truncated)
    local flags = column { terminated, false }
    return (rl.gae {
      rewards = column { 1, 1 },
      values = column { 2, 2 },
      next_values = column { 4, 6 },
      discounts = rl.discounts({ terminated = flags }, 0.5),
      ended = flags | column { truncated, false },
      lambda = 1,
    }):flatten():totable()
  end

  it(
    "look past a time limit, but not past a termination",
    function()
      assert.same(
        { { 1, 2 }, { -1, 2 }, { -1, 2 } },
        { advantages(false, true), advantages(true, false), advantages(true, true) }
      )
    end
  )

  for dtype, tolerance in pairs(reference.TOLERANCES) do
    it("match the reference in " .. dtype, function()
      local case = reference.load("gae", dtype)
      local given = case["in"]
      local found, returns = rl.gae {
        rewards = given.reward,
        values = given.value,
        next_values = given.next_value,
        discounts = rl.discounts({ terminated = given.terminated:to("bool") }, case.config.gamma),
        ended = given.terminated | given.truncated,
        lambda = case.config.lambda,
      }
      near(case.out.advantage, found, tolerance)
      near(case.out["return"], returns, tolerance)
    end)
  end

  it("are standardised without dividing by 0, and without the padding", function()
    assert.same(
      { { 0, 0, 0 }, { 0 } },
      { rl.standardize(tensor.new { 2, 2, 2 }):totable(), rl.standardize(tensor.new { 5 }):totable() }
    )
    near(
      { -1, 0, 1 },
      rl.standardize(tensor.new { 1, 2, 3, 99 }, tensor.new { true, true, true, false }):narrow(1, 1, 3),
      1e-6
    )
  end)
end)

describe("targets", function()
  local function n_step(n, ended, discounts)
    local steps = {
      rewards = column { 1, 1, 1 },
      next_values = column { 10, 20, 5 },
      ended = column(ended),
      discounts = column(discounts),
      n = n,
    }
    return rl.n_step_returns(steps):flatten()
  end

  it("sum up to n rewards, and stop at an episode's end", function()
    near({ 6.355, 5.95, 5.5 }, n_step(3, { false, false, false }, { 0.9, 0.9, 0.9 }))
    near({ 18.1, 5.95, 5.5 }, n_step(2, { false, false, false }, { 0.9, 0.9, 0.9 }))
    near({ 18.1, 19, 5.5 }, n_step(3, { false, true, false }, { 0.9, 0.9, 0.9 }))
    near({ 1.9, 1, 5.5 }, n_step(3, { false, true, false }, { 0.9, 0, 0.9 }))
  end)

  it("discount a long step by its duration", function()
    local step = { terminated = column { false }, durations = column { 3 } }
    near(6.355, 1 + 0.9 + 0.81 + rl.discounts(step, 0.9, "time"):item() * 5)
    near(0.9, rl.discounts(step, 0.9):item())
    local rewards, rate = rl.differential_rewards { rewards = column { 0, 10 }, durations = column { 9, 1 } }
    assert.same({ 1, { { -9 }, { 9 } } }, { rate, rewards:totable() })
  end)

  it("take the best legal action, and need none after a termination", function()
    local values, mask = tensor.new { { 1, 9, 2 } }, tensor.new { { true, false, true } }
    assert.equal(1, 0.5 * rl.greedy_values(values, mask):item())
    assert.equal(30, rl.greedy_values(values, mask, tensor.new { { 50, 40, 30 } }):item())
    assert.equal(0, 0 * rl.greedy_values(values, tensor.zeros({ 1, 3 }, "bool")):item())
  end)
end)

describe("PPO's loss", function()
  for dtype, tolerance in pairs(reference.TOLERANCES) do
    for _, name in ipairs { "ppo_categorical", "ppo_masked", "ppo_gaussian" } do
      it(("matches %s in %s"):format(name, dtype), function()
        local case = reference.load(name, dtype)
        local given, config, found = case["in"], case.config, {}
        for input in pairs(case.grad) do
          given[input]:requires_grad_()
        end
        local choice = given.logits and nn.Categorical(given.logits, given.mask)
          or nn.Gaussian(given.mean, given.log_std)
        found.log_prob = choice:log_prob(given.logits and given.action + 1 or given.action)
        local ratios = (found.log_prob - given.old_log_prob):exp()
        found.normalized_advantage = rl.standardize(given.advantage)
        found.policy_loss = rl.clipped_loss(ratios, found.normalized_advantage, config.clip)
        found.value_loss, found.entropy = nn.mse_loss(given.value, given["return"]), choice:entropy():mean()
        found.loss = found.policy_loss + config.value_coef * found.value_loss - config.entropy_coef * found.entropy
        found.approx_kl, found.clip_fraction = rl.policy_change(ratios, config.clip)
        found.loss:backward()
        for output, expected in pairs(case.out) do
          near(expected, found[output], tolerance, output)
        end
        for input, expected in pairs(case.grad) do
          near(expected, given[input].grad, tolerance, input)
        end
      end)
    end
  end

  it("has the gradients of finite differences on both sides of the clip", function()
    local ratios, advantages =
      tensor.new({ 0.5, 1.1, 1.5, 0.5, 1.1, 1.5 }, "float64"), tensor.new { 1, 2, 3, -1, -2, -3 }
    check_gradients(function(x) return rl.clipped_loss(x, advantages, 0.2) end, { ratios:requires_grad_() })
  end)
end)

describe("a next value under a discount of 0", function()
  it("is ignored, whatever it is", function()
    for _, value in ipairs { 0 / 0, math.huge } do
      local function steps(more)
        more.rewards, more.discounts = column { 1, 2, 3 }, column { 0.5, 0, 0.5 }
        more.ended, more.next_values = column { false, true, false }, column { 4, value, 6 }
        return more
      end
      near({ 1 + 0.5 * 2, 2, 3 + 0.5 * 6 }, rl.n_step_returns(steps { n = 3 }):flatten())
      near({ 2, 2, 6 }, select(2, rl.gae(steps { values = column { 7, 4, 9 }, lambda = 1 })):flatten())
    end
  end)
end)
