--- The paper's variants of `queueing`. A variant is a few functions, each of which takes the place of the experiment's
--- method of that name. It gets the method that it replaces as its second argument.
local sojourn = require "sojourn"
local starts = require "sojourn.agents.queueing.starts"
local rl, tensor = sojourn.rl, sojourn.tensor

local variants = {}

--- `sampling=steps`: every step of the chain is a sample, or with `skip` every decision.
local every_step = {}

function every_step:plan() return { length = self.options.rollout_steps, skip = self.options.skip } end

function every_step.weigh(_, _, _, steps) steps.weights = tensor.ones(steps.costs.shape) end

--- `gamma=1`: each run ends after so many cycles between empty states, so the runs differ in length.
local whole_cycles = {}

function whole_cycles:plan(usual)
  local plan = usual(self)
  plan.cycles = self.options.cycles
  return plan
end

function whole_cycles:weigh(_, rollout, steps)
  steps.running = (tensor.range(1, #steps.costs):unsqueeze(2) * self.options.skip):le(rollout.steps)
  steps.weights = steps.running:to("float32")
end

function whole_cycles:choose_positions(usual, count, _, steps)
  local kept = steps.running:flatten():nonzero():flatten()
  return kept:index_select(1, usual(self, count, #kept))
end

--- `tail_steps`: the runs go on for a while, only to complete the targets.
local tail = {}

function tail:plan(usual)
  local plan = usual(self)
  plan.length = plan.length + self.options.tail_steps
  return plan
end

function tail:weigh(usual, rollout, steps)
  usual(self, rollout, steps)
  steps.weights:narrow(1, self.options.rollout_steps + 1, self.options.tail_steps):zero_()
end

--- Any `start` but `continuing`: each iteration draws its starts from the candidates.
local fresh_starts = {}

function fresh_starts:collect(usual)
  self.runs.jobs = self.candidates:index_select(1, self.drawing:integer(1, #self.candidates, { #self.runs.jobs }))
  return usual(self)
end

--- `start=previous_iteration`: the candidates are states of the last batch.
local reused_states = {}

function reused_states:carry_over(usual, iteration, row, rollout, steps)
  self.candidates = starts.reusable(self:draw(rollout, steps, self.options.copies).states)
  usual(self, iteration, row)
end

--- `estimator=gae`: the value of the next state stands in for its expectation.
local gae = {}

function gae:expect(_, rollout, steps)
  local all = self.critic:drifts(self.network, rollout.states)
  local values = all:index_select(1, steps.visits)
  local next_values = all:index_select(1, rollout.visits:narrow(1, 2, #steps.costs))
  return values, values + (next_values - values) * (steps.moving or 1)
end

--- `estimator=plain`: the targets are sums of costs, with no help from the critic.
local plain_sums = {}

function plain_sums.expect(_, _, _, steps)
  steps.lambda = 1
  return tensor.zeros(steps.costs.shape), tensor.zeros(steps.costs.shape)
end

--- `cut`: the targets' sums stop before the empty state, so values count from there.
local from_empty = {}

function from_empty:free_constant() return self.critic.network(tensor.zeros { 1, #self.network.classes }):squeeze(2) end

--- A variant in which the policy learns from one pick of each station, as in plain PPO.
---@param advantages_of function takes what `judge` does, and sets the batch's `actions`
---@return table
local function by_picks(advantages_of)
  local variant = {}
  function variant:judge(_, batch, ...)
    local advantages = advantages_of(self, batch, ...)
    batch.advantages = advantages / ((advantages - advantages:mean()):square():mean():sqrt() + 1e-6)
    batch.log_probs = self.policy:distribution(batch.old:log(), batch.mask):log_prob(batch.actions)
  end
  function variant.policy_loss(_, _, batch, choice, clip)
    local ratios = (choice:log_prob(batch.actions) - batch.log_probs):exp()
    return rl.clipped_loss(ratios, batch.advantages:neg(), clip, batch.weights)
  end
  return variant
end

--- The expectation after any pick is known, so the picks need not be those of the runs.
---@return Tensor picks [samples, activities], each 0 or 1
local function draw_picks(self, batch)
  batch.actions = self.policy:distribution(batch.old:log(), batch.mask):sample(self.drawing)
  return rl.certainty(batch.actions, self.network.spaces.groups)
end

--- `advantage=centred`: what a pick does to the expected value, less the policy's mean.
local centred = by_picks(function(self, batch, samples, rollout)
  local _, _, services = self:drifts(samples, rollout)
  return ((draw_picks(self, batch) - batch.old) * services):sum(2)
end)

--- `advantage=sampled`: the cost above the offset, plus the expected value after the pick, less the value now.
local sampled = by_picks(function(self, batch, samples, rollout, offset)
  local values, arrivals, services = self:drifts(samples, rollout)
  local expected = values + arrivals + (draw_picks(self, batch) * services):sum(2)
  return samples.take(rollout.costs) - offset - values + expected * self.options.gamma
end)

--- `skip`: expectations hold for one step only, so these are the runs' own picks and the states that they led to.
local held = by_picks(function(self, batch, samples, rollout, offset)
  local values = self.critic:drifts(self.network, rollout.states)
  local next_values = values:index_select(1, samples.take(rollout.visits:narrow(1, 2, #rollout.costs)))
  batch.actions = rollout.actions:reshape(-1, #self.network.stations):index_select(1, samples.positions)
  return samples.take(rollout.costs) - offset - values:index_select(1, samples.rows) + next_values * self.options.gamma
end)

--- Puts in the variants that an experiment's options ask for. A later one builds on an earlier one.
---@param experiment run.Experiment
function variants.apply(experiment)
  local options = experiment.options
  local function use(variant)
    for name, replacement in pairs(variant) do
      local usual = experiment[name]
      experiment[name] = function(self, ...) return replacement(self, usual, ...) end
    end
  end
  if options.sampling == "steps" then use(every_step) end
  if options.gamma == 1 then use(whole_cycles) end
  if options.tail_steps > 0 then use(tail) end
  if options.start ~= "continuing" then use(fresh_starts) end
  if options.start == "previous_iteration" then use(reused_states) end
  if options.estimator == "gae" then use(gae) end
  if options.estimator == "plain" then use(plain_sums) end
  if options.cut then use(from_empty) end
  if options.advantage == "centred" then use(centred) end
  if options.advantage == "sampled" then use(sampled) end
  if options.skip > 1 then use(held) end
end

return variants
