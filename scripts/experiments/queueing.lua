--- Scheduling a queueing network by PPO with the approximating martingale process (Dai and Gluzman, 2022). Each
--- iteration runs the chain, fits the critic to targets from it, and moves the policy towards the activities that
--- the critic expects to lower the cost most. Everything is a cost, so a low advantage is a good one.
local log = require "sojourn.agents.queueing.log"
local networks = require "sojourn.agents.queueing.networks"
local queueing = require "sojourn.envs.queueing"
local settings = require "sojourn.agents.queueing.settings"
local sojourn = require "sojourn"
local starts = require "sojourn.agents.queueing.starts"
local targets = require "sojourn.agents.queueing.targets"
local nn, optim, parallel, rl, tensor = sojourn.nn, sojourn.optim, sojourn.parallel, sojourn.rl, sojourn.tensor

local Queueing = sojourn.run.define {
  name = "queueing",
  description = "schedule a multiclass queueing network, by default crisscross_IH",
  env = "queueing",
  shares_training = true,
  options = settings.options,
  recipes = settings.recipes,
}

---@param options table the env's, or the experiment's
---@param cost? string
---@return queueing.Network
local function network_of(options, cost)
  local given = sojourn.csv.shape_of(options)
  given.preset, given.network, given.cost = options.preset, options.network, cost
  return queueing.Network(given)
end

---@param options table
---@return string
function Queueing.choose_recipe(_, options) return settings.recipe_for(network_of(options)) end

function Queueing:configure()
  local options = self.options
  options.preset = not options.network and (options.preset or "crisscross_IH") or nil
  self.network = network_of(options, options.cost)
  settings.complete(options, self.run.config.given, self.network)
  local cap = queueing.choose_cap(self.network, options.cap)
  self.exact = cap and queueing.Exact(self.network, { cap = cap, idling = options.idling })
end

function Queueing:setup()
  local options, network = self.options, self.network
  self.env = self:make_env { copies = 1 }
  self.runs = queueing.Runs(network, self.rng:split("runs"), options.copies)
  self.candidates = starts.candidates(network, options, self.rng:split("starts"))
  local typical = starts.open(self.runs) -- of all the runs, so that every rank builds the same networks
  self.runs:keep(self:share(options.copies, "copies"))
  self.policy = networks.policy(network, typical, options, self.rng:split("actor"))
  self.critic = networks.critic(network, typical, options, self.rng:split("critic"))
  self.policy_optimizer = optim.Adam { parameters = self.policy, across_ranks = true }
  self.critic_optimizer = optim.Adam { parameters = self.critic, across_ranks = true }
  self.drawing, self.total_steps = self:own_stream("samples"), 0
end

--- Runs the policy.
---@return queueing.Rollout
function Queueing:collect()
  local options, candidates = self.options, self.candidates
  if candidates then
    self.runs.jobs = candidates:index_select(1, self.drawing:integer(1, #candidates, { #self.runs.jobs }))
  end
  local rollout = self.runs:roll_out(self.policy, {
    length = options.rollout_steps + options.tail_steps,
    by_moves = options.sampling == "moves",
    skip = options.skip,
    cycles = options.gamma == 1 and options.cycles or nil,
  })
  self.total_steps = self.total_steps + rollout.steps:sum():item()
  return rollout
end

--- What the targets need of each decision.
---@param rollout queueing.Rollout
---@return queueing.Steps
function Queueing:prepare(rollout)
  local options, network, length = self.options, self.network, #rollout.costs
  local visits, next_visits = rollout.visits:narrow(1, 1, length), rollout.visits:narrow(1, 2, length)
  local empty = rollout.states:sum(2):eq(0):index_select(1, rollout.visits)
  local steps = { costs = rollout.costs, empty = empty:narrow(1, 1, length), emptied = empty:narrow(1, 2, length) }
  steps.moving = options.sampling == "moves" and network:move_chance(rollout.probabilities):index_select(1, visits)
    or nil
  steps.running = options.gamma == 1 and (tensor.range(1, length):unsqueeze(2) * options.skip):le(rollout.steps) or nil
  steps.weights = steps.moving and 1 / steps.moving or (steps.running or tensor.ones(visits.shape)):to("float32")
  steps.weights:narrow(1, length - options.tail_steps + 1, options.tail_steps):zero_()

  if options.estimator == "plain" then
    steps.values = tensor.zeros(visits.shape)
    steps.expected = steps.values
    return steps
  end
  local values, arrivals, services = self.critic:drifts(network, rollout.states)
  steps.values = values:index_select(1, visits)
  steps.expected = options.estimator == "amp"
      and (values + arrivals + (rollout.probabilities * services):sum(2)):index_select(1, visits)
    or steps.values + (values:index_select(1, next_visits) - steps.values) * (steps.moving or 1)
  return steps
end

--- Some of the decisions, each as one row of every tensor.
---@param rollout queueing.Rollout
---@param steps queueing.Steps
---@param count integer|"all"
---@return table samples with `take`, which picks their part of any tensor [decisions, runs]
function Queueing:draw(rollout, steps, count)
  local total = (#steps.costs - self.options.tail_steps) * #self.runs.jobs
  local kept = steps.running and steps.running:flatten():nonzero():flatten()
  local positions = count == "all" and tensor.range(1, kept and #kept or total)
    or self.drawing:integer(1, kept and #kept or total, { math.ceil(count / parallel.size()) })
  positions = kept and kept:index_select(1, positions) or positions
  local function take(values) return values:flatten():index_select(1, positions) end
  local rows = take(rollout.visits)
  return {
    take = take,
    positions = positions,
    rows = rows,
    states = rollout.states:index_select(1, rows),
    weights = take(steps.weights),
  }
end

--- One shuffled pass over some tensors.
---@param batch table<string, Tensor>
---@return fun(): table?
function Queueing:minibatches(batch)
  local shaped = {}
  for name, values in pairs(batch) do
    shaped[name] = values:unsqueeze(1)
  end
  local count = math.min(math.ceil(#batch.states * parallel.size() / self.options.batch_size), #batch.states)
  return rl.minibatches(shaped, { count = parallel.all_reduce(count, "min"):item(), rng = self.drawing })
end

--- Fits the critic. Only differences of values matter, so the fit is up to a constant: the value of the empty state
--- where the targets are cut there, and otherwise each minibatch's mean error.
---@param samples table
---@param wanted Tensor their targets
---@return number loss
function Queueing:fit_critic(samples, wanted)
  local critic, origin, total, count = self.critic, tensor.zeros { 1, #self.network.classes }, 0, 0
  if critic.scale:item() == 0 then
    critic.scale:fill_(3 * (parallel.all_reduce((wanted - wanted:mean()):square():mean(), "mean"):sqrt():item() + 0.1))
  end
  local all = { states = samples.states, weights = samples.weights, targets = wanted / critic.scale }
  for _ = 1, self.options.epochs do
    for batch in self:minibatches(all) do
      local errors, shares =
        critic.network(batch.states):squeeze(2) - batch.targets, batch.weights / batch.weights:sum()
      errors = errors - (self.options.cut and critic.network(origin):squeeze(2) or (errors:detach() * shares):sum())
      local loss = (errors:square() * shares):sum()
      total, count = total + loss:item(), count + 1
      self.critic_optimizer:minimize(loss)
    end
  end
  return total / count
end

--- What the policy learns from, by the critic as it is now. An advantage needs no next state, as its expectation is
--- known; so unless the picks were held for several steps, they can be drawn here.
---@param rollout queueing.Rollout
---@param samples table
---@param offset number the cost that the targets took off each step
---@return table batch
function Queueing:judge(rollout, samples, offset)
  local options, network, old = self.options, self.network, samples.probabilities
  local batch = { states = samples.states, weights = samples.weights, old = old, mask = network:mask(samples.states) }
  local repeating = #rollout.states < #samples.states or rollout.actions
  local drifts = { self.critic:drifts(network, repeating and rollout.states or samples.states) }
  local function of_samples(values) return repeating and values:index_select(1, samples.rows) or values end
  local values, arrivals, services = of_samples(drifts[1]), of_samples(drifts[2]), of_samples(drifts[3])

  if options.advantage == "expected" then
    local advantages = (services - network:station_sums(old * services)) * batch.mask
    -- One scale for the whole run lets the advantages shrink beside the entropy bonus as the policy settles.
    if not self.advantage_scale then
      local square = nn.weighted_mean((old * advantages:square()):sum(2), batch.weights)
      local size = parallel.all_reduce(square, "mean"):sqrt():item()
      self.advantage_scale = size > 0 and size or nil
    end
    batch.advantages = advantages / (self.advantage_scale or 1)
    return batch
  end
  local choice = self.policy:distribution(old:log(), batch.mask)
  local excess = samples.take(rollout.costs) - offset - values
  local advantages
  if rollout.actions then
    batch.actions = rollout.actions:reshape(-1, #network.stations):index_select(1, samples.positions)
    local next_rows = samples.take(rollout.visits:narrow(1, 2, #rollout.costs))
    advantages = excess + drifts[1]:index_select(1, next_rows) * options.gamma
  else
    batch.actions = choice:sample(self.drawing)
    local picks = rl.certainty(batch.actions, network.spaces.groups)
    advantages = options.advantage == "centred" and ((picks - old) * services):sum(2)
      or excess + (values + arrivals + (picks * services):sum(2)) * options.gamma
  end
  batch.advantages = advantages / ((advantages - advantages:mean()):square():mean():sqrt() + 1e-6)
  batch.log_probs = choice:log_prob(batch.actions)
  return batch
end

--- PPO's clipped loss for costs: of the drawn picks, or summed over every activity by its old probability.
---@param batch table
---@param clip number
---@return Tensor loss
---@return nn.Categorical choice
function Queueing:policy_loss(batch, clip)
  local choice = self.policy:distribution(self.policy(batch.states), batch.mask) --[[@as nn.Categorical]]
  if batch.actions then
    local ratios = (choice:log_prob(batch.actions) - batch.log_probs):exp()
    return rl.clipped_loss(ratios, batch.advantages:neg(), clip, batch.weights), choice
  end
  local new = choice:probabilities()
  local clipped = new:minimum(batch.old * (1 + clip)):maximum(batch.old * (1 - clip))
  return nn.weighted_mean((new * batch.advantages):maximum(clipped * batch.advantages):sum(2), batch.weights), choice
end

--- Updates the policy, and logs how it went.
---@param all table the batch
---@param row table with this iteration's `clip` and `entropy_weight`
function Queueing:improve_policy(all, row)
  local options, before, choice = self.options, self.policy:distribution(all.old:log(), all.mask), nil
  for _ = 1, options.epochs do
    for batch in self:minibatches(all) do
      local loss, chosen = self:policy_loss(batch, row.clip)
      self.policy_optimizer:minimize(loss - nn.weighted_mean(chosen:entropy(), batch.weights) * row.entropy_weight)
    end
    row.policy_loss, choice = tensor.no_grad(self.policy_loss, self, all, row.clip)
    row.kl = parallel.all_reduce(nn.weighted_mean(choice:kl(before), all.weights), "mean"):item()
    if options.kl_target and row.kl > 4 * options.kl_target then break end
  end
  local actions = all.actions or before:sample(self.drawing)
  row.entropy = nn.weighted_mean(choice:entropy(), all.weights)
  log.spread(row, "ratio", (choice:log_prob(actions) - before:log_prob(actions)):exp())
  log.spread(row, "advantage", all.advantages)
end

---@param iteration integer
---@return table row
function Queueing:iterate(iteration)
  local options = self.options
  if iteration == 1 then self.run:say("%s", queueing.summary(self.network)) end
  local remaining = math.max(0, 1 - (iteration - 1) / math.max(1, options.iterations))
  local function decayed(first, final) return math.max(first * remaining, math.min(first, final or first)) end
  local row = {
    lr = decayed(options.lr, options.final_lr),
    critic_lr = decayed(options.critic_lr, options.final_critic_lr),
    clip = decayed(options.clip, options.final_clip),
    entropy_weight = decayed(options.entropy_weight, options.final_entropy_weight),
  }
  self.policy_optimizer.lr, self.critic_optimizer.lr = row.lr, row.critic_lr

  local rollout = self:collect()
  local steps = self:prepare(rollout)
  local wanted, offset = targets.compute(steps, {
    gamma = options.gamma,
    lambda = (options.estimator == "plain" or self.critic.scale:item() == 0) and 1 or options.gae_lambda,
    cut = options.cut,
    cost_offset = options.cost_offset,
  })
  local samples = self:draw(rollout, steps, options.critic_samples)
  wanted = samples.take(wanted)
  row.value_loss = self:fit_critic(samples, wanted)

  samples = self:draw(rollout, steps, options.policy_samples)
  samples.probabilities = rollout.probabilities:index_select(1, samples.rows)
  if iteration > options.critic_only_share * options.iterations then
    self:improve_policy(self:judge(rollout, samples, offset), row)
  end

  if options.start == "previous_iteration" then
    self.candidates = starts.reusable(self:draw(rollout, steps, options.copies).states)
  end
  row.diverged_runs = math.tointeger(parallel.all_reduce(starts.recover(self.runs), "sum"):item())
  if row.diverged_runs > 0 and not self.diverged then
    self.diverged = iteration
    self.run:say("Training diverges at iteration %d: the jobs pile up. Such runs start again empty.", iteration)
  end
  local returns = (steps.empty * steps.weights):sum():item()
  row.cost, row.total_steps = targets.mean_cost(steps, options.gamma == 1), self.total_steps
  row.cycle_steps = returns > 0 and steps.weights:sum():item() / returns or nil
  log.spread(row, "target", wanted)
  log.agreement(row, samples, self.network, self.exact)
  return row
end

--- What scoring needs beyond the env: the cost, which `eval.` options may put on another network, and the solve so far.
---@return table
function Queueing:scoring_settings()
  local options = self.options
  if options["eval.preset"] or options["eval.network"] then
    local moved = self:make_env { purpose = "test", copies = 1 }
    return { network = network_of(moved.options, options.cost), skip = options.skip }
  end
  local is_solved = options["eval.cap"] == nil and options["eval.idling"] == nil
  return { network = self.network, skip = options.skip, exact = is_solved and self.exact or nil }
end

---@param scores run.Scoreboard
---@param policy? rl.Policy
function Queueing:score(scores, policy)
  if self.diverged then scores:note("Training diverged at iteration %d; a lower lr may help.", self.diverged) end
  scores:play(self:make_env { purpose = "test" }, policy)
end

Queueing.tasks.curve = require "sojourn.agents.queueing.curve"

return Queueing
