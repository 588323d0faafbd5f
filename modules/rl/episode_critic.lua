--- The critic behind `rl.AdvantageBaseline`, and the samples that it learns from.
local nn = require "sojourn.nn"
local optim = require "sojourn.optim"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"

--- Each is [samples, ...].
---@class rl.CriticSamples
---@field features Tensor An observation, and then the share of the episode that lies before it.
---@field returns Tensor
---@field active Tensor

--- An MLP whose output is in a unit of its own, so that it can fit returns of any scale.
---@class rl.EpisodeCritic: nn.Module
---@field network nn.MLP
---@field unit Tensor The shift and the scale from the network's output to a value.
---@overload fun(options: table): rl.EpisodeCritic
local Critic = nn.define "rl.EpisodeCritic"

Critic.FIT_LR = 5e-3
local FIT_BATCH_SIZE = 256

function Critic:init(options)
  self.network = nn.MLP {
    inputs = options.inputs,
    hidden = options.hidden,
    outputs = 1,
    activation = "leaky_relu",
    negative_slope = 0.2,
    init = "xavier",
    rng = options.rng,
  }
  self.unit = tensor.new { 0, 1 }
end

---@param critic rl.EpisodeCritic
---@param features Tensor
---@return Tensor
local function output_of(critic, features)
  local output = critic.network(features) --[[@as Tensor]]
  return output:squeeze(-1)
end

function Critic:forward(features) return output_of(self, features) * self.unit[2] + self.unit[1] end

--- Takes the mean and the deviation of some returns as its unit.
---@param samples rl.CriticSamples
function Critic:standardize(samples)
  local mean = nn.weighted_mean(samples.returns, samples.active):item()
  local deviation = nn.weighted_mean((samples.returns - mean):square(), samples.active):sqrt():item()
  self.unit:copy_ { mean, deviation > 0 and deviation or 1 }
end

--- The mean squared error, in the critic's unit.
---@param samples rl.CriticSamples
---@return Tensor
function Critic:loss(samples)
  local targets = (samples.returns - self.unit[1]) / self.unit[2]
  return nn.mse_loss(output_of(self, samples.features), targets, samples.active)
end

--- Learns the samples' returns, by Adam on minibatches at a falling rate.
---@param parts rl.CriticSamples[]
---@param updates integer
---@param rng Stream
function Critic:fit(parts, updates, rng)
  local samples = {}
  for _, name in ipairs { "features", "returns", "active" } do
    samples[name] = tensor.cat(tables.pluck(parts, name))
  end
  self:standardize(samples)
  local optimizer = optim.Adam { parameters = self }
  for update = 1, updates do
    optimizer.lr = Critic.FIT_LR * (1 - (update - 1) / updates)
    local minibatch, chosen = {}, rng:integer(1, #samples.returns, { FIT_BATCH_SIZE })
    for name, values in pairs(samples) do
      minibatch[name] = values:index_select(1, chosen)
    end
    optimizer:minimize(self:loss(minibatch))
  end
end

--- The steps of some consecutive copies, in order of time.
---@param batch rl.Episodes
---@param returns Tensor
---@param span { first: integer, copies: integer, stride: integer? } with a stride, only steps that far apart
---@param options { episode_steps: integer, normalizer: nn.Module? }
---@return rl.CriticSamples
function Critic.samples(batch, returns, span, options)
  local agents, steps = returns:size(2) // #batch.inputs, tensor.range(1, #returns, span.stride or 1)
  local rows = span.copies * agents
  local function part_of(values)
    values = values:narrow(2, (span.first - 1) * agents + 1, rows)
    return span.stride and values:index_select(1, steps) or values
  end
  -- Not the share of the episode's time, which depends on later actions and would bias the gradient.
  local progress = ((steps - 1):to("float32") / options.episode_steps):reshape(#steps, 1, 1):expand(#steps, rows, 1)
  local observations = part_of(batch.observations)
  if options.normalizer then observations = options.normalizer(observations) end
  return {
    features = tensor.cat({ observations:flatten(3), progress }, 3):reshape(#steps * rows, -1),
    returns = part_of(returns):to("float32"):flatten(),
    active = part_of(batch.active):flatten(),
  }
end

return Critic
