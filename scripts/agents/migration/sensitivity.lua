--- The task `sensitivity` of `migration`: the paper's three sweeps of one trained policy beside the baselines.
local sojourn = require "sojourn"

--- An option of the env, and the values at which it is held.
local SWEEPS = {
  { option = "user_rate", values = "1..9", label = "the user's mean tasks a slot" },
  { option = "move_coef", values = "1..9", label = "seconds for each hop of a move" },
  { option = "density", values = "500..9500:1000", label = "cycles per bit of the user's tasks" },
}

local COLUMNS = { "option", "setting", "policy", "role", "metric", "value", "low", "high", "n", "status" }

return {
  description = "scores the policy and the baselines as user_rate, move_coef and density vary, without retraining",
  options = { { "episodes", 120, "Count", "How many test episodes are played at each setting." } },
  run = function(experiment, options)
    local policy, run, rows = experiment:scored_policy(), experiment.run, {}
    if experiment.env.model.replay then
      error("sensitivity: system_info fixes every draw, so no setting would matter", 0)
    end
    local function score(changes)
      local scores = sojourn.run.Scoreboard(run.config.metric)
      changes.purpose, changes.copies = "test", math.min(options.episodes, 256)
      scores:play(experiment:make_env(changes), policy, {
        episodes = options.episodes,
        validation_episodes = math.min(options.episodes, experiment.options.validation_episodes),
        metrics = { "latency" },
      })
      return scores
    end
    for _, sweep in ipairs(SWEEPS) do
      local option, what_if = sweep.option, sojourn.run.WhatIf { [sweep.option] = sweep.values }
      run:say("varying %s", option)
      what_if:score(score)
      local chart = what_if:chart(option, { title = "Sensitivity to " .. option, x_label = sweep.label, log_y = true })
      run:plot("sensitivity_" .. option, chart)
      for _, row in ipairs((what_if:rows())) do
        rows[#rows + 1], row.option, row.setting, row[option] = row, option, row[option], nil
      end
    end
    sojourn.csv.write(run:file("sensitivity.csv"), rows, { columns = COLUMNS })
  end,
}
