-- ppo and dqn with default options, on seeds 1 to 5.
local measure = require "tests.bench.measure"
local support = require "tests.support"
local text = require "sojourn.core.text"

local function at_least(bar)
  return { "≥ " .. bar, function(learned) return learned >= bar end }
end

local function near_optimal(share)
  return {
    ("within %g%% of `optimal`"):format(100 * share),
    function(learned, best) return learned >= best * (1 - share) end,
  }
end

local CASES = {
  { "ppo", "cartpole", at_least(475) },
  { "dqn", "cartpole", at_least(475) },
  { "ppo", "pendulum", at_least(-200) },
  { "ppo", "tests/fixtures/envs/inventory.lua", near_optimal(0.03) },
}
for _, env in ipairs { "bandit", "memory", "mask", "time_limit", "duration" } do
  CASES[#CASES + 1] = { "ppo", env, near_optimal(0) }
  CASES[#CASES + 1] = { "dqn", env, near_optimal(0) }
end

measure.header("agent", "env", "aim", "seeds that reach it", "learned, by seed", "most CPU-seconds")
for _, case in ipairs(CASES) do
  local agent, env, aim = table.unpack(case)
  local reached, shown, seconds = 0, {}, 0
  for seed = 1, 5 do
    local used = measure.command { "run", agent, "env=" .. env, "seed=" .. seed, "threads=1" }
    local metric = used.run.config.metric.name
    local learned, bounded, best =
      support.result(used.run, "learned", metric).value, pcall(support.result, used.run, "optimal", metric)
    reached, seconds =
      reached + (aim[2](learned, bounded and best.value) and 1 or 0), math.max(seconds, used.cpu_seconds)
    shown[seed] = bounded and ("%.1f%%"):format(100 * learned / best.value) or text.rounded(learned)
  end
  measure.row(agent, (env:gsub(".*/", "")), aim[1], reached, table.concat(shown, ", "), ("%.0f"):format(seconds))
end
