-- The speed of the migration env, of its optimum, of the Rome reader, and of the paper's own recipe.
local files = require "sojourn.core.files"
local measure = require "tests.bench.measure"
local sojourn = require "sojourn"
local support = require "tests.support"
local envs, rl, system = sojourn.envs, sojourn.rl, sojourn.system

local EPISODES, FIXES = 2000, 500000

local function cpu_seconds(action, ...)
  local started = system.cpu_seconds()
  action(...)
  return system.cpu_seconds() - started
end

local function seconds_of(baseline, observation)
  local env = envs.make("migration", { copies = 250, observation = observation })
  return cpu_seconds(rl.evaluate, env, env:baseline(baseline), { episodes = EPISODES })
end

--- A hundred taxis that drive to and fro, in the format of the raw Rome file.
local function rome_file()
  local lines = {}
  for index = 0, FIXES - 1 do
    local time = index // 100 * 15
    local stamp, latitude = os.date("!%Y-%m-%d %H:%M:%S", 1391212800 + time), 41.89 + 0.02 * math.sin(time / 500)
    lines[index + 1] = ("%d;%s.739166+01;POINT(%.13f 12.4877775603346)\n"):format(index % 100, stamp, latitude)
  end
  local path = support.folder() .. "/rome.txt"
  files.write(path, table.concat(lines))
  return path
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
local reading = cpu_seconds(envs.make, "migration", { traces = rome_file() })
measure.row("lines of a raw Rome file, read and converted", ("%.2f million a CPU-second"):format(FIXES / reading / 1e6))

local original =
  measure.command { "run", "migration", "recipe=original", "iterations=1", "eval.episodes=10", "threads=1" }
measure.row(
  "a run of one iteration of `recipe=original`",
  ("%.0f CPU-seconds, %.0f MiB"):format(original.cpu_seconds, original.mebibytes)
)
