-- One queue feeds a fast server and two slow ones, and a job stays where it starts. When is a slow one worth using?
local Slow = require("sojourn").envs.define {
  name = "slow_servers",
  objective = "average",
  options = { arrival_rate = 4.2, rates = { 5, 1, 0.5 } },
}

local WAIT = 4

function Slow.spaces() return { observation = 4, actions = 4, max_time = 150, warmup = 10 } end

function Slow:reset()
  self.waiting, self.busy = 0, { 0, 0, 0 }
end

function Slow:observe() return { self.waiting, table.unpack(self.busy) } end

function Slow:mask()
  local busy, has_job = self.busy, self.waiting > 0
  return { has_job and busy[1] == 0, has_job and busy[2] == 0, has_job and busy[3] == 0, true }
end

function Slow:step(action)
  local busy, rates = self.busy, self.options.rates
  if action ~= WAIT then
    self.waiting, busy[action] = self.waiting - 1, 1
    return 0, false, 0
  end
  local jobs = self.waiting + busy[1] + busy[2] + busy[3]
  local events = { rates[1] * busy[1], rates[2] * busy[2], rates[3] * busy[3], self.options.arrival_rate }
  local time = self.rng:exponential(events[1] + events[2] + events[3] + events[4])
  local event = self.rng:choice(events)
  if event == 4 then
    self.waiting = self.waiting + 1
  else
    busy[event] = 0
  end
  return -jobs * time, false, time
end

function Slow.baselines:fastest_free()
  for server, busy in ipairs(self.busy) do
    if busy == 0 and self.waiting > 0 then return server end
  end
  return WAIT
end

return Slow
