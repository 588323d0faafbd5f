--- Edge service migration, learned with DRACM (Wang, Hu, Min, Ni and El-Ghazawi, 2022).
local DRACM = require "sojourn.agents.migration.dracm"
local migration = require "sojourn.envs.migration"
local sojourn = require "sojourn"
local optim, rl, system = sojourn.optim, sojourn.rl, sojourn.system

local Migration = sojourn.run.define {
  name = "migration",
  description = "edge service migration, learned with DRACM",
  env = "migration",
  options = {
    { "copies", 64, "Count", "episodes in an iteration" },
    { "epochs", 1, "Count", "passes over them" },
    { "minibatches", 8, "Count", "updates in each pass, each on whole episodes" },
    { "hidden", { 64, 64 }, "Count[]", "the width of each layer of the trunk; the present host joins at the last" },
    { "critic_hidden", { 64 }, "Count[]", "the width of each hidden layer of the critic's head" },
    { "embedding_size", 16, "Count", "numbers that stand for a cell or a host" },
    {
      "derived_inputs",
      true,
      "boolean",
      "the network also reads columns, rows and the time left, if they are observed",
    },
    { "memory", "lstm", { "none", "lstm", "gru" }, "makes the trunk's last layer recurrent" },
    { "init", "uniform", { "uniform", "xavier" }, "the starting weights: PyTorch's, or those of the paper's code" },
    { "separate_critic", false, "boolean", "gives the critic a trunk and an optimizer of its own" },
    {
      "value_trains_policy",
      false,
      "boolean",
      "lets the value loss reach the probabilities that weigh a shared critic",
    },
    { "lr", 0.02, "NonNegative", "Adam's learning rate" },
    { "final_lr", nil, "NonNegative", "where a linear schedule takes the rate; by default it stays" },
    { "gamma", 0.98, "Fraction", "the discount" },
    { "gae_lambda", 0.3, "Fraction", "how far advantages trust the rewards over the critic" },
    { "clip", 0.2, "Positive", "how far from 1 a ratio of probabilities may go and still gain" },
    { "clip_values", false, "boolean", "also keeps values within clip of the old ones" },
    { "surrogate", true, "boolean", "PPO's clipped objective, and not the plain policy gradient" },
    { "value_weight", 0.5, "NonNegative", "of half the critic's squared error in the loss" },
    { "entropy_weight", 0.4, "NonNegative", "of the entropy bonus" },
    { "final_entropy_weight", nil, "NonNegative", "where a linear schedule takes it in four fifths of the run" },
    { "max_grad_norm", 0.5, "Limit", "gradients are clipped to this length; inf for never" },
    { "normalize_observations", true, "boolean", "standardises the quantities by statistics taken at the start" },
    { "reward_normalization", "batch", { "none", "batch", "episode", "fixed" }, "what rewards are standardised over" },
    { "reward_mean", 0, "number", "for a fixed normalization" },
    { "reward_std", 1, "Positive", "likewise" },
    { "log_baselines", true, "boolean", "logs random, always and never on the episodes of training and validation" },
    { "log_optimal", true, "boolean", "logs the optimum too" },
    recipe = "small",
    validate_every = 10,
    validation_episodes = 120,
    ["eval.greedy"] = true,
  },
  recipes = {
    small = { iterations = 150, final_lr = 0, final_entropy_weight = 0.03 },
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

--- The names of the baselines that go into `metrics.csv`.
---@return string[]
function Migration:logged_baselines()
  local names = self.options.log_baselines and { "random", "always", "never" } or {}
  names[#names + 1] = self.options.log_baselines and self.options.log_optimal and "optimal" or nil
  return names
end

--- A baseline's mean latency on the very episodes that the policy has just played.
---@param name string
---@param episodes envs.Episode[]
---@return number
function Migration:replay(name, episodes)
  local inputs = {}
  for copy, episode in ipairs(episodes) do
    inputs[copy] = episode.input
  end
  local same = { inputs = inputs, rng = self.rng:split("baselines", inputs[1]) }
  return rl.summarize(rl.play(self.twin, self.twin:baseline(name), same)).latency
end

--- Adds the baselines' validation scores to a row in which the run will put the policy's, and starts the policy's
--- curve at the first iteration. The validation episodes never change, so the baselines play them once.
---@param row table
---@param iteration integer
function Migration:log_validation(row, iteration)
  local options = self.options
  if options.validate_every == 0 or iteration > 1 and iteration % options.validate_every ~= 0 then return end
  if iteration == 1 then
    local policy, env = self.policy:clone(), self:make_env { purpose = "validation" }
    policy.greedy = options["eval.greedy"] == true
    row.validation_latency, self.validation_scores = self:validate(policy), {}
    for _, name in ipairs(self:logged_baselines()) do
      local episodes = rl.evaluate(env, env:baseline(name), { episodes = options.validation_episodes })
      self.validation_scores[name] = rl.summarize(episodes).latency
    end
  end
  for name, latency in pairs(self.validation_scores) do
    row[("validation_%s_latency"):format(name)] = latency
  end
end

---@param iteration integer
---@return table row
function Migration:iterate(iteration)
  local row, started = {}, system.wall_seconds()
  local function finish(phase, figures)
    local now = system.wall_seconds()
    row[phase .. "_seconds"], started = now - started, now
    for name, value in pairs(figures) do
      row[name] = value
    end
  end

  local rollout = self.collector:collect(self.env.model.slots)
  self.agent:reset()
  finish("sample", rl.summarize(rollout.episodes))

  local batch = self.agent:prepare(rollout)
  finish("process", { explained_variance = rl.explained_variance(batch.values, batch.returns) })

  local rivals = {}
  for _, name in ipairs(self:logged_baselines()) do
    rivals[name .. "_latency"] = self:replay(name, rollout.episodes)
  end
  finish("baselines", rivals)

  row.lr, row.entropy_weight = self.lr(iteration - 1), self.entropy_weight(iteration - 1)
  finish("update", self.agent:update(batch, row.lr, row.entropy_weight))
  self:log_validation(row, iteration)
  return row
end

---@param scores run.Scoreboard
---@param policy? rl.Policy
function Migration:score(scores, policy)
  local options, env = self.options, self:make_env { purpose = "test" }
  scores:play(env, policy, {
    episodes = options["eval.episodes"],
    validation_episodes = options.validation_episodes,
    may_be_greedy = options["eval.greedy"] == "auto",
    metrics = { "latency", "uplink", "backhaul", "compute", "migration", "moves" },
  })
  if env.model.mobility then scores:note("%s", env.model.mobility) end
  if env.model.replay then scores:note("Every episode replays the one of system_info, so nothing is held out.") end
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
  policy.greedy = self.options["eval.greedy"] ~= false
  return policy
end

Migration.tasks.sensitivity = require "sojourn.agents.migration.sensitivity"

Migration.tasks.system_info = {
  description = "writes test episodes, with the policy's actions, as files that system_info= replays",
  options = { { "episodes", 1, "Count", "how many" } },
  run = function(self, options)
    local env, policy = self:make_env { purpose = "test", copies = 1 }, self:scored_policy()
    for episode = 1, options.episodes do
      migration.write_episode(self.run:file(("system_info_%d.csv"):format(episode)), env, policy, episode)
    end
  end,
}

return Migration
