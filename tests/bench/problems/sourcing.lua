-- A depot buys from a cheap supplier who takes two weeks and a dear one who delivers at once. Unmet demand waits.
local Sourcing = require("sojourn").envs.define { name = "sourcing", objective = "average" }

local PREMIUM, HOLDING, WAITING, MOST_WAITING, MOST_STOCK = 6, 1, 19, 10, 20

function Sourcing.spaces() return { observation = 3, actions = { 5, 5 }, max_steps = 520, warmup = 20 } end

function Sourcing:reset()
  self.stock, self.next_week, self.later = 4, 0, 0
end

function Sourcing:observe() return { self.stock, self.next_week, self.later } end

function Sourcing:step(orders)
  local slow, fast = orders[1] - 1, orders[2] - 1
  local left = math.max(self.stock + fast - self.rng:integer(0, 4), -MOST_WAITING)
  self.stock, self.next_week, self.later = math.min(left + self.next_week, MOST_STOCK), self.later, slow
  return -PREMIUM * fast - math.max(HOLDING * left, -WAITING * left), false
end

Sourcing.baselines.base_surge = {
  grid = { standing = { 0, 1, 2 }, level = { 2, 3, 4, 5 } },
  act = function(self, parameters)
    return { parameters.standing + 1, math.max(0, math.min(parameters.level - self.stock, 4)) + 1 }
  end,
}

return Sourcing
