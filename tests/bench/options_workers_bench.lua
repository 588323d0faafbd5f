-- The speed of asynchronous workers, as the median of 3 seeds. It needs two cores with nothing else to do.
local measure = require "tests.bench.measure"

measure.header("workers", "steps per second", "speed-up", "CPU-microseconds a step")
local alone
for _, workers in ipairs { 1, 2, 8 } do
  local rates, costs = {}, {}
  for seed = 1, workers < 8 and 3 or 1 do
    local measured = measure.command {
      "run",
      "options",
      "recipe=a3c",
      "trunk=mlp",
      "threads=1",
      "eval.a3c=false",
      "workers=" .. workers,
      "seed=" .. seed,
    }
    local last = table.remove(measured.run:metrics())
    rates[seed], costs[seed] = last.total_steps / last.elapsed_seconds, 1e6 * measured.cpu_seconds / last.total_steps
  end
  local rate = measure.median(rates)
  alone = alone or rate
  measure.row(workers, ("%.0f"):format(rate), ("%.2f"):format(rate / alone), ("%.1f"):format(measure.median(costs)))
end
