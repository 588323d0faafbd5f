--- Load balancing by policy gradients with input-dependent baselines (Mao, Venkatakrishnan, Schwarzkopf and Alizadeh,
--- 2019).
local RewardRate = require "sojourn.agents.loadbalance.reward_rate"
local Workers = require "sojourn.agents.loadbalance.workers"
local loadbalance = require "sojourn.envs.loadbalance"
local sojourn = require "sojourn"
local tails = require "sojourn.agents.loadbalance.tails"
local nn, optim, rl, tensor = sojourn.nn, sojourn.optim, sojourn.rl, sojourn.tensor

local LoadBalance = sojourn.run.define {
  name = "loadbalance",
  description = "dispatch jobs to unequal servers, by policy gradients with input-dependent baselines",
  env = "loadbalance",
  shares_training = true,
  options = {
    {
      "actor",
      nil,
      { "flat", "shared" },
      "Whether the actor is one MLP, or a scorer that the servers share. It"
        .. " is shared if the observation is per_server.",
    },
    { "hidden", { 16, 16 }, "Count[]", "The width of each hidden layer of the actor." },
    { "workers", 16, "Count", "How many episodes an iteration has. Each worker plays one, and computes its gradient." },
    {
      "rollout_steps",
      nil,
      "Count",
      "How many jobs a training episode has, if that is to be fewer than episode_jobs.",
    },
    {
      "advantage_baseline",
      "rollout",
      { "none", "state", "multi", "meta", "rollout" },
      "What is taken from a return to make an advantage.",
    },
    { "rollouts_per_input", 4, "Count", "How many workers play the same jobs, under rollout and meta." },
    { "fixed_inputs", 10, "Count", "How many inputs multi trains on. Each has a critic of its own." },
    { "critic_hidden", { 64, 64 }, "Count[]", "The width of each hidden layer of a critic." },
    { "critic_lr", 1e-3, "NonNegative", "The learning rate of the critics." },
    { "adaptation_steps", 5, "Count", "How many gradient steps adapt the critic of meta to an input." },
    { "adaptation_lr", 0.05, "NonNegative", "The size of those steps." },
    { "gamma", 0.99, "Fraction", "The discount from one job to the next." },
    {
      "differential",
      false,
      "boolean",
      "Whether each reward has taken from it what its time earns at the recent mean rate.",
    },
    {
      "reward_scale",
      nil,
      "Positive",
      "Divides the rewards. By default it is 10000, or for a trace 20 times time_scale.",
    },
    {
      "advantage_normalization",
      "input",
      { "none", "input", "batch" },
      "The advantages are divided by their deviation within this group.",
    },
    { "lr", 1e-2, "NonNegative", "The learning rate of the actor." },
    {
      "final_lr",
      nil,
      "NonNegative",
      "The learning rate falls in a straight line to this. By default it stays as it is.",
    },
    { "entropy_weight", 0, "NonNegative", "The weight of the entropy bonus at the start." },
    { "final_entropy_weight", 0, "NonNegative", "That weight falls in a straight line to this." },
    {
      "entropy_decay",
      nil,
      "Positive",
      "How far that weight falls in each iteration. By default it gets there as the run ends.",
    },
    { "eval.export_jobs", nil, "string[]", "The policies whose every test job is written to jobs_POLICY.csv." },
    recipe = "shared_scorer",
    iterations = 1500,
    validate_every = 100,
    ["eval.greedy"] = true,
  },
  presets = { example2 = { iterations = 400 } },
  recipes = {
    shared_scorer = { observation = "per_server", reward = "job", rollout_steps = 500, final_lr = 0 },
    flat_network = {
      observation = "backlog",
      reward = "job",
      hidden = { 64, 64 },
      rollout_steps = 250,
      gamma = 0.98,
      lr = 3e-3,
      final_lr = 0,
      entropy_weight = 0.03,
      iterations = 3000,
    },
    original = {
      observation = "queued",
      reward = "time",
      hidden = { 200, 128 },
      critic_hidden = { 200, 128 },
      advantage_baseline = "multi",
      rollouts_per_input = 16,
      gamma = 1,
      advantage_normalization = "none",
      lr = 1e-3,
      entropy_weight = 1,
      final_entropy_weight = 1e-4,
      entropy_decay = 1e-3,
      iterations = 10000,
      ["eval.greedy"] = false,
    },
  },
}

local REWARD_RATE_STEPS = 100000

--- Those that the fine for a limit on a percentile needs.
local ITERATIONS_TO_SETTLE = 1500

function LoadBalance:configure()
  local options, derived = self.options, self:make_env().options
  -- Fixed here, so that scoring on another trace or cluster keeps the units that the policy learned in.
  options.time_scale, options.size_norm = derived.time_scale, derived.size_norm
  options.reward_scale = options.reward_scale or options.trace and 20 * options.time_scale or 1e4
  options.actor = options.actor or options.observation == "per_server" and "shared" or "flat"
  if options.actor == "shared" and options.observation ~= "per_server" then
    error("actor=shared needs observation=per_server, got " .. options.observation, 0)
  end
  loadbalance.check_policy_names(options["eval.export_jobs"])
  if not tails.of(self) then return end
  if options.reward ~= "job" then error("a limit on a percentile needs reward=job, which gives each job's time", 0) end
  local given = self.run.config.given
  options.rollout_steps = given.rollout_steps or options.episode_jobs -- tails grow with an episode's length
  -- Scaling each input's advantages apart would undo a fine, which falls on just a few inputs.
  options.advantage_normalization = given.advantage_normalization or "batch"
  options.iterations = given.iterations or math.max(options.iterations, ITERATIONS_TO_SETTLE)
end

--- From an observation to a logit for each server.
---@return nn.Module
function LoadBalance:actor()
  local shape, shared = self.env.spaces.observation, self.options.actor == "shared"
  local layers = nn.MLP {
    inputs = shared and shape[2] or shape[1] * (shape[2] or 1),
    hidden = self.options.hidden,
    outputs = shared and 1 or self.env.spaces.actions,
    activation = "leaky_relu",
    negative_slope = 0.2,
    init = "xavier",
    rng = self.rng:split("actor"),
  }
  if shared then return nn.Sequential { layers, nn.Flatten() } end
  return shape[2] and nn.Sequential { nn.Flatten(), layers } or layers
end

--- Park's observation is in raw units, far too large for a network. The others come scaled.
---@return rl.Normalizer?
function LoadBalance:normalizer()
  if self.options.observation ~= "park" then return nil end
  local normalizer, env = rl.Normalizer { shape = self.env.spaces.observation }, self:make_env { copies = 16 }
  normalizer:update(rl.Collector(env, env:baseline("random_weighted")):collect(250).observations)
  return normalizer
end

---@param kind string
---@param env envs.Env
---@param copies integer on all ranks together
---@param rollouts_per_input integer
---@return rl.AdvantageBaseline
function LoadBalance:make_baseline(kind, env, copies, rollouts_per_input)
  local options = self.options
  return rl.AdvantageBaseline {
    kind = kind,
    copies = copies,
    rollouts_per_input = rollouts_per_input,
    fixed_inputs = options.fixed_inputs,
    observation = env.spaces.observation,
    normalizer = self.policy.normalizer,
    episode_steps = env.model.jobs,
    hidden = options.critic_hidden,
    lr = options.critic_lr,
    adaptation_steps = options.adaptation_steps,
    adaptation_lr = options.adaptation_lr,
    rng = self.rng:split("baseline"),
  }
end

function LoadBalance:setup()
  local options = self.options
  self.env = self:make_env()
  self.policy = rl.Policy { network = self:actor(), normalizer = self:normalizer(), rng = self.rng:split("actions") }
  self.optimizer = optim.Adam { parameters = self.policy }
  local jobs = math.min(options.episode_jobs, options.rollout_steps or options.episode_jobs)
  if options.workers % sojourn.parallel.size() ~= 0 then
    error(("workers must be a multiple of the %d ranks, got %d"):format(sojourn.parallel.size(), options.workers), 0)
  end
  local copies, first_worker = self:share(options.workers, "workers")
  local env = self:make_env { copies = copies, episode_jobs = jobs }
  self.workers = Workers.new { env = env, policy = self.policy, rng = self.rng:split("workers"), first = first_worker }
  self.advantage_baseline =
    self:make_baseline(options.advantage_baseline, env, options.workers, options.rollouts_per_input)
  self.reward_rate = options.differential and RewardRate.new(REWARD_RATE_STEPS) or nil
  self.tails = tails.of(self)

  local first, final = options.entropy_weight, options.final_entropy_weight
  local falling = options.entropy_decay and math.abs(first - final) / options.entropy_decay or options.iterations
  self.entropy_weight = optim.linear { from = first, to = final, steps = falling }
  self.lr = optim.linear { from = options.lr, to = options.final_lr, steps = options.iterations }
end

---@param batch rl.Episodes
---@return Tensor returns
---@return number? rate of the unscaled rewards, if the returns are differential
function LoadBalance:returns(batch)
  local rewards, rate = batch.rewards, nil
  if self.reward_rate then
    local durations = assert(batch.durations):clone()
    -- Without a horizon the last step lasts until all jobs are done, so its time would pay for finishing late.
    if not self.options.horizon then durations[#durations]:zero_() end
    rate = self.reward_rate:update(rewards, durations)
    rewards = rewards - durations * rate
  end
  return rl.discounted_sums(rewards / self.options.reward_scale, self.options.gamma), rate
end

--- Divides advantages by their deviation among the workers that played the same input, or among all.
---@param advantages Tensor [steps, workers], 0 where a step does not count
---@param batch rl.Episodes
---@return Tensor
function LoadBalance:normalize(advantages, batch)
  local within = self.options.advantage_normalization
  if within == "none" then return advantages end
  local inputs = tensor.new(batch.inputs, "int64")
  local together = inputs:unsqueeze(2):eq(inputs) | (within == "batch")
  local function pooled(values) return (together * values:sum(1)):sum(2) end
  local count = pooled(batch.active)
  local spread = pooled(advantages:square()) / count - (pooled(advantages) / count):square()
  -- One step has no deviation to measure.
  return advantages / (tensor.where(count:gt(1), spread:maximum(0):sqrt(), 1) + 1e-8)
end

--- The loss of one worker's episode, summed over its steps.
---@param policy rl.Policy
---@param observations Tensor
---@param actions Tensor
---@param advantages Tensor
---@param entropy_weight number
---@return Tensor loss
---@return table<string, Tensor> terms
function LoadBalance.loss(policy, observations, actions, advantages, entropy_weight)
  local logits = policy(observations) --[[@as Tensor]]
  local choice = policy:distribution(logits)
  local policy_loss = -(choice:log_prob(actions) * advantages):sum()
  -- The entropy counts as a share of the most that it can be.
  local entropy_loss = choice:entropy():sum() / -math.log(math.max(2, logits:size(-1)))
  local loss = entropy_weight > 0 and policy_loss + entropy_loss * entropy_weight or policy_loss
  return loss, { policy_loss = policy_loss, entropy_loss = entropy_loss }
end

---@param iteration integer
---@return table row
function LoadBalance:iterate(iteration)
  local workers, baseline, entropy_weight = self.workers, self.advantage_baseline, self.entropy_weight(iteration - 1)
  workers.policy:set_flat_parameters(self.policy:get_flat_parameters())
  local inputs, first, count = baseline:next_inputs(), workers.first, workers.env.copies
  local own = workers:play(table.move(inputs, first, first + count - 1, 1, {}), iteration)

  -- Under MPI every rank forms the same advantages from all the episodes, and keeps those of its own workers.
  local batch = Workers.gather_episodes(own, inputs, baseline:parameter_count() > 0)
  local row = rl.summarize(own.episodes)
  if self.tails then tails.charge(self.tails, batch, row) end
  local returns, rate = self:returns(batch)
  local advantages = baseline:advantages(batch, returns)
  local own_advantages = self:normalize(advantages, batch):narrow(2, first, count)
  local gradients, total = workers:gradients(own, own_advantages, self.loss, entropy_weight)

  self.optimizer.lr = self.lr(iteration - 1)
  self.policy:set_flat_gradients(Workers.gather_gradient(gradients))
  self.optimizer:step()

  local steps = own.active:sum():item()
  row.total_steps, row.lr, row.entropy_weight = workers.env.total_steps, self.optimizer.lr, entropy_weight
  row.policy_loss = total.policy_loss / steps
  row.entropy = -total.entropy_loss / steps * math.log(self.env.spaces.actions)
  row.squared_advantage, row.reward_rate = advantages:square():sum():item() / batch.active:sum():item(), rate
  return row
end

---@return table
function LoadBalance:scoring_settings() return { export = self.options["eval.export_jobs"] } end

LoadBalance.tasks.variance = require "sojourn.agents.loadbalance.variance"

return LoadBalance
