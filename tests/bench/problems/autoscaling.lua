-- Requests come in calm and busy spells. Each minute one server may be started or stopped. A start costs money and
-- takes a minute, and requests beyond the buffer are lost.
local Autoscaling = require("sojourn").envs.define { name = "autoscaling" }

local MOST_SERVERS, BUFFER, RATES = 7, 25, { calm = 1.5, busy = 6.5 }
local STOP, KEEP, START = 1, 2, 3

function Autoscaling.spaces() return { observation = 3, actions = 3, max_steps = 400 } end

function Autoscaling:reset()
  self.servers, self.backlog, self.spell = 2, 0, "calm"
end

function Autoscaling:observe() return { self.servers, self.backlog, self.spell == "busy" } end

function Autoscaling:mask() return { self.servers > 1, true, self.servers < MOST_SERVERS } end

function Autoscaling:step(action)
  local present = self.backlog + self.rng:poisson(RATES[self.spell])
  local left = math.max(0, present - (3 * self.servers) // 2)
  local cost = 0.02 * self.servers + 0.004 * left + 0.1 * math.max(0, left - BUFFER) + (action == START and 0.08 or 0)
  self.backlog, self.servers = math.min(left, BUFFER), self.servers + action - KEEP
  if self.rng:uniform() < (self.spell == "calm" and 0.03 or 0.08) then
    self.spell = self.spell == "calm" and "busy" or "calm"
  end
  return -cost, false
end

Autoscaling.baselines.on_backlog = {
  grid = { high = { 2, 4, 8, 12, 18 } },
  act = function(self, parameters)
    if self.backlog > parameters.high and self.servers < MOST_SERVERS then return START end
    return self.backlog == 0 and self.servers > 1 and self.spell == "calm" and STOP or KEEP
  end,
}

return Autoscaling
