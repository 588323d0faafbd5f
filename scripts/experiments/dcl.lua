--- Policy iteration by rollouts on common random numbers, after Deep Controlled Learning (Temizöz, Imdahl, Dijkman,
--- Lamghari-Idrissi and van Jaarsveld, 2023). In a state, it tries every action on a twin of the env and then follows
--- the policy. The paper repeats that until one action is surely best. Here the network averages over states instead.
local sojourn = require "sojourn"
local start = require "sojourn.agents.ppo.start"
local optim, rl, tensor = sojourn.optim, sojourn.rl, sojourn.tensor

local DCL = sojourn.run.define {
  name = "dcl",
  description = "policy iteration by trying every action on the same luck, on any env with one choice",
  options = {
    { "env", "cartpole", "string", "The env: a name from `sojourn list`, a .lua, .so or .py file, or gym:ID." },
    { "copies", 32, "Count", "How many copies of the env supply the states in which actions are tried." },
    { "states", 1024, "Count", "In how many states the actions are tried in an iteration." },
    { "stride", 7, "Count", "How many steps lie between two such states." },
    { "trial_steps", 40, "Count", "For how many steps each action is followed." },
    { "epochs", 4, "Count", "How many passes are made over those states." },
    { "minibatches", 8, "Count", "How many updates each pass is split into." },
    { "hidden", { 64, 64 }, "Count[]", "The width of each hidden layer." },
    { "ordered_actions", false, "boolean", "Tells the network that neighbouring actions are alike, as amounts are." },
    { "initial_rule", nil, "string", "The rule that is cloned at the start. By default it is the env's best." },
    {
      "initial_rule_setting",
      nil,
      "Count",
      "The position of that rule's parameters in its grid. By default it is the best one.",
    },
    { "lr", 3e-3, "NonNegative", "The learning rate of Adam." },
    { "final_lr", 0, "NonNegative", "The learning rate falls in a straight line to this." },
    {
      "schedule_iterations",
      nil,
      "Count",
      "How many iterations the schedules take. By default they take the whole run.",
    },
    {
      "sharpness",
      3,
      "Positive",
      "The logit that a typical advantage stands for. The higher it is, "
        .. "the more training looks at close calls alone.",
    },
    ["eval.greedy"] = true,
  },
}

function DCL:configure() start.choose_rule(self) end

function DCL:setup()
  local options = self.options
  self.env = self:make_env()
  local spaces = self.env.spaces
  if spaces.low or spaces.groups or spaces.agents > 1 then
    error("dcl tries every action, so it needs one agent with one choice; use ppo", 0)
  end
  self.twins = self:make_env { copies = options.copies * spaces.actions }
  local scaler = rl.fit_scaler(start.observations(self))
  local network = rl.network {
    observation = spaces.observation[2] and { spaces.observation[1], scaler.width } or { scaler.width },
    hidden = options.hidden,
    activation = "relu",
    ordered = options.ordered_actions and { spaces.actions } or nil,
    outputs = spaces.actions,
    output_gain = 0.01,
    rng = self.rng:split("actor"),
  }
  self.policy = rl.Policy { network = network, normalizer = scaler, greedy = true, rng = self.rng:split("actions") }
  self.optimizer = optim.Adam { parameters = self.policy, max_grad_norm = 0.5 }
  self.lr =
    optim.linear { from = options.lr, to = options.final_lr, steps = options.schedule_iterations or options.iterations }
  self.shuffling = self.rng:split("minibatches")
  self.collector = rl.Collector(self.env, self.policy)
end

--- What each action earns from each copy's present state, over what the policy's own does.
---@param rate number the reward that a unit of time is charged
---@return Tensor advantages [copies, actions]
function DCL:try_actions(rate)
  local twins, choices = self.twins, self.env.spaces.actions
  local observation, info = twins:branch(choices, self.env)
  local own, actions = self.policy:act(observation, info), tensor.range(0, twins.copies - 1) % choices + 1
  if info.mask then actions = tensor.where(rl.chosen_values(info.mask, actions), actions, own) end
  local totals, going = tensor.zeros(twins.copies, "float64"), tensor.ones(twins.copies, "bool")
  for _ = 1, self.options.trial_steps do
    local reward, terminated, truncated
    observation, reward, terminated, truncated, info = twins:step(actions)
    totals:add_((reward - (info.duration or 1) * rate) * going)
    if info.episodes then going = going & ~(terminated | truncated) end
    if info.episodes and not going:any():item() then break end
    actions = self.policy:act(observation, info)
  end
  totals = totals:reshape(-1, choices)
  return (totals - rl.chosen_values(totals, own:reshape(-1, choices):select(2, 1)):unsqueeze(2)):to("float32")
end

--- The variance over the actions in each state.
---@param values Tensor [..., actions]
---@param chances Tensor
---@return Tensor
local function spread_of(values, chances)
  return (chances * (values - (chances * values):sum(-1, true)):square()):sum(-1)
end

---@param iteration integer
---@return table row
function DCL:iterate(iteration)
  local options, collector = self.options, self.collector
  if iteration == 1 and options.initial_rule ~= "random" then start.clone(self) end
  local observations, masks, advantages, episodes = {}, {}, {}, {}
  for sample = 1, math.ceil(options.states / options.copies) do
    local rollout = collector:collect(options.stride)
    table.move(rollout.episodes, 1, #rollout.episodes, #episodes + 1, episodes)
    local rate = self.env.objective == "average" and select(2, rl.differential_rewards(rollout)) or 0
    self.rate = self.rate and self.rate + 0.05 * (rate - self.rate) or rate
    observations[sample], masks[sample] = collector.observation, collector.info.mask
    advantages[sample] = self:try_actions(self.rate)
  end

  local batch = {
    observations = self.policy.normalizer(tensor.stack(observations)),
    masks = masks[1] and tensor.stack(masks),
    advantages = tensor.stack(advantages),
  }
  local function doubt(part) -- the chances that say which actions are worth telling apart
    local outputs = self.policy.network(part.observations)
    return self.policy:distribution(outputs:detach(), part.masks):probabilities(), outputs
  end
  local spread = spread_of(batch.advantages, doubt(batch)):mean():sqrt():item()
  self.spread = self.spread and self.spread + 0.1 * (spread - self.spread) or spread
  local sharpness = options.sharpness / (self.spread + 1e-30)
  local function loss(part)
    local chances, outputs = doubt(part)
    return spread_of(outputs - part.advantages * sharpness, chances):mean()
  end
  self.optimizer.lr = self.lr(iteration - 1)
  local means = rl.update(batch, {
    loss = loss,
    optimizers = { self.optimizer },
    count = options.minibatches,
    epochs = options.epochs,
    rng = self.shuffling,
  })

  local row = rl.summarize(episodes, self.env.objective)
  row.loss, row.lr = means.loss, self.optimizer.lr
  row.total_steps = self.env.total_steps + self.twins.total_steps
  return row
end

return DCL
