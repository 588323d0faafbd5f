--- Teaching a network to act as a rule does.
local Collector = require("sojourn.rl.rollout").Collector
local Rule = require("sojourn.rl.rules").Rule
local checks = require "sojourn.rl.checks"
local nn = require "sojourn.nn"
local optim = require "sojourn.optim"
local tensor = require "sojourn.tensor"
local types = require "sojourn.core.types"
local update = require("sojourn.rl.updates").update

local resolve = require("sojourn.core.options").checker(...)

---@class sojourn.rl
local rl = {}

local MINIBATCH = 256

---@class rl.clone.options
---@field rng Stream The stream that it draws from.
---@field rounds? Count The rounds of collecting and fitting. The rule acts in the first, and the policy in the others.
--- Default: 6.
---@field steps? Count The steps of each copy in a round. Default: 256.
---@field epochs? Count The passes over the steps in each round. Default: 4.
---@field lr? Positive The learning rate. Default: 3e-3.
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
    local choice =
      policy:distribution(policy.network(batch.observations, batch.state, batch.episode_starts), batch.masks)
    return -nn.weighted_mean(choice:log_prob(batch.labels) + choice:entropy() / options.certainty, batch.active)
  end

  local collector =
    Collector(types.check(env, "envs.Env", "rl.clone: the env"), Rule { spaces = env.spaces, act = act })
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

return rl
