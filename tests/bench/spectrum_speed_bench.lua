-- How fast DQSA trains: the slots that a longer run adds, over the CPU time that it adds. So logging and checkpoints
-- count, while starting up and the final scoring do not.
local measure = require "tests.bench.measure"
local tables = require "sojourn.core.tables"

local function speed(recipe, iterations, changes)
  local words, slots, seconds = { "run", "spectrum", "threads=1", "eval.episodes=1", "recipe=" .. recipe }, {}, {}
  for index, length in ipairs { 1, iterations } do
    local outcome = measure.command(tables.join(words, changes, { "iterations=" .. length }))
    slots[index], seconds[index] = outcome.run:metrics()[length].total_steps, outcome.cpu_seconds
  end
  return ("%.0f"):format((slots[2] - slots[1]) / (seconds[2] - seconds[1]))
end

measure.header("recipe", "slots per CPU-second", "with validation")
for _, plan in ipairs { { "small", 60 }, { "original", 20 } } do
  local recipe, iterations = table.unpack(plan)
  local alone = speed(recipe, iterations, { "validate_every=0", "pin_best=1" })
  measure.row("`" .. recipe .. "`", alone, speed(recipe, iterations, {}))
end
