-- The learner for a limit on fairness, on three seeds of each problem. It takes about five CPU-minutes.
local measure = require "tests.bench.measure"
local support = require "tests.support"
local tables = require "sojourn.core.tables"

local PROBLEMS = {
  { "mode=ack", "min_users=3", "max_users=11", "at_least.jain=0.8" },
  { "min_users=3", "max_users=11", "at_least.jain=0.9" },
  { "users=4", "channels=2", "at_least.jain=0.9" },
}

local function both(run, policy)
  local function score(metric) return support.result(run, policy, metric).value end
  return ("%.3f (%.3f)"):format(score("throughput"), score("jain"))
end

measure.header("options", "learned, seeds 1 to 3", "`framed_blind`", "`aloha`", "`framed`", "CPU-seconds")
for _, words in ipairs(PROBLEMS) do
  local outcomes = {}
  for seed = 1, 3 do
    outcomes[seed] = measure.command(tables.join({ "run", "spectrum", "threads=1", "seed=" .. seed }, words))
  end
  local first = outcomes[1].run
  measure.row(
    "`" .. table.concat(words, " ") .. "`",
    table.concat(tables.map(outcomes, function(outcome) return both(outcome.run, "learned") end), ", "),
    both(first, "framed_blind"),
    both(first, "aloha"),
    both(first, "framed"),
    ("%.0f"):format(math.max(table.unpack(tables.pluck(outcomes, "cpu_seconds"))))
  )
end
