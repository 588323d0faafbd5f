-- Three kinds of call and three pools of agents, written on sojourn.events. Try it with at_most.late=5.
local sojourn = require "sojourn"
local Centre = sojourn.envs.define { name = "skills_centre", metric = { name = "cost", direction = "lower" } }

local KINDS = { -- with the calls in a hundred minutes at full load, hour by hour
  { cost = 3, fine = 30, patience = 15, rates = { 10, 16, 24, 30, 26, 20, 18, 22, 30, 24, 16, 10, 0 } },
  { cost = 2, fine = 20, patience = 10, rates = { 15, 24, 34, 40, 36, 28, 26, 32, 38, 30, 20, 12, 0 } },
  { cost = 1, fine = 10, patience = 8, rates = { 20, 34, 50, 60, 56, 42, 40, 50, 58, 46, 30, 18, 0 } },
}
-- An action gives a kind of call to a pool, as { kind, pool, mean minutes }, or waits. They are in the order of cμ.
local SKILLS = { { 1, 1, 10 }, { 2, 2, 8 }, { 2, 1, 9 }, { 1, 2, 14 }, { 3, 3, 5 }, { 2, 3, 13 }, { 3, 1, 7 } }
local WAIT, HOURS = #SKILLS + 1, sojourn.tensor.range(0, 720, 60):totable()

function Centre.spaces() return { observation = 7, actions = WAIT } end
function Centre:observe() return { #self.queues[1], #self.queues[2], #self.queues[3], self.free, self.calendar.now } end
function Centre:metrics() return { cost = self.waiting:total() + self.fines, late = { self.late, self.urgent } } end
function Centre:reset()
  self.calendar, self.queues, self.free = sojourn.events.Calendar(), { {}, {}, {} }, { 3, 3, 3 }
  self.waiting, self.fines, self.urgent, self.late = self.calendar:tally(), 0, 0, 0
  for kind, calls in ipairs(KINDS) do
    local day = sojourn.events.Rates { times = HOURS, rates = calls.rates, scale = 0.7 / 100 }
    self.calendar:arrivals(day, self:stream(kind), "arrive", kind)
  end
  self.calendar:run(self, self.has_choice)
end

function Centre:arrive(kind) -- a call brings its own work and patience, so all policies meet the same calls
  local rng = self:stream(kind)
  local call = { kind = kind, came = self.calendar.now, work = rng:lognormal(-math.log(2) / 2, math.log(2) ^ 0.5) }
  call.giving_up = self.calendar:after(rng:exponential(1 / KINDS[kind].patience), "leave", call, KINDS[kind].fine)
  table.insert(self.queues[kind], call)
  self.waiting:add(KINDS[kind].cost)
end
function Centre:leave(call, fine)
  for place, other in ipairs(self.queues[call.kind]) do
    if other == call then table.remove(self.queues[call.kind], place) end
  end
  self.calendar:cancel(call.giving_up)
  self.waiting:add(-KINDS[call.kind].cost)
  self.fines, self.urgent = self.fines + fine, self.urgent + (call.kind == 1 and 1 or 0)
  if call.kind == 1 and self.calendar.now > call.came + 2 then self.late = self.late + 1 end
end
function Centre:finish(pool) self.free[pool] = self.free[pool] + 1 end

function Centre:mask()
  local legal, first = { [WAIT] = true }, WAIT
  for action = #SKILLS, 1, -1 do
    legal[action] = self.queues[SKILLS[action][1]][1] ~= nil and self.free[SKILLS[action][2]] > 0
    if legal[action] then first = action end
  end
  return legal, first
end
function Centre.baselines:cmu() return (select(2, self:mask())) end
function Centre:has_choice() return select(2, self:mask()) ~= WAIT end
function Centre:step(action)
  local calendar, cost, time = self.calendar, self:metrics().cost, self.calendar.now
  if action == WAIT then
    calendar:step(self)
  else
    local kind, pool, minutes = table.unpack(SKILLS[action])
    calendar:after(self.queues[kind][1].work * minutes, "finish", pool)
    self:leave(self.queues[kind][1], 0)
    self.free[pool] = self.free[pool] - 1
  end
  local is_open = calendar:run(self, self.has_choice)
  return cost - self:metrics().cost, not is_open, calendar.now - time
end
return Centre
