-- PPO beside its peers, back to back on one workload. Needs a quiet machine, and the Pythons of peers/README.md.
local measure = require "tests.bench.measure"
local tables = require "sojourn.core.tables"

local ROUNDS, BATCH = tonumber(os.getenv("ROUNDS")) or 3, 64 * 128
local WORKLOAD = { "env=cartpole", "copies=64", "rollout_steps=128", "epochs=4", "minibatches=4", "hidden=[64,64]" }

local function ours(experiment, iterations, ...)
  local words = tables.join({ "run", experiment, "iterations=" .. iterations, ... }, WORKLOAD)
  return function()
    local used = measure.command(words)
    return { rate = iterations * BATCH / used.cpu_seconds, mebibytes = used.mebibytes }
  end
end

--- A peer's steady rate leaves its start-up out. Ours never does.
local function peer(environment, script, iterations)
  local run = measure.peer(environment)
  return run
    and function()
      local rate, mebibytes =
        run(script .. " --iters " .. iterations):match("steps_per_cpu_s=(%d+).*peak_rss_mib=(%d+)")
      return { rate = tonumber(rate), mebibytes = tonumber(mebibytes) }
    end
end

--- Each round runs every entrant once, and each ratio is taken within a round.
local function race(entrants)
  local present = tables.filter(
    entrants,
    function(entrant) return entrant.run or print(entrant.name .. " is not installed\n") end
  )
  for round = 1, ROUNDS do
    for _, entrant in ipairs(present) do
      entrant[round] = entrant.run()
      entrant[round].ratio = present[1][round].rate / entrant[round].rate
    end
  end
  measure.header("trainer", "steps per CPU-second", "the first row ÷ this (range)", "peak MiB")
  for _, entrant in ipairs(present) do
    local ratios = tables.pluck(entrant, "ratio")
    measure.row(
      entrant.name,
      ("%.0f"):format(measure.median(tables.pluck(entrant, "rate")) // 100 * 100),
      measure.spread(ratios, "%.2f"),
      ("%.0f"):format(measure.median(tables.pluck(entrant, "mebibytes")))
    )
  end
  print()
end

race {
  { name = "Sojourn", run = ours("ppo", 300, "threads=1") },
  { name = "JAX", run = peer("jax", "ppo_jax.py", 40) },
  { name = "Sojourn, one more loss term", run = ours("examples/custom_loss.lua", 300, "threads=1", "price=0.001") },
  { name = "PyTorch, eager", run = peer("torch", "ppo_torch.py", 20) },
  { name = "Stable-Baselines3", run = peer("torch", "ppo_sb3.py", 10) },
}

race {
  { name = "Sojourn, LSTM", run = ours("ppo", 40, "threads=1", "memory=lstm") },
  { name = "PyTorch, eager, LSTM", run = peer("torch", "ppo_recurrent_torch.py", 40) },
}

print(("Peak memory at 3000 iterations: %.0f MiB"):format(ours("ppo", 3000, "threads=1")().mebibytes))
