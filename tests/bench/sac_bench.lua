-- `sac` on pendulum: what it learns, and its speed beside Stable-Baselines3. About three minutes, on a quiet machine.
local measure = require "tests.bench.measure"
local support = require "tests.support"

local ROUNDS = 3

-- The steps that are timed at each width, ours and the peer's. Our first iteration, with no updates, is left out.
local STEPS, FIRST_ITERATION = { [64] = { 10000, 600 }, [256] = { 2000, 400 } }, 200

local python = measure.peer("torch")
measure.header("networks", "steps per CPU-second", "Stable-Baselines3's", "Sojourn ÷ it (range)")
for _, width in ipairs(python and { 64, 256 } or {}) do
  local ours, theirs, ratios = {}, {}, {}
  for round = 1, ROUNDS do
    local steps, hidden = STEPS[width], ("hidden=[%d,%d]"):format(width, width)
    local used = measure.command { "run", "sac", "threads=1", hidden, "total_steps=" .. steps[1], "eval.episodes=10" }
    ours[round] = (steps[1] - FIRST_ITERATION) / used.cpu_seconds
    theirs[round] = tonumber(python(("sac_sb3.py %d %d"):format(width, steps[2])))
    ratios[round] = ours[round] / theirs[round]
  end
  local function median(rates) return ("%.0f"):format(measure.median(rates)) end
  measure.row(width .. " × " .. width, median(ours), median(theirs), measure.spread(ratios, "%.1f"))
end

local returns = {}
for seed = 1, 5 do
  local run = measure.command({ "run", "sac", "threads=1", "total_steps=20000", "seed=" .. seed }).run
  returns[seed] = ("%.1f"):format(support.result(run, "learned", "return").value)
end
print(("\nAfter 20,000 steps, the returns of seeds 1 to 5 are %s."):format(table.concat(returns, ", ")))
