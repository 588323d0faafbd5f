-- Each rule over 10,000 episodes, against the original simulators. Park's mean has no finite variance, so there the
-- medians of the episodes' means are compared.
local measure = require "tests.bench.measure"
local rules = require "sojourn.envs.loadbalance.rules"
local schedules = require "sojourn.envs.loadbalance.schedules"
local sojourn = require "sojourn"
local support = require "tests.support"

local EPISODES, PRESETS = 10000, { "example2", "example10", "park" }

local cells, farthest, farthest_median = {}, 0, 0
for _, row in ipairs((sojourn.csv.read(support.fixture("loadbalance/heuristic_means.csv")))) do
  local env, means = sojourn.envs.make("loadbalance", { preset = row.preset, purpose = "test" }), {}
  for number = 1, EPISODES do
    means[number] = schedules.times(schedules.play(env, schedules.input(env, number), row.policy)):mean():item()
  end
  local mean, error = sojourn.stats.mean(means), sojourn.tensor.new(means, "float64"):std():item() / math.sqrt(EPISODES)
  cells[row.policy .. row.preset] = ("%.0f ± %.0f"):format(mean, error)
  if row.preset == "park" then
    farthest_median = math.max(farthest_median, math.abs(measure.median(means) / row.median - 1))
  else
    farthest = math.max(farthest, math.abs(mean - row.mean) / math.sqrt(error ^ 2 + row.se ^ 2))
  end
end

measure.header("rule", table.unpack(PRESETS))
for _, name in ipairs(rules.NAMES) do
  measure.row(("`%s`"):format(name), cells[name .. PRESETS[1]], cells[name .. PRESETS[2]], cells[name .. PRESETS[3]])
end
print(
  ("\nAt most %.1f standard errors from the originals, and %.1f%% on park."):format(farthest, 100 * farthest_median)
)
assert(farthest <= 4 and farthest_median <= 0.03, "the rules disagree with the original simulators")
