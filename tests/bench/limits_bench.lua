-- `auto` under a limit, on seeds 1 to 3, beside the optimum of the linear programme. It takes about seven minutes.
local limited = require "tests.support.limited.problem"
local measure = require "tests.bench.measure"
local sojourn = require "sojourn"
local support = require "tests.support"

measure.header("problem", "limit", "its metric", "optimum", "% from it", "most CPU-seconds")
for _, name in ipairs { "admission", "stock", "deadline" } do
  local path = "tests/support/limited/" .. name .. ".lua"
  local problem, figures, gaps, seconds = sojourn.envs.find(path).problem, {}, {}, 0
  local optimum, limit = limited.optimum(problem), ("%s.%s=%g"):format(problem.side, problem.metric, problem.bound)
  for seed = 1, 3 do
    local used = measure.command { "run", path, limit, "seed=" .. seed, "threads=1" }
    local value = support.result(used.run, "learned", problem.average and "exact_reward_rate" or "exact_return").value
    figures[seed] = ("%.3f"):format(support.result(used.run, "learned", problem.metric).value)
    gaps[seed], seconds =
      ("%.1f"):format(100 * (optimum - value) / math.abs(optimum)), math.max(seconds, used.cpu_seconds)
  end
  measure.row(
    name,
    limit,
    table.concat(figures, ", "),
    ("%.4g"):format(optimum),
    table.concat(gaps, ", "),
    ("%.0f"):format(seconds)
  )
end
