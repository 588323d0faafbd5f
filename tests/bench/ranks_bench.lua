-- Training sixclass_2 on two MPI ranks and on one, by the clock. Needs two idle cores.
local measure = require "tests.bench.measure"
local sojourn = require "sojourn"
local support = require "tests.support"

measure.header("ranks", "seconds of training", "speed-up", "learned cost")
local alone
for ranks = 1, 2 do
  local launcher = ranks > 1 and support.mpirun(ranks) or ""
  local outcome = support.shell(launcher .. "sojourn run queueing preset=sixclass_2 threads=1 baselines=[lbfs] out=run")
  assert(outcome.status == 0, outcome.stderr)
  local run = sojourn.run.open(outcome.folder .. "/run")
  local rows, cost = run:metrics(), support.result(run, "learned", "cost")
  local seconds = rows[#rows].elapsed_seconds
  alone = alone or seconds
  measure.row(
    ranks,
    ("%.1f"):format(seconds),
    ("%.2f"):format(alone / seconds),
    ("%.2f ± %.2f"):format(cost.value, cost.high - cost.value)
  )
end
