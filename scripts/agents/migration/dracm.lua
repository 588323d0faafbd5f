--- DRACM (Wang, Hu, Min, Ni and El-Ghazawi, 2022): PPO over whole episodes, with a recurrent trunk under an actor and
--- a critic that values each action. A state's value is the mean of those under the policy.
local network = require "sojourn.agents.migration.network"
local sojourn = require "sojourn"
local nn, optim, rl, tensor = sojourn.nn, sojourn.optim, sojourn.rl, sojourn.tensor

--- A larger minibatch goes through the network in parts, whose gradients add up. That bounds the tape's memory.
local STEPS_AT_ONCE = 9600

---@class DRACM
---@field options table
---@field policy rl.Policy
---@field critic nn.Module
---@field trunk nn.Module
---@field actor nn.Module
---@field optimizers optim.Optimizer[]
---@field shuffling Stream
---@field memory? table
local DRACM = {}
DRACM.__index = DRACM

---@param env envs.Env
---@param options table those of the migration experiment
---@param rng Stream
---@return DRACM
function DRACM.new(env, options, rng)
  local self = setmetatable({ options = options, shuffling = rng:split("minibatches") }, DRACM)
  self.trunk = network.trunk(env, options, rng:split("trunk"))
  self.actor = network.head(env, options, {}, rng:split("actor"))
  self.policy = rl.Policy { network = nn.Sequential { self.trunk, self.actor }, rng = rng:split("actions") }
  self.critic = network.head(env, options, options.critic_hidden, rng:split("critic"))

  local function adam(parameters)
    return optim.Adam { parameters = parameters, eps = 1e-7, max_grad_norm = options.max_grad_norm }
  end
  if options.separate_critic then
    self.critic = nn.Sequential { network.trunk(env, options, rng:split("critic's trunk")), self.critic }
    self.optimizers = { adam(self.policy), adam(self.critic) }
  else
    self.optimizers = { adam { self.policy, self.critic } }
  end
  return self
end

---@param observations Tensor one step's, or those of whole episodes
---@param memory? table
---@return nn.Categorical choice
---@return Tensor values
---@return table memory
function DRACM:forward(observations, memory)
  local options, after = self.options, {}
  local features, action_values
  features, after.trunk = self.trunk(observations, memory and memory.trunk)
  action_values, after.critic =
    self.critic(options.separate_critic and observations or features, memory and memory.critic)
  local choice = nn.Categorical((self.actor(features)))
  local chances = choice:probabilities()
  if options.separate_critic or not options.value_trains_policy then chances = chances:detach() end
  return choice, (chances * action_values):sum(-1), after
end

--- With `act`, makes this a policy for `rl.Collector`, which must collect whole episodes.
function DRACM:reset() self.memory = nil end

--- Keeps what the update needs of the old policy, which spares a second pass through the network.
---@param observation Tensor
---@return Tensor actions
---@return Tensor outputs [rows, 2]: each action's log-probability, and the value
function DRACM:act(observation)
  local choice, values, memory = tensor.no_grad(self.forward, self, observation, self.memory)
  local actions = choice:sample(self.policy.rng)
  self.memory = memory
  return actions, tensor.stack({ choice:log_prob(actions), values }, 2)
end

---@param rewards Tensor [slots, episodes]
---@return Tensor
function DRACM:normalized(rewards)
  local options = self.options
  if options.reward_normalization == "none" then return rewards end
  if options.reward_normalization == "fixed" then return (rewards - options.reward_mean) / options.reward_std end
  local dimension = options.reward_normalization == "episode" and 1 or nil
  local centred = rewards - rewards:mean(dimension)
  return centred / (centred:square():mean(dimension):sqrt() + 1e-8)
end

--- What the updates need of whole episodes. The targets are formed before the advantages are standardised.
---@param rollout rl.Rollout
---@return table batch
function DRACM:prepare(rollout)
  local outputs = rollout.outputs --[[@as Tensor]]
  local values = outputs:select(3, 2)
  local advantages, returns = rl.gae {
    rewards = self:normalized(rollout.rewards),
    discounts = rl.discounts(rollout, self.options.gamma),
    ended = rollout.ended,
    values = values,
    next_values = tensor.cat { values:narrow(1, 2, #values - 1), tensor.zeros { 1, values:size(2) } },
    lambda = self.options.gae_lambda,
  }
  return {
    observations = rollout.observations,
    actions = rollout.actions,
    log_probs = outputs:select(3, 1),
    values = values,
    advantages = rl.standardize(advantages),
    returns = returns,
  }
end

--- The loss of some whole episodes.
---@param batch table
---@param entropy_weight number
---@return Tensor loss
---@return table<string, Tensor> terms
function DRACM:loss(batch, entropy_weight)
  local options = self.options
  local choice, values = self:forward(batch.observations)
  local log_probs = choice:log_prob(batch.actions)
  local policy_loss = options.surrogate
      and rl.clipped_loss((log_probs - batch.log_probs):exp(), batch.advantages, options.clip)
    or -(log_probs * batch.advantages):mean()

  local errors = (values - batch.returns):square()
  if options.clip_values then
    local near = batch.values + (values - batch.values):clamp(-options.clip, options.clip)
    errors = errors:maximum((near - batch.returns):square())
  end
  local value_loss, entropy = errors:mean() / 2, choice:entropy():mean()
  -- A separate critic shares no parameter with the policy, so one sum gives each the gradient of its own loss.
  local loss = policy_loss
    + value_loss * (options.separate_critic and 1 or options.value_weight)
    - entropy * entropy_weight
  return loss, { policy_loss = policy_loss, value_loss = value_loss, entropy = entropy }
end

--- Goes over a batch `epochs` times.
---@param batch table
---@param lr number
---@param entropy_weight number
---@return table<string, number> terms of the loss, each a mean over the minibatches
function DRACM:update(batch, lr, entropy_weight)
  for _, optimizer in ipairs(self.optimizers) do
    optimizer.lr = lr
  end
  local means = rl.update(batch, {
    loss = function(minibatch) return self:loss(minibatch, entropy_weight) end,
    optimizers = self.optimizers,
    count = self.options.minibatches,
    epochs = self.options.epochs,
    sequences = true,
    at_once = math.max(1, STEPS_AT_ONCE // #batch.actions),
    rng = self.shuffling,
  })
  means.loss = nil
  return means
end

return DRACM
