-- One machine makes three products to order, and changing over takes time. When should it leave a queue that is not
-- empty, or wait at one that is?
local Polling = require("sojourn").envs.define { name = "polling", objective = "average" }

local ARRIVALS, SPEEDS, HOLDING = { 0.010, 0.006, 0.004 }, { 0.04, 0.03, 0.02 }, { 40, 15, 10 } -- a minute
local CHANGEOVER, ROOM, LOST = 1 / 20, 10, 20000

function Polling.spaces() return { observation = 5, actions = 3, max_time = 30000, warmup = 1000 } end

function Polling:reset()
  self.orders, self.product, self.ready = { 0, 0, 0 }, 1, 1
end

function Polling:observe() return { self.product, self.ready, table.unpack(self.orders) } end

function Polling:step(product)
  local orders = self.orders
  if product ~= self.product then
    self.product, self.ready = product, 0
  end
  local own = self.ready == 0 and CHANGEOVER or orders[product] > 0 and SPEEDS[product] or 0
  local rates = { ARRIVALS[1], ARRIVALS[2], ARRIVALS[3], own }
  local time = self.rng:exponential(rates[1] + rates[2] + rates[3] + own)
  local cost, event =
    time * (HOLDING[1] * orders[1] + HOLDING[2] * orders[2] + HOLDING[3] * orders[3]), self.rng:choice(rates)
  if event < 4 and orders[event] == ROOM then
    cost = cost + LOST
  elseif event < 4 then
    orders[event] = orders[event] + 1
  elseif self.ready == 0 then
    self.ready = 1
  else
    orders[product] = orders[product] - 1
  end
  return -cost, false, time
end

function Polling.baselines:exhaustive()
  for offset = 0, 2 do
    local product = (self.product + offset - 1) % 3 + 1
    if self.orders[product] > 0 then return product end
  end
  return self.product
end

return Polling
