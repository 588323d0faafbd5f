-- A table of the control agents of `options`, over the seeds from 1 on.
local measure = require "tests.bench.measure"
local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"

local scores = {}

function scores.header()
  measure.header("options", "seeds", "recovery", "overall", "end of goal 1", "steps", "CPU-seconds (most)")
end

local function median_and_mean(values)
  return ("%.1f (%.1f)"):format(measure.median(values), sojourn.tensor.new(values, "float64"):mean():item())
end

function scores.row(seeds, words)
  local runs = {}
  for seed = 1, seeds do
    local measured =
      measure.command(tables.join({ "run", "options", "threads=1", "eval.a3c=false", "seed=" .. seed }, words))
    local metrics = measured.run:metrics()
    runs[seed] = {
      recovery = support.result(measured.run, "learned", "recovery").value,
      overall = support.result(measured.run, "learned", "overall").value,
      first = metrics[10].length or 1000,
      steps = metrics[#metrics].total_steps,
      seconds = measured.cpu_seconds,
    }
  end
  local seconds = tables.pluck(runs, "seconds")
  measure.row(
    "`" .. table.concat(words, " ") .. "`",
    seeds,
    median_and_mean(tables.pluck(runs, "recovery")),
    median_and_mean(tables.pluck(runs, "overall")),
    ("%.1f"):format(measure.median(tables.pluck(runs, "first"))),
    ("%.0f"):format(measure.median(tables.pluck(runs, "steps"))),
    ("%.1f (%.1f)"):format(measure.median(seconds), math.max(table.unpack(seconds)))
  )
  io.stdout:flush()
end

return scores
