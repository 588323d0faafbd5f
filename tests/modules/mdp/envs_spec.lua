local sojourn = require "sojourn"
local support = require "tests.support"
local envs, mdp = sojourn.envs, sojourn.mdp

--- An env with one number `x` that it shows, unless `methods` say otherwise.
local function make(methods, spaces, declared, options)
  local Env = envs.define(require("sojourn.core.tables").merge({ name = "trial" }, declared))
  function Env.spaces()
    return require("sojourn.core.tables").merge({ observation = 1, actions = 2, max_steps = 10 }, spaces)
  end
  function Env:reset() self.x = 0 end
  function Env:observe() return { self.x } end
  for name, method in pairs(methods) do
    Env[name] = method
  end
  return envs.make(Env, options)
end

local AVERAGE = { objective = "average" }

local function optimum(...) return assert(mdp.solve(make(...))).value end

local function assert_refused(words, env, work)
  local solved, reason = mdp.solve(env, { work = work })
  assert.is_nil(solved)
  for _, word in ipairs(words) do
    assert.is_truthy(reason:find(word), reason)
  end
end

local HERE = "envs_spec.lua:%d+: "

describe("the mean of a draw", function()
  for _, case in ipairs {
    { "poisson", function(rng) return rng:poisson(3) ^ 2 end, 12 },
    { "a large poisson", function(rng) return rng:poisson(1000) ^ 2 end, 1001000 },
    { "binomial", function(rng) return rng:binomial(10, 0.3) ^ 2 end, 11.1 },
    { "geometric", function(rng) return rng:geometric(0.25) ^ 2 end, 28 },
    { "integer", function(rng) return rng:integer(-1, 2) ^ 2 + rng:integer(3) end, 3.5 },
    { "choice", function(rng) return rng:choice { 1, 0, 3 } end, 2.5 },
    { "a tensor", function(rng) return rng:integer(1, 2, { 3 }):max():item() end, 15 / 8 },
    { "a permutation", function(rng) return rng:permutation(4):narrow(1, 1, 2):max():item() end, 10 / 3 },
    { "noise", function(rng) return 2 * rng:normal(3, 5) + rng:uniform(1, 2) - rng:pareto(3, 2) end, 4.5 },
    { "a capped uniform", function(rng) return math.min(rng:uniform(0, 4), 1) end, 7 / 8 },
    { "a capped exponential", function(rng) return math.min(rng:exponential(2), 1) end, (1 - math.exp(-2)) / 2 },
    { "a race", function(rng) return math.min(rng:exponential(1), rng:exponential(2), rng:exponential(3)) end, 1 / 6 },
    { "a race's loser", function(rng) return math.max(rng:exponential(1), rng:exponential(2)) end, 7 / 6 },
    {
      "a uniform that is used up",
      function(rng)
        local rest = rng:uniform() * 10
        for kind, weight in ipairs { 2, 3, 5 } do
          rest = rest - weight
          if rest <= 0 then return kind end
        end
      end,
      2.3,
    },
    {
      "a loop",
      function(rng)
        local count = 0
        while rng:bernoulli(0.5) do
          count = count + 1
        end
        return count
      end,
      1,
    },
  } do
    it("is exact for " .. case[1], function()
      support.near(case[3], optimum { step = function(self) return case[2](self.rng), true end }, 1e-9)
    end)
  end
end)

describe("an env", function()
  it("that has no bound is grown until its edge does not matter", function()
    local function step(self, action)
      local service = action == 2 and 1 or 0.5
      local arrives = self:stream("arrivals"):uniform() * (0.95 + service) < 0.95
      local waiting, time = self.x, self.rng:exponential(0.95 + service)
      self.x, self.area = math.max(0, self.x + (arrives and 1 or -1)), (self.area or 0) + waiting * time ^ 2
      return -waiting * time, false, time
    end
    local solved = assert(mdp.solve(make({ step = step }, nil, AVERAGE)))
    support.near(-19, solved.value, 1e-8)
    assert.is_false(solved.complete)
    assert.is_true(solved.low <= -19 and -19 <= solved.high)
    assert.matches("beyond the states", select(2, solved:evaluate "random"))
  end)

  it("whose queue has no bound may have steps of no duration", function()
    -- Admitting every job to an M/M/1 queue at a load of 0.5 keeps one there on average. Turning one away costs more.
    local function step(self, action)
      if self.has_arrival then
        self.x, self.has_arrival = self.x + action - 1, false
        return action == 1 and -1e3 or 0, false, 0
      end
      local jobs, rate = self.x, self.x > 0 and 3 or 1
      self.has_arrival = self.rng:bernoulli(1 / rate)
      self.x = self.has_arrival and jobs or jobs - 1
      return -jobs / rate, false, 1 / rate
    end
    local function observe(self) return { self.x, self.has_arrival and 1 or 0 } end
    local function reset(self)
      self.x, self.has_arrival = 0, false
    end
    support.near(-1, optimum({ step = step, observe = observe, reset = reset }, { observation = 2 }, AVERAGE), 1e-8)
  end)

  it("that is taken for vast has the optimum that Zipkin (2008) gives, and admits the lack of a proof", function()
    local growth = require "sojourn.mdp.envs.growth"
    local usual = growth.VAST_WORK
    finally(function() growth.VAST_WORK = usual end)
    growth.VAST_WORK = 1e4
    local solved = assert(mdp.solve(envs.make(support.root .. "/examples/lost_sales.lua", { lead_time = 2 })))
    assert.is_true(solved.is_local)
    assert.equal("4.40", ("%.2f"):format(-solved.value))
  end)

  it("is searched for a prize that lies far off", function()
    local function step(self, action)
      self.x = self.x + (action == 2 and 1 or 0)
      return self.x == 3000 and 5000 or -1, self.x == 3000
    end
    support.near(2001, optimum({ step = step }, { max_steps = 3200 }))
  end)

  it("keeps within its own bounds, unless they are too narrow", function()
    local function bounded(most)
      return make({
        within_bounds = function(self) return self.x <= most end,
        step = function(self)
          self.x = math.max(0, self.x + (self.rng:bernoulli(1 / 3) and 1 or -1))
          return -self.x, false
        end,
      }, nil, AVERAGE)
    end
    local solved = assert(mdp.solve(bounded(40)))
    support.near(-1, solved.value, 1e-8)
    assert.equal(41, solved.states)
    assert_refused({ HERE .. ".*too narrow" }, bounded(3))
  end)

  it("may refer to tables of its file, and keep large data from setup", function()
    local SMALL, LARGE = { pay = 1 }, { pay = 5 }
    local methods = {}
    function methods:setup()
      self.prices, self.counts = sojourn.tensor.range(1, 100):totable(), sojourn.tensor.zeros(100):totable()
    end
    function methods:reset() self.job = SMALL end
    function methods:observe() return { self.job == LARGE } end
    function methods:step()
      local pay = self.job == LARGE and self.prices[5] or self.prices[1]
      self.counts[pay], self.job = self.counts[pay] + 1, self.rng:bernoulli(0.5) and LARGE or SMALL
      return pay, false
    end
    support.near(1 + 9 * 3, optimum(methods))
  end)

  it("may end itself at its last step, and show its clock", function()
    local function reset(self)
      self.x, self.t = 0, 0
    end
    local function step(self, action)
      self.t, self.x = self.t + 1, action - 1
      return action, self.t == 10
    end
    support.near(20, optimum { reset = reset, step = step })
    local function priced(self, action)
      self.x = self.x + 1
      return ({ 1, -1, 2 })[self.x] * action, false
    end
    local solved = assert(mdp.solve(make({ step = priced }, { max_steps = 3 })))
    support.near(5, solved.value)
    assert.same({ 2, 1, 2 }, solved:policy():act({ { 0 }, { 1 }, { 2 } }):totable())
  end)

  it("gives the optimum of a policy that sees its state_key", function()
    local Memory = envs.find "memory"
    local methods = { reset = Memory.reset, observe = Memory.observe, step = Memory.step }
    function methods:state_key() return self.cue, self.waited end
    local env = make(methods, { observation = 2 }, { options = { delay = 4 } }, { copies = 4 })
    local solved = assert(mdp.solve(env))
    support.near(1, solved.value)
    support.near(0, solved:evaluate "random")
    assert.equal(1, sojourn.rl.summarize(sojourn.rl.evaluate(env, solved:policy(env), { episodes = 20 }))["return"])
  end)

  it("has its known optimum, if it ships", function()
    for name, value in pairs { bandit = 1, duration = 1, mask = 1.75, time_limit = 4 } do
      support.near(value, assert(mdp.solve(envs.make(name))).value)
    end
    local world = envs.make("gridworld", { map = "open_room", slip = 0.3, max_length = 20 })
    local solved = assert(mdp.solve(world))
    local reached = sojourn.rl.summarize(sojourn.rl.evaluate(world:remake { copies = 200 }, solved:policy()))["return"]
    assert.is_true(solved.value > 0.05 and solved.value < 0.95 and math.abs(reached - solved.value) < 0.05)
  end)
end)

describe("a refusal", function()
  it(
    "names every field of the env memory",
    function() assert_refused({ "memory.lua:%d+: there is hidden", "self.cue, self.waited" }, envs.make "memory") end
  )

  it("names a clock that matters once, late, and for one action", function()
    local function step(self, action)
      self.tally = { steps = (self.tally and self.tally.steps or 0) + 1, spent = self.rng:uniform() }
      return self.tally.steps == 700 and action == 1 and 50 or action, false
    end
    local function reset(self)
      self.x, self.tally = 0, { steps = 0 }
    end
    assert_refused(
      { HERE, "because of self.tally.steps%. " },
      make({ step = step, reset = reset }, { max_steps = 1000 })
    )
  end)

  it("names a flag that simulation would seldom meet", function()
    local function step(self, action)
      self.worn = self.worn or self.x == 3 and self.rng:bernoulli(1e-6)
      self.x = (self.x + action) % 7
      return self.worn and self.x == 1 and -1e6 or 1, false
    end
    local function reset(self)
      self.x, self.worn = 0, false
    end
    assert_refused({ "self.worn" }, make { step = step, reset = reset })
  end)

  it("names a queue that the observation clips, and a draw that waits on self", function()
    local function grow(self)
      self.x = self.x + self.rng:integer(0, 1)
      return -self.x, false
    end
    assert_refused({ "self.x" }, make { step = grow, observe = function(self) return { math.min(self.x, 8) } end })
    local function spend(self)
      local gap = self.gap or 1
      self.gap = self.rng:exponential(1)
      return 1, false, gap
    end
    assert_refused({ "duration, because of self.gap" }, make({ step = spend }, nil, AVERAGE))
  end)

  it("notices a continuous draw that is used as a key", function()
    local function step(self)
      self.x = ({ 0, 1 })[2 * self.rng:uniform() // 1 + 1] or 0
      return 0, false
    end
    assert_refused({ "look a continuous draw up in a table" }, make { step = step })
  end)

  it("notices state outside self, and state from an earlier episode", function()
    local steps = 0
    local function counting()
      steps = steps + 1
      return steps % 3, false
    end
    assert_refused({ "outside self" }, make { step = counting })
    assert_refused({ "outside self" }, make { step = function() return math.random(2), false end })
    local function reset(self) self.x = self.x or 0 end
    local function step(self)
      self.x = 1
      return 0, false
    end
    assert_refused({ "one episode to the next" }, make { reset = reset, step = step })
  end)

  for _, case in ipairs {
    { "part of the state", function(self) self.x = self.rng:normal() end },
    { "as a plain number", function(self) self.x = math.floor(self.rng:exponential()) end },
    { "several continuous draws", function(self) self.x = self.rng:uniform() < self.rng:uniform() and 1 or 0 end },
    { "not linear", function(self) return self.rng:exponential() ^ 2 end },
    { "split within an episode", function(self) self.x = self.rng:split("demand"):integer(2) end },
    { "more than 2000000 outcomes", function(self) self.x = self.rng:integer(1 << 40) end },
    { "too many states", function(self) self.x = self.x / 2 + self.rng:integer(1000) end },
  } do
    it("gives the line and the cause: " .. case[1], function()
      local env = make { step = function(self) return case[2](self) or 0, false end }
      assert_refused({ HERE .. ".*" .. case[1] }, env, 3e5)
    end)
  end

  it("covers real actions, agents, and episodes that cannot be scored", function()
    assert_refused({ "real numbers" }, envs.make "pendulum")
    assert_refused({ "several agents" }, envs.make "spectrum")
    assert_refused({ "no hook transition" }, envs.make "cartpole")
    assert_refused({ "max_time" }, make({ step = function() return 1, false, 0.5 end }, { max_time = 3 }))
  end)
end)

describe("a policy's exact value", function()
  local env = make {
    reset = function(self)
      self.x, self.t = 0, 0
    end,
    step = function(self, action)
      self.t, self.x = self.t + 1, action - 1
      return action, false
    end,
  }
  local rules = env.definition.baselines
  function rules:coin() return self.rng:uniform() < 0.25 and 2 or 1 end
  function rules:late() return self.t == 7 and 2 or 1 end
  function rules:turns()
    self.turn = not self.turn
    return self.turn and 2 or 1
  end
  local solved = assert(mdp.solve(env))

  it("is found for a rule that draws, a function of the observation, and a network", function()
    support.near(12.5, solved:evaluate "coin")
    support.near(
      15,
      solved:evaluate(sojourn.rl.Rule { spaces = env.spaces, act = function(_, seen) return 2 - seen:flatten() end })
    )
    local network = sojourn.nn.Linear { inputs = 1, outputs = 2, rng = 1 }
    network:set_flat_parameters { 0, 0, 0, math.log(3) }
    support.near(17.5, solved:evaluate(sojourn.rl.Policy { network = network, rng = 1 }), 1e-6)
  end)

  it("is withheld from whatever remembers, or draws in secret", function()
    assert.matches("more than the present observation", select(2, solved:evaluate "late"))
    assert.matches("changes self", select(2, solved:evaluate "turns"))
    local function draw(rule, seen) return rule.rng:integer(1, 2, { #seen }) end
    assert.is_nil(solved:evaluate(sojourn.rl.Rule { spaces = env.spaces, act = draw }))
    local network = sojourn.nn.GRU { inputs = 1, hidden = 2, rng = 1 }
    assert.matches("memory", select(2, solved:evaluate(sojourn.rl.Policy { network = network, rng = 1 })))
  end)
end)

describe("the hooks for solving", function()
  local function lottery(chances)
    return make {
      step = function(self, action) return (action - 1) * self.rng:weibull(1, 1), false end, -- its mean is 1
      transition = function(_, action, outcome) return chances[outcome], (action - 1) * 2 * (outcome - 1) end,
    }
  end

  it("take transition for a step whose draws cannot be listed", function()
    support.near(10, assert(mdp.solve(lottery { 0.5, 0.5 })).value)
    assert_refused({ "envs_spec.lua:%d+", "add up to 0.9" }, lottery { 0.5, 0.4 })
  end)

  it("seek the optimum among the actions that may be, and value policies that take others", function()
    local env = make({
      step = function(self, action)
        self.x = action
        return action, false
      end,
      mask = function() return 3 end,
      may_be_optimal = function(_, action) return action < 3 end,
    }, { actions = 4 })
    function env.definition.baselines.third() return 3 end
    local solved = assert(mdp.solve(env))
    support.near({ 20, 30, 20 }, { solved.value, solved:evaluate "third", solved:evaluate "random" })
  end)
end)

describe("a mask that is a number", function()
  it("allows so many of the first actions", function()
    local function mask_of(legal)
      local env = make({ step = function() return 0 end, mask = function() return legal end }, { actions = 4 })
      return select(2, env:reset()).mask:totable()[1]
    end
    assert.same({ true, true, true, false }, mask_of(3))
    support.fails("a whole number up to 4, got 5", mask_of, 5)
    support.fails("a whole number up to 4, got 1.5", mask_of, 1.5)
    support.fails("no legal action", mask_of, 0)
  end)
end)
