-- A battery trades power for four days. The price follows the hour and a wandering level, and each way loses 8%.
-- It has no rule to start from.
local Storage = require("sojourn").envs.define { name = "storage", options = { cells = 16, hours = 96 } }

local KILOWATT_HOURS, EFFICIENCY, MOST = 250, 0.92, 3

function Storage.spaces() return { observation = 4, actions = 2 * MOST + 1 } end

function Storage:reset()
  self.hour, self.charge, self.level = 0, 0, self.rng:integer(-2, 2)
end

--- In euros a kilowatt-hour.
function Storage:price()
  local angle = 2 * math.pi * self.hour / 24
  return (0.11 - 0.03 * math.cos(angle) - 0.025 * math.cos(2 * angle)) * 1.2 ^ self.level
end

function Storage:observe() return { self.charge * KILOWATT_HOURS, self:price(), self.hour % 24, self.hour } end

function Storage:mask()
  local legal = {}
  for change = -MOST, MOST do
    legal[#legal + 1] = self.charge + change >= 0 and self.charge + change <= self.options.cells
  end
  return legal
end

function Storage:step(action)
  local change = action - 1 - MOST
  local bought = KILOWATT_HOURS * (change > 0 and change / EFFICIENCY or change * EFFICIENCY)
  local profit = -bought * self:price() - 0.4 * change ^ 2
  local move = self.rng:choice { 4 + self.level, 12, 4 - self.level } - 2
  self.charge, self.hour, self.level = self.charge + change, self.hour + 1, self.level + move
  return profit, self.hour == self.options.hours
end

return Storage
