-- How fast DQSA trains: the slots that a longer run adds, over the CPU time that it adds. So validation, logging and
-- checkpoints count, while starting up and the final scoring do not.
local measure = require "tests.bench.measure"

local function slots_and_seconds(recipe, iterations)
  local outcome = measure.command {
    "run",
    "spectrum",
    "threads=1",
    "recipe=" .. recipe,
    "iterations=" .. iterations,
    "eval.episodes=1",
  }
  return outcome.run:metrics()[iterations].total_steps, outcome.cpu_seconds
end

measure.header("recipe", "slots per CPU-second")
for _, plan in ipairs { { "quick", 60 }, { "original", 20 } } do
  local early_slots, early_seconds = slots_and_seconds(plan[1], 2)
  local slots, seconds = slots_and_seconds(plan[1], plan[2])
  measure.row("`" .. plan[1] .. "`", ("%.0f"):format((slots - early_slots) / (seconds - early_seconds)))
end
