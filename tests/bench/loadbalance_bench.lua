-- The default recipe against least_work on each preset, and the gradient's variance under each baseline.
local measure = require "tests.bench.measure"
local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"

local function compared(run, metric, statistic)
  return tables.filter(
    run:comparisons(),
    function(row) return row.reference == "least_work" and row.metric == metric and row.statistic == statistic end
  )[1].value
end

local function median_and_each(format, values)
  local each = tables.map(values, function(value) return format:format(value) end)
  return ("%s (%s)"):format(format:format(measure.median(values)), table.concat(each, ", "))
end

local trained = {}
measure.header("preset", "learned", "`least_work`", "ratio", "median ratio", "p99 ratio", "CPU-seconds")
for _, preset in ipairs { "park", "example2", "example10" } do
  trained[preset] = {}
  for seed = 1, 3 do
    trained[preset][seed] = measure.command { "run", "loadbalance", "preset=" .. preset, "seed=" .. seed, "threads=1" }
  end
  local function over_seeds(figure, ...)
    local arguments = { ... }
    return tables.map(trained[preset], function(outcome) return figure(outcome.run, table.unpack(arguments)) end)
  end
  local function time_of(policy)
    return ("%.0f"):format(measure.median(tables.pluck(over_seeds(support.result, policy, "time_in_system"), "value")))
  end
  measure.row(
    ("`%s`"):format(preset),
    time_of("learned"),
    time_of("least_work"),
    median_and_each("%.3f", over_seeds(compared, "time_in_system", "ratio")),
    ("%.3f"):format(measure.median(over_seeds(compared, "time_in_system", "median_ratio"))),
    ("%.2f"):format(measure.median(over_seeds(compared, "time_in_system_p99", "ratio"))),
    median_and_each("%.0f", tables.pluck(trained[preset], "cpu_seconds"))
  )
end

print()
local tasks = tables.map(trained.example10, function(outcome)
  local task = measure.command { "task", outcome.run.path, "variance", "threads=1" }
  return (sojourn.csv.read(task.run:file("variance.csv")))
end)
measure.header("`advantage_baseline`", "variance under `state` ÷ its own")
for index, row in ipairs(tasks[1]) do
  local reductions = tables.map(tasks, function(rows) return rows[index].reduction end)
  measure.row(("`%s`"):format(row.advantage_baseline), median_and_each("%.3g", reductions))
end
