-- Gymnasium both ways. About four minutes, on a quiet machine with the first Python of peers/README.md.
local measure = require "tests.bench.measure"
local support = require "tests.support"

local ROUNDS = tonumber(os.getenv("ROUNDS")) or 3

local python = measure.peer("torch")
if not python then return print("The Python with Stable-Baselines3 is not installed.") end

local function median(rates) return ("%.0f"):format(measure.median(rates)) end

local returns, ours, theirs = {}, {}, { own = {}, ours = {}, none = {} }
for seed = 1, ROUNDS do
  local used =
    measure.command { "run", "ppo", "env=gym:Acrobot-v1", "python=" .. measure.python("torch"), "seed=" .. seed }
  local rows = used.run:metrics()
  returns[seed] = ("%.1f"):format(support.result(used.run, "learned", "return").value)
  ours[seed] = rows[#rows].total_steps / used.cpu_seconds
  theirs.own[seed] = tonumber(python("acrobot_sb3.py own 8192"))
  theirs.ours[seed] = tonumber(python("acrobot_sb3.py ours 65536"))
  theirs.none[seed] = tonumber(python("acrobot_sb3.py none 50000"))
end

measure.header("trainer", "steps per CPU-second", "Sojourn ÷ this (range)")
measure.row("Sojourn", median(ours), "")
for _, peer in ipairs { { "own", "with its defaults" }, { "ours", "with Sojourn's settings" } } do
  local rates, ratios = theirs[peer[1]], {}
  for round, rate in ipairs(rates) do
    ratios[round] = ours[round] / rate
  end
  measure.row("Stable-Baselines3, " .. peer[2], median(rates), measure.spread(ratios, "%.1f"))
end
measure.row("the env alone, with no learner", median(theirs.none), "")
print(("\nSojourn's returns, by seed: %s"):format(table.concat(returns, ", ")))

local rates = {}
for round = 1, ROUNDS do
  rates[round] = tonumber(python("sojourn_envs.py speed")) / 1e6
end
print("make_vec, in million steps a CPU-second: " .. measure.spread(rates, "%.2f"))
print(("Stable-Baselines3's return on sojourn.make: %.0f"):format(tonumber(python("sojourn_envs.py sb3"))))
