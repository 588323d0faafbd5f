local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"
local envs, rl = sojourn.envs, sojourn.rl

local REFERENCE = sojourn.csv.read(support.fixture("inventory/lost_sales.csv"))

local function options_of(row) return { demand = row.demand, penalty = row.penalty, lead_time = row.lead_time } end

describe("inventory", function()
  it("delivers an order after the lead time, and charges what is left or lost", function()
    local env = envs.make("inventory", { lead_time = 3, mean_demand = 8, penalty = 9, holding_cost = 2 })
    env:reset()
    env:step { 1 + 20 }
    assert.same({ { 0, 20, 3 } }, env:step({ 1 + 3 }):totable())
    assert.same({ { 20, 3, 0 } }, env:step({ 1 }):totable())
    local after, reward = env:step { 1 }
    assert.equal(-2 * (after[1][1] - 3), reward[1])
  end)

  it("loses the mean demand at its penalty if nothing is ordered", function()
    for _, demand in ipairs { "poisson", "geometric" } do
      local env = envs.make("inventory", { demand = demand, penalty = 9, copies = 50 })
      local episodes = rl.evaluate(env, env:baseline("constant_order", { amount = 0 }), { episodes = 50 })
      assert.near(9 * 5, rl.summarize(episodes).cost, 1)
    end
  end)

  for _, row in ipairs(tables.filter(REFERENCE, function(each) return each.lead_time <= 2 end)) do
    it(("is solved as the reference has it: %s, %d, %d"):format(row.demand, row.penalty, row.lead_time), function()
      local solved = assert(sojourn.mdp.solve(envs.make("inventory", options_of(row))))
      assert.near(row.optimal, -solved.value, 1e-4)
      assert.near(row.base_stock, -solved:evaluate("base_stock", { level = row.level }), 1e-4)
      local capped = { level = row.capped_level, cap = row.cap }
      assert.near(row.capped_base_stock, -solved:evaluate("capped_base_stock", capped), 1e-4)
    end)
  end

  it("has its rules tuned to the reference's settings, and gives the optimum as a cost", function()
    local given = { ["env.lead_time"] = 2, ["env.penalty"] = 9, ["eval.episodes"] = 30, quiet = true }
    local run = sojourn.run.solve("inventory", tables.merge(given, { out = support.folder() }))
    for policy, cost in pairs { optimal = 6.0936, base_stock = 6.3163, capped_base_stock = 6.1191 } do
      assert.near(cost, support.result(run, policy, "exact_cost").value, 1e-4)
    end
    assert.near(6.22, support.result(run, "myopic", "exact_cost").value, 0.005) -- Zipkin's table
  end)

  it("gives the same optimum without the hooks that speed the solver up", function()
    local definition = envs.find "inventory"
    local transition, may_be_optimal = definition.transition, definition.may_be_optimal
    definition.transition, definition.may_be_optimal = nil, nil
    local solved = sojourn.mdp.solve(envs.make("inventory", { lead_time = 2 }))
    definition.transition, definition.may_be_optimal = transition, may_be_optimal
    assert.near(4.3953, -solved.value, 1e-4)
  end)

  it("refuses a problem with too many amounts at once", function()
    support.fails("count mean_demand in larger units", envs.make, "inventory", { mean_demand = 1e6 })
    support.fails("lead_time must be at most 100", envs.make, "inventory", { lead_time = 1000000 })
  end)
end)
