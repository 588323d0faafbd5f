local queueing = require "sojourn.envs.queueing"
local sojourn = require "sojourn"
local support = require "tests.support"

--- Within twice the 95% interval, and any uncertainty of the reference.
local function agrees(expected, interval, slack)
  local allowed = 2 * (interval.high - interval.value) + (slack or 1e-4)
  assert(math.abs(interval.value - expected) <= allowed, ("expected %s, got %s"):format(expected, interval))
  assert(allowed < 0.1 * expected, "the interval is too wide to tell: " .. tostring(interval))
end

local function estimate(network, name, options)
  local costs = queueing.estimate(network, queueing.rule(network, name), options)
  return costs and sojourn.stats.student(costs)
end

--- The same rule, which the simulator can only ask.
local function opaque(network, name)
  local rule = queueing.rule(network, name)
  return sojourn.rl.Rule {
    spaces = network.spaces,
    probabilities = function(_, states, info) return rule:probabilities(states, info) end,
  }
end

describe("simulated costs", function()
  local crisscross = queueing.Network { preset = "crisscross_BM" }
  local one_server = queueing.Network {
    network = {
      { class = "quick", station = 1, arrival_rate = 0.3, service_rate = 1 },
      { class = "slow", station = 1, arrival_rate = 0.2, service_rate = 0.5 },
    },
  }

  it("match the exact ones, and control variates narrow their intervals", function()
    for name, cost in pairs { lbfs = 3.159155, maxweight = 2.98935, maxpressure = 2.893469, uniform = 3.011007 } do
      agrees(cost, estimate(crisscross, name, { steps = 2e4 }))
    end
    local narrow, plain =
      estimate(crisscross, "lbfs", { steps = 2e4 }), estimate(crisscross, "lbfs", { steps = 2e4, controls = false })
    agrees(3.159155, plain)
    assert.is_true(narrow.high - narrow.low < (plain.high - plain.low) / 3)
  end)

  it("are the same whether the simulator plays a rule or asks it", function()
    local rows = {}
    for class = 1, 5 do
      rows[class] = { class = class, station = class % 2, arrival_rate = 0.05, service_rate = class / 3, to_1 = 0.1 }
    end
    local network = queueing.Network { network = rows }
    for _, name in ipairs { "maxpressure", "maxweight", "cmu" } do
      local played = queueing.estimate(network, queueing.rule(network, name), { steps = 1e4 })
      support.near(played, queueing.estimate(network, opaque(network, name), { steps = 1e4 }), 1e-6, name)
    end
  end)

  it("match the reference on six classes", function()
    local checked = 0
    for _, row in ipairs((sojourn.csv.read(support.fixture("queueing/simulated_costs.csv")))) do
      if row.network:find("_2$") then
        agrees(
          row.cost,
          estimate(queueing.Network { preset = row.network }, row.policy, { steps = 2e5, runs = 16 }),
          row.ci95
        )
        checked = checked + 1
      end
    end
    assert.equal(9, checked)
  end)

  it("match Pollaczek and Khinchine for fcfs, and Cobham without preemption", function()
    local residual, load = 0.3 / 1 ^ 2 + 0.2 / 0.5 ^ 2, 0.7
    agrees(load + 0.5 * residual / (1 - load), estimate(one_server, "fcfs", { steps = 4e4 }))
    local first, second = residual / (1 - 0.3), residual / (1 - 0.3) / (1 - load)
    agrees(load + 0.3 * first + 0.2 * second, estimate(one_server, "fbfs_nonpreemptive", { steps = 4e4 }))
  end)

  it("take a user's cost", function()
    local rows = { { class = 1, station = 1, arrival_rate = 0.5, service_rate = 1 } }
    local network = queueing.Network { network = rows, cost = "quadratic" }
    agrees(3, estimate(network, "fcfs", { steps = 2e4 }))
    agrees(3, sojourn.stats.student(queueing.estimate(network, opaque(network, "fbfs"), { steps = 2e4 })))
  end)

  it("come with regenerative and batch-means intervals", function()
    local rule = queueing.rule(crisscross, "lbfs")
    agrees(3.159155, queueing.regenerative(crisscross, rule, { cycles = 5e4 }))
    agrees(3.159155, queueing.batch_means(crisscross, rule, { arrivals = 1e5 }))
  end)

  it("do not exist for an unstable policy", function()
    local nmodel = queueing.Network { preset = "nmodel_0.9" }
    assert.is_nil(estimate(nmodel, "cmu", { steps = 5e4, runs = 4 }))
    agrees(24.39309, estimate(nmodel, "threshold11", { steps = 1e5 }))
    -- Lu and Kumar's network is unstable under this ranking, though each load is 0.7.
    local function class(name, station, time, next_class)
      return {
        class = name,
        station = station,
        arrival_rate = name == 1 and 1 or 0,
        service_rate = 1 / time,
        ["to_" .. (next_class or 1)] = next_class and 1,
      }
    end
    local network =
      queueing.Network { network = { class(1, 1, 0.1, 2), class(2, 2, 0.6, 3), class(3, 2, 0.1, 4), class(4, 1, 0.6) } }
    assert.is_nil(queueing.estimate(network, queueing.rule(network, "priority", { 4, 2 }), { runs = 4 }))
    assert.is_not_nil(estimate(network, "lbfs", { runs = 4 }))
  end)

  it("refuse a rule that the network lacks", function()
    support.fails("did you mean maxweight?", queueing.rule, crisscross, "maxwieght")
    support.fails("no rule", queueing.rule, crisscross, "threshold11")
    support.fails("no rule", queueing.rule, crisscross, "uniform_nonpreemptive")
    support.fails("there is no class drill", queueing.rule, crisscross, "priority", { "drill" })
    support.fails(
      "depends on more than the state",
      crisscross.probabilities,
      crisscross,
      queueing.rule(crisscross, "fcfs"),
      { { 1, 1, 1 } }
    )
  end)
end)
