--- The learners that are worth trying on an env, each with as many iterations as the same work allows.
local env_options = require "sojourn.agents.auto.env_options"

--- The samples of an iteration and of an update.
local BATCH, MINIBATCH = 8192, 512

--- Episodes of up to so many steps are short, are covered by one rollout, and can be played whole.
local SHORT_EPISODE, ONE_ROLLOUT, LONGEST_WHOLE_EPISODE = 20, 256, 2000

--- `dcl` plays every action, so there must be few, and it keeps up with `ppo` only where it plays them to the end.
local MOST_ACTIONS_TO_TRY, LONGEST_TRIAL, DCL_STATES = 32, 64, 512

--- A peak explores by its width, and so needs no entropy bonus. What it has to learn are small differences, which the
--- critic sees best between twins.
local PEAKED = {
  peaked_actions = true,
  ordered_actions = false,
  shared_scorer = false,
  hidden = { 32, 32 },
  lr = 2.5e-3,
  entropy_weight = 0,
  luck_weight = 0.1,
  gae_lambda = 0.85,
}

--- A matrix that is no set may be a picture if both its sides are so long.
local SMALLEST_PICTURE = 5
local CONVOLVING = { network = "conv", conv_channels = { 8, 8 }, hidden = { 64 }, scaling = "running", lr = 2e-3 }
local ATTENDING = { network = "attention", shared_scorer = false, hidden = { 16 }, heads = 2, lr = 3e-3 }

--- Recorded inputs are few, and differ far more than policies do. A critic would learn their levels by heart, and a
--- policy their details, unless the one looks at twins and the other stays near its rule.
local GENTLE = { luck_weight = 0.1, lr = 1e-3, entropy_weight = 0.02, gae_lambda = 0.9 }

---@param ... table
---@return table
local function merged(...)
  local all = {}
  for _, layer in ipairs { ... } do
    for key, value in pairs(layer) do
      all[key] = value
    end
  end
  return all
end

--- The settings of the network, which follow from the shapes.
---@param look auto.Survey
---@return table
local function network_for(look)
  local spaces = look.spaces
  local rows, features = table.unpack(spaces.observation)
  local is_set = features
    and not (look.needs_memory or spaces.low)
    and spaces.actions >= rows
    and spaces.actions % rows <= 1
  local is_large = not is_set and (rows * (features or 1) > 16 or spaces.actions > 24)
  return {
    hidden = is_large and { 64, 64 } or { 32, 32 },
    shared_scorer = is_set or nil,
    ordered_actions = not (is_set or spaces.low) and spaces.actions >= 5 * #(spaces.groups or { 1 }) or nil,
  }
end

--- What the candidates on `ppo` have in common.
---@param look auto.Survey
---@return table
local function ppo_for(look)
  local steps = look.length > 128 and look.length <= ONE_ROLLOUT and math.ceil(look.length) or 128
  return merged(network_for(look), {
    scaling = "robust",
    activation = "relu",
    advantage_baseline = look.length >= SHORT_EPISODE and "both" or nil,
    rollout_steps = steps,
    copies = 4 * math.max(2, BATCH // (4 * steps * look.spaces.agents)),
    epochs = 1,
    minibatches = BATCH // MINIBATCH,
    lr = 5e-3,
    final_lr = 0,
    entropy_weight = look.spaces.low and 0 or 0.03,
    final_entropy_weight = 0,
    lookahead = look.terminates and look.length <= ONE_ROLLOUT and math.huge or 500,
    gae_lambda = 0.9,
  })
end

--- Each candidate's name, what it is, its experiment and its settings.
---@param look auto.Survey
---@param rule? run.Tuned
---@return table[]
local function recipes_for(look, rule)
  local spaces, ppo, recipes = look.spaces, ppo_for(look), {}
  local has_rule = rule and rule.name ~= "random"
  local watched = { initial_rule = rule and rule.name, initial_rule_setting = rule and rule.setting }
  local cloned = merged(watched, { initial_policy = has_rule and "cloned" or nil })
  -- A clone is sure of itself, so it needs more of a push to explore. Its critic soon fits, and can be trusted more.
  local improving =
    merged(ppo, cloned, has_rule and { entropy_weight = 2 * ppo.entropy_weight, gae_lambda = 0.8 } or {})
  local origin = has_rule and ", from a clone of " .. assert(rule).name or ""
  local function add(name, about, ...)
    local recipe = { name = name, about = about, experiment = "ppo", settings = merged(...) }
    recipe.is_outsider = has_rule and recipe.settings.initial_policy ~= "cloned"
    if recipe.settings.advantage_baseline == "rollout" or not look.needs_whole_episodes then
      recipes[#recipes + 1] = recipe
    end
    return recipe
  end

  if look.is_recorded and ppo.advantage_baseline then improving = merged(improving, GENTLE) end
  if has_rule then add("cloned", "PPO with a critic" .. origin, improving).is_favoured = look.is_recorded end
  -- A random policy lets queues run away, and a short look ahead brings it back from there sooner. It must then grow,
  -- or the policy stays short-sighted.
  local growing = ppo.lookahead < math.huge and { lookahead = 100, final_lookahead = 1000 } or {}
  add("fresh", "PPO with a critic, from random weights", ppo, watched, growing, { epochs = 2 })
  if look.objective == "return" and look.longest <= LONGEST_WHOLE_EPISODE or look.needs_whole_episodes then
    local copies = 8 * math.max(4, math.floor(BATCH / (8 * look.longest * spaces.agents)))
    local whole = merged(ppo, cloned, { advantage_baseline = "rollout", rollouts_per_input = 8, copies = copies })
    whole.lookahead, whole.lr, whole.minibatches, whole.gae_lambda, whole.rollout_steps = math.huge, 3e-3, 8, nil, nil
    whole.entropy_weight = has_rule and 0 or 0.01
    add("whole_episodes", "PPO that compares whole episodes on the same luck" .. origin, whole)
    if look.needs_whole_episodes and has_rule then
      local afresh = { initial_policy = "random", entropy_weight = 0.01 }
      add("whole_episodes_fresh", "PPO that compares whole episodes on the same luck", whole, afresh)
    end
  end
  if look.whole_numbers[1] then
    local named = { categorical = look.whole_numbers }
    add("categories", "PPO that tells whole numbers apart one by one" .. origin, improving, named)
  end
  local rows, columns = table.unpack(spaces.observation)
  if ppo.shared_scorer then
    add("attention", "PPO whose rows attend to each other" .. origin, improving, ATTENDING)
  elseif spaces.picture or columns and math.min(rows, columns) >= SMALLEST_PICTURE and not look.needs_memory then
    add("convolutions", "PPO with convolutions" .. origin, improving, CONVOLVING)
  end
  if look.has_amounts then
    local added = add("amounts", "PPO that names one best amount" .. origin, improving, PEAKED)
    added.is_favoured, added.starts_slowly = true, true
  end
  -- An env's own estimator cannot follow a call of a rule, so it would not measure this one as it does the others.
  if has_rule and not (assert(rule).informed or look.has_estimator) then
    add(
      "leaning",
      "PPO that learns where to depart from " .. assert(rule).name,
      ppo,
      watched,
      { initial_policy = "leaning" }
    )
  end
  if not has_rule or look.needs_memory or spaces.low or spaces.agents > 1 then
    add("plain", "PPO as it comes, with a falling rate", { final_lr = 0 })
  end
  local has_one_choice = not (spaces.low or spaces.groups or look.needs_memory or ppo.shared_scorer)
    and spaces.agents == 1
  local is_brief = look.terminates and look.longest <= LONGEST_TRIAL
  if has_one_choice and is_brief and not look.has_limits and spaces.actions <= MOST_ACTIONS_TO_TRY then
    local trials = { trial_steps = LONGEST_TRIAL, states = DCL_STATES }
    add("every_action", "policy iteration that tries every action" .. origin, network_for(look), watched, trials)
    recipes[#recipes].experiment = "dcl"
  end
  return recipes
end

--- The steps of one iteration, and the work of each. A core does about a million such units a second.
---@param look auto.Survey
---@param recipe table
---@return number steps
---@return number work
local function cost_of(look, recipe)
  local settings, spaces = recipe.settings, look.spaces
  local width, inputs = (settings.hidden or { 64 })[1], 2 * spaces.observation[1] * (spaces.observation[2] or 1)
  local outputs = settings.peaked_actions and #(spaces.groups or { 1 }) or spaces.actions
  local weights = width * (inputs + 20 * #(settings.categorical or {}) + width + outputs)
  if settings.shared_scorer then weights = weights + spaces.observation[1] * width * (width + inputs / 2) end
  if settings.network == "attention" then -- eleven layers for each row, and the scores, which cost more than weights
    weights = spaces.observation[1] * width * (16 * width + 6 * spaces.observation[1])
  elseif settings.network == "conv" then
    local channels = settings.conv_channels[1]
    weights = inputs // 2 * channels * (30 + 9 * channels // 2 + width // 4)
  end
  if look.needs_memory then weights = weights + 8 * width * width end
  local acting = look.step_work + spaces.agents * (0.3 + weights / 40000 + spaces.actions / 100)
  if recipe.experiment == "dcl" then
    local steps = math.min(settings.trial_steps, look.length)
    return settings.states * spaces.actions * steps, acting + 10 / steps -- copying a state costs about 10
  end
  local is_whole = settings.advantage_baseline == "rollout"
  local learning = 0.4 + (is_whole and 1 or 2) * weights / 10000 + spaces.actions / 50
  local steps = (settings.copies or 64) * (is_whole and look.longest or settings.rollout_steps or 128)
  return steps, acting + spaces.agents * (0.4 + (settings.epochs or 4) * learning)
end

--- The candidate that learns on the env's approximation.
---@param auto run.Experiment
---@param effort number as a share of the normal one
---@return auto.Candidate?
local function approximating(auto, effort)
  local model = auto.env.model
  local simpler = model.approximation and not auto.look.has_limits and model:approximation()
  if not simpler then return nil end
  local settings = merged(simpler.options, { iterations = math.ceil(effort * simpler.options.iterations) })
  local validation = auto:make_env { purpose = "validation" }
  return {
    name = "approximation",
    about = simpler.about,
    starts_slowly = true,
    experiment = simpler.experiment,
    settings = settings,
    options = merged(settings, { seed = auto.options.seed }),
    adapter = { observations = simpler.observations, choices = simpler.choices, spaces = validation.spaces },
    venue = { env = env_options.name(auto), options = validation.given, episodes = auto.options.validation_episodes },
    metric = auto:headline_metric(),
    values = {},
    steps = 0,
  }
end

---@param auto run.Experiment with its `look`, its best `rule` and its `env`
---@param effort number as a share of the normal one
---@param work number of the normal effort, for training one of them to the end
---@return auto.Candidate[]
return function(auto, effort, work)
  local options, look = auto.options, auto.look
  local shared = env_options.of(auto, options)
  shared.env, shared.seed, shared.validation_episodes =
    env_options.name(auto), options.seed, options.validation_episodes
  for key, value in pairs(options) do
    if key:find("^eval%.") then shared[key] = value end
  end
  local candidates = recipes_for(look, auto.rule)
  for _, candidate in ipairs(candidates) do
    local steps, step_work = cost_of(look, candidate)
    candidate.settings.iterations = math.ceil((options.total_steps or effort * work / step_work) / steps)
    candidate.options, candidate.values, candidate.steps = merged(shared, candidate.settings), {}, 0
  end
  candidates[#candidates + 1] = approximating(auto, options.total_steps and options.total_steps / work or effort)
  return candidates
end
