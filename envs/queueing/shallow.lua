--- The fast path of a module: its weights in the form that the simulator runs by itself (shallow.h).
local nn = require "sojourn.nn"
local remarks = require "sojourn.core.remarks"
local rl = require "sojourn.rl"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"
local types = require "sojourn.core.types"

--- A function with at most one hidden layer, whose inputs are each count x and then each ln(1 + x). The inputs and a
--- closing 1, times `first`, give the sums of the hidden units and then a term of each output. `second` times the
--- ReLUs of the hidden units' sums gives the other term.
---@public
---@class queueing.Shallow
---@field first Tensor Its shape is [2 × classes + 1, hidden + outputs].
---@field second Tensor Its shape is [outputs, hidden].
---@field squared? boolean Whether the ReLUs are squared.
---@field choice? string How a classical rule picks, if not by drawing from the outputs.
---@field per_job? boolean Whether each activity's output also gets the ln x of the class that it serves.

local shallow = {}

local MAX_WIDTH = 512

--- A normalizer with this clip never clips.
shallow.NO_CLIP = 1e30

--- Each count x, and then each ln(1 + x).
---@return nn.Module
function shallow.features() return nn.Concat { nn.Activation { name = "none" }, nn.Activation { name = "log1p" } } end

--- For each activity, the ln x of the class that it serves.
---@param network queueing.Network
---@return nn.Module
function shallow.log_jobs(network)
  local served = nn.Select { columns = tables.pluck(network.activities, "class") }
  return nn.Sequential { served, nn.Activation { name = "log" } }
end

--- Whether a module is made as `model` is, which has no weights.
---@param module any
---@param model any
---@return boolean
local function is_like(module, model)
  if getmetatable(module) ~= getmetatable(model) or #module.options ~= #model.options then return false end
  for index, part in ipairs(model.options) do
    if not is_like(module.options[index], part) then return false end
  end
  return #model.options > 0 or tables.equal(module.options, model.options)
end

--- The modules that an input passes through in turn, however they are nested.
---@param module any
---@return any[]
local function stages_of(module)
  if getmetatable(module) ~= nn.Sequential then return { module } end
  return tables.join(table.unpack(tables.map(module.options, stages_of)))
end

--- The two terms of a module that is a sum of two.
---@param module any
---@return any
---@return any
local function terms_of(module)
  if getmetatable(module) == nn.Sum and #module.options == 2 then return module.options[1], module.options[2] end
  return module, nil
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
  return {
    first = tensor.cat { weights:transpose(), biases:unsqueeze(1) },
    second = outer.weight:detach(),
    squared = layers.options.activation == "squared_relu",
  }
end

--- See `queueing.shallow`.
---@param network queueing.Network
---@param module any
---@return queueing.Shallow?
---@return string? reason
function shallow.of_module(network, module)
  if module.shallow then
    return types.check(tensor.no_grad(module.shallow, module, network), "table", "what shallow() returns")
  end
  local stages = stages_of(module)
  if #stages == 1 and stages[1] ~= module then return shallow.of_module(network, stages[1]) end
  local logits, added = terms_of(module)
  if added and is_like(added, shallow.log_jobs(network)) then
    local form, reason = shallow.of_module(network, logits)
    if form and form.per_job then return nil, "it adds ln x twice" end
    return form and tables.merge(form, { per_job = true }), reason
  end

  local features, normalizer, layers, linear = stages[1], stages[2], terms_of(stages[3])
  if #stages ~= 3 or not is_like(features, shallow.features()) or getmetatable(normalizer) ~= rl.Normalizer then
    return nil, "it is not made as queueing.actor and queueing.critic are, and has no method shallow"
  end
  if normalizer.options.clip < shallow.NO_CLIP then return nil, "it clips its inputs" end
  if getmetatable(layers) ~= nn.MLP or linear and getmetatable(linear) ~= nn.Linear then
    return nil, "it ends in neither an nn.MLP nor the sum of one and an nn.Linear"
  end
  local options = layers.options
  if #options.hidden ~= 1 or options.hidden[1] > MAX_WIDTH then
    return nil, ("it does not have just one hidden layer, of at most %d units"):format(MAX_WIDTH)
  end
  local is_relu = options.activation == "relu" or options.activation == "squared_relu"
  if not is_relu or options.output_activation ~= "none" or not options.bias or options.dtype ~= "float32" then
    return nil, "its layers are not float32 with a bias, ReLU or squared ReLU units, and a linear output"
  end
  return tensor.no_grad(fold, normalizer, layers, linear)
end

--- The modules whose users have been told.
local remarked = setmetatable({}, { __mode = "k" })

--- Says that a module has left the fast path.
---@param module nn.Module
---@param role string
---@param reason? string
local function remark(module, role, reason)
  if remarked[module] then return end
  remarked[module] = true
  remarks.add("The %s runs outside the simulator, which is up to several times slower: %s.", role, reason)
end

--- What `Runs:play` takes for one of the network's rules, or for a policy if it can.
---@param network queueing.Network
---@param policy any
---@param by_decisions? any whether the runs hold their picks or count cycles, which `play` does not
---@return queueing.Shallow? # with the `choice` of play.h
function shallow.of_policy(network, policy, by_decisions)
  if not policy.network then return not by_decisions and policy.shallow or nil end
  local form, reason
  if by_decisions then
    reason = "runs with skip or cycles ask it about each new state"
  elseif getmetatable(policy) ~= rl.Policy or policy.normalizer then
    reason = "it is not a plain rl.Policy, with no normalizer of its own"
  else
    form, reason = shallow.of_module(network, policy.network)
  end
  if form then return tables.merge(form, { choice = policy.greedy and "greedy" or "softmax" }) end
  return remark(policy, "policy", reason)
end

--- The form of a value function, if it has one.
---@param network queueing.Network
---@param f nn.Module|function
---@return queueing.Shallow?
function shallow.of_critic(network, f)
  if type(f) ~= "table" then return nil end
  local form, reason = shallow.of_module(network, f)
  if form and not form.per_job then return form end
  return remark(f, "critic", reason or "it adds ln x")
end

return shallow
