local queueing = require "sojourn.envs.queueing"
local remarks = require "sojourn.core.remarks"
local sojourn = require "sojourn"
local support = require "tests.support"
local nn, random, rl, tensor = sojourn.nn, sojourn.random, sojourn.rl, sojourn.tensor

--- Gives a module weights that are far from 0.
local function stirred(module)
  module:set_flat_parameters(random.new(7):normal(0, 0.3, { module:parameter_count() }))
  return module
end

local function some_states(network, rows)
  local states = random.new(3):integer(0, 4, { rows, #network.classes })
  return states:to("float32")
end

describe("a shallow network in the simulator", function()
  for _, preset in ipairs { "sixclass_3", "nmodel_0.9" } do
    local network = queueing.Network { preset = preset }
    local states = tensor.cat { some_states(network, 50), tensor.full({ 1, #network.classes }, 1500) }

    it("has the drifts of the module on " .. preset, function()
      local critic = stirred(queueing.critic(network, { 13 }, 1, states))
      assert.is_not_nil(queueing.shallow(network, critic))
      local fast, plain =
        { network:drifts(critic, states) }, { network:drifts(function(x) return critic(x) end, states) }
      for index = 1, 3 do
        support.near(plain[index], fast[index], 1e-4)
      end
    end)
  end

  local network = queueing.Network { preset = "sixclass_3" }
  local states = some_states(network, 50)
  local logits = stirred(queueing.actor(network, { 13 }, 1, states))

  --- An actor or a critic whose head is an MLP with other options.
  local function with_head(options)
    local head = { inputs = 18, hidden = { 13 }, outputs = 9, activation = "relu", rng = 1 }
    for name, value in pairs(options) do
      head[name] = value
    end
    return nn.Sequential { logits.options[1], logits.options[2], stirred(nn.MLP(head)) }
  end

  --- Checks a rollout against the module itself, and returns what was remarked.
  local function play(module, greedy, options)
    local heard <close> = remarks.listen()
    local policy = rl.Policy { network = module, spaces = network.spaces, greedy = greedy, rng = 1 }
    local runs = queueing.Runs(network, random.new(1), 3)
    local rollout = runs:roll_out(policy, options or { length = 600, by_moves = true })
    support.near(network:probabilities(policy, rollout.states), rollout.probabilities, 1e-4)
    return table.concat(heard, " ")
  end

  it("has the probabilities of the module, drawn or greedy, however it is wrapped", function()
    local around = queueing.around_proportional(network, logits)
    local wrapped = nn.Sequential { nn.Sequential { around } }
    for _, module in ipairs { logits, around, wrapped, nn.build(around:describe()):copy_from(around) } do
      assert.same({ "", "" }, { play(module, false), play(module, true) })
    end
    assert.equal("", play(with_head { activation = "squared_relu" }))
  end)

  it("has the drifts of plain ReLU units", function()
    local critic = with_head { outputs = 1 }
    assert.is_not_nil(queueing.shallow(network, critic))
    local _, _, services = network:drifts(function(x) return critic(x) end, states)
    support.near(services, select(3, network:drifts(critic, states)), 1e-4)
  end)

  it("takes the form that a module gives of itself", function()
    local Longest = nn.define "tests.Longest"
    function Longest.forward(_, jobs) return jobs * 0.5 end
    assert.matches("has no method shallow", play(Longest()))
    function Longest.shallow()
      return { first = tensor.cat { tensor.eye(9) * 0.5, tensor.zeros { 10, 9 } }, second = tensor.zeros { 9, 0 } }
    end
    assert.equal("", play(Longest()))
  end)

  it("says why a module is run the slow way", function()
    assert.matches("The policy runs outside.*just one hidden layer", play(with_head { hidden = { 8, 8 } }))
    assert.matches("ReLU units", play(with_head { activation = "tanh" }))
    assert.matches("linear output", play(with_head { output_activation = "tanh" }))
    assert.matches("not made as", play(nn.Sequential { logits, nn.Activation { name = "tanh" } }))
    assert.matches("skip or cycles", play(logits, false, { length = 20, skip = 2 }))
    local heard <close> = remarks.listen()
    network:drifts(queueing.critic(network, { 8, 8 }, 1), states)
    assert.matches("The critic runs outside", heard[1])
  end)
end)

describe("runs", function()
  local network = queueing.Network { preset = "crisscross_BM" }
  local rule = queueing.rule(network, "proportional")
  local function path_of(rollout) return rollout.states:index_select(1, rollout.visits) end
  local function roll_out(options, count, first)
    return queueing.Runs(network, random.new(1), count or 4, first):roll_out(rule, options)
  end

  it("depend on their numbers alone", function()
    local all, last = roll_out({ length = 200 }, 4), roll_out({ length = 200 }, 2, 3)
    assert.is_true(path_of(all):narrow(2, 3, 2):equal(path_of(last)))
    assert.is_false(path_of(all):narrow(2, 1, 2):equal(path_of(last)))
  end)

  it("by moves are the runs by steps without the steps that change nothing", function()
    local moves = roll_out({ length = 100, by_moves = true }, 1)
    local steps = path_of(roll_out({ length = moves.steps:item() }, 1)):select(2, 1)
    local changed = steps:narrow(1, 2, #steps - 1):ne(steps:narrow(1, 1, #steps - 1)):any(2):nonzero():flatten()
    assert.is_true(steps:index_select(1, changed + 1):equal(path_of(moves):select(2, 1):narrow(1, 2, 100)))
  end)

  it("end after their cycles", function()
    local rollout = roll_out { length = 1e5, cycles = 30 }
    for run = 1, 4 do
      local empty = path_of(rollout):select(2, run):narrow(1, 2, rollout.steps[run]):sum(2):eq(0)
      assert.equal(30, empty:sum():item())
      assert.is_true(empty[#empty])
    end
    assert.same({ 5, 5, 5, 5 }, roll_out({ length = 5, cycles = 30 }).steps:totable())
  end)

  it("hold their picks, and fall back on the first class that has a job", function()
    local runs = queueing.Runs(network, random.new(1), 64)
    runs.jobs = tensor.full({ 64, 3 }, 50)
    local rollout = runs:roll_out(rule, { length = 1, skip = 40 })
    local picks, fell = rollout.actions[1]:select(2, 1), runs.jobs:lt(50)
    assert.is_false((picks:eq(1) & fell:select(2, 3) | picks:eq(2) & fell:select(2, 1)):any():item())
    assert.is_true((picks:eq(1) & fell:select(2, 1)):any():item() and (picks:eq(2) & fell:select(2, 3)):any():item())
    -- Both classes of station 1 have one rate, so its jobs are those of an M/M/1 queue however it picks.
    local long = roll_out({ length = 20000, skip = 5 }, 8)
    support.near(1.5, path_of(long):index_select(3, { 1, 3 }):sum(3):mean(), 0.03)
    support.near(path_of(long):sum(3):mean(), long.costs:mean(), 0.01)
  end)

  it("refuse probabilities that serve an empty class", function()
    local faulty = rl.Rule { spaces = network.spaces, probabilities = function(_, states) return states * 0 + 0.5 end }
    local runs = queueing.Runs(network, random.new(1), 1)
    support.fails("in the state (0, 0, 0)", runs.roll_out, runs, faulty, { length = 10 })
    runs.jobs = tensor.new { { 1, -1, 0.5 } }
    support.fails("counts of jobs", runs.roll_out, runs, rule, { length = 10 })
  end)
end)

describe("the queueing env", function()
  it("has the exact cost of a rule", function()
    local env = sojourn.envs.make("queueing", { preset = "crisscross_BM", copies = 256, max_steps = 2000 })
    support.near(3.159155, rl.summarize(rl.evaluate(env, env:baseline("lbfs"), { episodes = 256 })).cost, 0.03)
    env:set_state { jobs = { 2, 0, 1 } }
    assert.matches("station 1 +class 1 +## 2", env:render())
  end)
end)
