--- Edge service migration, learned with DRACM (Wang, Hu, Min, Ni and El-Ghazawi, 2022): PPO over whole episodes, with a
--- recurrent network.
local DRACM = require "sojourn.agents.migration.dracm"
local log = require "sojourn.agents.migration.log"
local migration = require "sojourn.envs.migration"
local sojourn = require "sojourn"
local optim, rl, tensor = sojourn.optim, sojourn.rl, sojourn.tensor

--- A larger minibatch goes through the network in parts, whose gradients add up. That bounds the tape's memory.
local STEPS_AT_ONCE = 9600

local Migration = sojourn.run.define {
  name = "migration",
  description = "edge service migration, learned with DRACM",
  env = "migration",
  options = {
    { "copies", 64, "Count", "How many episodes an iteration has." },
    { "epochs", 1, "Count", "How many passes are made over those episodes." },
    { "minibatches", 8, "Count", "How many updates each pass is split into. Each is on whole episodes." },
    { "hidden", { 64, 64 }, "Count[]", "The width of each layer of the trunk. The present host joins at the last." },
    { "critic_hidden", { 64 }, "Count[]", "The width of each hidden layer of the critic's head." },
    { "embedding_size", 16, "Count", "How many learned numbers stand for a cell or a host." },
    {
      "derived_inputs",
      true,
      "boolean",
      "Whether the network also reads columns, rows and the time left, where those are observed.",
    },
    { "memory", "lstm", { "none", "lstm", "gru" }, "Makes the trunk's last layer recurrent." },
    {
      "init",
      "uniform",
      { "uniform", "xavier" },
      "Whether the starting weights are drawn as PyTorch does it, or as the paper's code does.",
    },
    { "separate_critic", false, "boolean", "Whether the critic has a trunk and an optimizer of its own." },
    {
      "value_trains_policy",
      false,
      "boolean",
      "Whether the value loss reaches the probabilities that weigh a shared critic's values.",
    },
    { "lr", 0.02, "NonNegative", "The learning rate of Adam." },
    {
      "final_lr",
      nil,
      "NonNegative",
      "The learning rate falls in a straight line to this. By default it stays as it is.",
    },
    { "gamma", 0.98, "Fraction", "The discount of future rewards." },
    { "gae_lambda", 0.3, "Fraction", "How far the advantages trust the rewards over the critic, from 0 to 1." },
    { "clip", 0.2, "Positive", "An update gains nothing from moving a probability by more than this share." },
    { "clip_values", false, "boolean", "Whether the values too are kept within clip of the old ones." },
    { "surrogate", true, "boolean", "Whether the loss is PPO's clipped objective, and not the plain policy gradient." },
    { "value_weight", 0.5, "NonNegative", "The weight in the loss of half the critic's squared error." },
    { "entropy_weight", 0.4, "NonNegative", "The weight of the entropy bonus, which keeps the policy exploring." },
    {
      "final_entropy_weight",
      nil,
      "NonNegative",
      "The entropy's weight falls in a straight line to this, over four fifths of the run.",
    },
    { "max_grad_norm", 0.5, "Limit", "Gradients are clipped to this length. With inf they never are." },
    {
      "normalize_observations",
      true,
      "boolean",
      "Whether the quantities are standardised, by statistics that are taken at the start.",
    },
    {
      "reward_normalization",
      "batch",
      { "none", "batch", "episode", "fixed" },
      "What the rewards are standardised over.",
    },
    { "reward_mean", 0, "number", "What is taken off each reward, if the normalization is fixed." },
    { "reward_std", 1, "Positive", "What each is then divided by." },
    {
      "log_baselines",
      true,
      "boolean",
      "Whether the log has the rules random, always and never on the episodes of training and validation.",
    },
    { "log_optimal", true, "boolean", "Whether the log has the optimum too." },
    {
      "log_every",
      nil,
      "Count",
      "Those are logged every so many iterations of training. By default it"
        .. " is 1, or 20 in a long run of recipe=medium.",
    },
    recipe = "medium",
    validate_every = 10,
    validation_episodes = 120,
    ["eval.greedy"] = true,
  },
  recipes = {
    small = { iterations = 150, final_lr = 0, final_entropy_weight = 0.03 },
    medium = { iterations = 500, copies = 128, final_lr = 0, final_entropy_weight = 0.03 },
    long = {
      iterations = 3000,
      copies = 128,
      hidden = { 32, 32 },
      critic_hidden = { 32 },
      embedding_size = 8,
      final_lr = 0,
      gamma = 0.95,
      gae_lambda = 0.2,
      entropy_weight = 0.2,
      final_entropy_weight = 0.03,
      log_baselines = false,
      validate_every = 500,
      ["eval.episodes"] = 4000,
    },
    original = {
      iterations = 120,
      checkpoint_every = 5,
      copies = 4800,
      minibatches = 10,
      epochs = 4,
      hidden = { 128, 256 },
      critic_hidden = { 128 },
      embedding_size = 2,
      derived_inputs = false,
      init = "xavier",
      value_trains_policy = true,
      lr = 1e-3,
      gamma = 0.99,
      gae_lambda = 0.95,
      clip_values = true,
      entropy_weight = 0.01,
    },
  },
}

function Migration:configure()
  local options = self.options
  if #options.hidden == 0 then error("migration: hidden must have at least one width", 0) end
  -- Playing the baselines takes longer than the learner does.
  options.log_every = options.log_every or options.recipe == "medium" and options.iterations > 200 and 20 or 1
  for _, limit in ipairs { "max_steps", "max_time" } do
    if options[limit] or options["eval." .. limit] then
      error(("migration: DRACM plays whole episodes, so set slots in place of %s"):format(limit), 0)
    end
  end
end

function Migration:setup()
  local options = self.options
  self.env = self:make_env()
  self.twin = self:make_env() -- on which the baselines replay the episodes of training
  self.agent = DRACM.new(self.env, options, self.rng)
  self.policy, self.critic = self.agent.policy, self.agent.critic
  self.collector = rl.Collector(self.env, self.agent)
  self.lr = optim.linear { from = options.lr, to = options.final_lr, steps = options.iterations }
  self.entropy_weight = optim.linear {
    from = options.entropy_weight,
    to = options.final_entropy_weight,
    steps = 0.8 * options.iterations,
  }
end

---@param rewards Tensor [slots, episodes]
---@return Tensor
function Migration:normalized(rewards)
  local options = self.options
  if options.reward_normalization == "none" then return rewards end
  if options.reward_normalization == "fixed" then return (rewards - options.reward_mean) / options.reward_std end
  local dimension = options.reward_normalization == "episode" and 1 or nil
  local centred = rewards - rewards:mean(dimension)
  return centred / (centred:square():mean(dimension):sqrt() + 1e-8)
end

--- What the updates need of whole episodes. The targets are formed before the advantages are standardised.
---@param rollout rl.Rollout
---@return table batch
function Migration:prepare(rollout)
  local outputs = rollout.outputs --[[@as Tensor]]
  local values = outputs:select(3, 2)
  local advantages, returns = rl.gae {
    rewards = self:normalized(rollout.rewards),
    discounts = rl.discounts(rollout, self.options.gamma),
    ended = rollout.ended,
    values = values,
    next_values = tensor.cat { values:narrow(1, 2, #values - 1), tensor.zeros { 1, values:size(2) } },
    lambda = self.options.gae_lambda,
  }
  return {
    observations = rollout.observations,
    actions = rollout.actions,
    log_probs = outputs:select(3, 1),
    values = values,
    advantages = rl.standardize(advantages),
    returns = returns,
  }
end

--- The loss of some whole episodes.
---@param batch table
---@param entropy_weight number
---@return Tensor loss
---@return table<string, Tensor> terms
function Migration:loss(batch, entropy_weight)
  local options = self.options
  local choice, values = self.agent:forward(batch.observations)
  local log_probs = choice:log_prob(batch.actions)
  local policy_loss
  if options.surrogate then
    policy_loss = rl.clipped_loss((log_probs - batch.log_probs):exp(), batch.advantages, options.clip)
  else
    policy_loss = -(log_probs * batch.advantages):mean()
  end

  local errors = (values - batch.returns):square()
  if options.clip_values then
    local near = batch.values + (values - batch.values):clamp(-options.clip, options.clip)
    errors = errors:maximum((near - batch.returns):square())
  end
  local value_loss, entropy = errors:mean() / 2, choice:entropy():mean()
  -- A separate critic shares no parameter with the policy, so one sum gives each the gradient of its own loss.
  local value_weight = options.separate_critic and 1 or options.value_weight
  local loss = policy_loss + value_loss * value_weight - entropy * entropy_weight
  return loss, { policy_loss = policy_loss, value_loss = value_loss, entropy = entropy }
end

---@param iteration integer
---@return table row
function Migration:iterate(iteration)
  local options, agent, finish = self.options, self.agent, log.phases()
  local lr, entropy_weight = self.lr(iteration - 1), self.entropy_weight(iteration - 1)
  local rollout = self.collector:collect(self.env.model.slots)
  agent:reset()
  finish("sample", rl.summarize(rollout.episodes))

  local batch = self:prepare(rollout)
  finish("process", { explained_variance = rl.explained_variance(batch.values, batch.returns) })
  finish("baselines", log.baselines(self, rollout.episodes, iteration))

  for _, optimizer in ipairs(agent.optimizers) do
    optimizer.lr = lr
  end
  local terms = rl.update(batch, {
    loss = function(minibatch) return self:loss(minibatch, entropy_weight) end,
    optimizers = agent.optimizers,
    count = options.minibatches,
    epochs = options.epochs,
    sequences = true,
    at_once = math.max(1, STEPS_AT_ONCE // #batch.actions),
    rng = agent.shuffling,
  })
  local row = finish("update", terms)
  row.lr, row.entropy_weight, row.loss = lr, entropy_weight, nil
  log.add_validation(self, row, iteration)
  return row
end

---@param policy? rl.Policy
function Migration:report(policy)
  local env = self:make_env { purpose = "test", copies = 1 }
  self.run:plot("latency_terms", migration.latency_chart(self.run:results()))
  self.run:plot("map_episode", migration.episode_chart(env, policy))
  self.run:plot("map_loads", migration.load_chart(env))
  migration.write_episode(self.run:file("system_info.csv"), env, policy or env:baseline("optimal"), 1)
end

--- The trained policy, acting as it does when it is scored.
---@return rl.Policy
function Migration:scored_policy()
  local policy = self.policy:clone()
  policy.greedy = self.options["eval.greedy"] == true
  return policy
end

Migration.tasks.sensitivity = require "sojourn.agents.migration.sensitivity"

Migration.tasks.system_info = {
  description = "writes test episodes, with the policy's actions, as files that system_info= replays",
  options = { { "episodes", 1, "Count", "How many episodes are written." } },
  run = function(self, options)
    local env, policy = self:make_env { purpose = "test", copies = 1 }, self:scored_policy()
    for episode = 1, options.episodes do
      migration.write_episode(self.run:file(("system_info_%d.csv"):format(episode)), env, policy, episode)
    end
  end,
}

return Migration
