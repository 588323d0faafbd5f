--- The optimizers.
local attempt = require "sojourn.core.attempt"
local class = require "sojourn.core.class"
local fail = require "sojourn.core.fail"
local native = require "sojourn.optim.native"
local nn = require "sojourn.nn"
local ranks = require "sojourn.parallel.ranks.native"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"
local text = require "sojourn.core.text"

local resolve = require("sojourn.core.options").checker(...)

---@class sojourn.optim
local optim = {}

--- Each parameter once, from a module, a tensor or a list of those.
---@param source any
---@param place string
---@return Tensor[] parameters
---@return table<integer, string> names of those that belong to a module
local function parameters_of(source, place)
  local found, names, seen = {}, {}, {}
  local function add(item, name)
    if class.is_instance(item, nn.Module) then
      local parameters, own_names = item:parameters()
      for index, parameter in ipairs(parameters) do
        add(parameter, ("%s of %s"):format(own_names[index], getmetatable(item).__name))
      end
      return
    end
    if tables.is_list(item) then
      return tables.map(item, function(each) add(each) end)
    end
    if not (tensor.is_tensor(item) and item.requires_grad and item.is_leaf) then
      fail("%s: the parameters must be modules, or tensors that require a gradient, got %s", place, text.show(item))
    end
    if not seen[item] then
      found[#found + 1], seen[item] = item, true
      names[#found] = name
    end
  end
  add(source)
  return found, names
end

--- Passes on the result of an `attempt` at the core, which knows a parameter by its number alone.
---@param place string
---@param names? table<integer, string>
---@param succeeded boolean
---@param result any
---@return any
local function naming_parameters(place, names, succeeded, result)
  if succeeded then return result end
  local problem = result:gsub("^[%w_]+: ", ""):gsub("parameter (%d+)", function(number)
    local name = names and names[tonumber(number)]
    return name and ("parameter %s (%s)"):format(number, name)
  end)
  if problem:find("gradient .* is not finite$") then
    problem = problem .. "; look for a NaN or an infinity in the loss and its inputs, or try a lower lr"
  end
  return fail("%s: %s", place, problem)
end

--- Scales the gradients so that their joint length is at most `max_norm`.
---@param parameters nn.Module|Tensor[]
---@param max_norm Limit
---@return number norm before the scaling
function optim.clip_grad_norm(parameters, max_norm)
  local listed, names = parameters_of(parameters, "optim.clip_grad_norm")
  return naming_parameters("clip_grad_norm", names, attempt(native.clip_grad_norm, listed, max_norm))
end

---@class optim.Optimizer.options
---@field parameters table A module, or a list of modules and tensors.
---@field lr? NonNegative The learning rate. Default: 1e-3.
---@field weight_decay? NonNegative How strongly the parameters are pulled towards 0. Default: 0.
---@field max_grad_norm? Limit Clips the gradients to this joint length before each step.
---@field across_ranks? boolean Whether each step first averages the gradients over the MPI ranks. Default: false.

--- Set `optimizer.lr` at any time to change the rate.
---@class optim.Optimizer
---@field lr number The learning rate.
---@field parameters Tensor[] The tensors that it updates.
---@field package names? table<integer, string>
---@field package max_grad_norm? number
---@field package across_ranks boolean
---@field package settings table
local Optimizer = class.define "optim.Optimizer"

--- Defines an optimizer by what it tells the core.
---@param name string
---@param schema string
---@param settings_of fun(options: table): table
---@return any
local function define(name, schema, settings_of)
  local defined = class.define(name, Optimizer)
  function defined:init(given)
    local options = resolve(schema, given, name)
    local unused =
      { eps = 0, root_eps = 0, first_decay = 0, second_decay = 0, shrinkage = 0, penalty = options.weight_decay }
    local function zeros_like(parameter) return tensor.zeros(parameter.shape, parameter.dtype) end
    self.lr, self.max_grad_norm, self.across_ranks = options.lr, options.max_grad_norm, options.across_ranks
    self.settings = tables.merge(unused, settings_of(options))
    self.parameters, self.names = parameters_of(options.parameters, name)
    if #self.parameters == 0 then fail("%s: there are no parameters to optimize", name) end
    self.first_moments = tables.map(self.parameters, zeros_like)
    self.second_moments = tables.map(self.parameters, zeros_like)
    for _, moment in ipairs(self.second_moments) do
      moment:fill_(options.initial_mean_square or 0)
    end
    self.steps = tensor.zeros(#self.parameters, "int64")
  end
  return defined
end

--- Clears the gradients of its parameters.
function Optimizer:zero_grad() native.zero_grad(self.parameters) end

---@param optimizer optim.Optimizer
---@return number? norm
local function update(optimizer)
  local norm = optimizer.max_grad_norm and native.clip_grad_norm(optimizer.parameters, optimizer.max_grad_norm)
  native.step(optimizer, optimizer.settings)
  return norm
end

--- Updates each parameter that has a gradient.
---@return number? norm of the gradients before clipping, if they are clipped
function Optimizer:step()
  if self.across_ranks then ranks.average_gradients(self.parameters) end
  return naming_parameters("step", self.names, attempt(update, self))
end

--- Takes one step down a loss: it calls `zero_grad`, `loss:backward()` and `step`.
---@param loss Tensor
---@return number? norm as `step` returns it
function Optimizer:minimize(loss)
  if not tensor.is_tensor(loss) then fail("minimize: the loss must be a tensor, got %s", text.show(loss)) end
  self:zero_grad()
  loss:backward()
  return self:step()
end

---@package
function Optimizer:__tostring()
  return ("%s of %d tensors, lr %s"):format(getmetatable(self).__name, #self.parameters, text.rounded(self.lr))
end

---@class optim.SGD.options: optim.Optimizer.options
---@field momentum? Fraction The share of the last step that is added to the next. Default: 0.

--- Stochastic gradient descent, with momentum if that is asked for.
---@class optim.SGD: optim.Optimizer
---@overload fun(options: optim.SGD.options): optim.SGD
optim.SGD = define(
  "optim.SGD",
  "optim.SGD",
  function(options) return { rule = "sgd", first_decay = options.momentum } end
)

---@class optim.RMSProp.options: optim.SGD.options
---@field lr? NonNegative The learning rate. Default: 1e-2.
---@field alpha? Fraction The decay of the mean square. Default: 0.99.
---@field eps? Positive What is added to the divisor, so that it is never 0. Default: 1e-8.
---@field eps_in_root? boolean Adds `eps` to the mean square and not to its root, as A3C does. Default: false.
---@field initial_mean_square? NonNegative The value at which the mean square starts. Default: 0.

--- Gradient descent in which each step is divided by the running root mean square of the gradients.
---@class optim.RMSProp: optim.Optimizer
---@overload fun(options: optim.RMSProp.options): optim.RMSProp
optim.RMSProp = define("optim.RMSProp", "optim.RMSProp", function(options)
  local eps = options.eps_in_root and "root_eps" or "eps"
  return { rule = "rmsprop", first_decay = options.momentum, second_decay = options.alpha, [eps] = options.eps }
end)

---@class optim.Adam.options: optim.Optimizer.options
---@field betas? Fraction[] The decays of the two moments. Default: { 0.9, 0.999 }.
---@field eps? Positive What is added to the divisor, so that it is never 0. Default: 1e-8.

---@param options table
---@return table
local function adam_settings(options)
  local betas = options.betas
  if #betas ~= 2 or math.max(betas[1], betas[2]) == 1 then
    fail("betas must be two numbers below 1, got %s", text.show(betas))
  end
  return { rule = "adam", first_decay = betas[1], second_decay = betas[2], eps = options.eps }
end

--- The Adam optimizer (Kingma and Ba, 2015).
---@class optim.Adam: optim.Optimizer
---@overload fun(options: optim.Adam.options): optim.Adam
optim.Adam = define("optim.Adam", "optim.Adam", adam_settings)

---@class optim.AdamW.options: optim.Adam.options
---@field weight_decay? NonNegative How strongly the parameters are pulled towards 0. Default: 0.01.

--- Adam with the decay applied to the weights, not the gradient (Loshchilov and Hutter, 2019).
---@class optim.AdamW: optim.Optimizer
---@overload fun(options: optim.AdamW.options): optim.AdamW
optim.AdamW = define(
  "optim.AdamW",
  "optim.AdamW",
  function(options) return tables.merge(adam_settings(options), { penalty = 0, shrinkage = options.weight_decay }) end
)

return optim
