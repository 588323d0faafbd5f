-- The spare blocks of core/spares.h against plain malloc and mimalloc (Debian's libmimalloc2.0, or MIMALLOC=its path).
local measure = require "tests.bench.measure"
local support = require "tests.support"

local ROUNDS, MIMALLOC = tonumber(os.getenv("ROUNDS")) or 15, os.getenv("MIMALLOC") or "libmimalloc.so.2"

local WORKLOADS = {
  { "`dqn`, small batches", "dqn iterations=30 'hidden=[32]' batch_size=32 eval.episodes=20" },
  { "`ppo` on an env in Lua", "ppo env=examples/call_centre.lua iterations=4 eval.episodes=20 validation_episodes=5" },
  { "`ppo` on `cartpole`", "ppo copies=64 rollout_steps=128 iterations=20 eval.episodes=50" },
  { "`options`, tabular", "options iterations=6" },
}
local RIVALS = { "SOJOURN_NO_SPARES=1", "SOJOURN_NO_SPARES=1 LD_PRELOAD=" .. MIMALLOC }

local function cpu_seconds(variables, workload)
  local line = ("%s sojourn run %s threads=1 quiet=true out=%s >&2 && times"):format(
    variables,
    workload,
    support.folder()
  )
  local outcome = support.shell("bash -c " .. support.quoted(line), support.root)
  assert(outcome.status == 0 and not outcome.stderr:find("LD_PRELOAD"), outcome.stderr)
  local user, system = outcome.stdout:match("0m(%S+)s 0m(%S+)s\n$")
  return user + system
end

if support.shell(RIVALS[2] .. " sojourn -v").stderr ~= "" then return print("mimalloc is not installed") end
measure.header("workload", "glibc's `malloc` ÷ ours (quartiles)", "mimalloc ÷ ours (quartiles)")
for _, workload in ipairs(WORKLOADS) do
  local ratios, cells = { {}, {} }, {}
  for round = 1, ROUNDS do
    local before = cpu_seconds(RIVALS[1 + round % 2], workload[2])
    local ours = cpu_seconds("", workload[2])
    ratios[1 + round % 2][round] = before / ours
    ratios[2 - round % 2][round] = cpu_seconds(RIVALS[2 - round % 2], workload[2]) / ours
  end
  for index, values in ipairs(ratios) do
    local quantile = require("sojourn").stats.quantile
    cells[index] = ("%.2f (%.2f to %.2f)"):format(
      measure.median(values),
      quantile(values, 0.25),
      quantile(values, 0.75)
    )
  end
  measure.row(workload[1], table.unpack(cells))
end
