-- A shop orders every day, deliveries take some days, and demand that finds the shelf empty is lost (Zipkin, 2008).
--
--     sojourn run examples/lost_sales.lua env.penalty=19
local Shop = require("sojourn").envs.define {
  name = "lost_sales",
  objective = "average",
  options = {
    { "lead_time", 4, "Count", "How many days pass between an order and its arrival on the shelf." },
    { "penalty", 4, "Positive", "The cost of a lost sale. Keeping an item for a day costs 1." },
  },
}

local MEAN_DEMAND, LARGEST_ORDER = 5, 12

function Shop:spaces()
  return { observation = self.options.lead_time, actions = LARGEST_ORDER + 1, max_steps = 1100, warmup = 100 }
end

function Shop:reset()
  self.stock = {} -- on the shelf, and then due on each of the next days
  for day = 1, self.options.lead_time do
    self.stock[day] = 0
  end
end

function Shop:observe() return self.stock end

function Shop:step(action)
  local stock = self.stock
  stock[#stock + 1] = action - 1
  local left = table.remove(stock, 1) - self.rng:poisson(MEAN_DEMAND)
  stock[1] = stock[1] + math.max(left, 0)
  return -math.max(left, -self.options.penalty * left), false
end

--- Orders up to a level, but never more than a cap (Xin, 2021).
Shop.baselines.capped_base_stock = {
  grid = { level = { 24, 26, 28, 30, 31, 32 }, cap = { 4, 5, 6, 7 } },
  act = function(self, parameters)
    local wanted = parameters.level
    for _, amount in ipairs(self.stock) do
      wanted = wanted - amount
    end
    return 1 + math.max(0, math.min(wanted, parameters.cap))
  end,
}

return Shop
