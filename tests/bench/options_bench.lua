-- The tabular agents of `options`: medians over seeds, with means in brackets. About 5 CPU-minutes.
local scores = require "tests.bench.options_scores"

scores.header()
for _, recipe in ipairs { "a3c", "oc", "eoc" } do
  scores.row(50, { "recipe=" .. recipe })
end
scores.row(10, { "recipe=eoc", "directions=exact" })
scores.row(10, { "recipe=eoc", "directions=online" })
for _, recipe in ipairs { "a3c", "oc", "eoc" } do
  scores.row(10, { "preset=doorway", "recipe=" .. recipe })
end
