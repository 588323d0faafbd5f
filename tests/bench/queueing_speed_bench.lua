-- Steps of the chain under a neural policy, on one thread. A few seconds.
local measure = require "tests.bench.measure"
local networks = require "sojourn.agents.queueing.networks"
local queueing = require "sojourn.envs.queueing"
local sojourn = require "sojourn"
local starts = require "sojourn.agents.queueing.starts"

sojourn.system.threads(1)
measure.header("preset", "policy", "million steps per CPU-second, recorded")
for _, case in ipairs { { "crisscross_IH", "shallow" }, { "crisscross_IH", "deep" }, { "sixclass_7", "shallow" } } do
  local network, rng = queueing.Network { preset = case[1] }, sojourn.random.new(1)
  local runs = queueing.Runs(network, rng, 64)
  local options = { architecture = case[2], initial_policy = "proportional", hid1_mult = 10 }
  local policy = networks.policy(network, starts.open(runs), options, rng)
  local started, steps = sojourn.system.cpu_seconds(), 0
  repeat
    steps = steps + runs:roll_out(policy, { length = 1000, by_moves = true }).steps:sum():item()
  until sojourn.system.cpu_seconds() > started + 1
  measure.row(
    ("`%s`"):format(case[1]),
    case[2],
    ("%.1f"):format(steps / (sojourn.system.cpu_seconds() - started) / 1e6)
  )
end
