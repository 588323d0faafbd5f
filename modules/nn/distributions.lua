--- Distributions over actions. Each row has its own, and all are differentiable in their parameters.
local class = require "sojourn.core.class"
local fail = require "sojourn.core.fail"
local native = require "sojourn.nn.native"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"
local text = require "sojourn.core.text"
local types = require "sojourn.core.types"

---@class sojourn.nn
local nn = {}

--- `nn.Categorical(logits, mask, groups)`: one choice among the last dimension of `logits`. An action that the `mask`
--- makes false has no probability and no gradient. With `groups`, a list of sizes, there is a choice in each group;
--- a group with nothing legal has the action 0, and adds nothing to the log-probability or the entropy.
---@class nn.Categorical
---@field log_probs Tensor The logarithm of each action's probability, which is minus infinity where it is masked.
---@field package groups? Operand
---@overload fun(logits: Operand, mask?: Operand, groups?: Operand): nn.Categorical
local Categorical = class.define "nn.Categorical"
nn.Categorical = Categorical

---@package
function Categorical:init(logits, mask, groups)
  self.log_probs, self.groups = native.log_softmax(logits, mask, groups), groups
end

--- The probability of each action.
---@return Tensor
function Categorical:probabilities() return self.log_probs:exp() end

--- Draws an action for each row.
---@param rng Stream
---@return Tensor actions
function Categorical:sample(rng) return native.sample(self:probabilities(), self.groups, rng) end

--- The likeliest actions.
---@return Tensor
function Categorical:mode() return native.mode(self:probabilities(), self.groups) end

--- The logarithm of the probability of each row's action.
---@param actions Operand
---@return Tensor
function Categorical:log_prob(actions) return native.log_prob(self.log_probs, actions, self.groups) end

--- The entropy of each row, in nats.
---@return Tensor
function Categorical:entropy() return native.entropy(self.log_probs) end

--- The Kullback-Leibler divergence of this from `other`, which has the same mask.
---@param other nn.Categorical
---@return Tensor
function Categorical:kl(other)
  local possible = self.log_probs:isfinite()
  local theirs = types.check(other, "nn.Categorical", "kl: the other distribution").log_probs
  return (self:probabilities() * (tensor.where(possible, self.log_probs, 0) - tensor.where(possible, theirs, 0))):sum(
    -1
  )
end

--- `nn.Gaussian(mean, log_std)`: independent normal values along the last dimension.
---@class nn.Gaussian
---@field mean Tensor The mean of each value.
---@field log_std Tensor The logarithm of its standard deviation.
---@overload fun(mean: Operand, log_std: Operand): nn.Gaussian
local Gaussian = class.define "nn.Gaussian"
nn.Gaussian = Gaussian

local LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2

---@package
function Gaussian:init(mean, log_std)
  self.mean = tensor.as_tensor(mean)
  self.log_std = tensor.as_tensor(log_std, self.mean.dtype):expand(self.mean.shape)
end

--- Draws an action for each row. No gradient passes through it.
---@param rng Stream
---@return Tensor actions
function Gaussian:sample(rng)
  local noise = types.check(rng, "Stream", "sample: the stream"):normal(self.mean.shape, self.mean.dtype)
  return self.mean:detach() + noise * self.log_std:detach():exp()
end

--- A draw that carries the gradients of the mean and the deviation.
---@param rng Stream
---@return Tensor actions
---@return Tensor log_probs what `log_prob` gives for them
function Gaussian:rsample(rng)
  local noise = types.check(rng, "Stream", "rsample: the stream"):normal(self.mean.shape, self.mean.dtype)
  return self.mean + noise * self.log_std:exp(), (noise:square() * -0.5 - LOG_ROOT_TWO_PI - self.log_std):sum(-1)
end

--- The likeliest action, which is the mean.
---@return Tensor
function Gaussian:mode() return self.mean:detach() end

--- The logarithm of the density at each row's action.
---@param actions Operand
---@return Tensor
function Gaussian:log_prob(actions)
  actions = tensor.as_tensor(actions, self.mean.dtype)
  if not tables.equal(actions.shape, self.mean.shape) then
    fail("log_prob: the actions must have shape %s, got %s", text.show(self.mean.shape), text.show(actions.shape))
  end
  local standard = (actions - self.mean) * (-self.log_std):exp()
  return (standard:square() * -0.5 - self.log_std - LOG_ROOT_TWO_PI):sum(-1)
end

--- The entropy of each row, in nats.
---@return Tensor
function Gaussian:entropy() return (self.log_std + (0.5 + LOG_ROOT_TWO_PI)):sum(-1) end

--- The Kullback-Leibler divergence of this from `other`.
---@param other nn.Gaussian
---@return Tensor
function Gaussian:kl(other)
  local log_ratio = self.log_std - types.check(other, "nn.Gaussian", "kl: the other distribution").log_std
  local distance = (self.mean - other.mean) * (-other.log_std):exp()
  return (((log_ratio * 2):expm1() + distance:square()) / 2 - log_ratio):sum(-1)
end

--- `nn.SquashedGaussian(mean, log_std, center, reach)`: center + reach × tanh(x) for a Gaussian x, so that every action
--- is within its bounds (Haarnoja and others, 2018). Without the last two the bounds are ±1.
---@class nn.SquashedGaussian
---@field gaussian nn.Gaussian The distribution of x.
---@field center? Tensor The middle of the bounds.
---@field reach? Tensor The distance from there to each bound.
---@overload fun(mean: Operand, log_std: Operand, center?: Operand, reach?: Operand): nn.SquashedGaussian
local Squashed = class.define "nn.SquashedGaussian"
nn.SquashedGaussian = Squashed

--- An action at a bound is read as being so near it, which float32 can still tell apart.
local NEARLY_ONE = 1 - 1e-6

--- The entropy has no closed form. It is a sum over these many standard normal values, as far as so many from 0.
local NODES, FARTHEST_NODE = 81, 5

---@package
function Squashed:init(mean, log_std, center, reach)
  self.gaussian = Gaussian(mean, log_std)
  if center or reach then
    local dtype = self.gaussian.mean.dtype
    self.center, self.reach = tensor.as_tensor(center or 0, dtype), tensor.as_tensor(reach or 1, dtype)
  end
end

---@param squashed nn.SquashedGaussian
---@param x Tensor
---@return Tensor
local function actions_at(squashed, x)
  if not squashed.reach then return x:tanh() end
  return x:tanh() * squashed.reach + squashed.center
end

--- The logarithm of the action's slope in x. This form of ln(1 - tanh² x) stays exact where the tanh rounds to 1.
---@param squashed nn.SquashedGaussian
---@param x Tensor
---@return Tensor
local function log_slopes(squashed, x)
  local size = x:abs()
  local slopes = (math.log(2) - size - ((size * -2):exp() + 1):log()) * 2
  return squashed.reach and slopes + squashed.reach:log() or slopes
end

--- Draws an action for each row. No gradient passes through it.
---@param rng Stream
---@return Tensor actions
function Squashed:sample(rng) return actions_at(self, self.gaussian:sample(rng)) end

--- A draw that carries the gradients of the mean and the deviation.
---@param rng Stream
---@return Tensor actions
---@return Tensor log_probs exact also at the bounds, where `log_prob` cannot be
function Squashed:rsample(rng)
  local mean = self.gaussian.mean
  local noise = types.check(rng, "Stream", "rsample: the stream"):normal(mean.shape, mean.dtype)
  local actions, log_probs = native.squashed_draw(mean, self.gaussian.log_std, noise)
  if not self.reach then return actions, log_probs end
  return actions * self.reach + self.center, log_probs - self.reach:log():expand(mean.shape):sum(-1)
end

--- The action at the Gaussian's mean.
---@return Tensor
function Squashed:mode() return actions_at(self, self.gaussian:mode()) end

--- The logarithm of the density at each row's action.
---@param actions Operand
---@return Tensor
function Squashed:log_prob(actions)
  actions = tensor.as_tensor(actions, self.gaussian.mean.dtype)
  local x = (self.reach and (actions - self.center) / self.reach or actions):clamp(-NEARLY_ONE, NEARLY_ONE):atanh()
  return self.gaussian:log_prob(x) - log_slopes(self, x):sum(-1)
end

--- The entropy of each row. It comes from quadrature, and is right to about 10⁻⁴ for a deviation of up to e².
---@return Tensor
function Squashed:entropy()
  local mean = self.gaussian.mean
  local shape = tables.join({ NODES }, tables.map(mean.shape, function() return 1 end))
  local nodes = tensor.linspace(-FARTHEST_NODE, FARTHEST_NODE, NODES, mean.dtype):reshape(shape)
  local slopes = log_slopes(self, mean + nodes * self.gaussian.log_std:exp())
  return self.gaussian:entropy() + (slopes * (nodes:square() / -2):softmax(1)):sum { 1, -1 }
end

--- The Kullback-Leibler divergence of this from `other`, which has the same bounds. Squashing does not change it.
---@param other nn.SquashedGaussian
---@return Tensor
function Squashed:kl(other)
  return self.gaussian:kl(types.check(other, "nn.SquashedGaussian", "kl: the other distribution").gaussian)
end

return nn
