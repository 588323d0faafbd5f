--- Twins are copies of an env that meet the same luck. What they have in common is no merit of any one's actions.
local fail = require "sojourn.core.fail"
local nn = require "sojourn.nn"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"
local text = require "sojourn.core.text"
local types = require "sojourn.core.types"

local resolve = require("sojourn.core.options").checker(...)

---@class sojourn.rl
local rl = {}

--- Adds to `sums` a curve's values at some rising times. It is linear between its points and constant beyond its
--- ends, and of points at one time the first counts (as in Decima: Mao and others, 2019).
---@param sums number[]
---@param times number[]
---@param curve { times: number[], values: number[], steps: integer }
local function add_interpolated(sums, times, curve)
  local next_point, previous, points, values = 1, 1, curve.times, curve.values
  for step, time in ipairs(times) do
    while next_point <= curve.steps and points[next_point] < time do
      previous = points[next_point] > points[previous] and next_point or previous
      next_point = next_point + 1
    end
    local value = values[previous]
    if next_point > 1 and next_point <= curve.steps then
      value = value + (time - points[previous]) / (points[next_point] - points[previous]) * (values[next_point] - value)
    end
    sums[step] = (sums[step] or 0) + value
  end
end

---@param values Tensor
---@param clocks Tensor
---@param options rl.twins.options
---@return Tensor sums
local function others_by_time(values, clocks, options)
  local each, agents = options.count, options.agents
  local curves = tables.map(clocks:transpose():totable(), function(times, row)
    local steps = options.episodes and options.episodes[(row - 1) // agents + 1].steps or #times
    return { times = times, values = values:select(2, row):totable(), steps = steps }
  end)
  local sums = tables.map(curves, function(curve, row)
    local own, first = {}, (row - 1) // (each * agents) * each * agents + (row - 1) % agents + 1
    for other = first, first + (each - 1) * agents, agents do
      if other ~= row then add_interpolated(own, curve.times, curves[other]) end
    end
    return own
  end)
  return tensor.new(sums, values.dtype):transpose()
end

---@class rl.twins.options
---@field count Count The copies in each set of twins, which are next to each other. At least 2.
---@field agents? Count The rows of a copy. Default: 1.
---@field durations? Tensor If given, twins are matched by time and not by the number of the step.
---@field episodes? envs.Episode[] For that, if each copy has played just one: where it ended.

--- For each step of each row, the mean value of its twins. Its own is left out, as that would shrink the gradient.
---@param values Tensor [steps, rows]
---@param given rl.twins.options
---@return Tensor
function rl.twins_mean(values, given)
  local options = resolve("rl.twins", given)
  local each, shape = options.count, types.check(values, "Tensor", "rl.twins_mean: the values").shape
  if each < 2 or #shape ~= 2 or shape[2] % (each * options.agents) ~= 0 then
    fail("rl.twins_mean: the rows of shape %s do not fall into sets of %d twins", text.show(shape), each)
  end
  local function in_sets(numbers) return numbers:reshape(#values, -1, each, options.agents) end
  if options.durations then
    local clocks = tensor.cat { tensor.zeros { 1, shape[2] }, options.durations:cumsum(1):narrow(1, 1, #values - 1) }
    local in_step = in_sets(clocks):eq(in_sets(clocks):narrow(3, 1, 1)):all():item()
    if options.episodes or not in_step then return others_by_time(values, clocks, options) / (each - 1) end
  end
  return ((in_sets(values):sum(3, true) - in_sets(values)) / (each - 1)):reshape(shape)
end

--- Advantages less the part of them that their twins' explain. Where twins have drifted apart that part is small, so
--- this adds no noise; and no twin depends on another's actions, so it adds no bias.
---@param advantages Tensor [steps, rows]
---@param given rl.twins.options
---@param active? Tensor the steps that count
---@return Tensor advantages
---@return number luck the share of their variance that went
function rl.remove_luck(advantages, given, active)
  local function mean(values) return nn.weighted_mean(values, active):item() end
  local own, theirs = advantages - mean(advantages), rl.twins_mean(advantages, given)
  theirs = theirs - mean(theirs)
  local covariance = mean(own * theirs)
  local weight = math.max(0, covariance / (mean(theirs:square()) + 1e-30))
  return own - theirs * weight, weight * covariance / (mean(own:square()) + 1e-30)
end

--- Advantages over their deviation within their set of twins, so that no one input with a heavy tail decides a step.
---@param advantages Tensor [steps, rows], 0 where a step does not count
---@param rows Count of a set
---@return Tensor
function rl.temper(advantages, rows)
  local sets = types.check(advantages, "Tensor", "rl.temper: the advantages"):reshape(#advantages, -1, rows)
  local variances = sets:square():mean(3, true):mean(1, true)
  local usual = variances:flatten():sort()[(variances:numel() + 1) // 2]
  return (sets / (variances + usual + 1e-30):sqrt()):reshape(advantages.shape)
end

return rl
