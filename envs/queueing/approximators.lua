--- A policy's logits and a value function, on each count x and its ln(1 + x).
local nn = require "sojourn.nn"
local rl = require "sojourn.rl"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"

---@class sojourn.envs.queueing
local queueing = {}

local NO_CLIP = 1e30

---@param network queueing.Network
---@param states? Tensor typical ones, which set the scales
---@param head nn.Module
---@return nn.Module
local function on_features(network, states, head)
  local features = nn.Concat { nn.Activation { name = "none" }, nn.Activation { name = "log1p" } }
  local normalizer = rl.Normalizer { shape = { 2 * #network.classes }, clip = NO_CLIP }
  if states then
    -- The floors keep a class that was nearly always empty from swamping the others once it fills.
    local floors = tensor.cat { tensor.ones(#network.classes), tensor.full(#network.classes, 0.5) }
    normalizer:update(features(states))
    normalizer.scale:copy_(1 / (normalizer.variance:sqrt() + floors))
  end
  return nn.Sequential { features, normalizer, head }
end

--- Adds ln x to each logit, so that small logits give the rule `proportional`, which is stable.
---@param network queueing.Network
---@param logits nn.Module
---@return nn.Module
function queueing.around_proportional(network, logits)
  local served = nn.Select { columns = tables.pluck(network.activities, "class") }
  return nn.Sum { logits, nn.Sequential { served, nn.Activation { name = "log" } } }
end

--- Logits from ReLU units. With one hidden layer, the simulator runs them by itself.
---@param network queueing.Network
---@param hidden Count[]
---@param rng Seed
---@param states? Tensor typical ones
---@return nn.Module
function queueing.actor(network, hidden, rng, states)
  local layers = nn.MLP {
    inputs = 2 * #network.classes,
    hidden = hidden,
    outputs = #network.activities,
    activation = "relu",
    init = "normal",
    output_gain = 0.01,
    rng = rng,
  }
  return on_features(network, states, layers)
end

--- A value that is piecewise quadratic, as a queue's is: squared-ReLU units and a linear part.
---@param network queueing.Network
---@param hidden Count[]
---@param rng Seed
---@param states? Tensor typical ones
---@return nn.Module
function queueing.critic(network, hidden, rng, states)
  local sizes = { inputs = 2 * #network.classes, outputs = 1, init = "normal", rng = rng }
  local curved = nn.MLP(tables.merge(sizes, { hidden = hidden, activation = "squared_relu", output_gain = 0.01 }))
  return on_features(network, states, nn.Sum { curved, nn.Linear(tables.merge(sizes, { gain = 0.01 })) })
end

return queueing
