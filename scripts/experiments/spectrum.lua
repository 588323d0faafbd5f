--- Deep Q-learning for spectrum access, DQSA (Naparstek and Cohen, 2019). One recurrent network is trained centrally,
--- and every user runs a copy of it with a memory of its own.
local dqsa = require "sojourn.agents.spectrum.dqsa"
local sojourn = require "sojourn"
local spectrum = require "sojourn.envs.spectrum"
local turns = require "sojourn.agents.spectrum.turns"
local nn, optim, rl, tensor = sojourn.nn, sojourn.optim, sojourn.rl, sojourn.tensor

local SCHEDULE = '"constant"|"linear"|"geometric"|"step"|NonNegative[][]'

--- Unless the user says otherwise, the verdict is among the policies whose Jain index is this or more.
local FAIR_ENOUGH = 0.9

local Spectrum = sojourn.run.define {
  name = "spectrum",
  description = "radios learn to share channels without messages, by recurrent Q-learning (DQSA)",
  env = "spectrum",
  options = {
    {
      "learner",
      "dqsa",
      { "dqsa", "turns" },
      "The learner. With turns it is PPO, which starts from framed ALOHA and aims at the limit on jain.",
    },
    { "slots", 20, "Count", "The slots of a training episode." },
    { "copies", 32, "Count", "How many episodes are played for each update." },
    { "updates", 25, "Count", "How many updates are made in an iteration." },
    { "hidden", { 32 }, "Count[]", "The width of each hidden layer. The last is the LSTM." },
    {
      "head_hidden",
      { 16 },
      "Count[]",
      "The width of each hidden layer of the value head, and of the advantage head.",
    },
    { "gamma", 0.5, "Fraction", "The discount of future rewards." },
    { "n_step", 1, "Count", "How many rewards a target adds up before it takes a value." },
    { "target_every", 5, "Count", "The central network is copied to the target network every so many updates." },
    { "max_grad_norm", 1, "Limit", "Gradients are clipped to this length. With inf they never are." },
    { "lr", 0.01, "NonNegative", "The learning rate of Adam at the start." },
    { "final_lr", nil, "NonNegative", "The learning rate at the end. By default it is a fifth of lr." },
    {
      "lr_schedule",
      "step",
      SCHEDULE,
      "How the learning rate changes: a shape by its name, or steps as [[iteration,factor],...].",
    },
    { "lr_span", 0.75, "Fraction", "The share of the run after which the learning rate is final_lr." },
    {
      "inverse_temperature",
      10,
      "NonNegative",
      "What the values are multiplied by before their softmax, at the start.",
    },
    { "final_inverse_temperature", 40, "NonNegative", "What they are multiplied by at the end." },
    {
      "inverse_temperature_schedule",
      "linear",
      SCHEDULE,
      "How the inverse temperature changes. It takes what lr_schedule does.",
    },
    {
      "inverse_temperature_span",
      0.5,
      "Fraction",
      "The share of the run after which the inverse temperature is the final one.",
    },
    { "epsilon", 0, "Fraction", "The chance of a uniformly random action at the start." },
    { "final_epsilon", 0, "Fraction", "The chance of such an action at the end." },
    { "epsilon_schedule", "linear", SCHEDULE, "How that chance changes. It takes what lr_schedule does." },
    { "epsilon_span", 0.5, "Fraction", "The share of the run after which that chance is final_epsilon." },
    {
      "window",
      nil,
      "Count",
      "For turns, how many slots a user remembers. By default they are three of the rule's frames.",
    },
    { "entropy_weight", 0.02, "NonNegative", "For turns, the weight of the entropy bonus, which falls to 0." },
    {
      "pin_best",
      1,
      "Fraction",
      "Once the best score is above this, the users and the target take the best weights. With 1 they never do.",
    },
    {
      "curve_every",
      5,
      "Natural",
      "The throughput in each slot is logged every so many iterations. With 0 it never is.",
    },
    { "print_every", 0, "Natural", "A line of figures goes to stderr every so many iterations. With 0 none does." },
    { "eval.slots", 75, "Count", "The slots of a validation or test episode." },
    {
      "eval.inverse_temperature",
      nil,
      "NonNegative",
      "The inverse temperature for validation and tests. By default it is the final one.",
    },
    iterations = 60,
    validate_every = 2,
    validation_episodes = 64,
    ["eval.checkpoint"] = "best",
  },
  recipes = {
    small = {},
    long = { iterations = 120 },
    fair = {
      learner = "turns",
      slots = 75,
      copies = 64,
      hidden = { 64, 32 },
      gamma = 0.95,
      lr = 5e-3,
      final_lr = 0,
      lr_schedule = "linear",
      lr_span = 1,
      updates = 4,
      iterations = 400,
      validate_every = 0,
      validation_episodes = 512,
      ["eval.checkpoint"] = "latest",
    },
    -- The settings of the reimplementation niulanqi/DQSAKeras.
    original = {
      slots = 75,
      copies = 4,
      hidden = { 100 },
      head_hidden = { 10 },
      gamma = 0.95,
      collision_penalty = 0.1,
      target_every = 50,
      max_grad_norm = math.huge,
      lr = 5e-3,
      -- stylua: ignore
      lr_schedule = {
        { 50, 0.2 }, { 500, 0.1 }, { 1500, 0.02 }, { 2000, 0.01 }, { 2500, 2e-3 },
        { 3000, 1e-3 }, { 3500, 2e-4 }, { 4000, 1e-4 }, { 4500, 2e-5 },
      },
      inverse_temperature = 20,
      final_inverse_temperature = 20,
      pin_best = 0.9,
      iterations = 10000,
      validation_episodes = 16,
    },
  },
}

---@param options table
---@return string
function Spectrum.choose_recipe(_, options)
  local channels = options.channels or options.capacities and #options.capacities or 1
  local needs_fairness = (options["at_least.jain"] or 0) > 0
  if needs_fairness and (options.min_users or channels > 1) then return "fair" end
  return (options.mode == "ack" or channels > 1) and "long" or "small"
end

function Spectrum:configure()
  local options = self.options
  if options["at_least.jain"] == nil then
    options["at_least.jain"], self.limit_only_judges = FAIR_ENOUGH, true
    self.run.config.derived = { "at_least.jain", table.unpack(self.run.config.derived or {}) }
  end
  if #options.hidden == 0 then error("spectrum: hidden must have at least one width", 0) end
  if options.pin_best < 1 and options.validate_every == 0 then
    error("spectrum: pin_best needs a best checkpoint, so validate_every must be above 0, or pin_best 1", 0)
  end
  if options.max_time or options["eval.max_time"] then
    error("spectrum: slots and eval.slots set the length of an episode, not max_time", 0)
  end
  if options["eval.users"] and (options.min_users or options["eval.min_users"]) then -- a range would take its place
    options["eval.min_users"], options["eval.max_users"] = options["eval.users"], options["eval.users"]
    options["eval.users"] = nil
  end
end

--- The schedule of a quantity such as `lr`, by update.
---@param name string
---@param final? number where it ends unless the options say, by default where it starts
---@return optim.Schedule
function Spectrum:schedule(name, final)
  local options = self.options
  local by_iteration = optim.schedule {
    name = name,
    from = options[name],
    to = options["final_" .. name] or final,
    shape = options[name .. "_schedule"],
    steps = options[name .. "_span"] * options.iterations,
  }
  return function(update) return by_iteration(update / options.updates) end
end

function Spectrum:setup()
  local options = self.options
  for _, name in ipairs(options.learner == "turns" and turns.UNUSED_OPTIONS or turns.OWN_OPTIONS) do
    local is_given = self.run.config.command == "run" and self.run.config.given[name] ~= nil
    if is_given then self.run:say("learner=%s makes no use of %s.", options.learner, name) end
  end
  self.env = self:make_env()
  local spaces, channels = self.env.spaces, self.env.model.channels
  if self:make_env({ purpose = "test", copies = 1 }).model.channels ~= channels then
    error(("spectrum: the network trains on %d channels, and cannot be scored on another number"):format(channels), 0)
  end
  self.lr, self.epsilon = self:schedule("lr", options.lr / 5), self:schedule("epsilon")
  self.inverse_temperature = self:schedule("inverse_temperature")

  -- The temperature suits values near 1, so the learner measures rates in units of the largest capacity.
  local unit, factors = tensor.new(self.env.model.capacities, "float64"):max():item(), tensor.ones(spaces.observation)
  factors:narrow(1, channels + 2, channels):div_(unit)
  self.normalizer = unit ~= 1 and dqsa.scaling(factors) or nil
  self.reward_unit = options.reward == "fair" and 1 or unit
  if options.learner == "turns" then return turns.setup(self, self.normalizer) end

  local shape =
    { inputs = #factors, actions = spaces.actions, hidden = options.hidden, head_hidden = options.head_hidden }
  self.central = dqsa.network(shape, self.rng:split("network"))
  self.target, self.user = self.central:clone(), self.central:clone()
  self.best, self.record = options.pin_best < 1 and self.central:clone(), 0
  self.optimizer = optim.Adam { parameters = self.central, max_grad_norm = options.max_grad_norm }

  self.policy = dqsa.policy(self.central, spaces, self.normalizer, self.rng:split("scoring"))
  self:tempered(self.policy)
  self.users = dqsa.policy(self.user, spaces, self.normalizer, self.rng:split("actions"))
  -- A softmax mixed with uniform draws is the exploration of Exp3 (Auer and others, 2002).
  self.explorer = rl.EpsilonGreedy(self.users, spaces, self.rng:split("exploration"))
  self.collector = rl.Collector(self.env, self.explorer)
  self.packets = tensor.zeros(spaces.max_steps, "float64") -- by slot, since the curve was last logged
end

--- The episodes as the learner sees them.
---@param rollout rl.Rollout
---@return rl.Steps
function Spectrum:prepare(rollout)
  local episodes = rl.prepare(rollout, { gamma = self.options.gamma, normalizer = self.normalizer })
  episodes.rewards = episodes.rewards / self.reward_unit
  return episodes
end

--- The mean squared error of double Q-learning over whole episodes: a row is one user's, from first slot to last.
---@param central nn.Module
---@param target nn.Module
---@param episodes rl.Steps
---@param n_step Count
---@return Tensor loss
---@return Tensor targets [slots, distinct rows]
function Spectrum.loss(central, target, episodes, n_step)
  local slots = #episodes.actions
  -- The last slot is cut off, not final, so the observation after it has a value too.
  local history = tensor.cat { episodes.observations, episodes.next_observations:narrow(1, slots, 1) }
  local rows, counts = dqsa.distinct_rows(history, episodes.rewards, episodes.active and episodes.active[1])
  local function distinct(values) return values:index_select(2, rows) end
  history = distinct(history)

  local values, judged = central(history), tensor.no_grad(target.forward, target, history)
  local targets = rl.n_step_returns {
    rewards = distinct(episodes.rewards),
    discounts = distinct(episodes.discounts),
    ended = distinct(episodes.ended),
    next_values = rl.greedy_values(values:detach(), nil, judged):narrow(1, 2, slots),
    n = n_step,
  }
  local taken = rl.chosen_values(values:narrow(1, 1, slots), distinct(episodes.actions))
  return nn.mse_loss(taken, targets, tensor.new(counts):expand(taken.shape)), targets
end

--- Plays an episode in each copy and learns from those alone: older ones were played against other opponents.
---@param update integer counted from 0
---@return rl.Rollout
---@return number loss
function Spectrum:update(update)
  local options = self.options
  local source = self.record > options.pin_best and self.best or self.central
  self.user:copy_from(source)
  if update % options.target_every == 0 then self.target:copy_from(source) end
  self.optimizer.lr, self.explorer.epsilon = self.lr(update), self.epsilon(update)
  dqsa.set_inverse_temperature(self.users, self.inverse_temperature(update))

  self.collector.policy = self.explorer.epsilon > 0 and self.explorer or self.users -- spares the unused draws
  local rollout = self.collector:collect(self.env.spaces.max_steps)
  local loss = self.loss(self.central, self.target, self:prepare(rollout), options.n_step)
  self.optimizer:minimize(loss)
  return rollout, loss:item()
end

---@param iteration integer
---@return table row
function Spectrum:iterate(iteration)
  if self.options.learner == "turns" then return turns.iterate(self, iteration) end
  local options, episodes, total_loss = self.options, {}, 0
  local last = iteration * options.updates - 1
  self:tempered(self.policy) -- `weights=RUN` brings that run's temperature
  for update = last - options.updates + 1, last do
    local rollout, loss = self:update(update)
    table.move(rollout.episodes, 1, #rollout.episodes, #episodes + 1, episodes)
    total_loss = total_loss + loss
    self.packets:add_(rollout.next_observations:select(3, self.env.spaces.observation[1]):sum(2))
  end

  local row = rl.summarize(episodes)
  row.loss, row.lr, row.epsilon = total_loss / options.updates, self.optimizer.lr, self.explorer.epsilon
  row.inverse_temperature = self.inverse_temperature(last)
  self:log(row, iteration, #episodes)
  return row
end

--- Now and then adds the throughput in each slot to a row, and prints the row.
---@param row table
---@param iteration integer
---@param episodes integer in an iteration
function Spectrum:log(row, iteration, episodes)
  local options = self.options
  if options.curve_every > 0 and iteration % options.curve_every == 0 then
    for slot, packets in ipairs(self.packets:totable()) do
      local column = ("curve/%0" .. #tostring(#self.packets) .. "d"):format(slot)
      row[column] = packets / (options.curve_every * episodes * self.env.model.channels)
    end
    self.packets:zero_()
  end
  if options.print_every > 0 and iteration % options.print_every == 0 then
    local figures = {}
    for name in ("throughput collision idle silent jain loss lr epsilon inverse_temperature"):gmatch("%S+") do
      figures[#figures + 1] = ("%s %.3g"):format(name, row[name])
    end
    self.run:say("iteration %d: %s", iteration, table.concat(figures, ", "))
  end
end

--- Gives a policy the temperature for scoring: the one that the options name, or else that at the end of training.
---@param policy rl.Policy
---@return rl.Policy
function Spectrum:tempered(policy)
  if self.options.learner == "turns" then return policy end
  local final = self:schedule("inverse_temperature")(math.huge)
  dqsa.set_inverse_temperature(policy, self.options["eval.inverse_temperature"] or final)
  return policy
end

--- The score that chooses the best checkpoint is the throughput, or under the fair reward that times the fairness.
--- The default limit has no say in it, as DQSA would often keep that only before it has learned anything.
---@param policy rl.Policy
---@return number throughput
---@return number score
---@return number excess
function Spectrum:validate(policy)
  local env, options = self:make_env { purpose = "validation" }, self.options
  local episodes = rl.evaluate(env, self:tempered(policy), { episodes = options.validation_episodes })
  local means = rl.summarize(episodes)
  local score = means.throughput * (options.reward == "fair" and means.jain or 1)
  if self.best and score >= self.record then
    self.record = score
    self.best:copy_from(self.central)
  end
  local judge = sojourn.run.Scoreboard(self:headline_metric())
  if self.limit_only_judges then judge.metric.at_least.jain = nil end
  return means.throughput, score, judge:judge(rl.figures(episodes)).excess
end

--- The policies that each run has scored, with the rules as they were tuned. They are no part of a checkpoint.
---@type table<run.Experiment, run.Entrant[]>
local rules_as_scored = setmetatable({}, { __mode = "k" })

---@param scores run.Scoreboard
---@param policy? rl.Policy
function Spectrum:score(scores, policy)
  local trial = scores:play(self:make_env { purpose = "test" }, policy and self:tempered(policy))
  rules_as_scored[self] = trial.entrants
  local fairness = policy and scores:find("learned", "jain")
  if fairness and self.options.learner == "dqsa" and fairness.value < self.options["at_least.jain"] then
    scores:warn("DQSA does not aim at the limit on jain. recipe=fair has a learner that does.")
  end

  -- Learning can collapse after its peak, so a run that has both checkpoints shows both.
  local saved = self.run:checkpoints()
  if saved[#saved - 1] == "best" then
    local scored = self.options["eval.checkpoint"]
    local other = scored == "best" and "latest" or "best"
    local rival = self:tempered(self.run:policy(other))
    rival.greedy = scores.greedy
    scores:add(other, "learned", rl.figures(rl.evaluate(trial.env, rival, { episodes = trial.episodes })))
    scores:note("learned is the %s checkpoint, and the %s one is scored beside it.", scored, other)
  end
end

---@param policy? rl.Policy
function Spectrum:report(policy)
  local env = self:make_env { purpose = "test" }
  policy = policy and self:tempered(policy)
  self.run:plot("fairness", spectrum.fairness_chart(self.run:results(), self.options["at_least.jain"]))
  local episodes = self.options["eval.episodes"]
  self.run:plot("throughput_by_slot", spectrum.throughput_chart(env, policy, episodes, rules_as_scored[self]))
  if policy then self.run:plot("episode", spectrum.episode_chart(env, policy)) end
end

return Spectrum
