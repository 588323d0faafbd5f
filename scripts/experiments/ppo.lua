--- Proximal policy optimisation (Schulman and others, 2017), with separate networks for the actor and the critic.
local sojourn = require "sojourn"
local nn, optim, rl = sojourn.nn, sojourn.optim, sojourn.rl

local PPO = sojourn.run.define {
  name = "ppo",
  description = "proximal policy optimisation, on any env",
  shares_training = true,
  options = {
    { "env", "cartpole", "string", "a name from `sojourn list`, or a .lua or .so file" },
    { "copies", 64, "Count", "copies of the env" },
    { "rollout_steps", 128, "Count", "steps of each copy in an iteration" },
    { "total_steps", nil, "Count", "steps to train for, in place of iterations" },
    { "epochs", 4, "Count", "passes over each rollout" },
    { "minibatches", 4, "Count", "updates in each pass" },
    { "hidden", { 64, 64 }, "Count[]", "the width of each hidden layer" },
    { "activation", "tanh", { "tanh", "relu", "leaky_relu" }, "of the hidden layers" },
    { "memory", nil, { "none", "lstm", "gru" }, "makes the last hidden layer recurrent; lstm if the env needs it" },
    { "lr", 1e-3, "NonNegative", "Adam's learning rate" },
    { "final_lr", nil, "NonNegative", "where a linear schedule takes the rate; by default it stays" },
    { "gamma", 0.99, "Fraction", "the discount" },
    { "discount", "step", { "step", "time" }, "whether gamma applies to each step, or to each unit of time" },
    { "gae_lambda", 0.95, "Fraction", "how far advantages trust the rewards over the critic" },
    { "clip", 0.2, "Positive", "how far from 1 a ratio of probabilities may go and still gain" },
    { "value_weight", 0.5, "NonNegative", "of the critic's squared error in the loss" },
    { "entropy_weight", 0.01, "NonNegative", "of the entropy bonus" },
    { "max_grad_norm", 0.5, "Limit", "gradients are clipped to this length; inf for never" },
    { "normalize_observations", true, "boolean", "standardises them by running statistics" },
    { "normalize_rewards", true, "boolean", "brings their values to unit scale" },
    validate_every = 50,
    ["eval.greedy"] = "auto",
  },
}

function PPO:configure()
  local options = self.options
  local steps = options.copies * options.rollout_steps
  options.iterations = options.total_steps and math.ceil(options.total_steps / steps) or options.iterations
  options.memory = options.memory or self:make_env({ copies = 1 }).needs_memory and "lstm" or "none"
end

--- The actor or the critic.
---@param name "actor"|"critic"
---@param outputs integer
---@return nn.Module
function PPO:network(name, outputs)
  return rl.network {
    observation = self.env.spaces.observation,
    hidden = self.options.hidden,
    activation = self.options.activation,
    memory = self.options.memory,
    outputs = outputs,
    output_gain = name == "actor" and 0.01 or 1,
    rng = self.rng:split(name),
  }
end

function PPO:setup()
  local options = self.options
  self.env = self:make_env { copies = self:share(options.copies, "copies") }
  local spaces = self.env.spaces
  self.policy = rl.Policy {
    network = self:network("actor", spaces.actions),
    normalizer = options.normalize_observations and rl.Normalizer { shape = spaces.observation } or nil,
    spaces = spaces,
    rng = self:own_stream("actions"),
  }
  self.critic = self:network("critic", 1)
  self.reward_scaler = options.normalize_rewards and rl.RewardScaler() or nil
  self.optimizer = optim.Adam {
    parameters = { self.policy, self.critic },
    eps = 1e-5,
    max_grad_norm = options.max_grad_norm,
    across_ranks = true,
  }
  self.lr = optim.linear { from = options.lr, to = options.final_lr, steps = options.iterations }
  self.shuffling = self:own_stream("minibatches")
  if self.policy.normalizer then rl.calibrate(self.policy.normalizer, self:make_env(), options.rollout_steps) end
  -- Under MPI each rank plays episodes of its own, from a number that no other will reach.
  local inputs = sojourn.tensor.range(1, self.env.copies) + ((sojourn.parallel.rank() - 1) << 36)
  self.collector = rl.Collector(self.env, self.policy, { inputs = inputs })
end

--- What the updates need of a rollout.
---@param rollout rl.Rollout
---@return table batch
function PPO:prepare(rollout)
  local options, critic_state = self.options, self.critic_state
  local steps = rl.prepare(rollout, {
    gamma = options.gamma,
    discount = options.discount,
    objective = self.env.objective,
    normalizer = self.policy.normalizer,
  })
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
  return {
    observations = steps.observations,
    masks = steps.masks,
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

--- The loss of one minibatch.
---@param batch table
---@return Tensor loss
---@return table terms for the log, with the `ratios` and the `choice` that they came from
function PPO:loss(batch)
  local options, active = self.options, batch.active
  local outputs = self.policy.network(batch.observations, batch.actor_state, batch.episode_starts)
  local values = self.critic(batch.observations, batch.critic_state, batch.episode_starts):squeeze(-1)
  local choice = self.policy:distribution(outputs, batch.masks)
  local ratios = (choice:log_prob(batch.actions) - batch.log_probs):exp()

  local policy_loss = rl.clipped_loss(ratios, rl.standardize(batch.advantages, active), options.clip, active)
  local value_loss = nn.mse_loss(values, batch.returns, active)
  local entropy = nn.weighted_mean(choice:entropy(), active)
  local loss = policy_loss + value_loss * options.value_weight - entropy * options.entropy_weight
  return loss,
    { policy_loss = policy_loss, value_loss = value_loss, entropy = entropy, ratios = ratios, choice = choice }
end

---@param iteration integer
---@return table row
function PPO:iterate(iteration)
  local options = self.options
  local rollout = self.collector:collect(options.rollout_steps)
  local sequences = self.policy:is_recurrent()
  -- Every rank must make as many updates as the one with the fewest samples can.
  local samples = options.copies
    // sojourn.parallel.size()
    * self.env.spaces.agents
    * (sequences and 1 or options.rollout_steps)
  self.optimizer.lr = self.lr(iteration - 1)
  local _, terms, last = rl.update(self:prepare(rollout), {
    loss = function(minibatch) return self:loss(minibatch) end,
    optimizers = { self.optimizer },
    count = math.min(options.minibatches, samples),
    epochs = options.epochs,
    sequences = sequences,
    rng = self.shuffling,
  })
  -- Only now, so that the updates saw the observations as the policy did when it acted.
  if self.policy.normalizer then
    self.policy.normalizer:update(rollout.observations, rollout.active)
    self.policy.normalizer:synchronize()
  end

  local row = rl.summarize(rollout.episodes, self.env.objective)
  row.approx_kl, row.clip_fraction = rl.policy_change(terms.ratios, options.clip, last.active)
  row.policy_loss, row.value_loss, row.entropy, row.lr =
    terms.policy_loss, terms.value_loss, terms.entropy, self.optimizer.lr
  return row
end

return PPO
