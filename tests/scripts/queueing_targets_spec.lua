local queueing = require "sojourn.envs.queueing"
local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"
local targets = require "sojourn.agents.queueing.targets"
local variants = require "sojourn.agents.queueing.variants"
local tensor = sojourn.tensor

local rows = sojourn.csv.read(support.fixture("queueing/amp_example.csv"))
local network = queueing.Network { preset = "crisscross_IH" }

local function column(name) return tensor.new(tables.pluck(rows, name), "float64") end

local function quadratic(weights, linear)
  return function(states)
    states = states:to("float64")
    return ((states:matmul(tensor.new(weights, "float64")) + tensor.new(linear, "float64")) * states):sum(2)
  end
end

local zeta = quadratic({ { 1, 0, 1 }, { 0, 0.5, 0 }, { 0, 0, 0.75 } }, { 4, 2, 3 })
local f = quadratic({ { 1.25, 0.5, 0 }, { 0, 1, 0 }, { 0, 0, 1 } }, { 5, 3, 2 })
local states = tensor.stack({ column("x1"), column("x2"), column("x3") }, 2)
local next_states = tensor.cat { states:narrow(1, 2, 17), tensor.zeros({ 1, 3 }, "float64") }
local proportional = network:probabilities(queueing.rule(network, "proportional"), states:to("float32"))

local function steps_with(values, expected, count)
  local steps = {
    costs = states:sum(2),
    values = values,
    expected = expected,
    weights = tensor.ones(18, "float64"),
    empty = states:sum(2):eq(0),
    emptied = next_states:sum(2):eq(0),
  }
  for name, each in pairs(steps) do
    steps[name] = each:narrow(1, 1, count or 18):unsqueeze(2)
  end
  return steps
end

local function check(name, steps, options, offset)
  local found, found_offset = targets.compute(steps, options)
  support.near(column(name), found:flatten(), 1e-7, name)
  support.near(rows[1][offset], found_offset, 1e-7, offset)
end

describe("the worked example", function()
  local values, arrivals, services = network:drifts(zeta, states)
  local expected = values + arrivals + (services * proportional):sum(2)
  local regenerative = { gamma = 1, lambda = 1, cut = true, cost_offset = "discounted" }
  local discounted = { gamma = 0.9, lambda = 0.8, cut = true, cost_offset = "discounted" }

  it("has the expectations", function()
    support.near(column("zeta"), values)
    support.near(column("P_pi_zeta"), expected, 1e-7)
  end)

  it("has the targets of each estimator", function()
    check("target_plain", steps_with(values * 0, values * 0), regenerative, "eta")
    check("target_amp", steps_with(values, expected), regenerative, "eta")
    check("target_disc", steps_with(values, expected), discounted, "r")
    check("target_gae", steps_with(values, zeta(next_states)), discounted, "r")
    local root = tables.merge(discounted, { cost_offset = "root" })
    support.near(rows[1].r_root, select(2, targets.compute(steps_with(values, expected), root)), 1e-7)
  end)

  it("has the targets of a run that ends early", function()
    local steps = steps_with(values, expected)
    steps.running = tensor.range(1, 18):le(14):unsqueeze(2)
    -- Costs of 0 make b = 0, so the whole run's b goes in with the expectations.
    steps.costs, steps.expected = steps.costs * 0, steps.expected + (steps.costs - rows[1].r) / 0.9
    local found = targets.compute(steps, tables.merge(discounted, { cost_offset = "mean" }))
    support.near(column("target_disc_cut"), found:flatten():narrow(1, 1, 14), 1e-7)
  end)

  it("has the advantages", function()
    local picks = tensor.stack({ column("served"):eq(1), column("served"):eq(3), column("x2"):gt(0) }, 2)
    local actions = tensor.stack({ (column("served") + 1) // 2, column("x2"):minimum(1) }, 2):to("int64")
    local function advantages(options, offset)
      local experiment = setmetatable({
        options = tables.merge({ tail_steps = 0, skip = 1 }, options),
        network = network,
        critic = { drifts = function(_, _, at) return network:drifts(f, at) end },
        policy = {
          distribution = function()
            return { sample = function() return actions end, log_prob = function() end }
          end,
        },
      }, sojourn.run.find("queueing"))
      variants.apply(experiment)
      local batch = { states = states, old = proportional }
      experiment:judge(
        batch,
        { states = states, take = function(each) return each end },
        { states = states, costs = states:sum(2) },
        offset
      )
      return batch.advantages
    end
    local function scaled(name) return column(name) / ((column(name):var() * 17 / 18):sqrt() + 1e-6) end
    local own, own_arrivals, own_services = network:drifts(f, states)
    support.near(column("P_a_f"), own + own_arrivals + (own_services * picks):sum(2), 1e-7)
    support.near(scaled("adv_regen"), advantages({ advantage = "sampled", gamma = 1 }, rows[1].eta), 1e-7)
    support.near(scaled("adv_disc"), advantages({ advantage = "sampled", gamma = 0.9 }, rows[1].r), 1e-7)
    support.near(scaled("adv_centred"), advantages({ advantage = "centred" }, 0), 1e-6) -- probabilities are float32
  end)
end)

describe("targets by moves", function()
  it("are the mean of those by steps over the time that a state lasts", function()
    local function one(...) return tensor.new({ ... }, "float64"):unsqueeze(2) end
    local never, decay = one(0, 0):ne(0), 0.9 * 0.8
    local steps = { costs = one(3, 1), values = one(0, 0), expected = one(0, 0), empty = never, emptied = never }
    steps.moving, steps.weights = one(0.25, 1), one(4, 1)
    local found, offset = targets.compute(steps, { gamma = 0.9, lambda = 0.8, cut = false, cost_offset = "mean" })
    support.near(13 / 5, offset)
    local mean = 0
    for stay = 1, 200 do
      mean = mean
        + 0.75 ^ (stay - 1) * 0.25 * ((3 - offset) * (1 - decay ^ stay) / (1 - decay) + decay ^ stay * (1 - offset))
    end
    support.near(mean, found:get(1, 1))
  end)
end)
