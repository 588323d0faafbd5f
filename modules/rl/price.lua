--- The price of one limit. It rises while the limit is broken and falls while it is slack, under proportional and
--- integral control (Stooke, Achiam and Abbeel, 2020). It moves by factors, so that no unit of reward or of a metric
--- needs a setting of its own.
local class = require "sojourn.core.class"
local types = require "sojourn.core.types"

---@class sojourn.rl
local rl = {}

--- At the usual size of error, the logarithm of a price moves this far in a run, and at most so far in an iteration, as
--- the policy follows it with a lag. It stays within some reach of its start.
local TRAVEL, MOST_PACE, REACH = 30, 0.1, 9

--- What the recent error adds to that logarithm, and the weight of a new error in it.
local PROPORTION, RECENCY = 1, 0.5

--- The weight of an iteration in the estimate of the errors' noise.
local SCALING = 0.05

--- `rl.Price(iterations)` steers what a learner is charged for using up a limit. `rl.Limits` has one for each metric.
--- Use it alone where you work out the charge yourself.
---@class rl.Price
---@field factor number What the first guess at the price is to be multiplied by now. It starts at 1.
---@field steady number That factor, with the swings of the moment left out.
---@field package iterations integer
---@field package iteration integer
---@field package integral number
---@field package recent number
---@field package squares number[] The fading sum of the squared changes of the error, halved, and of their weights.
---@field package miss number The last error.
---@overload fun(iterations: Natural): rl.Price
local Price = class.define "rl.Price"
rl.Price = Price

---@package
function Price:init(iterations)
  self.iterations, self.iteration = math.max(1, types.check(iterations, "Natural", "rl.Price: the iterations")), 0
  self.factor, self.steady, self.integral, self.recent, self.squares, self.miss = 1, 1, 0, 0, { 0, 0 }, 0
end

---@param value number
---@param reach number
---@return number
local function clamped(value, reach) return math.max(-reach, math.min(value, reach)) end

--- Moves the price after an iteration.
---@param miss number how far the iteration was beyond the limit, or below 0 if it was within
---@param usual NonNegative the size of a miss that counts as an ordinary one, however little noise there is
function Price:update(miss, usual)
  local squares = self.squares
  local change = types.check(miss, "number", "update: the miss") - self.miss
  types.check(usual, "NonNegative", "update: the usual miss")
  squares[1], squares[2] = (1 - SCALING) * squares[1] + change ^ 2 / 2, (1 - SCALING) * squares[2] + 1
  self.miss, self.iteration = miss, self.iteration + 1
  local scaled = squares[1] > 0 and miss / math.sqrt(squares[1] / squares[2] + usual ^ 2) or 0
  local pace = math.min(TRAVEL / self.iterations, MOST_PACE) * math.max(1 - self.iteration / self.iterations, 0.1)
  self.recent = self.recent + RECENCY * (clamped(scaled, 3) - self.recent)
  self.integral = clamped(self.integral + pace * clamped(scaled, 2), REACH)
  self.factor, self.steady = math.exp(self.integral + PROPORTION * self.recent), math.exp(self.integral)
end

return rl
