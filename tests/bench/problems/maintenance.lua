-- Three machines wear out, and one crew can service one of them in a shift. A visit has a fixed cost, a worn machine
-- makes scrap, and a broken one makes nothing. Costs are in euros a shift.
local Maintenance = require("sojourn").envs.define {
  name = "maintenance",
  objective = "average",
  options = { service_cost = 900, repair_cost = 2600, outage_cost = 1500 },
}

local BROKEN = 7
local WEAR_CHANCE, SCRAP_COST = { 0.2, 0.3, 0.45 }, { 30, 12, 4 }

function Maintenance.spaces() return { observation = 3, actions = 4, max_steps = 600, warmup = 50 } end

function Maintenance:reset() self.wear = { 0, 0, 0 } end

function Maintenance:observe() return self.wear end

--- Actions 1 to 3 service that machine, and 4 does nothing.
function Maintenance:step(action)
  local options, cost = self.options, 0
  for machine, wear in ipairs(self.wear) do
    local wears = self.rng:bernoulli(WEAR_CHANCE[machine])
    if action == machine then
      cost = cost + (wear == BROKEN and options.repair_cost or options.service_cost)
      self.wear[machine] = 0
    elseif wear == BROKEN then
      cost = cost + options.outage_cost
    else
      cost = cost + SCRAP_COST[machine] * wear ^ 2
      self.wear[machine] = wears and wear + 1 or wear
    end
  end
  return -cost, false
end

Maintenance.baselines.most_worn = {
  grid = { limit = { 1, 2, 3, 4, 5, 6, 7 } },
  exhaustive = true,
  act = function(self, parameters)
    local chosen, worst = 4, parameters.limit - 1
    for machine, wear in ipairs(self.wear) do
      if wear > worst then
        chosen, worst = machine, wear
      end
    end
    return chosen
  end,
}

return Maintenance
