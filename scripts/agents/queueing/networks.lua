--- The policy and the critic that `queueing` starts from.
local queueing = require "sojourn.envs.queueing"
local sojourn = require "sojourn"
local nn, optim, rl, tensor = sojourn.nn, sojourn.optim, sojourn.rl, sojourn.tensor

local networks = {}

local CLONING_EPOCHS, CLONING_BATCH_SIZE = 20, 256

--- The paper's: three tanh layers on the scaled counts, the middle one as wide as the geometric mean of the others.
---@param states Tensor typical ones
---@param options table
---@param layers { last: integer, outputs: integer, hidden: integer[]?, output_gain: number?, rng: Stream }
---@return nn.Module
local function deep(states, options, layers)
  local classes = states:size(2)
  local normalizer, first = rl.Normalizer { shape = { classes }, clip = 1e30 }, options.hid1_mult * classes
  normalizer:update(states)
  normalizer.scale:copy_(1 / (3 * (normalizer.variance:sqrt() + 0.1)))
  return nn.Sequential {
    normalizer,
    nn.MLP {
      inputs = classes,
      hidden = layers.hidden or { first, math.floor(math.sqrt(first * layers.last)), layers.last },
      outputs = layers.outputs,
      init = "normal",
      output_gain = layers.output_gain,
      rng = layers.rng,
    },
  }
end

--- Fits a policy to the rule `proportional`.
---@param policy rl.Policy
---@param network queueing.Network
---@param states Tensor
---@param rng Stream
local function clone_proportional(policy, network, states, rng)
  local optimizer, rule = optim.Adam { parameters = policy }, queueing.rule(network, "proportional")
  local function loss(batch)
    local mask = network:mask(batch.states)
    local wanted = policy:distribution(network:probabilities(rule, batch.states):log(), mask)
    local given = policy:distribution(policy:forward(batch.states), mask) --[[@as nn.Categorical]]
    return (wanted --[[@as nn.Categorical]]):kl(given):mean()
  end
  local count = math.ceil(#states / CLONING_BATCH_SIZE)
  rl.update(
    { states = states },
    { loss = loss, optimizers = { optimizer }, count = count, epochs = CLONING_EPOCHS, flat = true, rng = rng }
  )
  policy:zero_grad()
end

---@param network queueing.Network
---@param states Tensor typical ones
---@param options table the experiment's
---@param rng Stream
---@return rl.Policy
function networks.policy(network, states, options, rng)
  local around = options.initial_policy == "proportional"
  local logits = options.architecture == "shallow" and queueing.actor(network, options.hidden or { 64 }, rng, states)
    or deep(states, options, {
      hidden = options.hidden,
      last = 10 * #network.stations,
      outputs = #network.activities,
      output_gain = around and 0.01 or 1,
      rng = rng,
    })
  local policy = rl.Policy {
    network = around and queueing.around_proportional(network, logits) or logits,
    spaces = network.spaces,
    rng = rng:split("actions"),
  }
  if options.initial_policy == "cloned" then clone_proportional(policy, network, states, rng) end
  return policy
end

--- The relative value of a state is `scale` times the output of `network`, less that for the empty state.
---@class queueing.Critic: nn.Module
---@field network nn.Module
---@field scale Tensor 0 until the first targets set it, unless it is known.
local Critic = nn.define "queueing.Critic"
Critic.draws_nothing = true

---@package
function Critic:init(options)
  self.network = options.network
  self.scale = tensor.new(options.scale)
end

--- What `network:drifts` gives, for the relative values.
---@param network queueing.Network
---@param states Tensor
---@return Tensor values
---@return Tensor arrivals
---@return Tensor services
function Critic:drifts(network, states)
  local values, arrivals, services = network:drifts(self.network, states)
  local origin, scale = self.network(tensor.zeros { 1, #network.classes }):item(), self.scale:item()
  return (values - origin) * scale, arrivals * scale, services:mul_(scale)
end

---@param network queueing.Network
---@param states Tensor typical ones
---@param options table the experiment's
---@param rng Stream
---@return queueing.Critic
function networks.critic(network, states, options, rng)
  if options.architecture == "deep" then
    local layers = { hidden = options.critic_hidden, last = 10, outputs = 1, rng = rng }
    return Critic { network = deep(states, options, layers), scale = 0 }
  end
  -- An excess of cost lasts until the network has forgotten it.
  local scale = network:costs(states):std():item() * network.relaxation_steps
  return Critic { network = queueing.critic(network, options.critic_hidden or { 120 }, rng, states), scale = scale }
end

return networks
