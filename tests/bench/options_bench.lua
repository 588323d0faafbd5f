-- The tabular agents of `options`: medians over seeds, with means in brackets.
local scores = require "tests.bench.options_scores"

scores.header()
scores.row(50, "recipe=a3c")
scores.row(50, "recipe=oc")
scores.row(50, "recipe=eoc")
