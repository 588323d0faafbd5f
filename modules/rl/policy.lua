--- Policies that are networks.
local c_actions = require "sojourn.rl.c_actions"
local fail = require "sojourn.core.fail"
local from_seed = require "sojourn.random.from_seed"
local native = require "sojourn.nn.native"
local nn = require "sojourn.nn"
local tensor = require "sojourn.tensor"
local text = require "sojourn.core.text"
local types = require "sojourn.core.types"

local resolve = require("sojourn.core.options").checker(...)

---@class sojourn.rl
local rl = {}

--- What a policy keeps of an env's spaces.
---@class rl.Policy.spaces.options
---@nodoc
---@field groups? Count[]
---@field low? number[]
---@field high? number[]

---@class rl.Policy.options
---@field network nn.Module From an observation to a logit or a value for each action, or to the mean of real actions
--- on a scale on which their bounds are ±1.
---@field rng Seed Draws the actions.
---@field spaces? table The env's `spaces`. They are needed for groups and for real actions.
---@field normalizer? nn.Module Comes before the network.
---@field greedy? boolean Whether it takes the likeliest action, and draws none. Default: false.
---@field log_std? number The logarithm of the standard deviation of real actions at the start, on that same scale.
--- Default: 0.
---@field deviation? "constant"|"state" With `state`, the network gives the means of real actions and then what is added
--- to each `log_std`, which is kept from -20 to 2. Otherwise `log_std` is a parameter. Default: "constant".
---@field squashed? boolean Whether real actions go through a tanh, and so never pass their bounds. Default: false.

--- Every policy, learned or classical, has `act`, `probabilities` and `reset`. This one is also a module, so a
--- checkpoint can describe it as data.
---@class rl.Policy: nn.Module
---@field network nn.Module Turns an observation into logits, values or means.
---@field normalizer? nn.Module Comes before the network.
---@field log_std? Tensor The logarithm of the standard deviation of real actions, if that is a parameter.
---@field greedy boolean Whether it takes the likeliest action. It may be changed at any time.
---@field state? table The network's memory.
---@field rng Stream The stream that it draws from.
---@field emit_c_actions fun(self, program: nn.Program, output: nn.Array): table Writes `act` in C: see
--- docs/extending.md.
---@field package groups? Tensor
---@field bounds? { center: Tensor, reach: Tensor } The bounds of real actions.
---@field advise? fun(self, observation: Operand, info?: envs.Info): Tensor What a subclass adds to the output.
---@field advice? Tensor What that gave at the last step.
---@overload fun(options: rl.Policy.options): rl.Policy
local Policy = nn.define "rl.Policy"
rl.Policy = Policy

---@protected
function Policy:init(given)
  local options = resolve("rl.Policy", given)
  local spaces = options.spaces or {}
  spaces =
    resolve("rl.Policy.spaces", { groups = spaces.groups, low = spaces.low, high = spaces.high }, "rl.Policy: spaces")
  if #(spaces.low or {}) ~= #(spaces.high or {}) then
    fail(
      "rl.Policy: spaces: low and high must be equally long, got %s and %s",
      text.show(spaces.low),
      text.show(spaces.high)
    )
  end
  options.spaces = spaces
  self.options, self.greedy, self.rng = options, options.greedy, from_seed(options.rng)
  self.normalizer = options.normalizer
  self.network = options.network
  rawset(self, "groups", spaces.groups and tensor.new(spaces.groups, "int64"))
  if spaces.low then
    local low, high = tensor.new(spaces.low), tensor.new(spaces.high)
    rawset(self, "bounds", { center = (low + high) / 2, reach = (high - low) / 2 })
    if options.deviation == "constant" then self.log_std = tensor.full(#low, options.log_std):requires_grad_() end
  elseif options.squashed or options.deviation == "state" then
    fail("rl.Policy: squashed and deviation are for real actions, whose bounds come from the option spaces")
  end
end

---@nodoc
function Policy:forward(observation, state, episode_start)
  return self.network:forward(
    self.normalizer and self.normalizer:forward(observation) or observation,
    state,
    episode_start
  )
end

---@protected
function Policy:emit_c(program, observation)
  return program:emit(self.network, self.normalizer and program:emit(self.normalizer, observation) or observation)
end

Policy.emit_c_actions = c_actions.emit

---@param policy rl.Policy with real actions
---@param output Tensor
---@return Tensor mean
---@return Tensor log_std
local function moments_of(policy, output)
  if policy.log_std then return output, policy.log_std end
  local count = #policy.bounds.center
  if types.check(output, "Tensor", "the network's output"):size(-1) ~= 2 * count then
    fail("with deviation=state the network must give %d numbers, got shape %s", 2 * count, text.show(output.shape))
  end
  local log_std = output:narrow(-1, count + 1, count)
  if policy.options.log_std ~= 0 then log_std = log_std + policy.options.log_std end
  return output:narrow(-1, 1, count), log_std:clamp(c_actions.LEAST_LOG_STD, c_actions.MOST_LOG_STD)
end

--- The distribution that an output of the network stands for.
---@param output Tensor
---@param mask? Tensor
---@return nn.Categorical|nn.Gaussian|nn.SquashedGaussian
function Policy:distribution(output, mask)
  local bounds = self.bounds
  if not bounds then return nn.Categorical(output, mask, self.groups) end
  local mean, log_std = moments_of(self, output)
  if self.options.squashed then return nn.SquashedGaussian(mean, log_std, bounds.center, bounds.reach) end
  return nn.Gaussian(mean * bounds.reach + bounds.center, log_std + bounds.reach:log())
end

--- The distribution of real actions on a scale on which their bounds are ±1, where an entropy does not depend on their
--- units.
---@param output Tensor
---@return nn.Gaussian|nn.SquashedGaussian
function Policy:unit_distribution(output)
  if not self.bounds then fail("unit_distribution: it is for real actions") end
  return (self.options.squashed and nn.SquashedGaussian or nn.Gaussian)(moments_of(self, output))
end

---@param policy rl.Policy
---@param observation Operand
---@param info? envs.Info
---@return Tensor output
---@return table? state
local function consider(policy, observation, info)
  local output, state = tensor.no_grad(policy.forward, policy, observation, policy.state, info and info.episode_start)
  if not policy.advise then return output, state end
  policy.advice = policy:advise(observation, info)
  return output + policy.advice, state
end

--- An action for each row. It moves the memory on, and clears it where `info.episode_start` says.
---@param observation Operand
---@param info? envs.Info
---@return Tensor actions
---@return Tensor output of the network
function Policy:act(observation, info)
  local output, state = consider(self, observation, info)
  self.state = state
  if self.distribution == Policy.distribution and not self.bounds then -- the same as below, in one call
    return native.choose(output, info and info.mask, self.groups, not self.greedy and self.rng or nil), output
  end
  local distribution = tensor.no_grad(self.distribution, self, output, info and info.mask)
  return self.greedy and distribution:mode() or distribution:sample(self.rng), output
end

--- The chance with which `act` would take each action. The memory stays as it is.
---@param observation Operand
---@param info? envs.Info
---@return Tensor
function Policy:probabilities(observation, info)
  if self.bounds then fail("probabilities: real actions have none; use distribution(policy(observation))") end
  local choice = self:distribution(consider(self, observation, info), info and info.mask) --[[@as nn.Categorical]]
  local probabilities = choice:probabilities()
  if not self.greedy then return probabilities end
  return rl.certainty(native.mode(probabilities, self.groups), self.options.spaces.groups or probabilities:size(-1))
end

--- Clears the memory.
---@param rng? Stream to draw from, from now on
---@param _? any the env that it is about to play, which a subclass may need
function Policy:reset(rng, _)
  self.state, self.rng = nil, rng or self.rng
end

--- Probabilities that are 1 for the given actions and 0 for all others.
---@param actions Operand
---@param choices integer|integer[] their number, or the size of each group
---@return Tensor
function rl.certainty(actions, choices)
  actions = tensor.as_tensor(actions, "int64")
  if type(choices) ~= "table" then return tensor.one_hot(actions, choices) end
  if actions:dim() == 0 or actions:size(-1) ~= #choices then
    fail("expected an action for each of %d groups, got shape %s", #choices, text.show(actions.shape))
  end
  local parts = {}
  for group, size in ipairs(choices) do
    parts[group] = actions:narrow(-1, group, 1):eq(tensor.range(1, size))
  end
  return tensor.cat(parts, -1):to("float32")
end

return rl
