local sojourn = require "sojourn"
local csv, plot, run, store, tensor = sojourn.csv, sojourn.plot, sojourn.run, sojourn.store, sojourn.tensor

-- Now, or their definitions would be overheard, and then replaced by wrong ones.
run.find "ppo"
sojourn.envs.find "bandit"
sojourn.envs.find "cartpole"

local function visit_files(folder)
  local rows, values = { { cost = 1, name = "a" }, { cost = 2.5, name = "b" } }, tensor.ones { 2, 2 }
  csv.write(folder .. "/rows.csv", rows, { columns = { "cost", "name" } })
  csv.encode(values)
  csv.read(folder .. "/rows.csv", { columns = { { name = "cost", type = "number" } } })
  csv.encode { cost = { 1, 2 }, at = values }
  csv.read_columns(folder .. "/rows.csv", {})
  csv.rows(folder .. "/rows.csv", {})
  csv.Log(folder .. "/log.csv", { "cost" }, {}):write(rows[1])
  store.save(folder .. "/values.safetensors", { values = values }, { note = "text" })
  store.save_npy(folder .. "/values.npy", values)
  store.load_npy(folder .. "/values.npy")
  local snapshot = store.Snapshot { values = values, rng = sojourn.random.new(1), env = sojourn.envs.make "cartpole" }
  snapshot:save(folder .. "/snapshot.safetensors")
  snapshot:load(folder .. "/snapshot.safetensors")
  snapshot:restore(snapshot:capture())
end

local function visit_charts(folder)
  local grid = { { 1, 2 }, { 3, 4 } }
  for _, chart in ipairs {
    plot.lines { series = { { x = { 1, 2 }, y = { 1, 4 }, low = { 0, 3 }, high = { 2, 5 } } }, levels = { { y = 2 } } },
    plot.lines { rows = { { step = 1, cost = 2 }, { step = 2, cost = 3 } }, x = "step", y = "cost", log_y = true },
    plot.bars { bars = { { name = "a", value = 1, low = 0, high = 2 }, { name = "b", value = 2, group = "c" } } },
    plot.heatmap { values = tensor.new(grid), x_ticks = { 1, 2 } },
    plot.heatmap { values = grid, panels = { "ours", "theirs" } },
    plot.bars { bars = { { name = "a", value = 1, low = 0, high = 2 } }, style = "points", x_min = 0.5 },
    plot.histogram { values = { 1, 2, 2 }, bins = 2, marks = { { x = 1, name = "a" } } },
    plot.lines { series = { { runs = grid } }, band = "range" },
    plot.tree { root = { label = "busy?", yes = { label = "wait" }, no = { label = "start" } } },
    plot.arrows { values = grid, directions = tensor.ones { 2, 2, 2 } },
  } do
    chart:save(folder .. "/chart.svg")
    chart:text { width = 40, height = 5 }
  end
  plot.convert(folder .. "/chart.svg", folder .. "/chart.pdf", { dpi = 10 })
  run.schedule { name = "two", stages = { { task = "a", iterations = 1, options = {} } } }
end

local function visit_scores(own)
  local scores = run.Scoreboard { name = "cost", direction = "lower" }
  scores:add("learned", "learned", { cost = { 1, 2, 3 } })
  scores:add_estimate("rule", "baseline", "cost", sojourn.stats.student { 2, 3, 4 })
  scores:add_exact("optimal", "bound", "cost", 1)
  scores:add_unstable("random", "baseline", "cost")
  scores:note("%d notes", 1)
  scores:warn("%d caveats", 1)
  scores:is_better(scores:find("rule", "cost").value, 2)
  scores:ranks_before(scores:judge { cost = { 1, 2 } }, { value = 2, excess = 1 })
  local what_if = run.WhatIf { load = "1,2" }
  what_if:score(function() return scores end)
  what_if:rows()
  what_if:chart("load", { metric = "cost" })
  own:log { cost = 1 }
  own:record(scores)
  own:plot("cost", plot.lines { y = { 1, 2 } })
  local progress = run.Progress(2, 0)
  progress:update(1, "half")
  progress:close()
end

local function visit_runs(folder)
  local Brief =
    run.define { name = "brief", extends = "ppo", options = { hidden = { 2 }, copies = 1, rollout_steps = 4 } }
  function Brief.tasks.nothing() end
  function Brief:iterate()
    self:share(2, "copies")
    self:own_stream "noise"
    return { cost = 1 }
  end
  local function brief(changes)
    local options = { env = "bandit", iterations = 1, validation_episodes = 2, ["eval.episodes"] = 2, quiet = true }
    return require("sojourn.core.tables").merge(options, changes)
  end
  local trained = run.train("brief", brief())
  run.baselines("brief", { env = "bandit", ["eval.episodes"] = 2, quiet = true })
  run.solve("bandit", { ["env.arms"] = 2, ["eval.episodes"] = 2, quiet = true })
  run.resume(trained.path, { iterations = 2, quiet = true })
  run.evaluate(trained.path, { episodes = 2, quiet = true })
  run.task(trained.path, "nothing", { quiet = true })
  run.export(trained.path, { out = folder .. "/policy.c" })
  run.open(trained.path):make_env { copies = 2 }
  trained:policy "latest"
  trained:scored_policy "latest"
  run.report(trained.path)
  run.tasks(run.find "brief")
  local trainee = run.Trainee("brief", { env = "bandit" })
  trainee:train(1)
  trainee:restore(trainee:save())
  trainee:policy()
  run.Scoreboard({ name = "cost", direction = "lower" }):is_surely_better({ 1, 2 }, { 3, 5 }, 0.1)

  local sweep =
    run.sweep("ppo", brief { seed = "1..2", hidden = "[2]", copies = 1, jobs = 1, out = folder .. "/sweep" })
  run.open_sweep(sweep.path):summary()
  run.resume_sweep(sweep.path, { quiet = true })
  local comparison = run.compare({ sweep.path }, { metric = "return" })
  comparison:table "latex"
  comparison:save(folder .. "/comparison")
end

return {
  modules = { "csv", "store", "plot", "run" },
  attacks = { 10, ["plot.lines"] = 100, ["plot.bars"] = 60, ["plot.heatmap"] = 60, ["plot.arrows"] = 60 },
  visit = function(folder)
    visit_scores(run.create { name = "tour", out = folder, options = { rate = 1 } })
    visit_files(folder)
    visit_charts(folder)
    visit_runs(folder)
  end,
}
