--- Deep Q-learning (Mnih and others, 2015), with double targets, a dueling head and n-step returns. With `memory` it is
--- the recurrent kind (Hausknecht and Stone, 2015), and replays sequences.
local sojourn = require "sojourn"
local nn, optim, rl, tensor = sojourn.nn, sojourn.optim, sojourn.rl, sojourn.tensor

local DQN = sojourn.run.define {
  name = "dqn",
  description = "deep Q-learning, on any env with one choice a step",
  options = {
    { "env", "cartpole", "string", "The env: a name from `sojourn list`, a .lua, .so or .py file, or gym:ID." },
    { "copies", 16, "Count", "How many copies of the env are played side by side." },
    { "rollout_steps", 64, "Count", "How many steps each copy plays in an iteration." },
    { "total_steps", nil, "Count", "How many steps to train for. It takes the place of iterations." },
    { "updates", 64, "Count", "How many updates are made in an iteration." },
    { "batch_size", 128, "Count", "How many transitions each update learns from." },
    { "replay_capacity", 100000, "Count", "How many of the latest transitions are kept for replay." },
    { "target_every", 125, "Count", "The network is copied to the target network every so many updates." },
    { "n_step", 3, "Count", "How many rewards a target adds up before it takes a value." },
    {
      "double",
      true,
      "boolean",
      "Whether the network picks the next action and the target network values it, as in double Q-learning.",
    },
    { "dueling", true, "boolean", "Whether the network keeps a state's value apart from the actions' advantages." },
    {
      "network",
      "mlp",
      { "mlp", "shared", "attention", "conv" },
      "The kind of network: mlp for vectors, shared or attention for sets, and conv for pictures.",
    },
    { "hidden", { 64, 64 }, "Count[]", "The width of each hidden layer." },
    { "heads", 4, "Count", "The heads of the attention. Its width is the first number of hidden, by default 32." },
    { "blocks", 1, "Count", "How many layers of attention there are." },
    {
      "conv_channels",
      { 16, 16 },
      "Count[]",
      "The channels of each convolution. All after the first halve the picture's sides.",
    },
    { "activation", "relu", { "tanh", "relu", "leaky_relu" }, "The function after each hidden layer." },
    {
      "memory",
      nil,
      { "none", "lstm", "gru" },
      "Makes the last hidden layer recurrent. By default it is lstm if the env needs memory.",
    },
    { "sequence_steps", 16, "Count", "With memory, how many steps of a replayed sequence are learned from." },
    { "burn_in", 8, "Natural", "With memory, how many steps before those only warm the memory up." },
    { "lr", 1e-3, "NonNegative", "The learning rate of Adam." },
    {
      "final_lr",
      nil,
      "NonNegative",
      "The learning rate falls in a straight line to this. By default it stays as it is.",
    },
    { "gamma", 0.99, "Fraction", "The discount of future rewards." },
    { "discount", "step", { "step", "time" }, "Whether gamma applies to each step, or to each unit of time." },
    { "epsilon", 1, "Fraction", "The chance of a random action at the start." },
    { "final_epsilon", 0.02, "Fraction", "The chance of a random action at the end of exploration." },
    { "exploration_steps", 50000, "Natural", "Over how many steps that chance falls from epsilon to final_epsilon." },
    { "max_grad_norm", 10, "Limit", "Gradients are clipped to this length. With inf they never are." },
    {
      "normalize_observations",
      true,
      "boolean",
      "Whether observations are standardised by their running mean and deviation.",
    },
    { "normalize_rewards", true, "boolean", "Whether rewards are scaled so that their values are about 1 in size." },
    iterations = 200,
    validate_every = 10,
    ["eval.checkpoint"] = "best",
  },
}

function DQN:configure()
  local options = self.options
  local steps = options.copies * options.rollout_steps
  options.iterations = options.total_steps and math.ceil(options.total_steps / steps) or options.iterations
  options.memory = options.memory or self:make_env({ copies = 1 }).needs_memory and "lstm" or "none"
  local is_for_sets = options.network == "shared" or options.network == "attention" -- which have no dueling head
  if is_for_sets and self.run.config.given.dueling == nil then options.dueling = false end
  if options.network == "attention" then options.hidden = self.run.config.given.hidden or { 32 } end
end

---@param inputs Count[] their shape
---@return nn.Module
function DQN:network(inputs)
  local options, spaces = self.options, self.env.spaces
  return rl.network {
    kind = options.network,
    observation = inputs,
    picture = spaces.picture,
    heads = options.heads,
    blocks = options.blocks,
    channels = options.conv_channels,
    hidden = options.hidden,
    activation = options.activation,
    memory = options.memory,
    dueling = options.dueling,
    outputs = spaces.actions,
    output_gain = 0.1,
    rng = self.rng:split("network"),
  }
end

function DQN:setup()
  local options = self.options
  self.env = self:make_env()
  local spaces = self.env.spaces
  if spaces.low or spaces.groups and #spaces.groups > 1 then
    local kind = spaces.low and "real actions" or "several"
    error(("dqn needs one choice a step, and %s has %s; use ppo"):format(self.env.name, kind), 0)
  end
  local normalizer, inputs = nil, spaces.observation
  if options.normalize_observations then
    normalizer, inputs = rl.normalizer_for(options.network, spaces)
  end
  local network = self:network(inputs)
  self.policy = rl.Policy {
    network = network,
    normalizer = normalizer,
    spaces = spaces,
    greedy = true,
    rng = self.rng:split("actions"),
  }
  self.target, self.updates = network:clone(), 0
  self.reward_scaler = options.normalize_rewards and rl.RewardScaler() or nil
  self.optimizer = optim.Adam { parameters = network, max_grad_norm = options.max_grad_norm }
  self.lr = optim.linear { from = options.lr, to = options.final_lr, steps = options.iterations }
  self.epsilon = optim.linear { from = options.epsilon, to = options.final_epsilon, steps = options.exploration_steps }
  self.explorer = rl.EpsilonGreedy(self.policy, spaces, self.rng:split("exploration"))
  self.collector = rl.Collector(self.env, self.explorer)
  self.replay, self.sampling = rl.Replay(options.replay_capacity), self.rng:split("replay")

  -- A replayed window: the burn-in, the steps that are learned from, and those that their targets look ahead to.
  local recurrent = network:is_recurrent()
  self.burn_in, self.learned_steps = recurrent and options.burn_in or 0, recurrent and options.sequence_steps or 1
  self.window = self.burn_in + self.learned_steps + options.n_step - 1
  local least = self.window * self.env.rows
  if options.replay_capacity < least then
    error(("dqn: replay_capacity must be at least %d, to hold a window of each row"):format(least), 0)
  end
end

---@param rollout rl.Rollout
---@return rl.Steps
function DQN:prepare(rollout)
  return rl.prepare(rollout, {
    gamma = self.options.gamma,
    discount = self.options.discount,
    objective = self.env.objective,
    rate = self.reward_rate,
    normalizer = self.policy.normalizer,
  })
end

--- The loss of some replayed windows.
---@param windows rl.Rollout
---@return Tensor
function DQN:loss(windows)
  local options, network, steps = self.options, self.policy.network, self:prepare(windows)
  local _, judged = rl.unroll(self.target, steps)
  local choosing = options.double and select(2, rl.unroll(network, steps)) or judged
  local targets = rl.n_step_returns {
    rewards = self.reward_scaler and self.reward_scaler(steps.rewards, steps.discounts) or steps.rewards,
    discounts = steps.discounts,
    ended = steps.ended,
    next_values = rl.greedy_values(choosing, steps.next_masks, judged),
    n = options.n_step,
  }

  local length = self.burn_in + self.learned_steps
  local function learned(values) return values:narrow(1, 1, length) end
  local starts, actions = learned(steps.episode_starts), learned(steps.actions):reshape(length, -1)
  local values = rl.chosen_values(network(learned(steps.observations), nil, starts), actions:maximum(1))
  -- The memory is right from an episode's start on, and good enough after the burn-in.
  local counted = tensor.range(1, length):gt(self.burn_in):unsqueeze(2) | starts:cumsum(1):gt(0)
  return nn.huber_loss(values, learned(targets), steps.active and counted & learned(steps.active) or counted)
end

---@param iteration integer
---@return table row
function DQN:iterate(iteration)
  local options = self.options
  self.explorer.epsilon, self.optimizer.lr = self.epsilon(self.env.total_steps), self.lr(iteration - 1)
  local rollout = self.collector:collect(options.rollout_steps)
  self.replay:add(rollout)

  if self.policy.normalizer then self.policy.normalizer:update(rollout.observations, rollout.active) end
  if self.env.objective == "average" then
    local _, rate = rl.differential_rewards(rollout)
    self.reward_rate = rate + 0.8 * ((self.reward_rate or rate) - rate)
  end
  if self.reward_scaler then
    local steps = self:prepare(rollout)
    self.reward_scaler:update(steps.rewards, steps.discounts, steps.ended)
  end

  local row = rl.summarize(rollout.episodes, self.env.objective)
  local count = math.ceil(options.batch_size / self.learned_steps)
  for _ = 1, self.replay:length() >= self.window and options.updates or 0 do
    row.loss = self:loss(self.replay:sample(count, self.window, self.sampling))
    self.optimizer:minimize(row.loss)
    self.updates = self.updates + 1
    if self.updates % options.target_every == 0 then self.target:copy_from(self.policy.network) end
  end
  row.epsilon, row.lr = self.explorer.epsilon, self.optimizer.lr
  return row
end

return DQN
