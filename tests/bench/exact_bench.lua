-- `sojourn solve` on problems of growing size, each against a value that is found another way.
local measure = require "tests.bench.measure"
local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"
local tensor = sojourn.tensor

local ADMISSION = require("sojourn.core.files").read("README.md"):match("```lua\n(local Admission.-)```")

-- Three machines start at random levels of wear. Each day one may be renewed, and one of them wears further.
local LEVELS, DAYS, RENEWAL = 59, 40, 60
local MACHINES = ([[
local Plant = require("sojourn").envs.define { name = "machines" }
local LEVELS, DAYS, RENEWAL = %d, %d, %d
function Plant:spaces() return { observation = 3, actions = 4, max_steps = DAYS } end
function Plant:reset() self.wear = { self.rng:integer(LEVELS), self.rng:integer(LEVELS), self.rng:integer(LEVELS) } end
function Plant:observe() return self.wear end
function Plant:step(action)
  local wear = self.wear
  if action < 4 then wear[action] = 1 end
  local cost, worn = wear[1] * wear[2] / 50 + wear[3] / 2, self.rng:choice { 0.5, 0.3, 0.2 }
  wear[worn] = math.min(wear[worn] + self.rng:integer(2), LEVELS)
  return -cost - (action < 4 and RENEWAL or 0), false
end
return Plant
]]):format(LEVELS, DAYS, RENEWAL)

local function machines_by_induction()
  local levels = tensor.range(1, LEVELS)
  local wear = levels:to("float64")
  local costs = wear:reshape(-1, 1, 1) * wear:reshape(1, -1, 1) / 50 + wear:reshape(1, 1, -1) / 2
  local values = costs * 0
  for _ = 1, DAYS do
    local after = -costs
    for machine, chance in ipairs { 0.5, 0.3, 0.2 } do
      for more = 1, 2 do
        after = after + values:index_select(machine, (levels + more):minimum(LEVELS)) * (chance / 2)
      end
    end
    values = after
    for machine = 1, 3 do
      values = values:maximum(after:narrow(machine, 1, 1) - RENEWAL)
    end
  end
  return values:mean():item()
end

measure.header("env", "states", "optimum", "known", "CPU-s", "MiB")
for _, case in ipairs {
  { "admission", support.file("admission.lua", ADMISSION), 282.4 },
  { "call centre", support.root .. "/examples/call_centre.lua", -0.20864 },
  { "machines", support.file("machines.lua", MACHINES), machines_by_induction() },
  { "lost sales, penalty 4", support.root .. "/examples/lost_sales.lua", -4.7285 },
  { "lost sales, penalty 19", support.root .. "/examples/lost_sales.lua", -8.8872, "env.penalty=19" },
} do
  local used = measure.command { "solve", case[2], "threads=1", "quiet=true", case[4] }
  local exact = tables.filter(
    used.run:results(),
    function(row) return row.policy == "optimal" and row.status == "exact" end
  )
  local states = table.concat(used.run:notes()):match("over %D*(%d+)")
  local figures = ("%.9g | %.9g | %.1f | %.0f"):format(exact[1].value, case[3], used.cpu_seconds, used.mebibytes)
  measure.row(case[1], states, figures)
end

print()
measure.header("states", "transitions", "criterion", "CPU-s", "bracket")
for _, states in ipairs { 100000, 1000000 } do
  local rng, rows = sojourn.random.new(1), tensor.range(0, 20 * states - 1)
  local columns = { state = rows // 20 + 1, action = rows // 10 % 2 + 1, chance = 0.1 }
  columns.next_state, columns.reward = rng:integer(1, states, { #rows }), rng:uniform({ #rows }, "float64")
  local model = sojourn.mdp.Model { transitions = columns }
  for _, criterion in ipairs { { objective = "average" }, { gamma = 0.99 }, { horizon = 200 } } do
    local started = os.clock()
    local solution = model:solve(criterion)
    local figures = ("%.1f | %.0e"):format(os.clock() - started, solution.high - solution.low)
    measure.row(states, #rows, (require("sojourn.core.json").encode(criterion)), figures)
  end
end
