--- What `migration` logs beside its losses: the time of each phase, and the baselines on the policy's own episodes.
local sojourn = require "sojourn"
local rl, system = sojourn.rl, sojourn.system

local log = {}

--- Starts a row. The function that it returns ends a phase, adds that phase's figures and time, and gives the row.
---@return fun(phase: string, figures: table): table
function log.phases()
  local row, started = {}, system.wall_seconds()
  return function(phase, figures)
    local now = system.wall_seconds()
    row[phase .. "_seconds"], started = now - started, now
    for name, value in pairs(figures) do
      row[name] = value
    end
    return row
  end
end

---@param options table
---@return string[]
local function logged_baselines(options)
  if not options.log_baselines then return {} end
  return { "random", "always", "never", options.log_optimal and "optimal" or nil }
end

--- The baselines' mean latencies on the very episodes that the policy has just played.
---@param experiment run.Experiment
---@param episodes envs.Episode[]
---@param iteration? integer if given, they are left out unless they are due
---@return table<string, number>
function log.baselines(experiment, episodes, iteration)
  if iteration and iteration > 1 and iteration % experiment.options.log_every ~= 0 then return {} end
  local twin, inputs, latencies = experiment.twin, {}, {}
  for copy, episode in ipairs(episodes) do
    inputs[copy] = episode.input
  end
  for _, name in ipairs(logged_baselines(experiment.options)) do
    local same = { inputs = inputs, rng = experiment.rng:split("baselines", inputs[1]) }
    latencies[name .. "_latency"] = rl.summarize(rl.play(twin, twin:baseline(name), same)).latency
  end
  return latencies
end

--- Adds the baselines' validation scores to a row in which the run will put the policy's, and starts the policy's
--- curve at the first iteration. The validation episodes never change, so the baselines play them once.
---@param experiment run.Experiment
---@param row table
---@param iteration integer
function log.add_validation(experiment, row, iteration)
  local options = experiment.options
  if options.validate_every == 0 or iteration > 1 and iteration % options.validate_every ~= 0 then return end
  if iteration == 1 then
    local env = experiment:make_env { purpose = "validation" }
    row.validation_latency, experiment.validation_scores = experiment:validate(experiment:scored_policy()), {}
    for _, name in ipairs(logged_baselines(options)) do
      local episodes = rl.evaluate(env, env:baseline(name), { episodes = options.validation_episodes })
      experiment.validation_scores[name] = rl.summarize(episodes).latency
    end
  end
  for name, latency in pairs(experiment.validation_scores) do
    row[("validation_%s_latency"):format(name)] = latency
  end
end

return log
