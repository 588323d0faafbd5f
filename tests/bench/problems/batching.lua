-- An oven bakes up to six parts of one family at a time, and takes as long for one as for six. Time is in seconds.
local Batching = require("sojourn").envs.define { name = "batching", objective = "average" }

local ARRIVALS, BAKING = { 1 / 900, 1 / 1500 }, { 1 / 1500, 1 / 2400 }
local HOLDING, FIRING, CAPACITY, SHELF, SPILL = { 0.001, 0.003 }, 9, 6, 18, 40

function Batching.spaces() return { observation = 3, actions = 3, max_time = 4e5, warmup = 2e4 } end

function Batching:reset()
  self.queues, self.baking = { 0, 0 }, 0
end

function Batching:observe() return { self.queues[1] / SHELF, self.queues[2] / SHELF, self.baking } end

function Batching:mask()
  return { self.baking == 0 and self.queues[1] > 0, self.baking == 0 and self.queues[2] > 0, true }
end

function Batching:step(family)
  local queues, cost = self.queues, 0
  if family < 3 then
    queues[family], self.baking, cost = math.max(0, queues[family] - CAPACITY), family, FIRING
  end
  local rate = ARRIVALS[1] + ARRIVALS[2] + (BAKING[self.baking] or 0)
  local seconds, draw = self:stream("clock"):exponential(rate), self:stream("events"):uniform()
  cost = cost + (HOLDING[1] * queues[1] + HOLDING[2] * queues[2]) * seconds
  if draw < (ARRIVALS[1] + ARRIVALS[2]) / rate then
    local arrived = draw < ARRIVALS[1] / rate and 1 or 2
    if queues[arrived] == SHELF then cost = cost + SPILL end
    queues[arrived] = math.min(SHELF, queues[arrived] + 1)
  else
    self.baking = 0
  end
  return -cost, false, seconds
end

Batching.baselines.minimum_batch = {
  grid = { least = { 1, 2, 3, 4, 5, 6 } },
  exhaustive = true,
  act = function(self, parameters)
    local family = self.queues[1] > self.queues[2] and 1 or 2
    return self.baking == 0 and self.queues[family] >= parameters.least and family or 3
  end,
}

return Batching
