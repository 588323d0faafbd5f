-- Random problems, each written as an env in a random style, against a dense solver.
local problems = require "tests.support.problems"
local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"

--- Ways to draw a position with these chances.
local DRAWS = {
  function(rng, chances) return rng:choice(chances) end,
  function(rng, chances)
    local luck, total = rng:uniform(), 0
    for position, chance in ipairs(chances) do
      total = total + chance
      if luck < total and chance > 0 or total > 1 - 1e-12 then return position end
    end
  end,
  function(rng, chances)
    local rest = 1
    for position, chance in ipairs(chances) do
      if rest - chance < 1e-12 or rng:bernoulli(chance / rest) then return position end
      rest = rest - chance
    end
  end,
  function(rng, chances)
    local first, least = nil, math.huge
    for position, chance in ipairs(chances) do
      local time = chance > 0 and rng:exponential(chance) or math.huge
      if time < least then
        first, least = position, time
      end
    end
    return first
  end,
}

--- Ways to keep the state: how to read it, and how to write it.
local STORES = {
  { function(self) return self.state end, function(self, state) self.state = state end },
  {
    function(self) return self.deep.down[2].here end,
    function(self, state) self.deep = { down = { 0, { here = state } } } end,
  },
  { function(self) return #self.queue end, function(self, state) self.queue = { ("x"):rep(state):byte(1, -1) } end },
  {
    function(self) return self.cell[1] end,
    function(self, state) self.cell = sojourn.tensor.new({ state }, "int64") end,
  },
}

--- Ways to show it, with their shapes.
local VIEWS = {
  { 1, function(state) return { state / 7 - 0.3 } end },
  { 5, function(state) return sojourn.tensor.one_hot({ state }, 5)[1] end },
  { { 2, 2 }, function(state) return { { state % 2 == 1, state // 2 * 1e6 }, { 0, -1 } } end },
}

local function env_of(problem, criterion, rng)
  local function any(list) return list[rng:integer(#list)] end
  local draw, store, view, stream = any(DRAWS), any(STORES), any(VIEWS), any { false, "events" }
  local grouped, tallies, is_noisy = rng:bernoulli(0.3), rng:bernoulli(0.5), rng:bernoulli(0.5)
  local read, write = table.unpack(store)
  local Env = sojourn.envs.define { name = "random", objective = criterion.objective }
  function Env.spaces()
    local actions = grouped and { 2, problem.actions, 1 } or problem.actions
    return { observation = view[1], actions = actions, max_steps = criterion.horizon or criterion.objective and 20 }
  end
  function Env:reset()
    self.clock, self.log = 0, { earned = 0 }
    write(self, draw(self.rng, problem.start))
  end
  function Env:observe() return view[2](read(self)) end
  function Env:mask()
    local legal = {}
    for action = 1, problem.actions do
      legal[action] = problem[read(self)][action] ~= nil
    end
    return grouped and tables.join({ false, true }, legal, { false }) or legal
  end
  function Env:step(action)
    local outcomes = problem[read(self)][grouped and action[2] or action]
    local _, target, reward, duration =
      table.unpack(outcomes[draw(stream and self:stream(stream) or self.rng, tables.pluck(outcomes, 1))])
    if is_noisy then
      local stretch = self.rng:exponential(2)
      reward, duration = reward * 2 * stretch, duration * 2 * stretch
    end
    if tallies then
      self.clock, self.log.earned = self.clock + duration, self.log.earned + reward
    end
    write(self, math.max(target, 1))
    return reward, target == 0, duration
  end
  local policy = problems.random_policy(problem, rng)
  function Env.baselines:mixed()
    local action = self.rng:choice(policy[read(self)])
    return grouped and { 2, action, 0 } or action
  end
  return sojourn.envs.make(Env), policy
end

describe("a random problem in a random style", function()
  for _, case in ipairs {
    { "within a horizon", { endings = true }, { horizon = 7 } },
    { "until its episode ends", { endings = true, costs = true }, {} },
    { "on average", {}, { objective = "average" } },
    { "on average, with durations and endings", { durations = true, endings = true }, { objective = "average" } },
  } do
    local name, kind, criterion = table.unpack(case)
    it("has the dense solver's optimum and values " .. name, function()
      for seed = 1, 6 * tonumber(os.getenv("ROUNDS") or 1) do
        local rng, what = sojourn.random.new(seed, "styles", name), "seed " .. seed
        local problem = problems.random(rng, kind)
        local env, policy = env_of(problem, criterion, rng)
        local optimum, value = problems.optimum(problem, criterion), problems.value(problem, policy, criterion)
        local solved, reason = sojourn.mdp.solve(env)
        assert.equal(optimum ~= nil, solved ~= nil, what .. ": " .. tostring(reason))
        if solved then support.near(optimum, solved.value, 1e-8, what) end
        if solved and value then support.near(value, assert(solved:evaluate "mixed"), 1e-8, what) end
      end
    end)
  end
end)
