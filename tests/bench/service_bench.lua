-- The benchmark of Che, Dong and Namkoong (2024) under their protocol, and then the long-run cost of the same policies.
-- It takes about an hour. PRESETS="sixclass_2 reentrant_2" picks some.
local measure = require "tests.bench.measure"
local sojourn = require "sojourn"
local support = require "tests.support"
local verdict = require "sojourn.scoring.verdict"

--- Each preset, its times, and the best cost that they publish.
local CASES = {
  { "crisscross_BH", "hyper", 22.5 },
  { "sixclass_2", "hyper", 29.9 },
  { "reentrant_2", "hyper", 30.7 },
  { "sixclass_7", "hyper", 108.0 },
  { "reentrant_7", "hyper", 104.2 },
  { "sixclass_10", "exp", 77.8 },
}

local LONG_EVENTS, LONG_EPISODES = 2e6, 16

local function cost_of(run, policy)
  local row = support.result(run, policy, "cost")
  return ("%.1f ± %.1f%s"):format(row.value, row.high - row.value, row.status == "unsettled" and " (unsettled)" or "")
end

measure.header(
  "preset",
  "times",
  "published",
  "learned",
  "best rule",
  "long run: learned",
  "long run: that rule",
  "CPU-seconds"
)
for _, case in ipairs(CASES) do
  local preset, times, published = table.unpack(case)
  if (os.getenv "PRESETS" or preset):find(preset .. "%f[%W]") then
    local protocol = { "eval.events=200000", "eval.episodes=100" }
    local used =
      measure.command { "run", "service", "preset=" .. preset, "times=" .. times, "threads=1", table.unpack(protocol) }
    local run = used.run
    io.stderr:write(table.concat(run:notes(), "\n"), "\n", run:verdict(), "\n")
    local rule = verdict.standing(run:results(), run:comparisons(), run.config.metric).rival
    local length = LONG_EVENTS / run:make_env().model.scales.event_rate
    local options = { events = math.huge, max_time = length, warmup = length / 10, baselines = { rule }, quiet = true }
    options.episodes, options.threads = LONG_EPISODES, 1
    local long = sojourn.run.evaluate(run.path, options)
    local figures = {
      cost_of(run, "learned"),
      ("%s, `%s`"):format(cost_of(run, rule), rule),
      cost_of(long, "learned"),
      cost_of(long, rule),
    }
    measure.row("`" .. preset .. "`", times, published, table.concat(figures, " | "), ("%.0f"):format(used.cpu_seconds))
  end
end
