-- A sweep with jobs=1 against jobs=2. It needs two cores with nothing else to do.
local files = require "sojourn.core.files"
local measure = require "tests.bench.measure"
local sojourn = require "sojourn"
local support = require "tests.support"

local WORDS = "ppo env=cartpole iterations=10 lr=1e-3,3e-3 seed=1..4"

local function timed(jobs)
  local started = sojourn.system.wall_seconds()
  local outcome = support.shell(("sojourn sweep %s jobs=%d"):format(WORDS, jobs))
  assert(outcome.status == 0, outcome.stderr)
  return sojourn.system.wall_seconds() - started, outcome.folder .. "/runs/1-ppo-sweep"
end

local alone, paired = {}, {}
for round = 1, 3 do
  local first, second
  alone[round], first = timed(1)
  paired[round], second = timed(2)
  for _, name in ipairs { "/summary.csv", "/fresh/summary.csv" } do
    assert(files.read(first .. name) == files.read(second .. name), "the results differ")
  end
  support.same_run(sojourn.run.open(first .. "/runs/8"), sojourn.run.open(second .. "/runs/8"))
end

print(("`sojourn sweep %s`: 8 runs and 4 fresh seeds, the median of 3\n"):format(WORDS))
measure.header("jobs", "seconds", "speed-up")
for jobs, seconds in ipairs { measure.median(alone), measure.median(paired) } do
  measure.row(jobs, ("%.2f"):format(seconds), ("%.2f"):format(measure.median(alone) / seconds))
end
