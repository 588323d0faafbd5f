-- A dam releases water each month for five years. Farms want most in summer, rain comes in wet and dry spells, and a
-- shortage hurts as its square.
local Reservoir = require("sojourn").envs.define { name = "reservoir" }

local UNIT, CAPACITY, MONTHS = 2.5e6, 40, 60 -- cubic metres, units, and the plan's length
local RAIN, WANTED = { 7, 7, 6, 5, 3, 1, 0.5, 0.5, 1, 3, 5, 6 }, { 2, 2, 3, 4, 6, 8, 9, 9, 6, 3, 2, 2 }

function Reservoir.spaces() return { observation = 3, actions = 10 } end

function Reservoir:reset()
  self.water, self.month, self.is_wet = self.rng:integer(10, 30), 0, self.rng:bernoulli(0.5)
end

function Reservoir:observe() return { self.water * UNIT, self.month, self.is_wet and 1 or 0 } end

function Reservoir:step(action)
  local season, released = self.month % 12 + 1, math.min(action - 1, self.water)
  local inflow = self:stream("rain"):binomial(12, RAIN[season] / 12 * (self.is_wet and 1.3 or 0.6))
  self.water, self.month = math.min(self.water - released + inflow, CAPACITY), self.month + 1
  if self:stream("weather"):bernoulli(0.1) then self.is_wet = not self.is_wet end
  return 4e5 * released - 2e5 * math.max(0, WANTED[season] - released) ^ 2, self.month == MONTHS
end

function Reservoir.baselines:meet_demand() return WANTED[self.month % 12 + 1] + 1 end

return Reservoir
