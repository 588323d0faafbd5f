-- A shop has a season of 20 weeks to sell its stock, and sets one of nine prices each week. What is left is salvaged.
local Pricing = require("sojourn").envs.define { name = "pricing", options = { weeks = 20, salvage = 0.05 } }

local function price_of(action) return 0.2 + 0.1 * action end

function Pricing.spaces() return { observation = 2, actions = 9 } end

function Pricing:reset()
  self.stock, self.week = self.rng:integer(20, 90), 1
end

function Pricing:observe() return { self.stock, self.week } end

function Pricing:step(action)
  local price, options = price_of(action), self.options
  local interest = 22 * (1 - 0.03 * self.week) * math.exp(-3 * price)
  local sold = math.min(self.stock, self.rng:poisson(interest))
  self.stock, self.week = self.stock - sold, self.week + 1
  local is_over = self.week > options.weeks or self.stock == 0
  return price * sold + (is_over and options.salvage * self.stock or 0), is_over
end

Pricing.baselines.one_price = {
  grid = { action = { 1, 2, 3, 4, 5, 6, 7, 8, 9 } },
  exhaustive = true,
  act = function(_, parameters) return parameters.action end,
}

return Pricing
