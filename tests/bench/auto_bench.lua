-- `auto` with default options, on seeds 1 to 3. It takes about an hour.
local measure = require "tests.bench.measure"
local sojourn = require "sojourn"
local suite = require "tests.bench.auto_suite"

local function report(name, words, figure_of)
  local figures, shown, winners, seconds = {}, {}, {}, 0
  for seed = 1, 3 do
    local used = measure.command { "run", "auto", "seed=" .. seed, "threads=1", table.unpack(words) }
    figures[seed], seconds = figure_of(used.run), math.max(seconds, used.cpu_seconds)
    shown[seed], winners[seed] = ("%.4g"):format(figures[seed]), suite.winner(used.run)
  end
  local median = ("%.4g"):format(measure.median(figures))
  measure.row(name, median, table.concat(shown, ", "), table.concat(winners, ", "), ("%.0f"):format(seconds))
end

measure.header("env", "figure", "by seed", "winners", "most CPU-seconds")
for _, system in ipairs(suite.SYSTEMS) do
  report(table.concat(system.words, " "), system.words, function(run) return suite.figure(run, system) end)
end

print()
measure.header("problem", "% from the optimum", "by seed", "winners", "most CPU-seconds")
for _, problem in ipairs(suite.PROBLEMS) do
  local solved = assert(sojourn.mdp.solve(sojourn.envs.make(problem.path, { penalty = problem.penalty })))
  local words = { "env=" .. problem.path, problem.penalty and "env.penalty=" .. problem.penalty }
  report(table.concat(words, " "), words, function(run) return suite.gap(run, solved) end)
end
