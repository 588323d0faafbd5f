-- A table of the control agents of `options`, over the seeds from 1 on. They train as `sojourn run` trains them, to the
-- same bits, but write no folder.
local Session = require "sojourn.experiment.instance"
local measure = require "tests.bench.measure"
local scores = require "sojourn.agents.options.scores"
local sojourn = require "sojourn"
local tables = require "sojourn.core.tables"

local function mean(values) return sojourn.tensor.new(values, "float64"):mean():item() end

local function train(given)
  local started = sojourn.system.cpu_seconds()
  local session <close> = Session(sojourn.run.find "options", given, { threads = 1 }, "run")
  session:set_up()
  local agent, workers <close> = session.experiment.agent, session.experiment.workers
  session.experiment:train(agent, workers, agent.scheduled)
  local figures = scores.by_goal(agent)
  return {
    recovery = mean(figures.recovery),
    overall = mean(figures.overall),
    settled = #agent.history >= 1000 and mean(agent.history:select(2, 5):narrow(1, 901, 100)) or 1000,
    steps = agent.steps[1],
    seconds = sojourn.system.cpu_seconds() - started,
  }
end

local function header()
  measure.header("options", "seeds", "recovery", "overall", "end of goal 1", "steps", "CPU-seconds (most)")
end

local function row(seeds, words)
  local given, runs = {}, {}
  for name, value in words:gmatch("(%S-)=(%S+)") do
    given[name] = value
  end
  for seed = 1, seeds do
    runs[seed] = train(tables.merge(given, { seed = seed }))
  end
  local function median(name) return measure.median(tables.pluck(runs, name)) end
  measure.row(
    "`" .. words .. "`",
    seeds,
    ("%.1f (%.1f)"):format(median "recovery", mean(tables.pluck(runs, "recovery"))),
    ("%.1f (%.1f)"):format(median "overall", mean(tables.pluck(runs, "overall"))),
    ("%.1f"):format(median "settled"),
    ("%.0f"):format(median "steps"),
    ("%.1f (%.1f)"):format(median "seconds", math.max(table.unpack(tables.pluck(runs, "seconds"))))
  )
end

return { header = header, row = row }
