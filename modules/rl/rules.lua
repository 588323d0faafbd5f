--- Policies that are functions.
local checks = require "sojourn.rl.checks"
local class = require "sojourn.core.class"
local fail = require "sojourn.core.fail"
local from_seed = require "sojourn.random.from_seed"
local native = require "sojourn.nn.native"
local policies = require "sojourn.rl.policy"
local tensor = require "sojourn.tensor"
local types = require "sojourn.core.types"

local resolve = require("sojourn.core.options").checker(...)

---@class sojourn.rl
local rl = {}

--- Each function takes the rule first, on which it finds `rng` and may keep what it must remember.
---@class rl.Rule.options
---@field spaces table The env's `spaces`.
---@field act? fun(rule: rl.Rule, observation: Tensor, info: envs.Info): any Returns an action for each row.
---@field probabilities? fun(rule: rl.Rule, observation: Tensor, info: envs.Info): any In place of `act`, for a rule
--- that draws its actions.
---@field reset? fun(rule: rl.Rule) Forgets what it remembers.
---@field rng? Seed The stream that it draws from. Default: 1.

--- A classical rule, with the same methods as `rl.Policy`.
---@class rl.Rule
---@field rng Stream The stream that it draws from.
---@field package options table
---@field [string] any Whatever its functions keep on it.
---@overload fun(options: rl.Rule.options): rl.Rule
local Rule = class.define "rl.Rule"
rl.Rule = Rule

---@package
function Rule:init(given)
  self.options = resolve("rl.Rule", given)
  if not (self.options.act or self.options.probabilities) then
    fail("rl.Rule: give the function act or probabilities")
  end
  self:reset(from_seed(self.options.rng))
end

--- An action for each row.
---@param observation Tensor
---@param info? envs.Info
---@return Tensor actions
function Rule:act(observation, info)
  local options = self.options
  if not options.act then
    return native.sample(self:probabilities(observation, info), options.spaces.groups, self.rng)
  end
  -- Not int64, which would turn a faulty 1.5 into a legal action.
  return tensor.as_tensor(options.act(self, observation, info or {}), "float64")
end

--- The chance with which `act` would take each action.
---@param observation Tensor
---@param info? envs.Info
---@return Tensor
function Rule:probabilities(observation, info)
  local options = self.options
  if options.probabilities then return tensor.as_tensor(options.probabilities(self, observation, info or {})) end
  if options.spaces.low then fail("probabilities: real actions have none") end
  return policies.certainty(self:act(observation, info), options.spaces.groups or options.spaces.actions)
end

--- Has it forget what it remembers, and draw from `rng` if that is given.
---@param rng? Stream
---@param _? any the env that it is about to play
function Rule:reset(rng, _)
  self.rng = rng or self.rng
  if self.options.reset then self.options.reset(self) end
end

--- A policy that draws uniformly among the legal actions, or between the bounds.
---@param spaces envs.Spaces
---@param rng? Seed
---@return rl.Rule
function rl.random_policy(spaces, rng)
  types.check(types.check(spaces, "table", "the spaces").actions, "Count", "the spaces' field actions")
  local function between_bounds(rule, observation)
    local low = tensor.new(spaces.low, "float64")
    return low + (tensor.new(spaces.high, "float64") - low) * rule.rng:uniform({ #observation, #low }, "float64")
  end
  local function uniform(_, observation, info)
    return native.log_softmax(tensor.zeros { #observation, spaces.actions }, info.mask, spaces.groups):exp()
  end
  local rule = Rule {
    spaces = spaces,
    rng = rng,
    [spaces.low and "act" or "probabilities"] = spaces.low and between_bounds or uniform,
  }
  rule.is_uniform = true -- which spares a solver the search for a memory
  return rule
end

--- `rl.EpsilonGreedy(policy, spaces, rng)` explores: with the chance `epsilon`, a row takes a random legal action.
---@class rl.EpsilonGreedy
---@field epsilon number The chance of a random action. It starts at 1.
---@field policy rl.Policy What acts otherwise.
---@field package random rl.Rule
---@overload fun(policy: rl.Policy, spaces: envs.Spaces, rng: Seed): rl.EpsilonGreedy
local EpsilonGreedy = class.define "rl.EpsilonGreedy"
rl.EpsilonGreedy = EpsilonGreedy

---@package
function EpsilonGreedy:init(policy, spaces, rng)
  self.policy = checks.policy(policy, "rl.EpsilonGreedy")
  self.random, self.epsilon = rl.random_policy(spaces, rng), 1
end

--- An action for each row: the policy's, or with the chance `epsilon` a random one.
---@param observation Tensor
---@param info? envs.Info
---@return Tensor actions
function EpsilonGreedy:act(observation, info)
  local chosen = self.policy:act(observation, info)
  local explores = self.random.rng:bernoulli(self.epsilon, { #chosen, chosen:dim() > 1 and 1 or nil })
  return tensor.where(explores, self.random:act(observation, info), chosen)
end

--- The chance with which `act` would take each action.
---@param observation Tensor
---@param info? envs.Info
---@return Tensor
function EpsilonGreedy:probabilities(observation, info)
  return self.policy:probabilities(observation, info) * (1 - self.epsilon)
    + self.random:probabilities(observation, info) * self.epsilon
end

--- Resets the policy, and draws from `rng` if that is given.
---@param rng? Stream
function EpsilonGreedy:reset(rng)
  self.policy:reset(rng and rng:split("policy"))
  self.random:reset(rng)
end

return rl
