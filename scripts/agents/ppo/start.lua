--- What `ppo` takes from an env's rule before it learns: the scale of the observations and of time, and a first policy.
local sojourn = require "sojourn"
local rl = sojourn.rl

local start = {}

--- A random policy may let queues run away, so less of it is watched than of a rule.
local WATCHED_COPIES, WATCHED_STEPS, WATCHED_RANDOM_STEPS = 32, 1024, 128

--- The spread of a rule's amounts counts as so many actions at least, or a peak would never try its neighbours.
local LEAST_SPREAD = 2.5

--- The parameters of the initial rule.
---@param experiment run.Experiment
---@param env envs.Env
---@return table
local function parameters_of(experiment, env)
  local name, setting = experiment.options.initial_rule, experiment.options.initial_rule_setting
  local candidates = env:baselines({ name })[1].candidates
  if not candidates[setting] then
    error(("initial_rule_setting must be at most %d for %s, got %d"):format(#candidates, name, setting), 0)
  end
  return candidates[setting]
end

--- Some steps under the initial rule, or under random actions if there is none.
---@param experiment run.Experiment
---@return rl.Rollout
function start.watch(experiment)
  local env, name = experiment:make_env { copies = WATCHED_COPIES }, experiment.options.initial_rule
  if not name or name == "random" then
    return rl.Collector(env, rl.random_policy(env.spaces)):collect(WATCHED_RANDOM_STEPS)
  end
  return rl.Collector(env, env:baseline(name, parameters_of(experiment, env))):collect(WATCHED_STEPS)
end

---@param experiment run.Experiment
---@return Tensor
function start.observations(experiment) return rl.observed(start.watch(experiment)) end

--- What comes before the networks under `scaling=robust`.
---@param experiment run.Experiment
---@return nn.Module scaler
---@return integer[] shape of an observation after it
function start.scaler(experiment)
  local options, shape, seen = experiment.options, experiment.env.spaces.observation, start.observations(experiment)
  if options.network == "conv" then error("network=conv needs scaling=running, which keeps the picture whole", 0) end
  if options.network == "attention" and shape[2] then
    local scaler = rl.fit_scaler(seen[seen:any(-1)], { categorical = options.categorical })
    return rl.Padded { normalizer = scaler }, { shape[1], scaler.width + 1 }
  end
  local scaler = rl.fit_scaler(seen, { by_feature = options.network == "shared", categorical = options.categorical })
  return scaler, shape[2] and { shape[1], scaler.width } or { scaler.width }
end

--- The actor's last layer under `peaked_actions`, with its peaks where the initial rule's actions are.
---@param experiment run.Experiment
---@return nn.Peaked
function start.peaks(experiment)
  local spaces = experiment.env.spaces
  if spaces.low then error("peaked_actions is for choices, and this env takes real numbers", 0) end
  local groups = spaces.groups or { spaces.actions }
  local actions = start.watch(experiment).actions:reshape(-1, #groups):to("float64")
  local centres, scales = actions:mean(1):totable(), actions:std(1):maximum(LEAST_SPREAD):totable()
  return sojourn.nn.Peaked { groups = groups, centres = centres, scales = scales }
end

--- Settles the initial rule and its setting, as far as they are not given.
---@param experiment run.Experiment
function start.choose_rule(experiment)
  local options = experiment.options
  if options.initial_rule and options.initial_rule_setting then return end
  local best = experiment:best_rule(options.initial_rule) or {}
  options.initial_rule, options.initial_rule_setting = best.name, best.setting
end

--- What prices the run's limits, if it has any.
---@param experiment run.Experiment
---@param env envs.Env
---@return rl.Limits?
function start.limits(experiment, env)
  local metric, options = experiment:headline_metric(), experiment.options
  if not (metric.at_most or metric.at_least) then return nil end
  local iterations = options.schedule_iterations or options.iterations
  local episodes = math.max(options["eval.episodes"], options["eval.max_episodes"] or 0)
  return rl.Limits { metric = metric, env = env, iterations = iterations, test_episodes = episodes }
end

--- Under limits the learning rate falls, so that the policy comes to rest; and episodes are played whole if need be.
---@param experiment run.Experiment
local function suit_limits(experiment)
  local options, limits = experiment.options, start.limits(experiment, experiment:make_env { copies = 1 })
  if not limits then return end
  options.final_lr = options.final_lr or 0
  if not limits.needs_whole_episodes or options.advantage_baseline == "rollout" then return end
  local given = experiment.run.config.given
  if options.advantage_baseline == "both" or given.advantage_baseline then
    error("a limit on a metric that is known only at an episode's end needs advantage_baseline=rollout", 0)
  end
  options.advantage_baseline = "rollout"
  if not given.copies then -- for as many steps in an iteration as a rollout would have had
    local sets = options.copies * options.rollout_steps / limits.episode_steps / options.rollouts_per_input
    options.copies = options.rollouts_per_input * math.max(4, math.floor(sets))
    options.rollout_steps = math.ceil(limits.episode_steps)
  end
end

--- Finds the initial rule, and the discount that `lookahead` stands for.
---@param experiment run.Experiment
function start.configure(experiment)
  local options = experiment.options
  suit_limits(experiment)
  if options.initial_policy ~= "random" or options.scaling == "robust" or options.initial_rule then
    start.choose_rule(experiment)
  end
  if options.final_lookahead and (options.lookahead or math.huge) == math.huge then
    error("final_lookahead needs a finite lookahead to start from", 0)
  end
  if options.lookahead then
    local durations = options.lookahead < math.huge and start.watch(experiment).durations
    local duration = durations and durations:mean():item() or 0
    options.discount = duration > 0 and "time" or "step"
    options.gamma = math.exp(-1 / (options.lookahead * (duration > 0 and duration or 1)))
  end
end

--- The policy, which leans on the initial rule if it is to.
---@param experiment run.Experiment
---@param parts table as `rl.Policy` takes them
---@return rl.Policy
function start.policy(experiment, parts)
  local options, env = experiment.options, experiment.env
  if options.initial_policy ~= "random" then parts.log_std = -1 end
  if options.initial_policy ~= "leaning" then return rl.Policy(parts) end
  parts.leaning = { rule = options.initial_rule, parameters = parameters_of(experiment, env) }
  local policy = rl.LeaningPolicy(parts)
  experiment.rule = policy:adviser(env) -- so that what it remembers is in the checkpoints
  return policy
end

--- Fits the policy to the initial rule.
---@param experiment run.Experiment
function start.clone(experiment)
  local env = experiment:make_env { copies = 64 }
  local rule = env:baseline(experiment.options.initial_rule, parameters_of(experiment, env))
  rl.clone(experiment.policy, rule, env, { rng = experiment.rng:split("cloning") })
end

--- Whether some step has earned more than another, or has ended otherwise. Until then the advantages are nothing but
--- the critic's error, and a policy that followed them would stop exploring before it had met its first reward.
---@param steps rl.Steps
---@return boolean
function start.has_signal(steps)
  local function varies(values) return values:min():item() < values:max():item() end
  return varies(steps.rewards) or varies(steps.discounts)
end

return start
