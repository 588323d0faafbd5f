--- Examples for the functions whose annotations have none. `help` and the reference show them, and the tests run them.
---
--- Each set has the module or class that it is about, the lines that come first, and then a line for each function.
--- A line goes to each member of that owner which it calls and which has no example yet.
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
print(sojourn.tensor.is_tensor { 1, 2 })]],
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
print(sojourn.nn.Gaussian(sojourn.tensor.zeros { 1, 2 }, sojourn.tensor.zeros(2)):sample(sojourn.random.new(1)))]],
  },
  {
    owner = "nn.Module",
    setup = "local layer = sojourn.nn.Linear { inputs = 2, outputs = 1, rng = 1 }",
    [[
print(layer:state_dict().weight)
layer:set_flat_parameters(sojourn.tensor.zeros(3))
print(layer:describe())]],
  },
  {
    owner = "linalg",
    setup = "local matrix = sojourn.tensor.new { { 2, 1 }, { 1, 2 } }",
    [[
local values, vectors = sojourn.linalg.eigh(matrix)
print(sojourn.linalg.solve(matrix, sojourn.tensor.new { 3, 3 }))]],
  },
  {
    owner = "envs",
    [[
print(table.concat(sojourn.envs.list(), " "))
print(sojourn.envs.options("bandit")[1].name)
sojourn.envs.check "bandit"]],
  },
  {
    owner = "envs.Env",
    setup = 'local env = sojourn.envs.make "bandit"\nenv:reset()',
    [[
local observation, info = env:observe()
env:set_state { cue = 2 }
print(env:render())
print(env:baselines()[1].name)]],
  },
  {
    owner = "rl",
    [[
print(sojourn.rl.network { observation = { 4 }, hidden = { 32 }, outputs = 2, rng = 1 })
print(sojourn.rl.greedy_values(sojourn.tensor.new { { 1, 9, 2 } }, sojourn.tensor.new { { true, false, true } }))]],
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
print(sojourn.store.load_npy "ones.npy")]],
  },
  {
    owner = "run",
    [[
print(table.concat(sojourn.run.list(), " "))
print(sojourn.run.baselines("ppo", { env = "bandit", out = "rules" }))
sojourn.run.create({ name = "mine", out = "mine" }):log { loss = 0.5 }]],
  },
  {
    owner = "run",
    setup = 'local run = sojourn.run.train("ppo", { env = "bandit", copies = 1, iterations = 1 })',
    [[
print(sojourn.run.resume(run.path, { iterations = 2 }))
print(sojourn.run.evaluate(run.path, { episodes = 50 }))]],
  },
  {
    owner = "run.Run",
    setup = 'local run = sojourn.run.open "runs/1-ppo"',
    [[
print(run:metrics()[1])
print(run:comparisons()[1].value)
print(table.concat(run:notes(), "\n"))
run:report()
print(run:checkpoint "latest")]],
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
  {
    owner = "system",
    [[
print(sojourn.system.cpu_seconds())
print(sojourn.system.peak_bytes() / 2 ^ 20, "MiB")
sojourn.system.threads(1)]],
  },
}
