--- Examples of the pieces of learning algorithms.
return {
  {
    owner = "rl",
    [[
print(sojourn.rl.network { observation = { 4 }, hidden = { 32 }, outputs = 2, rng = 1 })
print(sojourn.rl.greedy_values(sojourn.tensor.new { { 1, 9, 2 } }, sojourn.tensor.new { { true, false, true } }))
print(sojourn.rl.discounts({ terminated = sojourn.tensor.new { { false }, { true } } }, 0.99))
local first = sojourn.rl.Rule { spaces = sojourn.envs.make("bandit").spaces, act = function() return { 1 } end }]],
  },
  {
    owner = "rl",
    setup = "local rl, ones = sojourn.rl, sojourn.tensor.ones { 3, 1 }\nlocal ended = ones:eq(0)",
    [[
print(rl.gae { rewards = ones, discounts = ones / 2, ended = ended, next_values = ones, values = ones, lambda = 1 })
print(rl.n_step_returns { rewards = ones, discounts = ones / 2, ended = ended, next_values = ones, n = 2 })]],
  },
  { owner = "rl.Replay", "print(sojourn.rl.Replay(1000):length())" },
  {
    owner = "rl rl.Policy",
    setup = [[
local rl, env = sojourn.rl, sojourn.envs.make("cartpole", { copies = 2 })
local observation, network = env:reset(), rl.network { observation = { 4 }, outputs = 2, rng = 1 }]],
    [[
print(rl.Policy({ network = network, rng = 1 }):act(observation))
print(rl.Policy({ network = network, rng = 1 }):probabilities(observation))
print(rl.Policy({ network = network, rng = 1 }):distribution(network(observation)):entropy())
rl.Policy({ network = network, rng = 1 }):reset(sojourn.random.new(2))]],
  },
  {
    owner = "rl.Policy",
    setup = [[
local network = sojourn.nn.Linear { inputs = 3, outputs = 1, rng = 1 }
local policy = sojourn.rl.Policy { network = network, spaces = sojourn.envs.make("pendulum").spaces, rng = 1 }]],
    [[
print(policy:unit_distribution(network { { 1, 0, 0 } }):entropy())]],
  },
  {
    owner = "rl.Rule",
    setup = [[
local env = sojourn.envs.make("cartpole", { copies = 2 })
local observation, rule = env:reset(), env:baseline "random"]],
    [[
print(rule:act(observation))
print(rule:probabilities(observation))
rule:reset(sojourn.random.new(2))]],
  },
  {
    owner = "rl rl.EpsilonGreedy",
    setup = [[
local rl, env = sojourn.rl, sojourn.envs.make("cartpole", { copies = 2 })
local network = rl.network { observation = { 4 }, outputs = 2, rng = 1 }
local policy = rl.Policy { network = network, greedy = true, rng = 1 }]],
    [[
print(rl.EpsilonGreedy(policy, env.spaces, 1):act((env:reset())))
print(rl.EpsilonGreedy(policy, env.spaces, 1):probabilities((env:reset())))
rl.EpsilonGreedy(policy, env.spaces, 1):reset(sojourn.random.new(2))
rl.clone(policy, env:baseline "random", env, { rng = sojourn.random.new(1), rounds = 1, steps = 16 })]],
  },
  {
    owner = "rl rl.Normalizer",
    setup = [[
local rl, ones = sojourn.rl, sojourn.tensor.ones { 3, 2 }]],
    [[
print(rl.certainty({ 2, 1 }, 3))
rl.Normalizer({ shape = { 2 } }):update { { 1, 10 }, { 3, 30 } }
rl.Normalizer({ shape = { 2 } }):synchronize()
print(rl.Scaler { shape = { 2 } }(ones))
print(rl.twins_mean(ones * { 1, 5 }, { count = 2 }))
print(rl.remove_luck(sojourn.tensor.new { { 1, 2 }, { -2, -1 }, { 3, 3 } }, { count = 2 }))
print(rl.temper(ones * { 1, -1 }, 2))
print(rl.differential_rewards { rewards = ones * { 1, 3 } })
print(rl.chosen_values(ones * { 5, 7 }, sojourn.tensor.new({ 1, 2, 2 }, "int64")))
print(rl.standardize(sojourn.tensor.new { 1, 2, 6 }))
print(rl.clipped_loss(ones * 1.5, ones, 0.2))
print(rl.policy_change(ones * { 1, 1.5 }, 0.2))
print(rl.explained_variance(ones * { 1, 2 }, ones * { 1, 3 }))
for part in rl.minibatches({ x = ones }, { count = 2, rng = sojourn.random.new(1) }) do print(part.x) end]],
  },
  {
    owner = "rl rl.Padded",
    setup = [[
local rl = sojourn.rl]],
    [[
rl.Padded({ normalizer = rl.Normalizer { shape = { 2 } } }):update { { { 1, 10 }, { 0, 0 } } }
rl.Padded({ normalizer = rl.Normalizer { shape = { 2 } } }):synchronize()]],
  },
  {
    owner = "rl rl.RewardScaler",
    setup = [[
local rewards = sojourn.tensor.new { { 10 }, { 30 } }]],
    [[
print(sojourn.rl.RewardScaler():update(rewards, rewards * 0 + 0.9, rewards:eq(0)))
sojourn.rl.RewardScaler():synchronize()]],
  },
  {
    owner = "rl rl.Collector",
    setup = [[
local rl, env = sojourn.rl, sojourn.envs.make("cartpole", { copies = 4 })]],
    [[
print(rl.random_policy(env.spaces):act((env:reset())))
print(rl.normalizer_for("mlp", env.spaces))
rl.calibrate(rl.Normalizer { shape = { 4 } }, env, 100)
print(rl.Collector(env, env:baseline "random"):collect(10).rewards)
rl.Collector(env, env:baseline "random"):reset { inputs = { 7, 7, 8, 8 } }
print(rl.Collector(env, env:baseline "random"):branch(2))
print(rl.play(env, env:baseline "random", { inputs = { 1, 2, 3, 4 } })[1].total_reward)]],
  },
  {
    owner = "rl rl.Replay",
    setup = [[
local rl, env = sojourn.rl, sojourn.envs.make("cartpole", { copies = 4 })
local rollout, replay = rl.Collector(env, env:baseline "random"):collect(50), rl.Replay(1000)]],
    [[
print(rl.observed(rollout):mean(1))
print(rl.fit_scaler(rl.observed(rollout)).width)
local values, next_values = rl.unroll(sojourn.nn.Linear { inputs = 4, outputs = 1, rng = 1 }, rollout)
print(rl.prepare(rollout, { gamma = 0.99 }).discounts)
print(rl.episode_figures(rollout.episodes)["return"][1])
print(rl.summarize(rollout.episodes)["return"])
replay:add(rollout)
replay:add(rollout) print(replay:sample(8, 1, sojourn.random.new(1)).actions)]],
  },
  {
    owner = "rl",
    setup = [[
local weight, batch = sojourn.tensor.zeros(1):requires_grad_(), { target = sojourn.tensor.ones { 8, 4 } }
local optimizers, rng = { sojourn.optim.SGD { parameters = { weight }, lr = 0.1 } }, sojourn.random.new(1)
local function loss(minibatch) return (minibatch.target - weight):square():mean() end]],
    [[
print(sojourn.rl.update(batch, { loss = loss, optimizers = optimizers, count = 4, rng = rng }).loss)]],
  },
  {
    owner = "rl rl.LeaningPolicy",
    setup = [[
local env, network = sojourn.envs.make "cartpole", sojourn.nn.Linear { inputs = 4, outputs = 2, rng = 1 }
local options = { network = network, spaces = env.spaces, rng = 1, leaning = { rule = "random" } }]],
    [[
sojourn.rl.LeaningPolicy(options):reset(nil, env)
local rule = sojourn.rl.LeaningPolicy(options):adviser(env)
print(sojourn.rl.LeaningPolicy(options):caveat())]],
  },
  {
    owner = "rl rl.Limits",
    setup = [[
local env = sojourn.envs.make("inventory", { copies = 4 })
local metric = { name = "cost", direction = "lower", at_least = { fill_rate = 0.9 } }
local collector = sojourn.rl.Collector(env, env:baseline "random")]],
    [[
local limits = sojourn.rl.Limits { metric = metric, env = env, iterations = 100 }]],
  },
  {
    owner = "rl.Limits",
    setup = [[
local env = sojourn.envs.make("inventory", { copies = 4 })
local metric = { name = "cost", direction = "lower", at_least = { fill_rate = 0.9 } }
local limits = sojourn.rl.Limits { metric = metric, env = env, iterations = 100 }
local collector = sojourn.rl.Collector(env, env:baseline "random")]],
    [[
limits:charge(collector:collect(100, limits:watch())) limits:update() print(limits:prices().fill_rate)]],
  },
  {
    owner = "rl rl.Price",
    [[
sojourn.rl.Price(100):update(0.02, 0.01)]],
  },
  {
    owner = "rl.AdvantageBaseline",
    setup = [[
local rl, env = sojourn.rl, sojourn.envs.make("cartpole", { copies = 4 })
local function play(inputs)
  local batch = rl.collect_episodes(env, env:baseline "random", inputs)
  return batch, rl.discounted_sums(batch.rewards, 0.99)
end]],
    [[
rl.AdvantageBaseline({ kind = "state", copies = 4, observation = { 4 } }):fit { play = play, updates = 10 }]],
  },
}
