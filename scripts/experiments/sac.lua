--- Soft actor-critic (Haarnoja and others, 2018), with two critics and a temperature that tunes itself.
local sojourn = require "sojourn"
local nn, optim, rl, tensor = sojourn.nn, sojourn.optim, sojourn.rl, sojourn.tensor

local SAC = sojourn.run.define {
  name = "sac",
  description = "soft actor-critic, on any env with real actions",
  options = {
    { "env", "pendulum", "string", "The env: a name from `sojourn list`, a .lua, .so or .py file, or gym:ID." },
    { "copies", 4, "Count", "How many copies of the env are played side by side." },
    { "rollout_steps", 50, "Count", "How many steps each copy plays in an iteration." },
    { "total_steps", nil, "Count", "How many steps to train for. It takes the place of iterations." },
    { "updates", nil, "Count", "How many updates are made in an iteration. By default there is one for each step." },
    { "batch_size", 256, "Count", "How many transitions each update learns from." },
    { "replay_capacity", 1000000, "Count", "How many of the latest transitions are kept for replay." },
    { "random_steps", 400, "Natural", "How many steps of random actions come before learning starts." },
    { "hidden", { 64, 64 }, "Count[]", "The width of each hidden layer." },
    { "activation", "relu", { "tanh", "relu", "leaky_relu" }, "The function after each hidden layer." },
    { "lr", 1e-3, "NonNegative", "The learning rate of Adam." },
    {
      "final_lr",
      nil,
      "NonNegative",
      "The learning rate falls in a straight line to this. By default it stays as it is.",
    },
    { "gamma", 0.99, "Fraction", "The discount of future rewards." },
    { "discount", "step", { "step", "time" }, "Whether gamma applies to each step, or to each unit of time." },
    { "tau", 0.005, "Fraction", "After each update, the targets move this share of the way to the critics." },
    { "temperature", 1, "Positive", "The weight of the entropy at the start." },
    { "tune_temperature", true, "boolean", "Whether that weight is moved until the entropy is at its target." },
    {
      "target_entropy",
      nil,
      "number",
      "The entropy to aim at, on a scale on which the bounds are ±1. By default it is -1 for each action.",
    },
    {
      "normalize_observations",
      true,
      "boolean",
      "Whether observations are standardised by their running mean and deviation.",
    },
    {
      "normalize_rewards",
      true,
      "boolean",
      "Whether rewards are divided by their deviation under the first, random actions.",
    },
    validate_every = 10,
    ["eval.greedy"] = true,
  },
}

function SAC:configure()
  local options = self.options
  local steps = options.copies * options.rollout_steps
  options.iterations = options.total_steps and math.ceil(options.total_steps / steps) or options.iterations
  options.updates = options.updates or steps
end

--- The actor, or one of the critics.
---@param name string
---@param inputs Count[] their shape
---@param outputs integer
---@return nn.Module
function SAC:network(name, inputs, outputs)
  return rl.network {
    observation = inputs,
    hidden = self.options.hidden,
    activation = self.options.activation,
    outputs = outputs,
    output_gain = 0.1,
    rng = self.rng:split(name),
  }
end

function SAC:setup()
  local options = self.options
  self.env = self:make_env()
  local spaces = self.env.spaces
  if not spaces.low then
    error(("sac needs real actions, and %s has choices; use ppo or dqn"):format(self.env.name), 0)
  end
  self.policy = rl.Policy {
    network = self:network("actor", spaces.observation, 2 * spaces.actions),
    normalizer = options.normalize_observations and rl.Normalizer { shape = spaces.observation } or nil,
    spaces = spaces,
    squashed = true,
    deviation = "state",
    rng = self.rng:split("actions"),
  }
  local inputs = { spaces.observation[1] * (spaces.observation[2] or 1) + spaces.actions }
  self.critics = nn.Concat { self:network("first critic", inputs, 1), self:network("second critic", inputs, 1) }
  self.targets = self.critics:clone()
  self.critic_weights, self.target_weights = self.critics:parameters(), self.targets:parameters()
  self.targets:requires_grad_(false)
  self.log_temperature = tensor.new(math.log(options.temperature)):requires_grad_()
  self.actor_optimizer = optim.Adam { parameters = { self.policy, self.log_temperature } }
  self.critic_optimizer = optim.Adam { parameters = self.critics }
  self.lr = optim.linear { from = options.lr, to = options.final_lr, steps = options.iterations }
  self.random_policy = rl.random_policy(spaces, self.rng:split("exploration"))
  self.collector = rl.Collector(self.env, self.policy)
  self.replay, self.sampling = rl.Replay(options.replay_capacity), self.rng:split("replay")
end

--- What the replay keeps of a rollout. Actions are on a scale on which their bounds are ±1.
---@param rollout rl.Rollout
---@return table<string, Tensor>
function SAC:transitions(rollout)
  local bounds = self.policy.bounds
  return {
    observations = rollout.observations,
    next_observations = rollout.next_observations,
    actions = (rollout.actions:to("float32") - bounds.center) / bounds.reach,
    rewards = rollout.rewards:to("float32"),
    durations = self.env.objective == "average" and (rollout.durations or tensor.ones(rollout.rewards.shape)):to(
      "float32"
    ) or nil,
    discounts = rl.discounts(rollout, self.options.gamma, self.options.discount):to("float32"),
    active = rollout.active,
  }
end

--- Some transitions from the replay, as the networks take them.
---@return table<string, Tensor>
function SAC:sample()
  local batch, normalizer = self.replay:sample(self.options.batch_size, 1, self.sampling), self.policy.normalizer
  if normalizer then
    batch.observations, batch.next_observations = normalizer(batch.observations), normalizer(batch.next_observations)
  end
  if batch.durations then batch.rewards = batch.rewards - batch.durations * self.reward_rate end
  batch.rewards = batch.rewards / self.reward_unit
  return batch
end

--- The value that each of the two critics gives some actions, [1, samples, 2].
---@param critics nn.Module
---@param observations Tensor
---@param actions Tensor
---@return Tensor
local function values_of(critics, observations, actions)
  return (critics(tensor.cat({ observations:flatten(3), actions }, 3)))
end

--- What the policy can expect in some states: the lower critic's value of an action that it draws, and its entropy.
---@param critics nn.Module
---@param observations Tensor
---@return Tensor values
---@return Tensor log_probs
function SAC:soft_values(critics, observations)
  local choice = self.policy:unit_distribution(self.policy.network(observations)) --[[@as nn.SquashedGaussian]]
  local actions, log_probs = choice:rsample(self.sampling)
  local values = values_of(critics, observations, actions)
  return values:select(3, 1):minimum(values:select(3, 2)) - log_probs * self.log_temperature:detach():exp(), log_probs
end

---@param batch table
---@return Tensor
function SAC:critic_loss(batch)
  local next_values = tensor.no_grad(self.soft_values, self, self.targets, batch.next_observations)
  local targets = (batch.rewards + batch.discounts * next_values):unsqueeze(3)
  local errors = values_of(self.critics, batch.observations, batch.actions) - targets
  return nn.weighted_mean(errors:square():mean(3), batch.active)
end

--- The loss of the actor and of the temperature, which share no parameter.
---@param batch table
---@return Tensor loss
---@return Tensor entropy
function SAC:actor_loss(batch)
  local options = self.options
  local values, log_probs = self:soft_values(self.critics, batch.observations)
  local loss, entropy = -nn.weighted_mean(values, batch.active), -nn.weighted_mean(log_probs:detach(), batch.active)
  if not options.tune_temperature then return loss, entropy end
  return loss + self.log_temperature * (entropy - (options.target_entropy or -self.env.spaces.actions)), entropy
end

---@param row table which gets the losses
function SAC:update(row)
  local batch = self:sample()
  row.value_loss = self:critic_loss(batch)
  self.critic_optimizer:minimize(row.value_loss)
  for _, weight in ipairs(self.critic_weights) do
    weight.requires_grad = false -- the actor's loss passes through the critics, and needs no gradients of theirs
  end
  row.policy_loss, row.entropy = self:actor_loss(batch)
  self.actor_optimizer:minimize(row.policy_loss)
  for index, weight in ipairs(self.critic_weights) do
    self.target_weights[index]:lerp_(weight, self.options.tau)
    weight.requires_grad = true
  end
end

---@param iteration integer
---@return table row
function SAC:iterate(iteration)
  local options = self.options
  self.collector.policy = self.env.total_steps < options.random_steps and self.random_policy or self.policy
  local rollout = self.collector:collect(options.rollout_steps)
  self.replay:add(self:transitions(rollout))
  if self.policy.normalizer then self.policy.normalizer:update(rollout.observations, rollout.active) end
  local _, rate = rl.differential_rewards(rollout)
  self.reward_rate = rate + 0.8 * ((self.reward_rate or rate) - rate)
  local spread = options.normalize_rewards and (rollout.rewards - rollout.rewards:mean()):square():mean():sqrt():item()
  self.reward_unit = self.reward_unit or spread and spread > 0 and spread or 1

  local row = rl.summarize(rollout.episodes, self.env.objective)
  self.actor_optimizer.lr, self.critic_optimizer.lr = self.lr(iteration - 1), self.lr(iteration - 1)
  for _ = 1, self.env.total_steps >= options.random_steps and options.updates or 0 do
    self:update(row)
  end
  row.temperature, row.lr = self.log_temperature:exp(), self.actor_optimizer.lr
  return row
end

return SAC
