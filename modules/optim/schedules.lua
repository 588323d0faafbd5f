--- Schedules. They keep no state, so a resumed run finds them where it left them.
local fail = require "sojourn.core.fail"
local text = require "sojourn.core.text"
local types = require "sojourn.core.types"

local resolve = require("sojourn.core.options").checker(...)

---@alias optim.Schedule fun(step: number): number

---@class sojourn.optim
local optim = {}

--- A schedule is any function from a step, counted from 0, to a value. This one never changes.
---@param value number
---@return optim.Schedule
function optim.constant(value)
  types.check(value, "number", "optim.constant: the value")
  return function() return value end
end

---@class optim.linear.options
---@field from number The value at step 0.
---@field to? number The value from `steps` on. By default it stays at `from`.
---@field steps NonNegative The steps that it takes to get there.

--- A schedule that goes in a straight line from one value to another.
---@param options optim.linear.options
---@return optim.Schedule
function optim.linear(options)
  local line = resolve("optim.linear", options)
  local to = line.to or line.from
  return function(step)
    return step >= line.steps and to or line.from + (to - line.from) * math.max(0, step) / line.steps
  end
end

---@class optim.geometric.options
---@field from Positive The value at step 0.
---@field to? NonNegative Where it stops.
---@field steps? Positive The steps that it takes to get there.
---@field factor? Positive What each step multiplies it by, in place of `steps`.

--- A schedule that is multiplied by the same factor at each step.
---@param options optim.geometric.options
---@return optim.Schedule
function optim.geometric(options)
  local curve = resolve("optim.geometric", options)
  if curve.factor and curve.steps or not curve.factor and not (curve.steps and (curve.to or 0) > 0) then
    fail("optim.geometric: give either factor, or steps and a positive value for to")
  end
  local factor = curve.factor or (curve.to / curve.from) ^ (1 / curve.steps)
  local stop = factor < 1 and math.max or math.min
  return function(step)
    if curve.steps and step >= curve.steps then return curve.to end
    local value = curve.from * factor ^ math.max(0, step)
    return curve.to and stop(value, curve.to) or value
  end
end

---@class optim.piecewise.options
---@field points number[][] Pairs of a step and a value, by rising step.
---@field interpolate? boolean Whether lines join them; otherwise each value holds until the next. Default: true.

--- A schedule that goes through some points.
---@param options optim.piecewise.options
---@return optim.Schedule
function optim.piecewise(options)
  local curve = resolve("optim.piecewise", options)
  local points = curve.points
  for index = 1, math.max(1, #points) do
    if not points[index] or #points[index] ~= 2 or index > 1 and points[index][1] <= points[index - 1][1] then
      fail("optim.piecewise: the points must be { step, value } pairs by rising step, got %s", text.show(points))
    end
  end
  return function(step)
    local index = 1
    while points[index + 1] and points[index + 1][1] <= step do
      index = index + 1
    end
    local before, after = points[index], points[index + 1]
    if not (after and curve.interpolate) or step <= before[1] then return before[2] end
    return before[2] + (after[2] - before[2]) * (step - before[1]) / (after[1] - before[1])
  end
end

---@class optim.schedule.options
---@field from number The value at step 0.
---@field to? number The value from `steps` on. By default it stays at `from`.
---@field steps NonNegative The steps that it takes to get there.
---@field shape? "constant"|"linear"|"root"|"geometric"|"step"|number[][] `root` follows the square root of the share of
--- the steps that is left. A list has pairs of a step and a factor of `from`, which holds from then on.
--- Default: "linear".
---@field floor? number The least value that it takes, unless `from` is lower.
---@field name? string The name of the quantity, by which an error names the user's options. Default: "value".

---@type table<string, fun(from: number, to: number, steps: number, name: string): optim.Schedule>
local SHAPES = { constant = optim.constant }

function SHAPES.linear(from, to, steps) return optim.linear { from = from, to = to, steps = steps } end

function SHAPES.root(from, to, steps)
  local left = SHAPES.linear(1, 0, steps, "")
  return function(step) return to + (from - to) * math.sqrt(left(step)) end
end

function SHAPES.step(from, to, steps)
  return function(step) return step < steps and from or to end
end

function SHAPES.geometric(from, to, steps, name)
  if from == to or steps == 0 then return optim.constant(to) end
  if from <= 0 or to <= 0 then
    fail("a geometric schedule needs %s and final_%s above 0, got %g and %g", name, name, from, to)
  end
  return optim.geometric { from = from, to = to, steps = steps }
end

---@param from number
---@param factors number[][]
---@param name string
---@return optim.Schedule
local function by_factors(from, factors, name)
  local points = { { -1, from } }
  for index, pair in ipairs(factors) do
    if #pair ~= 2 or pair[1] <= points[index][1] then
      fail("%s_schedule must be pairs [when,factor] in order of time; see pair %d", name, index)
    end
    points[index + 1] = { pair[1], from * pair[2] }
  end
  return optim.piecewise { points = points, interpolate = false }
end

--- A schedule whose shape is data, as options such as `lr`, `final_lr` and `lr_schedule` give it.
---@param given optim.schedule.options
---@return optim.Schedule
function optim.schedule(given)
  local options = resolve("optim.schedule", given)
  local from, shape = options.from, options.shape
  local curve ---@type optim.Schedule
  if type(shape) == "table" then
    curve = by_factors(from, shape, options.name)
  else
    curve = SHAPES[shape](from, options.to or from, options.steps, options.name)
  end
  if not options.floor then return curve end
  return function(step) return math.max(curve(step), math.min(from, options.floor)) end
end

--- How many multiples of `interval` a counter has passed in going from `before` to `after`. A counter that moves by
--- more than 1 would jump over a test with `%`.
---@param interval Positive
---@param before number
---@param after number
---@return integer
function optim.times_due(interval, before, after)
  types.check(interval, "Positive", "optim.times_due: the interval")
  return math.floor(after / interval) - math.floor(before / interval)
end

return optim
