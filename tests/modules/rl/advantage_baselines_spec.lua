local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"
local envs, rl, tensor = sojourn.envs, sojourn.rl, sojourn.tensor

-- Each step pays the episode's luck, which nobody sees, plus the action. With `stops`, action 2 ends the episode.
local Lucky = envs.define { name = "lucky", options = { stops = false } }
function Lucky.spaces() return { observation = 1, actions = 2, max_steps = 8 } end
function Lucky:reset() self.luck = 10 * self.rng:normal() end
function Lucky.observe() return { 1 } end
function Lucky:step(action) return self.luck + action, self.options.stops and action == 2 end

local function baseline_of(kind, changes)
  local options = { kind = kind, copies = 8, observation = { 1 }, episode_steps = 8, hidden = { 16 }, fixed_inputs = 3 }
  return rl.AdvantageBaseline(tables.merge(options, { adaptation_stride = 1 }, changes))
end

local function player()
  local env = envs.make(Lucky, { copies = 8 })
  local policy = rl.random_policy(env.spaces)
  return function(inputs)
    local batch = rl.collect_episodes(env, policy, inputs)
    return batch, rl.discounted_sums(batch.rewards, 1)
  end
end

-- A batch with only what `rollout` reads.
local function bare_batch(inputs, returns, durations)
  local episodes = tables.map(inputs, function() return { steps = #returns } end)
  return { inputs = inputs, active = tensor.ones(returns.shape, "bool"), durations = durations, episodes = episodes }
end

describe("rl.collect_episodes", function()
  it("plays one episode in each copy, and pads the short ones", function()
    local env, step = envs.make(Lucky, { copies = 3, stops = true }), 0
    local function act()
      step = step + 1
      return { 2, step == 3 and 2 or 1, 1 }
    end
    local batch = rl.collect_episodes(env, rl.Rule { spaces = env.spaces, act = act }, { 5, 5, 6 })
    assert.same({ 1, 3, 8 }, batch.active:sum(1):totable())
    assert.same({ 5, 5, 6 }, tables.pluck(batch.episodes, "input"))
    support.near(tables.pluck(batch.episodes, "total_reward"), batch.rewards:sum(1))
    assert.near(1, batch.rewards:get(1, 1) - batch.rewards:get(1, 2), 1e-9)
  end)
end)

describe("rl.AdvantageBaseline", function()
  it("chooses fresh, shared or fixed inputs", function()
    local state, rollout, multi = baseline_of("state"), baseline_of("rollout"), baseline_of("multi")
    assert.same({ 1, 2, 3, 4, 5, 6, 7, 8 }, state:next_inputs())
    assert.same({ 1, 1, 1, 1, 2, 2, 2, 2 }, rollout:next_inputs())
    assert.same({ 3, 3, 3, 3, 4, 4, 4, 4 }, rollout:next_inputs())
    local drawn = tensor.new(tables.join(multi:next_inputs(), multi:next_inputs(), multi:next_inputs()))
    assert.same({ 1, 3 }, { drawn:min():item(), drawn:max():item() })
  end)

  it("leaves a rollout out of its own baseline, and keeps agents apart", function()
    local returns = tensor.new { { 1, 10, 2, 20, 6, 60 } } -- three copies of two agents
    for _, alignment in ipairs { "step", "time" } do
      local baseline = baseline_of("rollout", { copies = 3, rollouts_per_input = 3, alignment = alignment })
      support.near({ { -3, -30, -1.5, -15, 4.5, 45 } }, baseline:advantages(bare_batch({ 1, 1, 1 }, returns), returns))
    end
  end)

  it("matches rollouts by time", function()
    local returns = tensor.new { { 9, 8 }, { 5, 7 }, { 3, 6 }, { 1, 2 } }
    local durations = tensor.new { { 2, 0 }, { 2, 4 }, { 3, 2 }, { 1, 1 } } -- at 0, 2, 4, 7 and at 0, 0, 4, 6
    local baseline = baseline_of("rollout", { copies = 2, rollouts_per_input = 2, alignment = "time" })
    local values = returns - baseline:advantages(bare_batch({ 1, 1 }, returns, durations), returns)
    support.near({ { 8, 9 }, { 7, 9 }, { 6, 3 }, { 2, 3 - 4 / 3 } }, values, 1e-6)
  end)

  for _, kind in ipairs { "none", "state", "multi", "meta", "rollout" } do
    it("gives " .. kind .. " no sight of a rollout's own returns", function()
      local baseline = baseline_of(kind)
      local twin, batch, returns = baseline:clone(), player()(baseline:next_inputs())
      local changed = returns + tensor.new { 0, 0, 50, 0, 0, 0, 0, 0 }
      local values, other = returns - baseline:advantages(batch, returns), changed - twin:advantages(batch, changed)
      support.near(values:select(2, 3), other:select(2, 3), 1e-9)
    end)
  end

  it("takes out the luck that a state critic cannot see", function()
    local squares, play = {}, player()
    for _, kind in ipairs { "state", "multi", "meta", "rollout" } do
      local baseline = baseline_of(kind)
      baseline:fit { play = play, batches = 6, updates = 200 }
      local before = baseline:clone()
      squares[kind] = 0
      for _ = 1, 8 do
        squares[kind] = squares[kind] + baseline:advantages(play(baseline:next_inputs())):square():mean():item() / 8
      end
      assert.is_true(kind == "rollout" or before:get_flat_parameters():equal(baseline:get_flat_parameters()))
    end
    -- An action's variance is 1/4, 4.5 steps remain on average, and the mean of three others adds a third.
    assert.near(4.5 / 4 * 4 / 3, squares.rollout, 0.5)
    assert.is_true(squares.state > 1500)
    assert.is_true(squares.multi < 15 and squares.meta < squares.state / 4, squares.multi .. " " .. squares.meta)
  end)

  it("steps a critic of multi once for each rollout of its input, and no other", function()
    local baseline, inputs = baseline_of("multi"), { 1, 1, 1, 3, 1, 3, 1, 1 }
    local untouched = baseline.critics[2]:get_flat_parameters()
    baseline:advantages(player()(inputs))
    assert.same({ 6, 0, 2 }, tables.map(baseline.optimizers, function(optimizer) return optimizer.steps[1] end))
    assert.is_true(untouched:equal(baseline.critics[2]:get_flat_parameters()))
  end)

  it("learns the returns as it goes", function()
    local baseline, batch = baseline_of("state", { lr = 0.02 }), player() { 1, 2, 3, 4, 5, 6, 7, 8 }
    local returns = tensor.range(8, 1, -1):to("float64"):unsqueeze(2):expand(8, 8) / 8
    for _ = 1, 150 do
      baseline:advantages(batch, returns)
    end
    assert.is_true(baseline:advantages(batch, returns):abs():max():item() < 0.05)
  end)

  it("refuses what would bias or void the gradient", function()
    support.fails("2 or more, got 1", baseline_of, "rollout", { rollouts_per_input = 1 })
    support.fails("even, got 3", baseline_of, "meta", { rollouts_per_input = 3, copies = 6 })
    support.fails("must divide the number of rollouts, 8", baseline_of, "rollout", { rollouts_per_input = 3 })
    support.fails("needs the option observation", rl.AdvantageBaseline, { kind = "state", copies = 2 })
    local batch, returns = player() { 1, 2, 3, 4, 5, 6, 7, 8 }
    for _, baseline in ipairs { baseline_of("rollout"), baseline_of("multi") } do
      support.fails("inputs from next_inputs()", baseline.advantages, baseline, batch, returns)
      support.fails("must have shape [8, 8]", baseline.advantages, baseline, batch, returns[1])
    end
  end)
end)
