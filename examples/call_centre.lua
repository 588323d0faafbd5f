-- An env of one's own. Callers wait for an agent and give up after a while; an idle agent may instead take an email.
-- Emails pay, but tie agents up when calls come. When should an agent take one?
--
--     sojourn run examples/call_centre.lua
local CallCentre = require("sojourn").envs.define {
  name = "call_centre",
  objective = "average", -- reward per minute counts, not reward per step
  options = { agents = 5, call_rate = 0.8, handling_minutes = 4, patience_minutes = 3, abandonment_cost = 6 },
}

local WAIT, TAKE_EMAIL = 1, 2

function CallCentre:spaces()
  return {
    observation = 2,
    observation_names = { "busy", "waiting" },
    actions = 2,
    action_names = { "wait", "take an email" },
    max_time = 240,
    warmup = 20,
  }
end

function CallCentre:reset()
  self.busy, self.waiting, self.calls, self.abandoned, self.waited = 0, 0, 0, 0, 0
end

function CallCentre:observe() return { self.busy, self.waiting } end

function CallCentre:mask() return { true, self.busy < self.options.agents } end

--- Taking an email earns 1 and no time passes. Waiting lasts until the next event.
function CallCentre:step(action)
  local options = self.options
  if action == TAKE_EMAIL then
    self.busy = self.busy + 1
    return 1, false, 0
  end
  local finishing, giving_up = self.busy / options.handling_minutes, self.waiting / options.patience_minutes
  local minutes = self.rng:exponential(options.call_rate + finishing + giving_up)
  local event = self.rng:choice { options.call_rate, finishing, giving_up }
  self.waited = self.waited + self.waiting * minutes
  if event == 1 then
    self.calls, self.waiting = self.calls + 1, self.waiting + 1
  elseif event == 2 then
    self.busy = self.busy - 1
  else
    self.abandoned, self.waiting = self.abandoned + 1, self.waiting - 1
  end
  if self.waiting > 0 and self.busy < options.agents then
    self.busy, self.waiting = self.busy + 1, self.waiting - 1
  end
  return event == 3 and -options.abandonment_cost or 0, false, minutes
end

--- A pair is a ratio that is pooled over all episodes.
function CallCentre:metrics()
  return { share_abandoned = { self.abandoned, self.calls }, mean_wait = { self.waited, self.calls } }
end

--- Keep some agents free for calls. The number is tuned on validation inputs.
CallCentre.baselines.threshold = {
  grid = { reserve = { 0, 1, 2, 3, 4 } },
  act = function(self, parameters)
    local idle = self.options.agents - self.busy
    return idle > parameters.reserve and TAKE_EMAIL or WAIT
  end,
}

return CallCentre
