-- The default recipe on the networks that can be solved exactly. About 10 CPU-minutes.
local measure = require "tests.bench.measure"
local support = require "tests.support"

measure.header("preset", "seeds", "optimal", "learned, median", "above optimal, each seed", "CPU-seconds", "MiB")
for _, case in ipairs {
  { "crisscross_IL", 3 },
  { "crisscross_BL", 3 },
  { "crisscross_IM", 3 },
  { "crisscross_BM", 3 },
  { "crisscross_IH", 5 },
  { "crisscross_BH", 3 },
  { "nmodel_0.95", 3 },
} do
  local costs, gaps, seconds, memory, optimal = {}, {}, {}, 0, nil
  for seed = 1, case[2] do
    local used = measure.command { "run", "queueing", "preset=" .. case[1], "seed=" .. seed, "threads=1" }
    optimal = support.result(used.run, "optimal", "exact_cost").value
    costs[seed] = support.result(used.run, "learned", "exact_cost").value or math.huge
    gaps[seed] = ("%.2f%%"):format(100 * (costs[seed] / optimal - 1))
    seconds[seed], memory = used.cpu_seconds, math.max(memory, used.mebibytes)
  end
  measure.row(
    ("`%s`"):format(case[1]),
    case[2],
    ("%.5g"):format(optimal),
    ("%.5g"):format(measure.median(costs)),
    table.concat(gaps, ", "),
    ("%.0f"):format(measure.median(seconds)),
    ("%.0f"):format(memory)
  )
end
