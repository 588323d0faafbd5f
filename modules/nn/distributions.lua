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
---@field log_probs Tensor Of each action; minus infinity where masked.
---@field package groups? Operand
---@overload fun(logits: Operand, mask?: Operand, groups?: Operand): nn.Categorical
local Categorical = class.define "nn.Categorical"
nn.Categorical = Categorical

---@package
function Categorical:init(logits, mask, groups)
  self.log_probs, self.groups = native.log_softmax(logits, mask, groups), groups
end

---@return Tensor
function Categorical:probabilities() return self.log_probs:exp() end

---@param rng Stream
---@return Tensor actions
function Categorical:sample(rng) return native.sample(self:probabilities(), self.groups, rng) end

--- The likeliest actions.
---@return Tensor
function Categorical:mode() return native.mode(self:probabilities(), self.groups) end

---@param actions Operand
---@return Tensor
function Categorical:log_prob(actions) return native.log_prob(self.log_probs, actions, self.groups) end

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
---@field mean Tensor
---@field log_std Tensor
---@overload fun(mean: Operand, log_std: Operand): nn.Gaussian
local Gaussian = class.define "nn.Gaussian"
nn.Gaussian = Gaussian

local LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2

---@package
function Gaussian:init(mean, log_std)
  self.mean = tensor.as_tensor(mean)
  self.log_std = tensor.as_tensor(log_std, self.mean.dtype):expand(self.mean.shape)
end

--- Carries no gradient.
---@param rng Stream
---@return Tensor actions
function Gaussian:sample(rng)
  local noise = types.check(rng, "Stream", "sample: the stream"):normal(self.mean.shape, self.mean.dtype)
  return self.mean:detach() + noise * self.log_std:detach():exp()
end

---@return Tensor
function Gaussian:mode() return self.mean:detach() end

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

---@return Tensor
function Gaussian:entropy() return (self.log_std + (0.5 + LOG_ROOT_TWO_PI)):sum(-1) end

return nn
