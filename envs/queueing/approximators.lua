--- A policy's logits and a value function, on each count x and its ln(1 + x).
local nn = require "sojourn.nn"
local rl = require "sojourn.rl"
local shallow = require "sojourn.envs.queueing.shallow"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"
local types = require "sojourn.core.types"

---@class sojourn.envs.queueing
local queueing = {}

---@param network queueing.Network
---@param states? Tensor typical ones, which set the scales
---@param head nn.Module
---@return nn.Module
local function on_features(network, states, head)
  local features = shallow.features()
  local normalizer = rl.Normalizer { shape = { 2 * #network.classes }, clip = shallow.NO_CLIP }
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
function queueing.around_proportional(network, logits) return nn.Sum { logits, shallow.log_jobs(network) } end

--- Logits from ReLU units. With one hidden layer they are `queueing.shallow`.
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

--- A module's present weights in the form that the simulator runs by itself, or nil and the reason. That is the fast
--- path of `Runs`, `queueing.estimate` and `Network:drifts`, which remark on a module that misses it. What `actor`,
--- `critic` and `around_proportional` make with one hidden layer has this form, inside any `nn.Sequential` too. Another
--- module takes the path by having a method `shallow(network)` that returns its form.
---@param network queueing.Network
---@param module nn.Module
---@return queueing.Shallow?
---@return string? reason
function queueing.shallow(network, module)
  types.check(network, "queueing.Network", "queueing.shallow: the network")
  return shallow.of_module(network, types.check(module, "nn.Module", "queueing.shallow: the module"))
end

return queueing
