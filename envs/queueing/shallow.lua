--- The approximators with one hidden layer, in the form in which the simulator runs them by itself.
---
--- They are plain modules, and are recognised by their structure. Any other module works too, at a lower speed.
local approximators = require "sojourn.envs.queueing.approximators"
local attempt = require "sojourn.core.attempt"
local nn = require "sojourn.nn"
local rl = require "sojourn.rl"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"

--- What `envs/queueing/shallow.h` describes.
---@class queueing.Shallow
---@field first Tensor [2 × classes + 1, hidden + outputs]
---@field second Tensor [outputs, hidden]
---@field choice? "softmax"|"proportional"|"greedy"|"nonpreemptive"|"oldest"

local shallow = {}

local MAX_WIDTH = 512

--- Whether a module is what `build` makes with one hidden layer as wide as the tensor `bias`.
---@param module nn.Module
---@param bias string
---@param build fun(hidden: integer[]): nn.Module
---@return boolean
local function is_built_by(module, bias, build)
  local found = module:state_dict()[bias]
  if not found or found:numel() > MAX_WIDTH then return false end
  local described, description = attempt(module.describe, module)
  return described and tables.equal(description, build({ found:numel() }):describe())
end

--- The verdicts of `is_built_by`, which is too slow to ask at every rollout.
---@type table<nn.Module, string|false>
local kinds = setmetatable({}, { __mode = "k" })

---@param network queueing.Network
---@param module nn.Module
---@return "critic"|"softmax"|"proportional"|false
local function kind_of(network, module)
  if kinds[module] == nil then
    local function actor(hidden) return approximators.actor(network, hidden, 1) end
    local function with_prior(hidden) return approximators.around_proportional(network, actor(hidden)) end
    kinds[module] = is_built_by(module, "2.0.bias", actor) and "softmax"
      or is_built_by(module, "0.2.0.bias", with_prior) and "proportional"
      or is_built_by(module, "2.0.0.bias", function(hidden) return approximators.critic(network, hidden, 1) end)
        and "critic"
  end
  return kinds[module] --[[@as "critic"|"softmax"|"proportional"|false]]
end

--- Takes the normalizer into the first layer.
---@param normalizer rl.Normalizer
---@param layers nn.MLP
---@param linear? nn.Linear
---@return queueing.Shallow
local function fold(normalizer, layers, linear)
  local inner, outer = layers.layers[1], layers.layers[2]
  local direct = linear and linear.weight or tensor.zeros { #outer.weight, #normalizer.scale }
  local weights = tensor.cat { inner.weight, direct } * normalizer.scale
  local biases = tensor.cat { inner.bias, outer.bias + (linear and linear.bias or 0) }
    - weights:matmul(normalizer.shift)
  return { first = tensor.cat { weights:transpose(), biases:unsqueeze(1) }, second = outer.weight:detach() }
end

--- A policy's present weights for the simulator, if it is of this form.
---@param network queueing.Network
---@param policy any
---@return queueing.Shallow?
function shallow.of_policy(network, policy)
  if policy.shallow then return policy.shallow end
  local plain = getmetatable(policy) == rl.Policy and not policy.normalizer and not policy.greedy
  local kind = plain and kind_of(network, policy.network)
  if kind ~= "softmax" and kind ~= "proportional" then return nil end
  local parts = (kind == "proportional" and policy.network.options[1] or policy.network).options
  return tables.merge(tensor.no_grad(fold, parts[2], parts[3]), { choice = kind })
end

--- The same for a value function.
---@param network queueing.Network
---@param module any
---@return queueing.Shallow?
function shallow.of_critic(network, module)
  if getmetatable(module) ~= nn.Sequential or kind_of(network, module) ~= "critic" then return nil end
  return tensor.no_grad(fold, module.options[2], table.unpack(module.options[3].options))
end

return shallow
