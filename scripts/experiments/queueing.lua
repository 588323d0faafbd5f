--- Scheduling a queueing network by PPO with the approximating martingale process (Dai and Gluzman, 2022). Each
--- iteration runs the chain, fits the critic to targets from it, and moves the policy towards the activities that
--- the critic expects to lower the cost most. Everything is a cost, so a low advantage is a good one.
---
--- This is the default algorithm. Each of the paper's variants replaces a method or two: see variants.lua.
local log = require "sojourn.agents.queueing.log"
local networks = require "sojourn.agents.queueing.networks"
local queueing = require "sojourn.envs.queueing"
local settings = require "sojourn.agents.queueing.settings"
local sojourn = require "sojourn"
local starts = require "sojourn.agents.queueing.starts"
local targets = require "sojourn.agents.queueing.targets"
local variants = require "sojourn.agents.queueing.variants"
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
  if options.network and options.preset then self.run:say("The network is used in place of the preset.") end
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
  variants.apply(self)
end

--- Steps on which no job moves change nothing, so the runs record only the moves.
---@return queueing.roll_out.options
function Queueing:plan() return { length = self.options.rollout_steps, by_moves = true } end

--- Runs the policy on from where the last iteration stopped.
---@return queueing.Rollout
function Queueing:collect()
  local rollout = self.runs:roll_out(self.policy, self:plan())
  self.total_steps = self.total_steps + rollout.steps:sum():item()
  return rollout
end

--- A state that is left with the chance p stands for 1/p steps.
---@param rollout queueing.Rollout
---@param steps queueing.Steps
function Queueing:weigh(rollout, steps)
  steps.moving = self.network:move_chance(rollout.probabilities):index_select(1, steps.visits)
  steps.weights = 1 / steps.moving
end

--- The critic's value of each state, and its exact expectation after a step under the policy.
---@param rollout queueing.Rollout
---@param steps queueing.Steps
---@return Tensor values
---@return Tensor expected
function Queueing:expect(rollout, steps)
  local values, arrivals, services = self.critic:drifts(self.network, rollout.states)
  local expected = values + arrivals + (rollout.probabilities * services):sum(2)
  return values:index_select(1, steps.visits), expected:index_select(1, steps.visits)
end

--- What the targets need of each decision.
---@param rollout queueing.Rollout
---@return queueing.Steps
function Queueing:prepare(rollout)
  local length, empty = #rollout.costs, rollout.states:sum(2):eq(0):index_select(1, rollout.visits)
  local steps = {
    visits = rollout.visits:narrow(1, 1, length),
    costs = rollout.costs,
    empty = empty:narrow(1, 1, length),
    emptied = empty:narrow(1, 2, length),
    lambda = self.options.gae_lambda,
  }
  if self.critic.scale:item() == 0 then steps.lambda = 1 end -- the critic knows nothing yet
  self:weigh(rollout, steps)
  steps.values, steps.expected = self:expect(rollout, steps)
  return steps
end

--- This rank's draw of `count` positions among the first `total` decisions.
---@param count integer|"all"
---@param total integer
---@return Tensor
function Queueing:choose_positions(count, total)
  if count == "all" then return tensor.range(1, total) end
  return self.drawing:integer(1, total, { math.ceil(count / parallel.size()) })
end

--- Some of the decisions, each as one row of every tensor.
---@param rollout queueing.Rollout
---@param steps queueing.Steps
---@param count integer|"all"
---@return table samples with `take`, which picks their part of any tensor [decisions, runs]
function Queueing:draw(rollout, steps, count)
  local positions = self:choose_positions(count, self.options.rollout_steps * #self.runs.jobs, steps)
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

--- Shuffled passes over a batch, with a step of the optimizer after each minibatch.
---@param batch table<string, Tensor>
---@param optimizer optim.Optimizer
---@param epochs integer
---@param loss fun(minibatch: table): Tensor
---@return number # the mean loss
function Queueing:descend(batch, optimizer, epochs, loss)
  local count = math.min(math.ceil(#batch.states * parallel.size() / self.options.batch_size), #batch.states)
  local means = rl.update(batch, {
    loss = loss,
    optimizers = { optimizer },
    count = parallel.all_reduce(count, "min"):item(),
    epochs = epochs,
    flat = true,
    rng = self.drawing,
  })
  return means.loss
end

--- Only differences of values matter, so the critic is fitted up to a constant: each minibatch's mean error.
---@param errors Tensor
---@param shares Tensor their weights, which add up to 1
---@return Tensor
function Queueing.free_constant(_, errors, shares) return (errors:detach() * shares):sum() end

---@param samples table
---@param wanted Tensor their targets
---@return number loss
function Queueing:fit_critic(samples, wanted)
  local critic = self.critic
  if critic.scale:item() == 0 then
    critic.scale:fill_(3 * (parallel.all_reduce((wanted - wanted:mean()):square():mean(), "mean"):sqrt():item() + 0.1))
  end
  local all = { states = samples.states, weights = samples.weights, targets = wanted / critic.scale }
  return self:descend(all, self.critic_optimizer, self.options.epochs, function(batch)
    local errors, shares = critic.network(batch.states):squeeze(2) - batch.targets, batch.weights / batch.weights:sum()
    return ((errors - self:free_constant(errors, shares)):square() * shares):sum()
  end)
end

--- The critic's drifts at some samples. Where states repeat, it is asked about each one once.
---@param samples table
---@param rollout queueing.Rollout
---@return Tensor values
---@return Tensor arrivals
---@return Tensor services
function Queueing:drifts(samples, rollout)
  if #samples.states <= #rollout.states then return self.critic:drifts(self.network, samples.states) end
  local values, arrivals, services = self.critic:drifts(self.network, rollout.states)
  local rows = samples.rows
  return values:index_select(1, rows), arrivals:index_select(1, rows), services:index_select(1, rows)
end

--- The advantage of every activity, by the critic as it is now: what serving it does to the expected value after a
--- step, beyond what its station does on average. That needs no next state, so it has no noise.
---@param batch table which gets `advantages`
---@param samples table
---@param rollout queueing.Rollout
function Queueing:judge(batch, samples, rollout)
  local _, _, services = self:drifts(samples, rollout)
  local advantages = (services - self.network:station_sums(batch.old * services)) * batch.mask
  -- One scale for the whole run lets the advantages shrink beside the entropy bonus as the policy settles.
  if not self.advantage_scale then
    local square = nn.weighted_mean((batch.old * advantages:square()):sum(2), batch.weights)
    local size = parallel.all_reduce(square, "mean"):sqrt():item()
    if size > 0 then self.advantage_scale = size end
  end
  batch.advantages = advantages / (self.advantage_scale or 1)
end

--- PPO's clipped loss for costs, summed over every activity by its old probability.
---@param batch table
---@param choice nn.Categorical the policy's, as it is now
---@param clip number
---@return Tensor
function Queueing.policy_loss(_, batch, choice, clip)
  local new = choice:probabilities()
  local clipped = new:minimum(batch.old * (1 + clip)):maximum(batch.old * (1 - clip))
  return nn.weighted_mean((new * batch.advantages):maximum(clipped * batch.advantages):sum(2), batch.weights)
end

--- Updates the policy, and logs how it went.
---@param all table the batch
---@param row table with this iteration's `clip` and `entropy_weight`
function Queueing:improve_policy(all, row)
  local options, policy = self.options, self.policy
  local function choice_in(batch) return policy:distribution(policy(batch.states), batch.mask) end
  local before, after = policy:distribution(all.old:log(), all.mask), nil
  for _ = 1, options.epochs do
    self:descend(all, self.policy_optimizer, 1, function(batch)
      local choice = choice_in(batch)
      return self:policy_loss(batch, choice, row.clip)
        - nn.weighted_mean(choice:entropy(), batch.weights) * row.entropy_weight
    end)
    after = tensor.no_grad(choice_in, all)
    row.kl = parallel.all_reduce(nn.weighted_mean(after:kl(before), all.weights), "mean"):item()
    if options.kl_target and row.kl > 4 * options.kl_target then break end
  end
  local actions = all.actions or before:sample(self.drawing)
  row.policy_loss, row.entropy = self:policy_loss(all, after, row.clip), nn.weighted_mean(after:entropy(), all.weights)
  log.spread(row, "ratio", (after:log_prob(actions) - before:log_prob(actions)):exp())
  log.spread(row, "advantage", all.advantages)
end

--- Readies the runs for the next iteration: those whose jobs have piled up start again empty.
---@param iteration integer
---@param row table
function Queueing:carry_over(iteration, row)
  row.diverged_runs = math.tointeger(parallel.all_reduce(starts.recover(self.runs), "sum"):item())
  if row.diverged_runs > 0 and not self.diverged then
    self.diverged = iteration
    self.run:say("Training diverges at iteration %d: the jobs pile up. Such runs start again empty.", iteration)
  end
end

---@param iteration integer
---@return table row
function Queueing:iterate(iteration)
  local options, network, row = self.options, self.network, {}
  if iteration == 1 then self.run:say("%s", queueing.summary(network)) end
  for _, name in ipairs { "lr", "critic_lr", "clip", "entropy_weight" } do
    local from, floor = options[name], options["final_" .. name] or options[name]
    row[name] = optim.schedule { from = from, to = 0, steps = options.iterations, floor = floor }(iteration - 1)
  end
  self.policy_optimizer.lr, self.critic_optimizer.lr = row.lr, row.critic_lr

  local rollout = self:collect()
  local steps = self:prepare(rollout)
  local equation =
    { gamma = options.gamma, lambda = steps.lambda, cut = options.cut, cost_offset = options.cost_offset }
  local wanted, offset = targets.compute(steps, equation)
  local samples = self:draw(rollout, steps, options.critic_samples)
  wanted = samples.take(wanted)
  row.value_loss = self:fit_critic(samples, wanted)

  samples = self:draw(rollout, steps, options.policy_samples)
  local batch = {
    states = samples.states,
    weights = samples.weights,
    old = rollout.probabilities:index_select(1, samples.rows),
    mask = network:mask(samples.states),
  }
  if iteration > options.critic_only_share * options.iterations then
    self:judge(batch, samples, rollout, offset)
    self:improve_policy(batch, row)
  end
  self:carry_over(iteration, row, rollout, steps)

  local returns = (steps.empty * steps.weights):sum():item()
  if returns > 0 then row.cycle_steps = steps.weights:sum():item() / returns end
  row.cost, row.total_steps = targets.mean_cost(steps, options.gamma == 1), self.total_steps
  log.spread(row, "target", wanted)
  log.agreement(row, batch, network, self.exact)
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
