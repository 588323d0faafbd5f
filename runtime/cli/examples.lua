--- Examples for the functions whose annotations have none. `help` and the reference show them, and the tests run them.
---
--- Each set has the modules or classes that it is about, the lines that come first, and then a line for each function.
--- A line goes to each member of those owners which it calls and which has no example yet.
return {
  {
    owner = "Tensor",
    setup = "local t = sojourn.tensor.new { { 1, 2 }, { 3, 4 } }",
    [[
print(t:dim())
print(t:is_contiguous())
t:set(1, 2, 9)
t:sub_({ 1, 1 }, 0.5)
print(t:div(2))
print(t:pow(2))
print(t:remainder(3))
print(t:floor_divide(3))
print(t:ne(2))
print(t:lt(3))
print(t:gt(1):logical_and(t:lt(4)))
print(t:lt(2):logical_or(t:gt(3)))
print(t:gt(2):logical_not())
print(t:neg())
print((t - 2):sign())
print(t:expm1())
print(t:log1p())
print(t:sin())
print(t:cos())
print(t:tanh())
print(t:sigmoid())
print(t:softplus())
print((t / 3):floor())
print((t / 3):ceil())
print((t / 3):round())
print(t:argmin(2))
print(t:gather(2, { { 2 }, { 1 } }))
print(t:scatter(2, { { 2 }, { 1 } }, { { 0 }, { 0 } }))
print(t:scatter_add(2, { { 2 }, { 1 } }, { { 10 }, { 10 } }))
print(t:index_add(1, { 2 }, { { 10, 10 } }))
print(t:var(1))
print(t:logsumexp(2))
print(t:sort(true))
print(t:gt(0):all())
print((t / 0):isfinite())
print(t:equal { { 1, 2 }, { 3, 4 } })]],
  },
  {
    owner = "tensor",
    [[
print(sojourn.tensor.full({ 2, 3 }, 0.5))
print(sojourn.tensor.frombytes(string.pack("ff", 1, 2), { 2 }))
print(sojourn.tensor.is_tensor { 1, 2 })
sojourn.tensor.no_grad(function() print(sojourn.tensor.is_grad_enabled()) end)
sojourn.tensor.set_grad_enabled(true)
print(sojourn.tensor.kernels())
print(sojourn.tensor.blas_threads())
print(sojourn.tensor.allocated_bytes() / 2 ^ 20, "MiB")]],
  },
  {
    owner = "Stream",
    setup = "local rng = sojourn.random.new(1)",
    [[
rng:set_state(rng:get_state())
print(rng:gumbel { 3 })
print(rng:pareto(1.5, 100))
print(rng:bernoulli(0.3))
print(rng:poisson(4, { 10 }))
print(rng:geometric(0.25))
print(rng:permutation(5))]],
  },
  {
    owner = "nn",
    [[
print(sojourn.nn.LayerNorm { size = 3 } { { 1, 2, 3 } })
print(sojourn.nn.GRU { inputs = 3, hidden = 8, rng = 1 })
print(sojourn.nn.cross_entropy(sojourn.tensor.new { { 2, 0 }, { 0, 2 } }, { 1, 2 }))
print(sojourn.nn.Gaussian(sojourn.tensor.zeros { 1, 2 }, sojourn.tensor.zeros(2)):sample(sojourn.random.new(1)))
print(sojourn.nn.Activation { name = "relu" } { -1, 2 })
print(sojourn.nn.Sum { sojourn.nn.Activation { name = "relu" }, sojourn.nn.Activation { name = "tanh" } } { -1, 2 })
print(sojourn.nn.build { module = "nn.Linear", options = { inputs = 2, outputs = 1 } })
print(sojourn.nn.map_state({ sojourn.tensor.ones(2) }, function(values) return values:detach() end))]],
  },
  {
    owner = "nn.Module",
    setup = "local layer = sojourn.nn.Linear { inputs = 2, outputs = 1, rng = 1 }",
    [[
print(layer:state_dict().weight)
layer:set_flat_parameters(sojourn.tensor.zeros(3))
print(layer:describe())
print(layer:get_flat_gradients())]],
  },
  {
    owner = "linalg",
    setup = "local matrix = sojourn.tensor.new { { 2, 1 }, { 1, 2 } }",
    [[
local values, vectors = sojourn.linalg.eigh(matrix)
print(sojourn.linalg.solve(matrix, sojourn.tensor.new { 3, 3 }))]],
  },
  {
    owner = "mdp",
    setup = [[
local moves = { state = { 1, 1, 2 }, action = { 1, 2, 1 }, next_state = { 1, 2, 1 }, chance = 1, reward = { 1, 0, 3 } }
local model = sojourn.mdp.Model { transitions = moves }]],
    [[
print(model:solve { objective = "average" }, model:evaluate({ 1, 1 }, { gamma = 0.9 }))]],
  },
  {
    owner = "envs",
    [[
print(table.concat(sojourn.envs.list(), " "))
print(sojourn.envs.options("bandit")[1].name)
sojourn.envs.check "bandit"
print(sojourn.envs.find("bandit").declaration.description)
local Admission = sojourn.envs.define { name = "admission", options = { capacity = 10 } }]],
  },
  {
    owner = "envs.Env",
    setup = 'local env = sojourn.envs.make "bandit"\nenv:reset()',
    [[
local observation, info = env:observe()
env:set_state { cue = 2 }
print(env:render())
print(env:baselines()[1].name)
print(env:get_state().cue)]],
  },
  {
    owner = "rl",
    [[
print(sojourn.rl.network { observation = { 4 }, hidden = { 32 }, outputs = 2, rng = 1 })
print(sojourn.rl.greedy_values(sojourn.tensor.new { { 1, 9, 2 } }, sojourn.tensor.new { { true, false, true } }))
print(sojourn.rl.discounts({ terminated = sojourn.tensor.new { { false }, { true } } }, 0.99))
local first = sojourn.rl.Rule { spaces = sojourn.envs.make("bandit").spaces, act = function() return { 1 } end }]],
  },
  {
    owner = "stats",
    setup = "local a, b = { 12.1, 9.4, 15.8, 11.0, 10.2, 8.7 }, { 10.0, 9.9, 13.1, 11.0, 8.4, 7.2 }",
    [[
print(sojourn.stats.mean(a))
print(sojourn.stats.welch(a, b))
print(sojourn.stats.paired(a, b))
print(sojourn.stats.ratio(a, b))
print(sojourn.stats.regenerative(a, b))
print(sojourn.stats.batch_means(a, 3))
print(sojourn.stats.quantile(a, 0.9))
print(sojourn.stats.median(a))
print(sojourn.stats.iqm(a))
print(sojourn.stats.trimmed_mean(a, 0.2))
print(sojourn.stats.probability_of_improvement(a, b))
print(sojourn.stats.bootstrap(a, { statistic = sojourn.stats.iqm }))]],
  },
  {
    owner = "csv",
    setup = 'sojourn.csv.write("costs.csv", { { cost = 1 }, { cost = 9 } })',
    [[
for row, line in sojourn.csv.rows "costs.csv" do print(line, row.cost) end
sojourn.csv.Log("losses.csv"):write { loss = 0.5 }]],
  },
  {
    owner = "store",
    [[
sojourn.store.save_npy("ones.npy", sojourn.tensor.ones(3))
print(sojourn.store.load_npy "ones.npy")
local copy = sojourn.store.copy { weight = sojourn.tensor.ones(2) }
sojourn.store.Snapshot({ count = 1 }):save "state.safetensors"]],
  },
  {
    owner = "run",
    [[
print(table.concat(sojourn.run.list(), " "))
print(sojourn.run.baselines("ppo", { env = "bandit", out = "rules" }))
sojourn.run.create({ name = "mine", out = "mine" }):log { loss = 0.5 }
print(sojourn.run.find("ppo").declaration.description)
print(sojourn.run.tasks("queueing").curve.description)
local Mine = sojourn.run.define { name = "mine", options = { env = "cartpole", lr = 1e-2 } }
sojourn.run.Progress(10):update(5, "halfway")]],
  },
  {
    owner = "run",
    setup = 'local run = sojourn.run.train("ppo", { env = "bandit", copies = 1, iterations = 1 })',
    [[
print(sojourn.run.resume(run.path, { iterations = 2 }))
print(sojourn.run.evaluate(run.path, { episodes = 50 }))
print(sojourn.run.report(run.path))
sojourn.run.export(run.path, { out = "policy.c" })]],
  },
  {
    owner = "run.Run",
    setup = 'local run = sojourn.run.open "runs/1-ppo"',
    [[
print(run:metrics()[1])
print(run:comparisons()[1].value)
print(table.concat(run:notes(), "\n"))
run:report()
print(run:checkpoint "latest")
run:close()]],
  },
  {
    owner = "run.Comparison",
    setup = 'local comparison = sojourn.run.compare "runs"',
    [[
print(comparison:rows()[1].mean)
sojourn.csv.write("all.csv", comparison:summary())
comparison:save "ablation"]],
  },
  { owner = "plot.Chart", "print(sojourn.plot.lines({ y = { 1, 4, 9 } }):text { width = 40, height = 5 })" },
  { owner = "random", "print(sojourn.random.is_stream(sojourn.random.new(1)))" },
  { owner = "nn.Categorical", "print(sojourn.nn.Categorical(sojourn.tensor.new { { 0, 2, 1 } }):mode())" },
  { owner = "nn.Gaussian", "print(sojourn.nn.Gaussian(sojourn.tensor.ones { 1, 2 }, sojourn.tensor.zeros(2)):mode())" },
  {
    owner = "optim",
    [[
local optimizer = sojourn.optim.AdamW { parameters = sojourn.nn.LayerNorm { size = 3 }, weight_decay = 0.01 }
print(sojourn.optim.times_due(10, 8, 32))]],
  },
  {
    owner = "envs.Definition",
    setup = 'local Queue = sojourn.envs.define { name = "queue" }',
    'function Queue:reset() self.gap = self:stream("arrivals"):exponential(2) end',
  },
  {
    owner = "gridworld",
    'print(require("sojourn.envs.gridworld").subspace_score(sojourn.tensor.eye(2), sojourn.tensor.eye(2)))',
  },
  {
    owner = "gridworld.Map",
    setup = 'local map = require("sojourn.envs.gridworld").Map "two_rooms"',
    [[
print(map:state(2, 2))
print(map:region(1))
print(map:is_connected())
print(map:walk_matrix():sum(2))
print(map:grid(function(state) return state end, 0)[2])]],
  },
  {
    owner = "queueing queueing.Runs queueing.Exact",
    setup = [[
local queueing = require "sojourn.envs.queueing"
local network = queueing.Network { preset = "crisscross_IL" }]],
    [[
print(table.concat(queueing.rule_names(network), " "))
print(queueing.batch_means(network, queueing.rule(network, "lbfs"), { arrivals = 1e4 }))
print(queueing.regenerative(network, queueing.rule(network, "lbfs"), { cycles = 1000 }))
print(queueing.around_proportional(network, sojourn.nn.Linear { inputs = 3, outputs = 3, rng = 1 }))
print(queueing.Runs(network, sojourn.random.new(1), 2):roll_out(queueing.rule(network, "lbfs"), { length = 5 }))
print(queueing.Exact(network, { cap = 4 }):states())
print(queueing.estimate(network, queueing.Exact(network, { cap = 4 }):optimal_rule(), { runs = 4, steps = 1000 }))]],
  },
  {
    owner = "spectrum",
    setup = 'local env = sojourn.envs.make("spectrum", { slots = 5 })',
    [[
print(require("sojourn.envs.spectrum").throughput_by_slot(env, env:baseline "aloha", 10))]],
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
    owner = "store.Snapshot",
    setup = "local snapshot = sojourn.store.Snapshot { count = 1 }",
    [[
snapshot:restore(snapshot:capture())]],
  },
  {
    owner = "run.Scoreboard",
    setup = 'local scores = sojourn.run.Scoreboard { name = "cost", direction = "lower" }',
    [[
scores:add_estimate("mine", "baseline", "cost", sojourn.stats.student { 4, 5, 7 })]],
  },
  { owner = "run.Progress", "sojourn.run.Progress(10):close()" },
  {
    owner = "run.Experiment",
    setup = 'local Mine = sojourn.run.define { name = "fit", metric = { name = "error", direction = "lower" } }',
    [[
function Mine:is_finished() return self.error < 1e-3 end
function Mine:score(scores) scores:add_exact("learned", "learned", "error", self.error) end]],
  },
  {
    owner = "run",
    setup = 'sojourn.run.sweep("ppo", { env = "bandit", iterations = 1, seed = "1..2", out = "tried" })',
    [[
print(sojourn.run.open_sweep "tried")
sojourn.run.resume_sweep("tried", { jobs = 1 })]],
  },
  {
    owner = "run",
    setup = 'local run = sojourn.run.train("migration", { iterations = 0, slots = 5, eval = { episodes = 2 } })',
    'sojourn.run.task(run.path, "system_info", { episodes = 1, out = "episodes" })',
  },
  { owner = "parallel", "print(sojourn.parallel.broadcast { 1, 2 })" },
  { owner = "parallel.Workers", "sojourn.parallel.Workers(2):close()" },
  {
    owner = "parallel.Worker",
    "sojourn.parallel.run(2, function(worker) while not worker:stopped() do worker:stop() end end)",
  },
  {
    owner = "system",
    [[
print(sojourn.system.cpu_seconds())
print(sojourn.system.peak_bytes() / 2 ^ 20, "MiB")
sojourn.system.threads(1)
print(sojourn.system.process_id())
sojourn.system.threads(sojourn.system.available_cores())
print(sojourn.system.terminal_width(1) or "not a terminal")]],
  },
}
