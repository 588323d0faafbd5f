-- The speed of the migration env, of its optimum, and of the paper's own recipe.
local measure = require "tests.bench.measure"
local sojourn = require "sojourn"
local envs, rl, system = sojourn.envs, sojourn.rl, sojourn.system

local EPISODES = 2000

local function cpu_seconds(action, ...)
  local started = system.cpu_seconds()
  action(...)
  return system.cpu_seconds() - started
end

local function seconds_of(baseline, observation)
  local env = envs.make("migration", { copies = 250, observation = observation })
  return cpu_seconds(rl.evaluate, env, env:baseline(baseline), { episodes = EPISODES })
end

system.threads(1)
measure.header("what", "measured")
for _, case in ipairs { { "partial", "the host's workload" }, { "full", "all 64 workloads" } } do
  local rate = EPISODES * 100 / seconds_of("always", case[1])
  measure.row(("env steps that draw %s"):format(case[2]), ("%.2f million a CPU-second"):format(rate / 1e6))
end
measure.row(
  "`optimal` for an episode: drawn, solved and played",
  ("%.2f ms"):format(seconds_of("optimal") / EPISODES * 1000)
)

local original =
  measure.command { "run", "migration", "recipe=original", "iterations=1", "eval.episodes=10", "threads=1" }
measure.row(
  "a run of one iteration of `recipe=original`",
  ("%.0f CPU-seconds, %.0f MiB"):format(original.cpu_seconds, original.mebibytes)
)
