--- The task `sensitivity` of `migration`: the paper's three sweeps of one trained policy beside the baselines.
local sojourn = require "sojourn"

--- An option of the env, and the values at which it is held.
local SWEEPS = {
  { option = "user_rate", first = 1, last = 9, step = 1, label = "the user's mean tasks a slot" },
  { option = "move_coef", first = 1, last = 9, step = 1, label = "seconds for each hop of a move" },
  { option = "density", first = 500, last = 9500, step = 1000, label = "cycles per bit of the user's tasks" },
}

local COLUMNS = { "option", "setting", "policy", "role", "metric", "value", "low", "high", "n", "status" }

--- Scores a policy and the baselines at each value of a sweep.
---@param sweep table
---@param score fun(changes: table): table[] gives rows of results
---@param rows table[] to which the results are added
---@return plot.Chart
local function draw(sweep, score, rows)
  local series, by_policy = {}, {}
  for setting = sweep.first, sweep.last, sweep.step do
    for _, result in ipairs(score { [sweep.option] = setting }) do
      result.option, result.setting, rows[#rows + 1] = sweep.option, setting, result
      local line = by_policy[result.policy]
      if not line then
        line = { name = result.policy, style = result.role == "bound" and "dashed" or "line", x = {}, y = {} }
        by_policy[result.policy], series[#series + 1] = line, line
      end
      line.x[#line.x + 1], line.y[#line.y + 1] = setting, result.value
    end
  end
  return sojourn.plot.lines {
    title = "Sensitivity to " .. sweep.option,
    x_label = sweep.label,
    y_label = "latency (s)",
    log_y = true,
    series = series,
  }
end

return {
  description = "scores the policy and the baselines as user_rate, move_coef and density vary, without retraining",
  options = { { "episodes", 120, "Count", "test episodes at each setting" } },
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
      return scores:results()
    end
    for _, sweep in ipairs(SWEEPS) do
      run:say("varying %s", sweep.option)
      run:plot("sensitivity_" .. sweep.option, draw(sweep, score, rows))
    end
    sojourn.csv.write(run:file("sensitivity.csv"), rows, { columns = COLUMNS })
  end,
}
