--- A stream that branches where a real one draws. Code is run under it again and again, once for each outcome.
local fail = require "sojourn.core.fail"
local random = require "sojourn.random"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"
local unknowns = require "sojourn.mdp.envs.unknowns"
local user_position = require "sojourn.core.position"

--- A path that is less likely than this branches no more, and goes on by real draws. That ends every loop.
local NEGLIGIBLE = 1e-14

--- Values in a tail with less than this share of the likeliest one's chance are counted as the last one before them.
local TAIL = 1e-11

local MOST_VALUES = 2e6

--- Finding the user's line is slow, so only the first continuous draws note theirs.
local TRACED_DRAWS = 2000

---@alias mdp.Fork { values: any[], chances: number[] }

---@param count number
local function check_count(count)
  if count > MOST_VALUES then fail("this draw has more than %d outcomes", MOST_VALUES) end
end

--- The values with a weight above 0, and their shares.
---@param weights number[]
---@param value_at fun(position: integer): any
---@return mdp.Fork
local function fork_of(weights, value_at)
  local values, chances, total = {}, {}, 0
  for _, weight in ipairs(weights) do
    total = total + weight
  end
  for position, weight in ipairs(weights) do
    if weight > 0 then
      values[#values + 1], chances[#chances + 1] = value_at(position), weight / total
    end
  end
  return { values = values, chances = chances }
end

--- A distribution on the whole numbers from `least`, from the ratio of the chance of `count + 1` to that of `count`.
---@param least integer
---@param likeliest number
---@param ratio fun(count: integer): number
---@return mdp.Fork
local function counts(least, likeliest, ratio)
  local mode = math.floor(likeliest)
  local function side(step)
    local weights, weight, count = { [0] = 1 }, 1, mode
    while count + step >= least and weight > 1e-6 * TAIL do
      weight = step > 0 and weight * ratio(count) or weight / ratio(count - 1)
      count = count + step
      weights[weight > TAIL and #weights + 1 or #weights] = weight + (weight > TAIL and 0 or weights[#weights])
      check_count(#weights)
    end
    return weights
  end
  local below, above, weights = side(-1), side(1), {}
  for distance = #below, 1, -1 do
    weights[#weights + 1] = below[distance]
  end
  weights = tables.join(weights, { below[0] + above[0] - 1 }, above)
  return fork_of(weights, function(position) return mode - #below + position - 1 end)
end

--- The outcomes of each discrete distribution, for parameters that a real stream has accepted.
---@type table<string, fun(first: any, second: any): mdp.Fork>
local FORKS = {}

function FORKS.bernoulli(chance)
  return fork_of({ 1 - chance, chance }, function(position) return position == 2 end)
end

function FORKS.choice(weights)
  if tensor.is_tensor(weights) then weights = weights:totable() end
  return fork_of(weights, math.floor)
end

function FORKS.integer(low, high)
  low, high = math.floor(high and low or 1), math.floor(high or low)
  check_count(high + 1.0 - low)
  return fork_of(tensor.ones(high - low + 1):totable(), function(position) return low + position - 1 end)
end

function FORKS.poisson(mean)
  return counts(0, mean, function(count) return mean / (count + 1) end)
end

function FORKS.geometric(chance)
  return counts(1, 1, function() return 1 - chance end)
end

function FORKS.binomial(trials, chance)
  if chance == 1 then return { values = { math.floor(trials) }, chances = { 1 } } end
  return counts(
    0,
    (trials + 1) * chance,
    function(count) return (trials - count) / (count + 1) * chance / (1 - chance) end
  )
end

--- Each continuous distribution as a variable, an offset and a scale.
---@type table<string, fun(first: any, second: any): mdp.Variable, number, number>
local VARIABLES = {}

function VARIABLES.uniform(low, high)
  low, high = low or 0, high or 1
  return { kind = "uniform", low = 0, high = 1 }, low, high - low
end

function VARIABLES.exponential(rate) return unknowns.exponential(), 0, 1 / (rate or 1) end

function VARIABLES.normal(mean)
  local noise = { kind = "normal", low = -math.huge, high = math.huge, mean = 0 }
  return noise, mean or 0, 1
end

function VARIABLES.gumbel()
  return { kind = "gumbel", low = -math.huge, high = math.huge, mean = 0.5772156649015329 }, 0, 1
end

function VARIABLES.pareto(tail, scale)
  local mean = tail > 1 and (scale or 1) * tail / (tail - 1) or math.huge
  return { kind = "pareto", low = scale or 1, high = math.huge, mean = mean }, 0, 1
end

function VARIABLES.lognormal(mean, std)
  return { kind = "lognormal", low = 0, high = math.huge, mean = math.exp((mean or 0) + (std or 1) ^ 2 / 2) }, 0, 1
end

function VARIABLES.gamma(shape, scale)
  return { kind = "gamma", low = 0, high = math.huge, mean = shape * (scale or 1) }, 0, 1
end

--- Draws for a tensor, one at a time. The arguments are the parameters, the shape and perhaps a dtype.
---@return Tensor
local function draw_tensor(stream, name, ...)
  local model, parameters, draws = random.new(1), {}, {}
  model = model[name](model, ...)
  for _, argument in ipairs { ... } do
    if type(argument) == "table" then break end
    parameters[#parameters + 1] = argument
  end
  for index = 1, model:numel() do
    draws[index] = stream[name](stream, table.unpack(parameters))
  end
  return tensor.new(draws, model.dtype):reshape(model.shape)
end

---@class mdp.Luck
---@field stream table Has the methods of a `Stream`.
---@field streams table Stands for an env's named streams, which are all independent, and so all the same one.
---@field sampler Stream
---@field may_split? boolean A child is the same each time that it is split off, so only `reset` may do that.
---@field flip fun(chance: number): boolean
---@field start fun() Goes to the first outcome.
---@field finish fun(): number, integer, boolean The chance and the number of draws of the outcome that has just been
--- played, and whether there is another, to which it goes.

---@return mdp.Luck
return function()
  local sampler, stream = random.new(1, "luck"), setmetatable({}, { __name = "stream" })
  local luck =
    { stream = stream, sampler = sampler, streams = setmetatable({}, { __index = function() return stream end }) }
  local forks, taken, depth, chance, traced = {}, {}, 0, 1, 0

  for name, tabulate in pairs(FORKS) do
    local draw, last_first, last_second, last_fork = sampler[name], nil, nil, nil
    stream[name] = function(_, first, second, third, fourth)
      if unknowns.is_unknown(first) or unknowns.is_unknown(second) then
        fail("a continuous draw is a parameter of %s", name)
      elseif type(second) == "table" or third then
        return draw_tensor(stream, name, first, second, third, fourth)
      end
      local fork = forks[depth + 1] ---@type any
      if not fork then
        local sample = draw(sampler, first, second) -- which checks the arguments
        if chance < NEGLIGIBLE then return sample end
        if name == "choice" or first ~= last_first or second ~= last_second then
          last_first, last_second, last_fork = first, second, tabulate(first, second)
        end
        fork, forks[depth + 1], taken[depth + 1] = last_fork, last_fork, 1
      end
      depth = depth + 1
      chance = chance * fork.chances[taken[depth]]
      return fork.values[taken[depth]]
    end
  end

  for name, describe in pairs(VARIABLES) do
    stream[name] = function(_, first, second, third)
      if type(first) == "table" or type(second) == "table" or third then
        fail("continuous draws can be listed only one at a time, and with plain numbers as their parameters")
      end
      local variable, offset, scale = describe(first, second)
      local sample = sampler[name](sampler, first, second)
      if variable.mean then variable.sample = sample - offset end
      if traced < TRACED_DRAWS then
        variable.position, traced = user_position(), traced + 1
      end
      return scale == 0 and offset or unknowns.new(luck, variable, offset, scale)
    end
  end

  function stream.empirical(_, values, shape)
    if shape then fail("empirical draws can be listed only one at a time") end
    return values[stream:integer(#values)]
  end

  for _, name in ipairs { "weibull", "triangular" } do
    stream[name] = function() fail("a continuous draw (%s) cannot be listed", name) end
  end

  function stream.permutation(_, count)
    local items = sampler:permutation(count):sort():totable()
    for last = #items, 2, -1 do
      local other = stream:integer(last)
      items[last], items[other] = items[other], items[last]
    end
    return tensor.new(items, "int64")
  end

  function stream.split()
    if not luck.may_split then
      fail("a stream that is split within an episode cannot be listed; use self:stream(name)")
    end
    return stream
  end

  for _, name in ipairs { "clone", "get_state", "set_state" } do
    stream[name] = function() fail("the draws of a stream cannot be listed after %s", name) end
  end

  function luck.flip(probability) return stream:bernoulli(probability) end

  function luck.start()
    forks, depth, chance = {}, 0, 1
  end

  function luck.finish()
    if forks[depth + 1] then
      fail("the same draws led to different steps, so something outside self and its streams decides")
    end
    local finished, draws = chance, depth
    while depth > 0 and taken[depth] == #forks[depth].chances do
      forks[depth], depth = nil, depth - 1
    end
    local goes_on = depth > 0
    if goes_on then taken[depth] = taken[depth] + 1 end
    depth, chance = 0, 1
    return finished, draws, goes_on
  end

  return luck
end
