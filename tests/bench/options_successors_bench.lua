-- How well `options` learns the successor representation of four rooms: medians over 5 seeds, and the worst.
local measure = require "tests.bench.measure"
local support = require "tests.support"

measure.header("recipe", "error (worst)", "subspace score (worst)", "CPU-seconds")
for _, recipe in ipairs { "sr", "dsf" } do
  local errors, scores, seconds = {}, {}, {}
  for seed = 1, 5 do
    local measured = measure.command { "run", "options", "recipe=" .. recipe, "threads=1", "seed=" .. seed }
    errors[seed] = support.result(measured.run, "learned", "sr_error").value
    scores[seed] = support.result(measured.run, "learned", "subspace_score").value
    seconds[seed] = measured.cpu_seconds
  end
  measure.row(
    "`" .. recipe .. "`",
    ("%.3f (%.3f)"):format(measure.median(errors), math.max(table.unpack(errors))),
    ("%.4f (%.4f)"):format(measure.median(scores), math.min(table.unpack(scores))),
    ("%.1f"):format(measure.median(seconds))
  )
end
