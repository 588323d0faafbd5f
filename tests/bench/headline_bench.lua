-- The README's table: each system's default command, as medians over three seeds. About four CPU-minutes.
local measure = require "tests.bench.measure"
local support = require "tests.support"
local tables = require "sojourn.core.tables"

local SYSTEMS = {
  { "queueing", "jobs in the criss-cross network", metric = "exact_cost", format = "%.2f" },
  { "loadbalance", "a job's time in system", metric = "time_in_system", format = "%.0f" },
  { "spectrum", "throughput at a fairness of 0.9 or more", metric = "throughput", format = "%.3f", least_jain = 0.9 },
  { "migration", "an episode's latency, in seconds", metric = "latency", format = "%.0f" },
  { "options", "steps to a goal that has moved", metric = "recovery", format = "%.1f" },
}

local function median(outcomes, policy, metric)
  return measure.median(tables.map(outcomes, function(each) return support.result(each.run, policy, metric).value end))
end

--- The policy of a role with the best median, among those that are fair enough.
local function best(outcomes, role, system)
  local run, metric = outcomes[1].run, system.metric
  local sign, found, record = run.config.metric.direction == "lower" and 1 or -1, nil, math.huge
  for _, row in ipairs(run:results()) do
    local loss = row.role == role and row.metric == metric and row.value and sign * median(outcomes, row.policy, metric)
    if
      loss
      and loss < record
      and (not system.least_jain or median(outcomes, row.policy, "jain") >= system.least_jain)
    then
      found, record = row.policy, loss
    end
  end
  return found
end

measure.header("`sojourn run`", "figure", "learned", "best classical rule", "optimum", "seconds")
for _, system in ipairs(SYSTEMS) do
  local name, outcomes = system[1], {}
  for seed = 1, 3 do
    outcomes[seed] = measure.command { "run", name, "seed=" .. seed, "threads=1" }
  end
  local function figure(policy) return system.format:format(median(outcomes, policy, system.metric)) end
  local rule, bound = best(outcomes, "baseline", system), best(outcomes, "bound", system)
  measure.row(
    ("[`%s`](docs/%s.md)"):format(name, name),
    system[2],
    figure("learned"),
    ("%s, `%s`"):format(figure(rule), rule),
    bound and figure(bound) or "unknown",
    ("%.0f"):format(measure.median(tables.pluck(outcomes, "wall_seconds")))
  )
end
