-- The tabular agents of `options`: medians over seeds, with means in brackets.
local scores = require "tests.bench.options_scores"

scores.header()
scores.row(50, "recipe=a3c")
scores.row(50, "recipe=oc")
scores.row(50, "recipe=eoc")
scores.row(10, "recipe=eoc directions=exact")
scores.row(10, "recipe=eoc directions=online")
for _, recipe in ipairs { "a3c", "oc", "eoc" } do
  scores.row(10, "preset=doorway recipe=" .. recipe)
end
