local sojourn = require "sojourn"
local spoil = require "tests.robustness.spoil"
local nn, optim, parallel, rl, tensor = sojourn.nn, sojourn.optim, sojourn.parallel, sojourn.rl, sojourn.tensor

local function visit_layers(dtype)
  local input, rng = tensor.ones({ 2, 3 }, dtype), sojourn.random.new(1)
  local sizes = { inputs = 3, outputs = 3, rng = 1, dtype = dtype }
  local network = nn.Sequential {
    nn.Sum { nn.Linear(sizes), nn.MLP { inputs = 3, hidden = { 20, 5 }, outputs = 3, rng = 1, dtype = dtype } },
    nn.LayerNorm { size = 3, dtype = dtype },
    nn.Concat { nn.Select { columns = { 1, 3 } }, nn.Activation { name = "relu" } },
    nn.Dueling(),
  }
  for _, name in ipairs { "SGD", "RMSProp", "Adam", "AdamW" } do
    optim
      [name]({ parameters = network, max_grad_norm = 1 })
      :minimize(nn.cross_entropy(network(input), { 1, 2 }, { 1, 1 }))
  end
  optim.clip_grad_norm(network, 1)
  network:set_flat_parameters(network:get_flat_parameters())
  network:set_flat_gradients(network:get_flat_gradients())
  nn.build(network:describe()):copy_from(network, 0.5)
  local program = nn.Program(network)
  local emitted = program:emit(network, program.array("input", { 3 }))
  program:write("%s[0] = %s;", program:remember("last", 1).name, emitted.name)
  nn.Ordered { groups = { 3 } }(tensor.ones { 2, 5 })
  nn.Peaked { groups = { 3 }, centres = { 2 }, scales = { 1 } }(tensor.ones { 2, 1 })
  nn.Window { inputs = 3, steps = 2 }(tensor.ones { 2, 3 })
  rl.Price(10):update(0.1, 0.2)
  nn.SharedScorer { inputs = 3, outputs = 1, others = 1, rng = 1 }(tensor.ones { 2, 3 })
  nn.Flatten()(nn.Embedding { count = 3, size = 2, rng = 1 } { { 1, 2 } })
  for _, name in ipairs { "LSTM", "GRU" } do
    local layer = nn[name] { inputs = 3, hidden = 4, rng = 1, dtype = dtype }
    layer(input:expand(3, 2, 3), select(2, layer(input)), tensor.zeros({ 3, 2 }, "bool"))
  end
  local grouped = nn.Categorical(input, input:gt(0), { 1, 2 })
  local squashed = nn.SquashedGaussian(input, 0, 1, 2)
  for _, choice in ipairs { grouped, nn.Categorical(input), nn.Gaussian(input, 0), squashed } do
    choice:log_prob(choice:sample(rng))
    choice:kl(choice)
    choice:entropy()
    choice:mode()
    if choice.rsample then choice:rsample(rng) end
  end
  nn.SquashedGaussian(input:clone():requires_grad_(), 0):rsample(rng):sum():backward()
  return nn.huber_loss(input, input, input, 1), nn.mse_loss(input, input, input), nn.define("Toured", nn.Module)
end

local function visit_sets_and_pictures(dtype)
  local rows, padding = tensor.ones({ 2, 3, 4 }, dtype), tensor.zeros({ 2, 3 }, "bool")
  local sizes = { inputs = 4, heads = 2, rng = 1, dtype = dtype }
  nn.MultiheadAttention(sizes)(rows, rows:clone(), rows, { key_padding_mask = padding, is_causal = true })
  nn.SetPool { kind = "max" }(nn.TransformerEncoderLayer(sizes):train(true)(rows, padding), padding):sum():backward()
  nn.SetTransformer { inputs = 4, outputs = 1, others = 1, size = 4, rng = 1 }(rows)
  local sliding = { inputs = 2, outputs = 3, kernel = 2, stride = 2, padding = 1, rng = 1, dtype = dtype }
  nn.Conv2d(sliding):requires_grad_(true):eval()(rows):sum():backward()
  nn.Conv1d(sliding):output_shape { 2, 5 }
  nn.Dropout { rng = 1 }(nn.Reshape { inputs = { 3, 4 }, outputs = { 12 } }(rows))
  local padded = rl.normalizer_for("attention", { observation = { 3, 4 } })
  padded:update(rows, tensor.ones(2, "bool"))
  padded:synchronize()
  return padded(rows)
end

local function visit_rollouts(name, memory)
  local env, rng = sojourn.envs.make(name, { copies = 2, max_steps = 3 }), sojourn.random.new(1)
  local spaces, normalizer = env.spaces, rl.Normalizer { shape = env.spaces.observation }
  local network =
    rl.network { observation = spaces.observation, outputs = spaces.actions, hidden = { 4 }, memory = memory, rng = 1 }
  local policy = rl.Policy { network = network, spaces = spaces, normalizer = normalizer, rng = 1 }
  rl.calibrate(normalizer, env, 4)
  local steps = rl.prepare(rl.Collector(env, policy):collect(4), { gamma = 0.9, objective = "average" })
  local outputs = rl.unroll(network, steps)
  local values = outputs:select(3, 1)
  local given = { rewards = steps.rewards, discounts = steps.discounts, ended = steps.ended, next_values = values }
  rl.n_step_returns {
    n = 2,
    rewards = given.rewards,
    discounts = given.discounts,
    ended = given.ended,
    next_values = values,
  }
  given.values, given.lambda = values, 0.9
  local advantages = rl.standardize(rl.gae(given), values:abs())
  rl.clipped_loss(values, advantages, 0.2, values:abs())
  rl.policy_change(values:exp(), 0.2, values:abs())
  rl.explained_variance(values, rl.discounted_sums(steps.rewards, steps.discounts))
  rl.discounts(steps, 0.9, "time")
  rl.differential_rewards(steps, 1)
  rl.chosen_values(outputs, outputs:argmax(3))
  rl.greedy_values(outputs, steps.masks, outputs)
  rl.minibatches({ values = values, state = policy.state }, { count = 2, rng = rng, sequences = memory ~= "none" })()
  rl.update({ values = values }, {
    loss = function(part) return network:parameters()[1]:sum() * part.values:mean(), { size = 1 } end,
    optimizers = { optim.SGD { parameters = network } },
    count = 2,
    at_once = 3,
    rng = rng,
  })
  rl.play(env, policy, { inputs = { 2, 2 }, rng = rng })
  policy:distribution(outputs, steps.masks)
  local scaler, replay = rl.RewardScaler(), rl.Replay(20)
  scaler:update(steps.rewards, steps.discounts, steps.ended)
  scaler(steps.rewards, steps.discounts)
  scaler:synchronize()
  replay:add(steps)
  replay:sample(2, 2, rng)
  rl.summarize(rl.evaluate(env, policy, { episodes = 2, watch = function() end }), "average")
  if spaces.low then return policy:unit_distribution(outputs) end
  local explorer = rl.EpsilonGreedy(policy, spaces, 1)
  explorer:reset(rng)
  explorer:act(env:observe())
  explorer:probabilities(env:observe())
  rl.Rule({ spaces = spaces, act = function() return (policy:act(env:observe())) end }):probabilities(env:observe())
end

local function visit_advantage_baselines()
  local env = sojourn.envs.make("cartpole", { copies = 4, max_steps = 3 })
  local function play(inputs)
    local batch = rl.collect_episodes(env, rl.random_policy(env.spaces), inputs)
    return batch, batch.rewards
  end
  for _, kind in ipairs { "none", "state", "multi", "meta", "rollout" } do
    local baseline = rl.AdvantageBaseline {
      kind = kind,
      copies = 4,
      rollouts_per_input = 2,
      observation = { 4 },
      episode_steps = 3,
      hidden = { 4 },
      rng = 1,
    }
    baseline:advantages(play(baseline:next_inputs()))
    if kind == "meta" or kind == "multi" then baseline:fit { play = play, batches = 1, updates = 1 } end
  end
end

local function visit_twins()
  local env = sojourn.envs.make("mask", { copies = 4 })
  local network = rl.network { observation = env.spaces.observation, outputs = env.spaces.actions, rng = 1 }
  local leaning = rl.LeaningPolicy { network = network, spaces = env.spaces, leaning = { rule = "random" }, rng = 1 }
  leaning:reset(nil, env)
  leaning:caveat()
  local collector = rl.Collector(env, leaning)
  collector:branch(2)
  local rollout = collector:collect(3)
  rl.fit_scaler(rl.observed(rollout), { by_feature = true })
  rl.Scaler { shape = { 2 }, categories = { { column = 1, first = 0, count = 2 } } } { 1, 2 }
  rl.twins_mean(rollout.rewards, { count = 2, durations = rollout.rewards:abs() })
  rl.temper(rl.remove_luck(rollout.rewards, { count = 2 }), 2)
  local brief = { rng = sojourn.random.new(1), rounds = 1, steps = 2 }
  rl.clone(rl.Policy { network = network, rng = 1 }, leaning:adviser(env), env, brief)
end

--- A worker's methods work only inside one, so each gets a wrong argument there.
local function misuse(worker, wrong)
  for _, name in ipairs { "locked", "stopped", "barrier", "stop" } do
    pcall(worker[name], worker, wrong)
    pcall(worker[name], wrong)
  end
  return pcall(worker.locked, worker, worker.barrier, worker)
end

local function visit_limits()
  local env = sojourn.envs.make("spectrum", { copies = 2, slots = 4 })
  local metric = { name = "throughput", direction = "higher", at_least = { jain = 0.9 } }
  local limits = rl.Limits { metric = metric, env = env, iterations = 2 }
  limits:charge(rl.Collector(env, env:baseline "random"):collect(5, limits:watch(false)))
  limits:update {}
  limits:prices()
end

local function visit_workers()
  local workers, counter = parallel.Workers(2), parallel.lock_free(tensor.zeros(1, "int64"))
  workers:run(misuse, spoil.pick { 1, "x", {}, counter, error })
  parallel.run(1, misuse, { counter })
  parallel.Workers(1):close()
  parallel.increment(counter, 2)
  return parallel.broadcast(counter, 1), parallel.all_reduce(counter, "max"), parallel.gather(counter)
end

return {
  modules = { "nn", "optim", "rl", "parallel", "system" },
  attacks = {
    25,
    ["sojourn.optim.native.step"] = 1000,
    ["sojourn.nn.native.recurrent"] = 200,
    ["parallel.run"] = 8,
    ["parallel.Workers:close"] = 2,
  },
  unreachable = "^parallel%.Worker:",
  visit = function(_, root)
    visit_layers "float32"
    visit_layers "float64"
    visit_sets_and_pictures "float32"
    visit_sets_and_pictures "float64"
    visit_rollouts("pendulum", "none")
    visit_rollouts("queueing", "gru")
    visit_rollouts(root .. "/tests/fixtures/envs/relay.lua", "lstm")
    visit_advantage_baselines()
    visit_twins()
    visit_limits()
    visit_workers()
    optim.linear { from = 1, to = 0, steps = 9 }
    optim.geometric { from = 1, to = 0.1, steps = 9 }
    optim.piecewise { points = { { 0, 1 }, { 5, 2 } } }
    optim.schedule { from = 1, to = 0.1, steps = 9, shape = "root", floor = 0.2 }
    optim.times_due(3, 1, 9)
    sojourn.system.threads(1)
    sojourn.system.terminal_width(1)
  end,
}
