-- example2 with a 99th percentile that is no worse than that of least_work, on 10,000 inputs. About a CPU-minute.
local measure = require "tests.bench.measure"
local support = require "tests.support"
local tables = require "sojourn.core.tables"

local P99 = "time_in_system_p99"

measure.header("seed", "limit", "learned p99", "learned mean", "`least_work`", "ratio", "CPU-seconds")
for seed = 1, 3 do
  local words = { "loadbalance", "preset=example2", "baselines=[least_work]", "eval.episodes=10000", "seed=" .. seed }
  local rule = measure.command(tables.join({ "baselines" }, words)).run
  local limit, mean =
    support.result(rule, "least_work", P99).value, support.result(rule, "least_work", "time_in_system")
  local trained = measure.command(tables.join({ "run" }, words, { "threads=1", ("at_most.%s=%s"):format(P99, limit) }))
  local learned = support.result(trained.run, "learned", "time_in_system").value
  measure.row(
    seed,
    ("%.0f"):format(limit),
    ("%.0f"):format(support.result(trained.run, "learned", P99).value),
    ("%.0f"):format(learned),
    ("%.0f"):format(mean.value),
    ("%.3f"):format(learned / mean.value),
    ("%.0f"):format(trained.cpu_seconds)
  )
end
