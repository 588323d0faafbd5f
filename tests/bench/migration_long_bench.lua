-- The long recipe against hysteresis on the preset tracking. About ten CPU-minutes.
local measure = require "tests.bench.measure"
local support = require "tests.support"
local tables = require "sojourn.core.tables"

measure.header("seed", "learned", "hysteresis", "difference (95% interval)", "CPU-seconds")
for seed = 1, 3 do
  local used = measure.command { "run", "migration", "recipe=long", "threads=1", "seed=" .. seed }
  local function latency(policy) return ("%.1f"):format(support.result(used.run, policy, "latency").value) end
  local difference = tables.filter(
    used.run:comparisons(),
    function(row) return row.reference == "hysteresis" and row.metric == "latency" and row.statistic == "difference" end
  )[1]
  measure.row(
    seed,
    latency("learned"),
    latency("hysteresis"),
    ("%.1f (%.1f to %.1f)"):format(difference.value, difference.low, difference.high),
    ("%.0f"):format(used.cpu_seconds)
  )
end
