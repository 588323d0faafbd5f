local problems = require "tests.support.problems"
local sojourn = require "sojourn"
local support = require "tests.support"
local mdp, tensor = sojourn.mdp, sojourn.tensor

local function model_of(problem)
  local function transitions(state, action) return problem[state][action] end
  return mdp.Model {
    states = problem.states,
    actions = problem.actions,
    start = problem.start,
    transitions = transitions,
  }
end

local function assert_holds(expected, solution, what)
  support.near(expected, solution.value, 1e-8, what)
  assert.is_true(solution.low - 1e-11 <= expected and expected <= solution.high + 1e-11, what)
  assert.is_true(solution.high - solution.low < 1e-6, what)
end

describe("a random model", function()
  for _, case in ipairs {
    { "within a horizon", { endings = true }, { horizon = 7 } },
    { "within a long horizon, discounted", {}, { horizon = 300, gamma = 0.99 } },
    { "under a discount", { endings = true }, { gamma = 0.95 } },
    { "until its episode ends", { endings = true, costs = true }, {} },
    { "on average", {}, { objective = "average" } },
    { "on average, with durations and endings", { durations = true, endings = true }, { objective = "average" } },
    { "on average, with durations", { durations = true }, { objective = "average" } },
  } do
    local name, kind, criterion = table.unpack(case)
    it("has the dense solver's optimum and values " .. name, function()
      for seed = 1, 40 * tonumber(os.getenv("ROUNDS") or 1) do
        local rng, what = sojourn.random.new(seed, name), "seed " .. seed
        local problem = problems.random(rng, kind)
        local model, optimum = model_of(problem), problems.optimum(problem, criterion)
        if optimum then
          local solution = model:solve(criterion)
          assert_holds(optimum, solution, what)
          if not criterion.horizon then
            local policy = tensor.one_hot(solution.actions:maximum(1), problem.actions):totable()
            support.near(optimum, problems.value(problem, policy, criterion), 1e-8, what)
          end
        else
          support.fails("for ever", model.solve, model, criterion)
        end
        local policy = problems.random_policy(problem, rng)
        local value = problems.value(problem, policy, criterion)
        if value then assert_holds(value, model:evaluate(policy, criterion), what) end
      end
    end)
  end
end)

describe("a model", function()
  -- Selling (2) pays the state's price and ends; waiting draws a new price from 1 to 3.
  local function offers(state, action)
    return action == 2 and { { 1, 0, state } } or { { 1 / 3, 1 }, { 1 / 3, 2 }, { 1 / 3, 3 } }
  end
  local seller = mdp.Model { states = 3, actions = 2, transitions = offers }

  it("gives actions and their values by the clock", function()
    local solution = seller:solve { horizon = 3 }
    support.near(7 / 3, solution.value)
    assert.same({ 1, 1, 2 }, solution:actions_at(1):totable())
    assert.same({ 2, 2, 2 }, solution:actions_at(3):totable())
    support.near({ { 7 / 3, 1 }, { 7 / 3, 2 }, { 7 / 3, 3 } }, solution:action_values())
    support.near({ { 0, 1 }, { 0, 2 }, { 0, 3 } }, solution:action_values(3))
    support.near(2, seller:evaluate({ 1, 1, 2 }, { horizon = 3 }):visits():sum():item() - 2 / 3)
  end)

  it("solves a queue that mixes slowly, and counts its visits", function()
    local size, load = 3000, 0.99
    local function moves(state)
      local up = load / (1 + load)
      return { { up, math.min(state + 1, size), 1 - state }, { 1 - up, math.max(state - 1, 1), 1 - state } }
    end
    local solution = mdp.Model { states = size, actions = 1, transitions = moves }:solve { objective = "average" }
    support.near(-load / (1 - load), solution.value, 1e-8)
    support.near({ 0.01, 0.0099 }, solution:visits():narrow(1, 1, 2), 1e-4)
  end)

  it("takes columns in any order", function()
    local columns =
      { state = { 2, 1, 1 }, action = { 1, 2, 1 }, next_state = { 1, 2, 1 }, chance = 1, reward = { 3, 0, 1 } }
    support.near(1.5, mdp.Model { transitions = columns }:solve({ objective = "average" }).value)
  end)

  it("refuses what has no optimum, and what is no model", function()
    local function solve(outcomes, criterion)
      local function transitions(_, action) return outcomes[action] end
      return mdp.Model { states = 1, actions = #outcomes, transitions = transitions }:solve(criterion)
    end
    support.fails("earn without end", solve, { { { 1, 0, 5 } }, { { 1, 1, 1 } } })
    support.fails("no time passes", solve, { { { 1, 1, 5 } }, { { 1, 1, 1, 0 } } }, { objective = "average" })
    support.fails("state 1, action 1: the chances must add up to 1, got 0.5", solve, { { { 0.5, 1 } } })
    support.fails("names state 2", solve, { { { 1, 2 } } })
    support.fails("limit on work", seller.solve, seller, { gamma = 0.9, work = 10 })
    support.fails("in state 2", seller.evaluate, seller, { { 1, 0 }, { 0.5, 0 }, { 0, 1 } })
  end)
end)
