--- Starting from a rule: by cloning it, or by leaning on it.
local Collector = require("sojourn.rl.rollout").Collector
local Rule = require("sojourn.rl.rules").Rule
local checks = require "sojourn.rl.checks"
local fail = require "sojourn.core.fail"
local nn = require "sojourn.nn"
local optim = require "sojourn.optim"
local policies = require "sojourn.rl.policy"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"
local types = require "sojourn.core.types"
local update = require("sojourn.rl.updates").update

local resolve = require("sojourn.core.options").checker(...)

---@class sojourn.rl
local rl = {}

local Policy, MINIBATCH = policies.Policy, 256

---@class rl.clone.options
---@field rng Stream
---@field rounds? Count The rule acts in the first, and the policy in the others. Default: 6.
---@field steps? Count Of each copy in a round. Default: 256.
---@field epochs? Count Default: 4.
---@field lr? Positive Default: 3e-3.
---@field certainty? Positive The lead of the rule's action in the logits. What is left is exploration. Default: 4.

--- Fits a policy's network to one of an env's rules, on the states that the policy itself reaches (Ross, Gordon and
--- Bagnell, 2011). It resets the env.
---@param policy rl.Policy
---@param rule rl.Rule
---@param env envs.Env
---@param given rl.clone.options
function rl.clone(policy, rule, env, given)
  local options, labels, rule_acts = resolve("rl.clone", given), {}, true
  types.check(policy, "rl.Policy", "rl.clone: the policy")
  checks.policy(rule, "rl.clone")
  local function act(_, observation, info)
    labels[#labels + 1] = tensor.as_tensor(rule:act(observation, info))
    local own = policy:act(observation, info)
    return rule_acts and labels[#labels] or own
  end
  local function loss(batch)
    local choice = policy:distribution(policy.network(batch.observations, batch.state, batch.episode_starts), batch.masks)
    return -nn.weighted_mean(choice:log_prob(batch.labels) + choice:entropy() / options.certainty, batch.active)
  end

  local collector = Collector(types.check(env, "envs.Env", "rl.clone: the env"), Rule { spaces = env.spaces, act = act })
  local optimizer = optim.Adam { parameters = policy.network, max_grad_norm = 1 }
  local sequences = policy:is_recurrent()
  for round = 1, options.rounds do
    labels, rule_acts, optimizer.lr = {}, round == 1, options.lr * (1 - (round - 1) / options.rounds)
    local state = policy.state
    local rollout = collector:collect(options.steps)
    local batch = {
      observations = policy.normalizer and policy.normalizer(rollout.observations) or rollout.observations,
      labels = tensor.stack(labels),
      masks = rollout.masks,
      active = rollout.active,
      state = state,
      episode_starts = sequences and rollout.episode_starts or nil,
    }
    update(batch, {
      loss = loss,
      optimizers = { optimizer },
      count = math.max(1, options.steps * env.rows // MINIBATCH),
      epochs = options.epochs,
      sequences = sequences,
      rng = options.rng,
    })
  end
  policy:reset()
  policy:zero_grad()
end

---@class rl.LeaningPolicy.options: rl.Policy.options
---@field rule string One of the env's baselines.
---@field parameters? table Its parameters. Default: {}.
---@field weight? Positive What the rule's action adds to its logit. Default: 4.

--- A policy whose network learns only where to depart from a rule; for real actions, by how much. It calls the rule at
--- every step, so it needs the env: `rl.play` and `rl.Collector` give it, and so does `policy:reset(rng, env)`.
---@class rl.LeaningPolicy: rl.Policy
---@field advice? Tensor What the rule added to the network's output at the last step.
---@field package leaning { rule: string, parameters: table, weight: number }
---@overload fun(options: rl.LeaningPolicy.options): rl.LeaningPolicy
local Leaning = nn.define("rl.LeaningPolicy", Policy)
rl.LeaningPolicy = Leaning

--- The env and the rule of each policy. They are no part of it, so that a copy of it can play another env.
local advisers = setmetatable({}, { __mode = "k" })

---@package
function Leaning:init(given)
  local options = resolve("rl.LeaningPolicy", given)
  local leaning = { rule = options.rule, parameters = options.parameters, weight = options.weight }
  options.rule, options.parameters, options.weight = nil, nil, nil
  Policy.init(self, options)
  self.options = tables.merge(self.options, leaning)
end

--- The rule as it plays in an env. From now on the policy takes its advice from there.
---@param env envs.Env
---@return rl.Rule
function Leaning:adviser(env)
  if not (advisers[self] and advisers[self].env == env) then
    local rule = types.check(env, "envs.Env", "the env"):baseline(self.options.rule, self.options.parameters)
    advisers[self] = { env = env, rule = rule }
  end
  return advisers[self].rule
end

---@param rng? Stream
---@param env? envs.Env that it is about to play
function Leaning:reset(rng, env)
  Policy.reset(self, rng)
  if env then self:adviser(env):reset(rng and rng:split("rule")) end
end

---@package
function Leaning:advise(observation, info)
  local adviser, bounds = advisers[self], self.bounds
  if not adviser then
    fail("this policy leans on the rule %s, which reads the env: call policy:reset(nil, env) first", self.options.rule)
  end
  local actions, spaces = adviser.rule:act(observation, info), adviser.env.spaces
  if bounds then return (actions:to("float32"):reshape(-1, spaces.actions) - bounds.center) / bounds.reach end
  return policies.certainty(actions, spaces.groups or spaces.actions):to("float32") * self.options.weight
end

return rl
