--- Proximal policy optimisation (Schulman and others, 2017), with separate networks for the actor and the critic.
local sojourn = require "sojourn"
local start = require "sojourn.agents.ppo.start"
local nn, optim, rl = sojourn.nn, sojourn.optim, sojourn.rl

local PPO = sojourn.run.define {
  name = "ppo",
  description = "proximal policy optimisation, on any env",
  shares_training = true,
  options = {
    { "env", "cartpole", "string", "The env: a name from `sojourn list`, a .lua, .so or .py file, or gym:ID." },
    { "copies", 64, "Count", "How many copies of the env are played side by side." },
    { "rollout_steps", 128, "Count", "How many steps each copy plays in an iteration." },
    { "total_steps", nil, "Count", "How many steps to train for. It takes the place of iterations." },
    { "epochs", 4, "Count", "How many passes are made over each iteration's steps." },
    { "minibatches", 4, "Count", "How many updates each pass is split into." },
    {
      "network",
      nil,
      { "mlp", "shared", "attention", "conv" },
      "The kind of network: mlp for vectors, shared or attention for sets, and conv for pictures.",
    },
    { "hidden", { 64, 64 }, "Count[]", "The width of each hidden layer." },
    { "activation", "tanh", { "tanh", "relu", "leaky_relu" }, "The function after each hidden layer." },
    {
      "memory",
      nil,
      { "none", "lstm", "gru" },
      "Makes the last hidden layer recurrent. By default it is lstm if the env needs memory.",
    },
    { "shared_scorer", false, "boolean", "Another way to ask for network=shared." },
    { "heads", 4, "Count", "The heads of the attention. Its width is the first number of hidden, by default 32." },
    { "blocks", 1, "Count", "How many layers of attention there are." },
    {
      "conv_channels",
      { 16, 16 },
      "Count[]",
      "The channels of each convolution. All after the first halve the picture's sides.",
    },
    { "ordered_actions", false, "boolean", "Tells the network that neighbouring actions are alike, as amounts are." },
    { "peaked_actions", false, "boolean", "Has the actor name one best amount, and try the amounts near it." },
    {
      "peak_deviation",
      0.4,
      "Positive",
      "How far from that peak it tries, as a share of the spread of the rule's amounts. It falls to half of this.",
    },
    {
      "initial_policy",
      "random",
      { "random", "cloned", "leaning" },
      "Where training starts. With cloned it copies a rule, and with leaning it goes on calling that rule.",
    },
    { "initial_rule", nil, "string", "The rule to start from. By default it is the env's best on validation inputs." },
    {
      "initial_rule_setting",
      nil,
      "Count",
      "The position of that rule's parameters in its grid. By default it is the best one.",
    },
    { "lr", 1e-3, "NonNegative", "The learning rate of Adam." },
    {
      "final_lr",
      nil,
      "NonNegative",
      "The learning rate falls in a straight line to this. By default it stays as it is.",
    },
    {
      "schedule_iterations",
      nil,
      "Count",
      "How many iterations the schedules take. By default they take the whole run.",
    },
    { "gamma", 0.99, "Fraction", "The discount of future rewards." },
    { "discount", "step", { "step", "time" }, "Whether gamma applies to each step, or to each unit of time." },
    {
      "lookahead",
      nil,
      "Limit",
      "How many steps ahead count, or inf for all. It sets gamma and discount, whatever the unit of time is.",
    },
    {
      "final_lookahead",
      nil,
      "Positive",
      "The lookahead moves in a straight line to this. By default it stays as it is.",
    },
    {
      "advantage_baseline",
      "state",
      { "state", "rollout", "both" },
      "What a return is compared with: a critic for state, copies that meet the "
        .. "same luck in whole episodes for rollout, or both.",
    },
    { "rollouts_per_input", 4, "Count", "How many copies meet the same luck, under rollout and both." },
    {
      "luck_weight",
      1,
      "Fraction",
      "Under both, the share of the luck that those copies have in common which the critic is to learn.",
    },
    { "gae_lambda", 0.95, "Fraction", "How far the advantages trust the rewards over the critic, from 0 to 1." },
    { "clip", 0.2, "Positive", "An update gains nothing from moving a probability by more than this share." },
    { "value_weight", 0.5, "NonNegative", "The weight in the loss of the critic's squared error." },
    { "entropy_weight", 0.01, "NonNegative", "The weight of the entropy bonus, which keeps the policy exploring." },
    {
      "final_entropy_weight",
      nil,
      "NonNegative",
      "The entropy's weight moves in a straight line to this. By default it stays as it is.",
    },
    { "max_grad_norm", 0.5, "Limit", "Gradients are clipped to this length. With inf they never are." },
    {
      "normalize_observations",
      true,
      "boolean",
      "Whether observations are standardised by their running mean and deviation.",
    },
    {
      "scaling",
      "running",
      { "running", "robust" },
      "How observations are scaled. With robust their logarithms are added, and the scale is fixed under a rule.",
    },
    {
      "categorical",
      nil,
      "Count[]",
      "The positions in the observation that name things, such as a server. It needs scaling=robust.",
    },
    { "normalize_rewards", true, "boolean", "Whether rewards are scaled so that their values are about 1 in size." },
    validate_every = 50,
    ["eval.greedy"] = "auto",
  },
}

function PPO:configure()
  local options = self.options
  local steps = options.copies * options.rollout_steps
  options.iterations = options.total_steps and math.ceil(options.total_steps / steps) or options.iterations
  options.memory = options.memory or self:make_env({ copies = 1 }).needs_memory and "lstm" or "none"
  options.network = options.shared_scorer and "shared" or options.network or "mlp"
  if options.network == "attention" then options.hidden = self.run.config.given.hidden or { 32 } end
  start.configure(self)
end

--- The actor or the critic.
---@param name "actor"|"critic"
---@param outputs integer
---@return nn.Module
function PPO:network(name, outputs)
  local options, spaces, is_actor = self.options, self.env.spaces, name == "actor"
  return rl.network {
    observation = self.inputs or spaces.observation,
    hidden = options.hidden,
    activation = options.activation,
    memory = options.memory,
    kind = (is_actor or options.network ~= "shared") and options.network or "mlp",
    picture = spaces.picture,
    heads = options.heads,
    blocks = options.blocks,
    channels = options.conv_channels,
    ordered = is_actor and options.ordered_actions and (spaces.groups or { outputs }) or nil,
    head = is_actor and self.peaks or nil,
    outputs = outputs,
    output_gain = is_actor and 0.01 or 1,
    rng = self.rng:split(name),
  }
end

--- What comes before both networks.
---@return nn.Module?
function PPO:make_normalizer()
  local options = self.options
  if not options.normalize_observations then return nil end
  local normalizer
  if options.scaling == "robust" then
    normalizer, self.inputs = start.scaler(self)
    return normalizer
  end
  normalizer, self.inputs = rl.normalizer_for(options.network or "mlp", self.env.spaces)
  rl.calibrate(normalizer, self:make_env(), options.rollout_steps)
  return normalizer
end

function PPO:setup()
  local options = self.options
  self.env = self:make_env { copies = self:share(options.copies, "copies") }
  local spaces, normalizer = self.env.spaces, self:make_normalizer()
  self.peaks = options.peaked_actions and start.peaks(self) or nil
  self.policy = start.policy(self, {
    network = self:network("actor", spaces.actions),
    normalizer = normalizer,
    spaces = spaces,
    rng = self:own_stream("actions"),
  })
  self.critic = options.advantage_baseline ~= "rollout" and self:network("critic", 1) or nil
  self.reward_scaler = options.normalize_rewards and rl.RewardScaler() or nil
  self.optimizer = optim.Adam {
    parameters = { self.policy, self.critic },
    eps = 1e-5,
    max_grad_norm = options.max_grad_norm,
    across_ranks = true,
  }
  local steps = options.schedule_iterations or options.iterations
  self.lr = optim.linear { from = options.lr, to = options.final_lr, steps = steps }
  self.entropy_schedule =
    optim.linear { from = options.entropy_weight, to = options.final_entropy_weight, steps = steps }
  self.lookahead_schedule = options.final_lookahead
    and optim.linear { from = options.lookahead, to = options.final_lookahead, steps = steps }
  self.deviation_schedule = self.peaks
    and optim.linear { from = options.peak_deviation, to = options.peak_deviation / 2, steps = steps }
  self.shuffling = self:own_stream("minibatches")
  -- Under MPI each rank plays episodes of its own, from a number that no other will reach.
  self.first_input = 1 + ((sojourn.parallel.rank() - 1) << 36)
  local inputs = sojourn.tensor.range(0, self.env.copies - 1) + self.first_input
  self.collector = rl.Collector(self.env, self.policy, { inputs = inputs })
  self.limits = start.limits(self, self.env)
end

---@param env envs.Env
function PPO:switch_env(env)
  self.env, self.critic_state, self.collector = env, nil, rl.Collector(env, self.policy)
  self.limits = start.limits(self, env)
end

--- What the updates need of a rollout.
---@param rollout rl.Rollout
---@return table batch
function PPO:prepare(rollout)
  local options, critic_state = self.options, self.critic_state
  local steps = rl.prepare(rollout, {
    gamma = self.rising_gamma or options.gamma,
    discount = options.discount,
    objective = self.env.objective,
    normalizer = self.policy.normalizer,
  })
  if self.awaits_signal and start.has_signal(steps) then self.awaits_signal = nil end
  if self.reward_scaler then
    self.reward_scaler:update(steps.rewards, steps.discounts, steps.ended)
    self.reward_scaler:synchronize()
    steps.rewards = self.reward_scaler(steps.rewards, steps.discounts)
  end
  local values, next_values
  values, next_values, self.critic_state = rl.unroll(self.critic, steps, critic_state)
  local advantages, returns = rl.gae {
    rewards = steps.rewards,
    discounts = steps.discounts,
    ended = steps.ended,
    values = values:squeeze(-1),
    next_values = next_values:squeeze(-1),
    lambda = options.gae_lambda,
  }
  if options.advantage_baseline == "both" then
    local twins = { count = options.rollouts_per_input, agents = self.env.spaces.agents, durations = steps.durations }
    local with_luck = advantages
    advantages, self.luck = rl.remove_luck(advantages, twins, steps.active)
    if options.luck_weight < 1 then returns = returns - (with_luck - advantages) * (1 - options.luck_weight) end
  end
  return {
    observations = steps.observations,
    masks = steps.masks,
    advice = steps.advice,
    active = steps.active,
    actions = steps.actions,
    log_probs = self.policy:distribution(steps.outputs, steps.masks):log_prob(steps.actions):detach(),
    advantages = advantages,
    returns = returns,
    episode_starts = self.policy:is_recurrent() and steps.episode_starts or nil,
    actor_state = steps.state,
    critic_state = critic_state,
  }
end

--- The same from whole episodes, with no critic: a step's advantage is its return less that of its twins.
---@param played rl.Episodes
---@param final_charges? Tensor what each row's whole episode owes to the limits
---@return table batch
function PPO:prepare_episodes(played, final_charges)
  local options, policy, agents = self.options, self.policy, self.env.spaces.agents
  local rewards = self.env.objective == "average" and rl.differential_rewards(played) or played.rewards
  local gamma, timed = self.rising_gamma or options.gamma, options.discount == "time" and played.durations
  local returns = rl.discounted_sums(rewards:to("float64"), timed and gamma ^ timed or gamma)
  if final_charges then returns = returns - final_charges end
  local twins = { count = options.rollouts_per_input, agents = agents, durations = played.durations }
  local advantages = (returns - rl.twins_mean(returns, twins)) * played.active
  -- Tempering would undo a price, which matters in just those few episodes that come near a limit.
  if not self.limits then advantages = rl.temper(advantages, twins.count * agents) end
  return {
    observations = policy.normalizer and policy.normalizer(played.observations) or played.observations,
    masks = played.masks,
    advice = played.advice,
    active = played.active,
    actions = played.actions,
    log_probs = policy:distribution(played.outputs, played.masks):log_prob(played.actions):detach(),
    advantages = advantages:to("float32"),
    episode_starts = policy:is_recurrent() and sojourn.tensor.zeros(returns.shape, "bool") or nil,
  }
end

--- Plays this iteration's steps.
---@param iteration integer
---@return rl.Rollout|rl.Episodes played
---@return table batch
function PPO:collect(iteration)
  local options, copies, limits = self.options, self.env.copies, self.limits
  if options.advantage_baseline == "rollout" then
    local inputs = sojourn.tensor.range((iteration - 1) * copies, iteration * copies - 1) // options.rollouts_per_input
    inputs = (inputs + self.first_input):totable()
    local played = rl.collect_episodes(self.env, self.policy, inputs, limits and limits:watch(true))
    return played, self:prepare_episodes(played, limits and limits:charge(played))
  end
  if options.advantage_baseline == "both" then
    local rows = self.collector:branch(options.rollouts_per_input)
    self.critic_state = nn.map_state(self.critic_state, function(memory) return memory:index_select(1, rows) end)
  end
  local rollout = self.collector:collect(options.rollout_steps, limits and limits:watch())
  if limits then limits:charge(rollout) end
  return rollout, self:prepare(rollout)
end

--- The loss of one minibatch.
---@param batch table
---@return Tensor loss
---@return table terms for the log, with the `ratios` and the `choice` that they came from
function PPO:loss(batch)
  local options, active = self.options, batch.active
  local outputs = self.policy.network(batch.observations, batch.actor_state, batch.episode_starts)
  local choice = self.policy:distribution(batch.advice and outputs + batch.advice or outputs, batch.masks)
  local ratios = (choice:log_prob(batch.actions) - batch.log_probs):exp()
  local policy_loss = rl.clipped_loss(ratios, rl.standardize(batch.advantages, active), options.clip, active)
  local entropy = nn.weighted_mean(choice:entropy(), active)

  local loss, value_loss = policy_loss - entropy * (self.falling_entropy_weight or options.entropy_weight), nil
  if self.awaits_signal then loss = loss * 0 end
  if self.critic then
    local values = self.critic(batch.observations, batch.critic_state, batch.episode_starts):squeeze(-1)
    value_loss = nn.mse_loss(values, batch.returns, active)
    loss = loss + value_loss * options.value_weight
  end
  return loss,
    { policy_loss = policy_loss, value_loss = value_loss, entropy = entropy, ratios = ratios, choice = choice }
end

---@param iteration integer
---@return table row
function PPO:iterate(iteration)
  local options = self.options
  if self.peaks then self.peaks.deviation:copy_(self.deviation_schedule(iteration - 1)) end
  if iteration == 1 and self.critic then self.awaits_signal = true end
  if iteration == 1 and options.initial_policy == "cloned" then start.clone(self) end
  if self.lookahead_schedule then
    self.rising_gamma = options.gamma ^ (options.lookahead / self.lookahead_schedule(iteration - 1))
  end
  local rollout, batch = self:collect(iteration)
  local sequences = self.policy:is_recurrent()
  -- Every rank must make as many updates as the one with the fewest samples can.
  local samples = options.copies
    // sojourn.parallel.size()
    * self.env.spaces.agents
    * (sequences and 1 or options.rollout_steps)
  self.optimizer.lr = self.lr(iteration - 1)
  self.falling_entropy_weight = options.final_entropy_weight and self.entropy_schedule(iteration - 1)
  local _, terms, last = rl.update(batch, {
    loss = function(minibatch) return self:loss(minibatch) end,
    optimizers = { self.optimizer },
    count = math.min(options.minibatches, samples),
    epochs = options.epochs,
    sequences = sequences,
    rng = self.shuffling,
  })
  -- Only now, so that the updates saw the observations as the policy did when it acted.
  if self.policy.normalizer and options.scaling == "running" then
    self.policy.normalizer:update(rollout.observations, rollout.active)
    self.policy.normalizer:synchronize()
  end

  local row = rl.summarize(rollout.episodes, self.env.objective)
  row.approx_kl, row.clip_fraction = rl.policy_change(terms.ratios, options.clip, last.active)
  row.policy_loss, row.value_loss, row.entropy, row.lr =
    terms.policy_loss, terms.value_loss, terms.entropy, self.optimizer.lr
  row.luck = self.luck
  if self.limits then self.limits:update(row) end
  return row
end

return PPO
