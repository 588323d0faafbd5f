-- The tables of docs/migration.md. MIGRATION_TRACES may name a file of real traces, which then gets rows of its own.
local measure = require "tests.bench.measure"
local support = require "tests.support"
local tables = require "sojourn.core.tables"

local problems = { { "preset=tracking" }, { "preset=published" } }
local traces = os.getenv("MIGRATION_TRACES")
problems[3] = traces and { "preset=published", "traces=" .. traces }

local function latency(run, policy) return support.result(run, policy, "latency").value end
local function named(words) return "`" .. table.concat(words, " "):gsub("=%S*/", "=") .. "`" end

local function is_gap_to_hysteresis(row)
  return row.reference == "hysteresis" and row.metric == "latency" and row.statistic == "difference"
end

local RIVALS = { "random", "never", "always", "thompson", "fixed", "hysteresis", "blind", "optimal" }
local first_runs = {}

measure.header(
  "options",
  "learned ÷ optimal",
  "seeds 1, 2, 3",
  "hysteresis ÷ optimal",
  "less hysteresis, in s",
  "CPU-seconds"
)
for index, words in ipairs(problems) do
  local learned, rule, gaps, seconds = {}, {}, {}, {}
  for seed = 1, 3 do
    local outcome = measure.command(tables.join({ "run", "migration", "threads=1", "seed=" .. seed }, words))
    local optimal = latency(outcome.run, "optimal")
    learned[seed], rule[seed] = latency(outcome.run, "learned") / optimal, latency(outcome.run, "hysteresis") / optimal
    local gap = tables.filter(outcome.run:comparisons(), is_gap_to_hysteresis)[1]
    gaps[seed] = ("%.1f ± %.1f"):format(gap.value, gap.high - gap.value)
    seconds[seed], first_runs[index] = outcome.cpu_seconds, first_runs[index] or outcome.run
  end
  measure.row(
    named(words),
    ("%.3f"):format(measure.median(learned)),
    ("%.3f, %.3f, %.3f"):format(table.unpack(learned)),
    ("%.3f"):format(measure.median(rule)),
    table.concat(gaps, ", "),
    ("%.0f"):format(math.max(table.unpack(seconds)))
  )
end

print()
measure.header("options", "learned", table.unpack(RIVALS))
for index, words in ipairs(problems) do
  local means = tables.map(
    tables.join({ "learned" }, RIVALS),
    function(name) return ("%.0f"):format(latency(first_runs[index], name)) end
  )
  measure.row(named(words), table.unpack(means))
end
