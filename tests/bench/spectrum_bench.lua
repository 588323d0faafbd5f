-- What DQSA learns on five seeds of each problem. It takes about eight CPU-minutes.
local measure = require "tests.bench.measure"
local support = require "tests.support"
local tables = require "sojourn.core.tables"

local PROBLEMS = {
  {},
  { "reward=competitive", "collision_cost=0.5" },
  { "mode=ack" },
  { "users=4", "channels=2" },
  { "min_users=3", "max_users=11" },
}

local spread = measure.spread

measure.header(
  "options",
  "throughput",
  "jain",
  "throughput of `latest`",
  "ALOHA",
  "best fair rule (jain)",
  "CPU-seconds"
)
for _, words in ipairs(PROBLEMS) do
  local outcomes = {}
  for seed = 1, 5 do
    outcomes[seed] = measure.command(tables.join({ "run", "spectrum", "threads=1", "seed=" .. seed }, words))
  end
  local function scores(policy, metric)
    return tables.map(outcomes, function(outcome) return support.result(outcome.run, policy, metric).value end)
  end
  local rule = outcomes[1].run:verdict():match("best baseline that keeps the limit, ([%w_]+)") or "framed"
  measure.row(
    words[1] and "`" .. table.concat(words, " ") .. "`" or "none",
    spread(scores("learned", "throughput"), "%.3f"),
    spread(scores("learned", "jain"), "%.2f"),
    spread(scores("latest", "throughput"), "%.3f"),
    ("%.3f"):format(measure.median(scores("aloha", "throughput"))),
    ("`%s` %.3f (%.2f)"):format(rule, measure.median(scores(rule, "throughput")), measure.median(scores(rule, "jain"))),
    spread(tables.pluck(outcomes, "cpu_seconds"), "%.0f")
  )
end
