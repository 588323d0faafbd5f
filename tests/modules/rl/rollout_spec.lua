local sojourn = require "sojourn"
local support = require "tests.support"
local envs, nn, rl, tensor, near = sojourn.envs, sojourn.nn, sojourn.rl, sojourn.tensor, support.near

local function collector(options)
  local env = envs.make(support.fixture("envs/counter.lua"), options)
  return rl.Collector(env, env:baseline "random")
end

describe("a rollout", function()
  it("pairs each observation with its true successor, also after a replay buffer wraps", function()
    local source, replay = collector { copies = 2 }, rl.Replay(10)
    local first = source:collect(4)
    assert.same({ 0, 1, 2, 0 }, first.observations:select(2, 1):flatten():totable())
    assert.same({ 1, 2, 3, 1 }, first.next_observations:select(2, 1):flatten():totable())
    assert.same({ true, false, false, true }, first.episode_starts:select(2, 1):totable())
    replay:add(first)
    for _, steps in ipairs { 3, 7, 2 } do
      replay:add(source:collect(steps))
      local windows = replay:sample(200, 4, sojourn.random.new(1))
      assert.is_true(windows.next_observations:equal(windows.observations + 1))
      assert.is_true(windows.observations:narrow(1, 2, 3):equal(windows.next_observations:narrow(1, 1, 3) % 3))
    end
    support.fails("it holds 5", replay.sample, replay, 1, 6, sojourn.random.new(1))
  end)

  it("is replayed by a recurrent policy with ratios of 1", function()
    local env = envs.make("memory", { copies = 3 })
    local network = rl.network { observation = { 2 }, outputs = 2, hidden = { 4, 4 }, memory = "lstm", rng = 1 }
    local source = rl.Collector(env, rl.Policy { network = network, rng = 1 })
    source:collect(3)
    local rollout = source:collect(9)
    near(rollout.outputs, (network(rollout.observations, rollout.state, rollout.episode_starts)), 1e-6)
  end)

  it("is unrolled with the memory that a cut-off episode had", function()
    local rollout, network = collector({ copies = 2 }):collect(5), nn.GRU { inputs = 1, hidden = 2, rng = 1 }
    local outputs, next_outputs = rl.unroll(network, rollout)
    local episode = network(tensor.range(0, 3):reshape(4, 1, 1)):squeeze(2)
    near(episode:index_select(1, { 1, 2, 3, 1, 2 }), outputs:select(2, 1), 1e-6)
    near(episode:index_select(1, { 2, 3, 4, 2, 3 }), next_outputs:select(2, 1), 1e-6)
  end)

  it("is dealt into minibatches that hold each sample once an epoch", function()
    local values, seen, sizes = tensor.range(1, 65):reshape(13, 5), {}, {}
    for part in
      rl.minibatches(
        { a = values, b = values:unsqueeze(3) * 2 },
        { count = 2, epochs = 2, rng = sojourn.random.new(1) }
      )
    do
      assert.is_true(part.b:equal(part.a:unsqueeze(2) * 2))
      seen[#seen + 1], sizes[#sizes + 1] = part.a, #part.a
    end
    assert.same({ 32, 33, 32, 33 }, sizes)
    assert.is_true(tensor.cat({ seen[3], seen[4] }):sort():equal(values:flatten()))
    assert.is_false(seen[1]:equal(seen[3]))

    local batch, parts = { a = values, state = { { hidden = values[1]:unsqueeze(2) } } }, 0
    for part in rl.minibatches(batch, { count = 9, sequences = true, rng = sojourn.random.new(1) }) do
      parts = parts + 1
      assert.same({ { 13, 1 }, part.a[1][1] }, { part.a.shape, part.state[1].hidden:item() })
    end
    assert.equal(5, parts)
  end)
end)

describe("a normalizer", function()
  it("has the statistics of all its batches together, and keeps them while it is used", function()
    local normalizer = rl.Normalizer { shape = { 2 } }
    normalizer:update { { 1, 5e6 } }
    normalizer:update(tensor.new { { { 2, 5e6 }, { 3, 5e6 }, { 99, 0 } } }, tensor.new { { true, true, false } })
    for _ = 1, 2 do
      near({ { 2.449490, 0 }, { 10, -1 } }, normalizer { { 4, 5e6 }, { 1000, 0 } }, 1e-6)
    end
    local wide = sojourn.random.new(1):normal { 70, 2 }
    near(normalizer(wide:clone():requires_grad_()), normalizer(wide), 1e-6)
    support.fails("must end in [2], got [3]", normalizer, { 1, 2, 3 })
  end)

  it("of rewards restarts its running return after a time limit, and carries it between rollouts", function()
    local source, scaler, returns = collector { limit = 2 }, rl.RewardScaler { center = false }, {}
    for index, steps in ipairs { 3, 1 } do
      local rollout = source:collect(steps)
      returns[index] = scaler:update(rollout.rewards, rl.discounts(rollout, 0.5), rollout.ended):flatten()
    end
    assert.same({ 1, 1.5, 1, 1.5 }, tensor.cat(returns):totable())
    near({ 4 }, scaler(tensor.ones(1), tensor.ones(1)), 1e-6)
  end)

  it("of rewards shifts every value alike, so that ending early is no more tempting", function()
    local scaler, discounts = rl.RewardScaler(), tensor.new { { 0.9 }, { 0.9 }, { 0 } }
    local rewards = tensor.ones { 3, 1 }
    scaler:update(rewards, discounts, discounts:eq(0))
    local values = rl.discounted_sums(scaler(rewards, discounts), discounts):flatten() / scaler.returns.scale
    near({ 2.71 - 1, 1.9 - 1, 0 }, values - values[3], 1e-5)
  end)
end)

describe("a policy", function()
  local mask = { mask = tensor.new({ true, false, true }):expand(300, 3) }

  it("keeps to the mask when drawing, greedy and exploring", function()
    local layer = nn.Linear { inputs = 1, outputs = 3, bias = false, rng = 1 }
    layer:set_flat_parameters { 0, 100, 0.001 }
    local policy, observation = rl.Policy { network = layer, rng = 1 }, tensor.ones { 300, 1 }
    local explorer = rl.EpsilonGreedy(policy, { actions = 3 }, 1)
    local function taken(player) return tensor.one_hot(player:act(observation, mask), 3):any(1):totable() end
    assert.same({ true, false, true }, taken(policy))
    policy.greedy, explorer.epsilon = true, 0.5
    assert.same({ { false, false, true }, { true, false, true } }, { taken(policy), taken(explorer) })
    near({ 0.25, 0, 0.75 }, explorer:probabilities(observation, mask)[1])
  end)

  it("spreads real actions over their bounds", function()
    local layer = nn.Linear { inputs = 1, outputs = 1, gain = 0, rng = 1 }
    local policy = rl.Policy { network = layer, spaces = { low = { 100 }, high = { 300 } }, rng = 1 }
    local actions = policy:act(tensor.zeros { 5000, 1 })
    near({ 200, 100 }, { actions:mean():item(), actions:std():item() }, 0.03)
  end)
end)

describe("evaluation", function()
  it("gives short episodes no extra weight", function()
    local Uneven = envs.define { name = "uneven" }
    local made = 0
    function Uneven:setup()
      made = made + 1
      self.length = made % 2 == 1 and 1 or 10
    end
    function Uneven.spaces() return { observation = 1, actions = 1 } end
    function Uneven:reset() self.steps = 0 end
    function Uneven.observe() return { 0 } end
    function Uneven:step()
      self.steps = self.steps + 1
      return self.length > 1 and 1 or 0, self.steps == self.length
    end
    local env = envs.make(Uneven, { copies = 2 })
    assert.equal(5, rl.summarize(rl.evaluate(env, env:baseline "random", { episodes = 4 }))["return"])
  end)
end)

describe("a replay memory", function()
  local function counting(first, steps)
    local rewards = sojourn.tensor.range(first, first + steps - 1)
    return { rewards = rewards:unsqueeze(2) }
  end
  local function saved_elements(replay)
    local count = 0
    for _, values in pairs((sojourn.store.Snapshot({ replay }):capture())) do
      count = count + values:numel()
    end
    return count
  end

  it("takes room for what it holds, and keeps the latest steps in order as it grows and wraps", function()
    local replay = rl.Replay(100)
    for added = 7, 140, 7 do
      replay:add(counting(added - 6, 7))
      local held = math.min(added, 100)
      assert.is_true(saved_elements(replay) <= math.min(1.5 * held, 100))
      assert.same(
        counting(added - held + 1, held).rewards:totable(),
        replay:sample(1, held, sojourn.random.new(1)).rewards:totable()
      )
    end
  end)

  it("that setup has begun to fill is restored from a file that holds its whole capacity", function()
    local earlier, later =
      { replay = { capacity = 50, rows = 1, depth = 50, steps = 50, fields = counting(1, 50) } }, {}
    earlier.replay.fields.rewards = earlier.replay.fields.rewards:flatten()
    later.replay = rl.Replay(50)
    later.replay:add(counting(1, 3))
    sojourn.store.Snapshot(later):restore(sojourn.store.Snapshot(earlier):capture())
    near(
      sojourn.tensor.range(1, 50),
      rl.Replay.sample(setmetatable(later.replay, rl.Replay), 1, 50, sojourn.random.new(1)).rewards:flatten()
    )
  end)
end)
