-- A blood bank orders platelets, which come the next morning and keep for three days. The oldest are used first, and
-- demand is higher on weekdays.
local Perishables = require("sojourn").envs.define {
  name = "perishables",
  objective = "average",
  metric = { name = "cost", direction = "lower" },
  options = { most = 12, shortage = 8, waste = 3, holding = 0.2, delivery = 2 },
}

local DEMAND = { 5, 6, 5, 5, 4, 2, 1.5 }

function Perishables:spaces() return { observation = 4, actions = self.options.most + 1, max_steps = 728 } end

function Perishables:reset()
  self.stock, self.day, self.days, self.total = { 0, 0, 5 }, 1, 0, 0
end

function Perishables:observe() return { self.day, table.unpack(self.stock) } end

function Perishables:step(action)
  local options, stock, wanted = self.options, self.stock, self.rng:poisson(DEMAND[self.day])
  for age = 1, 3 do
    local used = math.min(wanted, stock[age])
    stock[age], wanted = stock[age] - used, wanted - used
  end
  local cost = options.shortage * wanted + options.waste * stock[1] + options.holding * (stock[2] + stock[3])
  if action > 1 then cost = cost + options.delivery end
  self.stock, self.day = { stock[2], stock[3], action - 1 }, self.day % 7 + 1
  self.days, self.total = self.days + 1, self.total + cost
  return -cost, false
end

function Perishables:metrics() return { cost = self.total / self.days } end

Perishables.baselines.order_up_to = {
  grid = { level = { 10, 11, 12, 13, 14, 15, 16 } },
  act = function(self, parameters)
    local stock = self.stock
    return 1 + math.max(0, math.min(self.options.most, parameters.level - stock[1] - stock[2] - stock[3]))
  end,
}

return Perishables
