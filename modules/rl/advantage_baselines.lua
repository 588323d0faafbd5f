--- Baselines for policy gradients that may depend on an episode's whole input (Mao, Venkatakrishnan, Schwarzkopf and
--- Alizadeh, 2019). Given the observation, an action is independent of the input, so they add no bias; and they take
--- out the part of a return that was luck.
local Critic = require "sojourn.rl.episode_critic"
local fail = require "sojourn.core.fail"
local from_seed = require "sojourn.random.from_seed"
local nn = require "sojourn.nn"
local optim = require "sojourn.optim"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"
local text = require "sojourn.core.text"
local twins_mean = require("sojourn.rl.twins").twins_mean
local types = require "sojourn.core.types"

local resolve = require("sojourn.core.options").checker(...)

---@class sojourn.rl
local rl = {}

---@class rl.AdvantageBaseline.options
---@field kind "none"|"state"|"multi"|"meta"|"rollout" `state` is one critic, blind to the input. `multi` plays a few
--- fixed inputs, with a critic for each. `meta` adapts one critic to each input, on half of that input's rollouts for
--- the other half. `rollout` has no critic: it is the mean return of the input's other rollouts.
---@field copies Count The copies of the env. Each plays one rollout.
---@field rollouts_per_input? Count How many copies play each input. It must be at least 2 for `rollout`, and even for
--- `meta`. Default: 4.
---@field alignment? "step"|"time" How `rollout` matches decisions: by number, or by time where that differs between
--- rollouts. Default: "step".
---@field fixed_inputs? Count How many inputs `multi` plays. Default: 10.
---@field observation? Count[] The shape of an observation, as in `env.spaces`. The critics need it.
---@field normalizer? nn.Module For the observations that critics see.
---@field episode_steps? Count Critics see a step's number over this. Default: 1000.
---@field hidden? Count[] The width of each hidden layer of a critic. Default: { 64, 64 }.
---@field lr? NonNegative The learning rate of the critics. Default: 1e-3.
---@field adaptation_steps? Count The plain gradient steps by which `meta` adapts. Default: 5.
---@field adaptation_lr? NonNegative The size of those steps. Default: 0.05.
---@field adaptation_stride? Count `meta` learns from steps this far apart. Default: 8.
---@field rng? Seed The stream that it draws from. Default: 1.

--- Chooses the inputs to play, and turns their returns into advantages. It works on any env.
---
---     local env = sojourn.envs.make("cartpole", { copies = 8 })
---     local baseline = sojourn.rl.AdvantageBaseline { kind = "rollout", copies = env.copies }
---     local batch = sojourn.rl.collect_episodes(env, env:baseline "random", baseline:next_inputs())
---     print(baseline:advantages(batch, sojourn.rl.discounted_sums(batch.rewards, 0.99)).shape)
---@class rl.AdvantageBaseline: nn.Module
---@field package critics rl.EpisodeCritic[]
---@field frozen boolean Whether `advantages` leaves the critics as they are. It starts false.
---@field inputs_used integer Fresh inputs are numbered on from this.
---@field package rng Stream
---@field package optimizers optim.Optimizer[]
---@field package adaptation? { critic: rl.EpisodeCritic, optimizer: optim.Optimizer }
---@overload fun(options: rl.AdvantageBaseline.options): rl.AdvantageBaseline
local Baseline = nn.define "rl.AdvantageBaseline"
rl.AdvantageBaseline = Baseline

---@param options table
local function check(options)
  local kind, each = options.kind, options.rollouts_per_input
  if kind == "rollout" and each < 2 or kind == "meta" and each % 2 == 1 then
    fail(
      "the baseline %s needs rollouts_per_input to be %s, got %d",
      kind,
      kind == "meta" and "even" or "2 or more",
      each
    )
  elseif options.copies % each ~= 0 then
    fail("rollouts_per_input must divide the number of rollouts, %d, got %d", options.copies, each)
  elseif not (options.observation or kind == "none" or kind == "rollout") then
    fail("the baseline %s needs the option observation, for its critic", kind)
  end
end

---@package
function Baseline:init(given)
  local options = resolve("rl.AdvantageBaseline", given)
  local kind, shape = options.kind, options.observation
  if kind ~= "rollout" and kind ~= "meta" then options.rollouts_per_input = 1 end
  check(options)
  self.options, self.rng, self.frozen, self.inputs_used = options, from_seed(options.rng), false, 0
  self.critics, self.optimizers = {}, {}
  for index = 1, ({ state = 1, meta = 1, multi = options.fixed_inputs })[kind] or 0 do
    local inputs = shape[1] * (shape[2] or 1) + 1
    self.critics[index] = Critic { inputs = inputs, hidden = options.hidden, rng = self.rng:split("critic", index) }
    self.optimizers[index] = optim.Adam { parameters = self.critics[index], lr = options.lr }
  end
  if kind == "meta" then
    local critic = self.critics[1]:clone() --[[@as rl.EpisodeCritic]]
    -- Unclipped, a heavy-tailed input makes the adaptation diverge.
    local optimizer = optim.SGD { parameters = critic, lr = options.adaptation_lr, max_grad_norm = 1 }
    self.adaptation = { critic = critic, optimizer = optimizer }
  end
end

--- The input for each copy to play next. Copies that share one are next to each other.
---@return integer[]
function Baseline:next_inputs()
  local options, inputs = self.options, {}
  for copy = 1, options.copies do
    if (copy - 1) % options.rollouts_per_input == 0 then self.inputs_used = self.inputs_used + 1 end
    inputs[copy] = options.kind == "multi" and self.rng:integer(options.fixed_inputs) or self.inputs_used
  end
  return inputs
end

---@param baseline rl.AdvantageBaseline
---@return rl.CriticSamples
local function samples_of(baseline, batch, returns, first, copies, stride)
  return Critic.samples(batch, returns, { first = first, copies = copies, stride = stride }, baseline.options)
end

--- Each kind's values, [steps, rows]. Critics give them as they were, and then learn unless they are frozen.
---@type table<string, fun(baseline: rl.AdvantageBaseline, batch: rl.Episodes, returns: Tensor): Tensor>
local VALUES = {}

function VALUES.none(_, _, returns) return tensor.zeros(returns.shape) end

function VALUES.rollout(baseline, batch, returns)
  local twins = { count = baseline.options.rollouts_per_input, agents = returns:size(2) // #batch.inputs }
  if baseline.options.alignment == "time" then
    twins.durations, twins.episodes = batch.durations or tensor.ones(returns.shape), batch.episodes
  end
  return twins_mean(returns, twins)
end

--- A critic's values for some consecutive copies, and unless it is frozen the gradient of their summed squared error.
---@param baseline rl.AdvantageBaseline
---@param critic rl.EpisodeCritic
---@param samples rl.CriticSamples
---@return Tensor values
---@return Tensor? gradient
local function consult(baseline, critic, samples)
  if baseline.frozen then return tensor.no_grad(critic.forward, critic, samples.features) end
  local values = critic(samples.features) --[[@as Tensor]]
  critic:zero_grad()
  local loss = ((values - samples.returns):square() * samples.active):sum()
  loss:backward()
  return values:detach(), critic:get_flat_gradients()
end

---@param baseline rl.AdvantageBaseline
---@param index integer of the critic
---@param gradient? Tensor
local function apply(baseline, index, gradient)
  if not gradient then return end
  baseline.critics[index]:set_flat_gradients(gradient)
  baseline.optimizers[index]:step()
end

function VALUES.state(baseline, batch, returns)
  local values, gradient =
    consult(baseline, baseline.critics[1], samples_of(baseline, batch, returns, 1, #batch.inputs))
  apply(baseline, 1, gradient)
  return values:reshape(returns.shape)
end

--- Every gradient is taken first, and then a critic makes one step for each rollout of its input.
function VALUES.multi(baseline, batch, returns)
  local columns, gradients = {}, {}
  for copy, input in ipairs(batch.inputs) do
    local values, gradient = consult(baseline, baseline.critics[input], samples_of(baseline, batch, returns, copy, 1))
    columns[copy], gradients[copy] = values:reshape(#returns, -1), gradient
  end
  for copy, input in ipairs(batch.inputs) do
    apply(baseline, input, gradients[copy])
  end
  return tensor.cat(columns, 2)
end

--- The meta-critic after a few steps on some samples, in their unit.
---@param baseline rl.AdvantageBaseline
---@param samples rl.CriticSamples
---@return rl.EpisodeCritic
local function adapt(baseline, samples)
  local adaptation = assert(baseline.adaptation)
  adaptation.critic:copy_from(baseline.critics[1])
  adaptation.critic:standardize(samples)
  for _ = 1, baseline.options.adaptation_steps do
    adaptation.optimizer:minimize(adaptation.critic:loss(samples))
  end
  return adaptation.critic
end

--- First-order MAML (Finn, Abbeel and Levine, 2017). No rollout's values come from a critic that has seen it.
function VALUES.meta(baseline, batch, returns)
  local half, stride = baseline.options.rollouts_per_input // 2, baseline.options.adaptation_stride
  local columns, gradient = {}, nil
  for first = 1, #batch.inputs, half do
    local other = #columns % 2 == 0 and first + half or first - half
    local critic = adapt(baseline, samples_of(baseline, batch, returns, other, half, stride))
    local features = samples_of(baseline, batch, returns, first, half).features
    columns[#columns + 1] = tensor.no_grad(critic.forward, critic, features):reshape(#returns, -1)
    if not baseline.frozen then
      critic:zero_grad()
      critic:loss(samples_of(baseline, batch, returns, first, half, stride)):backward()
      gradient = critic:get_flat_gradients() + (gradient or 0)
    end
  end
  apply(baseline, 1, gradient)
  return tensor.cat(columns, 2)
end

---@param options table
---@param batch rl.Episodes
---@param returns Tensor
local function check_batch(options, batch, returns)
  local inputs, each = types.check(batch, "table", "advantages: the batch").inputs, options.rollouts_per_input
  if not tables.equal(types.check(returns, "Tensor", "advantages: the returns").shape, batch.active.shape) then
    fail("advantages: the returns must have shape %s, got %s", text.show(batch.active.shape), text.show(returns.shape))
  end
  for copy, input in ipairs(inputs) do
    local unknown = options.kind == "multi" and input > options.fixed_inputs
    if unknown or #inputs % each ~= 0 or input ~= inputs[copy - (copy - 1) % each] then
      fail("advantages: the batch must have played inputs from next_inputs(), got %s", text.show(inputs))
    end
  end
end

--- The returns less the baseline, and 0 where a step does not count. Critics then learn from these returns.
---@param batch rl.Episodes played on `next_inputs()`
---@param returns Tensor [steps, rows]
---@return Tensor
function Baseline:advantages(batch, returns)
  check_batch(self.options, batch, returns)
  return (returns - VALUES[self.options.kind](self, batch, returns)) * batch.active
end

---@class rl.AdvantageBaseline.fit.options
---@field play function From a list of inputs to their `rl.Episodes` and returns.
---@field batches? Count How many to play for `state` and `multi`. Default: 16.
---@field updates? Count Of each of their critics, on minibatches. `meta` makes a fifth as many, each on a new
--- batch, since it would learn a few inputs by heart. Default: 2000.

--- Fits the critics to a policy that stays as it is, and then freezes them.
---@param given rl.AdvantageBaseline.fit.options
function Baseline:fit(given)
  local plan, kind = resolve("rl.AdvantageBaseline.fit", given), self.options.kind
  self.frozen = false
  if kind == "meta" then
    local updates = math.ceil(plan.updates / 5)
    for update = 1, updates do
      self.optimizers[1].lr = Critic.FIT_LR * (1 - (update - 1) / updates)
      self:advantages(plan.play(self:next_inputs()))
    end
    self.optimizers[1].lr = self.options.lr
  elseif self.critics[1] then
    local samples = tables.map(self.critics, function() return {} end)
    for _ = 1, plan.batches do
      local batch, returns = plan.play(self:next_inputs())
      for copy, input in ipairs(batch.inputs) do
        table.insert(samples[kind == "multi" and input or 1], samples_of(self, batch, returns, copy, 1))
      end
    end
    for index, critic in ipairs(self.critics) do
      if samples[index][1] then critic:fit(samples[index], plan.updates, self.rng) end
    end
  end
  self.frozen = true
end

return rl
