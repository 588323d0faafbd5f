-- The agents of `options` with networks: medians over seeds, with means in brackets.
local scores = require "tests.bench.options_scores"

scores.header()
scores.row(20, "recipe=a3c trunk=mlp")
scores.row(20, "recipe=oc trunk=mlp")
scores.row(20, "recipe=eoc trunk=mlp")
scores.row(5, "recipe=lstm")
scores.row(5, "recipe=a3c trunk=lstm step_cost=0.01 total_steps=500000")
