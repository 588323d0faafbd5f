-- The default recipe on the six-class networks and the re-entrant lines. About 20 CPU-minutes.
local measure = require "tests.bench.measure"
local support = require "tests.support"
local tables = require "sojourn.core.tables"

-- Dai and Gluzman (2022).
local PAPER = {
  sixclass_2 = 14.13,
  sixclass_3 = 23.27,
  sixclass_4 = 32.17,
  sixclass_5 = 39.3,
  sixclass_6 = 51.47,
  sixclass_7 = 55.12,
}

local function with_interval(row)
  return row and row.value and ("%.2f ± %.2f"):format(row.value, row.high - row.value) or "unstable"
end

measure.header("preset", "seeds", "learned", "`lbfs`", "difference", "the paper's PPO", "CPU-seconds")
for _, preset in ipairs(tables.join(tables.sorted_keys(PAPER), { "reentrant_2", "reentrant_3" })) do
  local runs = {}
  for seed = 1, preset:find("sixclass_[23]") and 3 or 1 do
    runs[seed] =
      measure.command { "run", "queueing", "preset=" .. preset, "seed=" .. seed, "baselines=[lbfs]", "threads=1" }
    runs[seed].learned = support.result(runs[seed].run, "learned", "cost")
  end
  table.sort(runs, function(a, b) return (a.learned.value or math.huge) < (b.learned.value or math.huge) end)
  local median = runs[(#runs + 1) // 2]
  measure.row(
    ("`%s`"):format(preset),
    #runs,
    with_interval(median.learned),
    with_interval(support.result(median.run, "lbfs", "cost")),
    with_interval(tables.filter(median.run:comparisons(), function(row) return row.statistic == "difference" end)[1]),
    PAPER[preset] or "",
    ("%.0f"):format(median.cpu_seconds)
  )
end
