-- The words after `sojourn sweep`, one on each line: options, their values, ranges and draws.
local plan = require "sojourn.sweep.plan"
local run = require "sojourn.run"
local words = require "sojourn.cli.words"

require("sojourn.sweep.axes").MOST_RUNS = 20 -- planning more would look like a hang

return {
  seeds = {
    "ppo\n--lr\n1e-3\nhidden=[8,8],[4]\n--normalize-rewards\nenv=bandit\nenv.arms=3\neval.greedy=no",
    "dqn\nseed=1..2\ngamma=0.5..1:0.5\nlr=1e-3..1e-2:x10",
    "loadbalance\npreset=park\nservice_rates=[1,2.5]\nlr=log_uniform:1e-4..1e-2\nepisode_jobs=uniform:5..9",
    "queueing\npriority=[1,b]\nrecipe=choice:light,heavy\neval.episodes=10",
  },
  run = function(bytes)
    local given = {}
    for word in bytes:gmatch("[^\n]+") do
      given[#given + 1] = word
    end
    local plain, options = words.parse(given, 1, "sweep")
    local draws = bytes:find("uniform:") or bytes:find("choice:")
    plan.runs(run.find(plain[1] or "ppo"), options, { trials = draws and 2, search_seed = 1 })
  end,
}
