local queueing = require "sojourn.envs.queueing"
local sojourn = require "sojourn"
local support = require "tests.support"

local function reference(name) return (sojourn.csv.read(support.fixture("queueing/" .. name .. ".csv"))) end

local function class(name, station, arrival_rate, service_rate, more)
  local row = more or {}
  row.class, row.station, row.arrival_rate, row.service_rate = name, station, arrival_rate, service_rate
  return row
end

describe("the exact solver", function()
  it("matches the reference costs", function()
    local solvers, checked = {}, 0
    for _, row in ipairs(reference("exact_costs")) do
      if row.cap <= 40 or row.cap == 160 then
        local key = row.network .. row.cap
        solvers[key] = solvers[key] or queueing.Exact(queueing.Network { preset = row.network }, { cap = row.cap })
        local exact = solvers[key]
        local cost = row.policy == "optimal" and exact:optimum() or exact:cost(queueing.rule(exact.network, row.policy))
        support.near(row.cost, cost, 1e-5, key .. " " .. row.policy)
        checked = checked + 1
      end
    end
    assert.equal(63, checked)
  end)

  it("matches the closed forms", function()
    local networks = {
      { class(1, 1, 0.5, 1) },
      { class(1, 1, 0.9, 1) },
      { class(1, 1, 0.3, 1, { to_1 = 0.5 }) },
      { class(1, 1, 0.6, 1, { to_2 = 1 }), class(2, 2, 0, 0.8) },
      { class(1, 1, 0.4, 1, { to_2 = 0.5 }), class(2, 2, 0.1, 0.8, { to_1 = 0.25 }) },
      { class(1, 1, 0.3, 1, { holding_cost = 2 }), class(2, 1, 0.2, 0.5) },
    }
    for index, rows in ipairs(networks) do
      local network, known = queueing.Network { network = rows }, reference("closed_forms")[index]
      local exact = queueing.Exact(network, { cap = #rows == 1 and 250 or 70 })
      support.near(known.cost, exact:cost(queueing.rule(network, "fbfs")), 1e-5, known.network)
      support.near(known.cost, exact:optimum(), 1e-5, known.network) -- on the last, fbfs is the cμ rule
    end
  end)

  it("takes a user's cost", function()
    local function cost_under(cost)
      local network = queueing.Network { network = { class(1, 1, 0.5, 1) }, cost = cost }
      return queueing.Exact(network, { cap = 60 }):optimum()
    end
    support.near(3, cost_under("quadratic"), 1e-4) -- ρ (1 + ρ) / (1 - ρ)²
    local file = support.file("cost.lua", "return function(states) return states:sum(2):gt(2) end")
    support.near(0.5 ^ 3, cost_under(file), 1e-5)
    support.fails("must return shape [3]", cost_under, function(states) return states end)
    support.fails("finite", cost_under, function(states) return states:sum(2) / 0 end)
    support.fails("linear, quadratic or a Lua file", cost_under, "cubic")
  end)

  it("gains by idling where waiting is cheaper upstream", function()
    local network = queueing.Network {
      network = { class(1, 1, 0.3, 2, { to_2 = 1 }), class(2, 2, 0, 1, { holding_cost = 5 }) },
    }
    local busy = queueing.Exact(network, { cap = 30 }):optimum()
    support.near(0.15 / 0.85 + 5 * 0.3 / 0.7, busy, 1e-5)
    assert.is_true(queueing.Exact(network, { cap = 30, idling = true }):optimum() < 0.95 * busy)
  end)

  it("picks a cap at which the answer has settled, or says why there is none", function()
    local network = queueing.Network { network = { class(1, 1, 0.9, 1) } }
    support.near(9, queueing.Exact(network):optimum(), 1e-3)
    assert.is_true(queueing.choose_cap(queueing.Network { preset = "crisscross_BH" }) >= 120)
    assert.matches(
      "6 classes at cap=%d+ make",
      select(2, queueing.choose_cap(queueing.Network { preset = "sixclass_2" }))
    )
    support.fails("no policy is stable", queueing.Exact, queueing.Network { network = { class(1, 1, 1, 1) } })
  end)

  it("gives the optimal policy as a rule that costs the optimum", function()
    local exact = queueing.Exact(queueing.Network { preset = "crisscross_BL" })
    support.near(exact:optimum(), exact:cost(exact:optimal_rule()), 1e-6)
    assert.same(
      { true, false },
      select(2, exact:optimal_picks(sojourn.tensor.new { { 5, 5, 10 }, { 5, 6, 10 } })):totable()
    )
  end)
end)
