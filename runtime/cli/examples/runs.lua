--- Examples of runs, files, charts and threads.
return {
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
sojourn.store.save_npy("ones.npy", sojourn.tensor.ones(3)) print(sojourn.store.load_npy "ones.npy")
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
    setup = 'local run = sojourn.run.train("ppo", { env = "bandit", copies = 1, iterations = 1, quiet = true })',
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
    setup = [[
for seed = 1, 2 do sojourn.run.train("ppo", { env = "bandit", copies = 1, iterations = 1, seed = seed }) end
local comparison = sojourn.run.compare "runs"]],
    [[
print(comparison:rows()[1].mean)
sojourn.csv.write("all.csv", comparison:summary())
comparison:save "ablation"]],
  },
  { owner = "plot.Chart", "print(sojourn.plot.lines({ y = { 1, 4, 9 } }):text { width = 40, height = 5 })" },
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
  {
    owner = "csv",
    [[
local Replayed = sojourn.envs.define { name = "replayed", options = { sojourn.csv.shape_options() } }
print(sojourn.csv.shape_of({ delimiter = ";", lr = 0.1 }).delimiter)
print(sojourn.csv.encode { step = { 1, 2 }, reward = { 0.5, 0.7 } })]],
  },
  {
    owner = "store.Snapshot",
    setup = [[
local snapshot = sojourn.store.Snapshot { count = 1 }
snapshot:save "state.safetensors"]],
    [[
snapshot:load "state.safetensors"]],
  },
  {
    owner = "run.Trainee",
    setup = [[
local trainee = sojourn.run.Trainee("ppo", { env = "bandit" })]],
    [[
trainee:restore(trainee:save())]],
  },
  {
    owner = "run.Run",
    setup = [[
local run = sojourn.run.train("ppo", { env = "bandit", copies = 1, iterations = 1, quiet = true })]],
    [[
print(run:results()[1].value)
print(table.unpack(run:checkpoints()))
print(run:scored_policy().greedy)
print(run:make_env { copies = 8 })]],
  },
  {
    owner = "run.Run",
    setup = [[
local run = sojourn.run.create { name = "mine" }]],
    [[
print(run:file "notes.txt")
run:say("%d of %d are done", 3, 10)
run:plot("squares", sojourn.plot.lines { y = { 1, 4, 9 } })]],
  },
  {
    owner = "run.Scoreboard run.Run",
    setup = [[
local scores = sojourn.run.Scoreboard { name = "cost", direction = "lower" }]],
    [[
scores:add("learned", "learned", { cost = { 4, 5, 7 } })
scores:add_exact("mine", "baseline", "cost", 6) print(scores:find("mine", "cost").value)
scores:add_exact("mine", "baseline", "cost", 6) print(scores:results()[1].status)
scores:add_exact("mine", "baseline", "cost", 6) sojourn.run.create({ name = "mine" }):record(scores)
scores:add_unstable("idle", "baseline", "cost")
scores:note("The first %d days are left out.", 7)
scores:warn "The test inputs are those of training."
print(scores:is_better(4, 5))
print(scores:judge({ cost = { 4, 5, 7 } }).value)
print(scores:ranks_before({ value = 9, excess = 0 }, { value = 4, excess = 0.2 }))
print(scores:is_surely_better({ 1, 2, 3, 4 }, { 6, 7, 8, 9.1 }))]],
  },
  {
    owner = "run.Scoreboard",
    setup = [[
local scores = sojourn.run.Scoreboard { name = "return", direction = "higher" }
local env = sojourn.envs.make("cartpole", { copies = 10, purpose = "validation" })]],
    [[
print((scores:value(env, env:baseline "random", { episodes = 30 })))
print(scores:outcome(env, env:baseline "random", { episodes = 30 }).value)
print(scores:best_rule(env, { episodes = 30 }).name)]],
  },
  {
    owner = "run",
    [[
print(sojourn.run.solve("mask", { quiet = true }):verdict())]],
  },
  {
    owner = "run.Experiment",
    setup = [[
local experiment = sojourn.run.Trainee("ppo", { env = "bandit" }).experiment]],
    [[
print(experiment:share(64, "copies"))
print(experiment:own_stream("noise"):uniform())
print(experiment:make_env { purpose = "test" })
experiment:switch_env(experiment.env:remake { max_steps = 5 })
print(experiment:scoring_settings())
print(experiment:headline_metric().name)
print(experiment:best_rule().name)]],
  },
  {
    owner = "run.Trial",
    setup = [[
local scores = sojourn.run.Scoreboard { name = "return", direction = "higher" }
local trial = scores:play(sojourn.envs.make("cartpole", { purpose = "test" }), nil, { episodes = 30 })]],
    [[
trial:progress(0.5)
print(trial:simulate(trial.entrants[1], { max_steps = 10 }).steps)
print(trial:estimate(trial.entrants[1]).figures["return"][1])]],
  },
  {
    owner = "parallel.Workers",
    [[
print(sojourn.parallel.Workers(2):run(function(worker) return worker.index end)[2])]],
  },
  {
    owner = "parallel",
    [[
print(sojourn.parallel.increment(sojourn.tensor.zeros(1, "int64")))
local table_of_values = sojourn.parallel.lock_free(sojourn.tensor.zeros { 10, 4 })
print(sojourn.parallel.rank(), "of", sojourn.parallel.size())
print(sojourn.parallel.all_reduce({ 1, 2 }, "mean"))
print(sojourn.parallel.gather { 1, 2 })]],
  },
  {
    owner = "parallel.Worker",
    [[
sojourn.parallel.run(2, function(worker) worker:barrier() end)
sojourn.parallel.run(2, function(worker) worker:locked(print, worker.index) end)]],
  },
  {
    owner = "system",
    [[
local started = sojourn.system.wall_seconds()]],
  },
}
