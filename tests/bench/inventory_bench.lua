-- `auto` on lost-sales inventory. A selection takes about eight CPU-minutes, and with INVENTORY_ALL=1 the 56 instances
-- take about an hour and a half.
local measure = require "tests.bench.measure"
local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"

local SELECTION = { "poisson 4 2", "poisson 39 4", "geometric 19 3", "poisson 4 6", "geometric 39 10" }

local function name_of(instance) return ("%s %d %d"):format(instance.demand, instance.penalty, instance.lead_time) end

local function cost(run, policy, metric) return support.result(run, policy, metric).value end

--- The solved model has no part in training: it is not even asked whether training may end.
local function train(instance)
  local words = { "run", "inventory", "threads=1", "exact=false", "finish_early=false" }
  for _, option in ipairs { "demand", "penalty", "lead_time" } do
    words[#words + 1] = ("env.%s=%s"):format(option, instance[option])
  end
  return measure.command(words)
end

local gaps, gains = {}, {}
measure.header("demand, penalty, lead time", "optimal", "reference", "% above it", "% below capped", "CPU-seconds")
for _, instance in ipairs((sojourn.csv.read "tests/fixtures/inventory/lost_sales.csv")) do
  if os.getenv("INVENTORY_ALL") or tables.find(SELECTION, name_of(instance)) then
    local trained = train(instance)
    local gain = 100 * (1 - cost(trained.run, "learned", "cost") / cost(trained.run, "capped_base_stock", "cost"))
    local optimal, gap = "", ""
    if instance.optimal then
      local solved = assert(sojourn.mdp.solve(trained.run:make_env { copies = 1 }))
      gaps[#gaps + 1] = 100 * (assert(solved:evaluate(trained.run:scored_policy())) / solved.value - 1)
      optimal, gap = ("%.4f"):format(-solved.value), ("%.3f"):format(gaps[#gaps])
    else
      gains[#gains + 1] = gain
    end
    local seconds = ("%.0f"):format(trained.cpu_seconds)
    measure.row(name_of(instance), optimal, instance.optimal or "", gap, ("%.2f"):format(gain), seconds)
  end
end

local mean = sojourn.stats.mean
print(("\nAbove the optimum: %.3f%% on average, %.3f%% at worst."):format(mean(gaps), math.max(table.unpack(gaps))))
print(
  ("Below capped base-stock: %.2f%% on average, %.2f%% at least."):format(mean(gains), math.min(table.unpack(gains)))
)
