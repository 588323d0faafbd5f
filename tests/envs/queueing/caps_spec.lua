local Caps = require "sojourn.envs.queueing.caps"
local queueing = require "sojourn.envs.queueing"
local support = require "tests.support"

local function station(fast, slow)
  return queueing.Network {
    network = {
      { class = "a", station = 1, arrival_rate = fast.load * 10, service_rate = 10 },
      { class = "b", station = 1, arrival_rate = slow.load * 0.5, service_rate = 0.5, holding_cost = slow.cost },
    },
  }
end

--- Cobham's formula for two classes under preemptive priority.
local function priority_cost(network, first, second)
  local loads, rates, classes = network.activity_loads, { 10, 0.5 }, network.classes
  local free, left = 1 - loads[first], 1 - loads[first] - loads[second]
  local residual = loads[first] / rates[first] + loads[second] / rates[second]
  local stay = 1 / rates[second] / free + residual / (free * left)
  return classes[first].holding_cost * loads[first] / free
    + classes[second].holding_cost * classes[second].arrival_rate * stay
end

describe("the cap of an exact cost", function()
  it("is raised until a class that must wait fits under it", function()
    local network = station({ load = 0.2 }, { load = 0.2, cost = 18 })
    local caps = Caps(queueing.Exact(network), false)
    support.near(priority_cost(network, 1, 2), caps:for_optimum():optimum(), 2e-3)
    support.near(priority_cost(network, 2, 1), caps:cost(queueing.rule(network, "lbfs")), 2e-3)
    assert.is_true(caps.highest > 2 * caps.lowest.cap)
  end)

  it("is given up early where none within reach would do", function()
    local network = station({ load = 0.45 }, { load = 0.45, cost = 18 })
    local caps = Caps(queueing.Exact(network), false)
    local solver, reason = caps:for_optimum()
    assert.is_nil(solver)
    assert.matches("^cap=140 turns away too many jobs under the optimal policy", reason)
    assert.is_nil((caps:cost(queueing.rule(network, "lbfs"))))
    support.near(priority_cost(network, 1, 2), caps:cost(queueing.rule(network, "cmu")), 0.085)
  end)

  it("asks a policy once about the states under each cap", function()
    local network = station({ load = 0.2 }, { load = 0.2, cost = 1 })
    local rule, asked = queueing.rule(network, "cmu"), {}
    local counting = {
      probabilities = function(_, states, info)
        assert.is_nil(asked[#states])
        asked[#states] = true
        return rule:probabilities(states, info)
      end,
    }
    support.near(priority_cost(network, 1, 2), Caps(queueing.Exact(network), false):cost(counting), 1e-4)
  end)
end)
