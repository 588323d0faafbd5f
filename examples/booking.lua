-- Seats on one flight are sold over 200 periods. Cheap requests tend to come early and dear ones late. Which should
-- be accepted?
local Booking = require("sojourn").envs.define { name = "booking", options = { seats = 40, periods = 200 } }

local FARES, REJECT, ACCEPT = { 90, 160, 310, 620, 0 }, 1, 2

function Booking.spaces() return { observation = 3, actions = 2 } end

function Booking:next_request()
  local late = 1 - self.left / self.options.periods
  local chances = { 0.35 * (1 - late), 0.12, 0.12 * late, 0.08 * late ^ 2 }
  chances[5] = 1 - chances[1] - chances[2] - chances[3] - chances[4] -- nobody asks
  self.fare = FARES[self.rng:choice(chances)]
end

function Booking:reset()
  self.seats, self.left = self.options.seats, self.options.periods
  self:next_request()
end

function Booking:observe() return { self.seats, self.left, self.fare } end

function Booking:mask() return { true, self.fare > 0 } end

function Booking:step(action)
  local revenue = action == ACCEPT and self.fare or 0
  self.seats, self.left = self.seats - (action == ACCEPT and 1 or 0), self.left - 1
  self:next_request()
  return revenue, self.left == 0 or self.seats == 0
end

function Booking.baselines:first_come() return self.fare > 0 and ACCEPT or REJECT end

--- The two cheapest fares are sold only while more than some seats are left.
Booking.baselines.protection = {
  grid = { lowest = { 25, 30, 35, 40 }, second = { 5, 10, 15, 20 } },
  act = function(self, parameters)
    local protected = self.fare == FARES[1] and parameters.lowest or self.fare == FARES[2] and parameters.second or 0
    return self.fare > 0 and self.seats > protected and ACCEPT or REJECT
  end,
}

return Booking
