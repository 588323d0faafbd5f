local limited = require "tests.support.limited.problem"
local running = require "sojourn.rl.running"
local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"

local function path_of(name) return support.root .. "/tests/support/limited/" .. name .. ".lua" end

--- Twenty steps, each of which adds its action to a sum.
local function adder(metrics)
  local Adder = sojourn.envs.define { name = "adder" }
  function Adder.spaces() return { observation = 1, actions = 2, max_steps = 20 } end
  function Adder:reset()
    self.sum, self.steps = 0, 0
  end
  function Adder.observe() return { 0 } end
  function Adder:step(action)
    self.sum, self.steps = self.sum + action, self.steps + 1
    return self.rng:uniform(), false
  end
  Adder.metrics = metrics
  return sojourn.envs.make(Adder, { copies = 4 })
end

local function all_kinds(self)
  local last = self.steps == 20 and self.sum or nil
  return { sum = self.sum, mean = self.sum / self.steps, ratio = { self.sum, self.steps }, last = last }
end

describe("metrics in mid-episode", function()
  it("are told apart by how they build up", function()
    local growth = running.survey(adder(all_kinds), { "sum", "mean", "ratio", "last", "absent" }).growth
    assert.same({ sum = "sum", mean = "mean", ratio = "ratio", last = "end" }, growth)
  end)

  it("are left alone where asking fails, draws or changes the state", function()
    for _, metrics in ipairs {
      function(self) return { sum = assert(self.steps == 20) and self.sum } end,
      function(self) return { sum = self.sum + 0 * self.rng:uniform() } end,
      function(self)
        local sum = self.sum
        self.sum = 0
        return { sum = sum }
      end,
    } do
      assert.same({ sum = "end" }, running.survey(adder(metrics), { "sum" }).growth)
    end
  end)

  it("are charged so that an episode's charges add up to its figure, less the limit", function()
    for name, bound in pairs { sum = 0, mean = 1.25, ratio = 1.25, last = 25 } do
      local env = adder(all_kinds)
      local metric = { name = "return", direction = "higher", at_most = { [name] = bound } }
      local limits = sojourn.rl.Limits { metric = metric, env = env, iterations = 10 }
      local played = sojourn.rl.collect_episodes(env, env:baseline "random", { 1, 2, 3, 4 }, limits:watch(true))
      local before = played.rewards:sum(1)
      local charges = limits:charge(played) + before - played.rewards:sum(1)
      local figures = tables.map(played.episodes, function(episode) return episode.metrics[name] - bound end)
      support.near(figures, charges / limits:prices()[name], 1e-6, name)
    end
  end)
end)

describe("ppo under a limit", function()
  for _, name in ipairs { "admission", "stock" } do
    it("comes near the optimum of " .. name .. ", which no threshold attains", function()
      local problem = sojourn.envs.find(path_of(name)).problem
      local options = { env = path_of(name), [problem.side .. "." .. problem.metric] = problem.bound, exact = false }
      local scoring = { baselines = { "random" }, validate_every = 0, ["eval.greedy"] = false, ["eval.episodes"] = 300 }
      local run = support.train("ppo", tables.merge(options, scoring, { hidden = { 32, 32 }, lr = 2e-3 }))
      local figure, optimum = support.result(run, "learned", problem.metric).value, limited.optimum(problem)
      assert.near(problem.bound, figure, 0.15 * problem.bound)
      assert.near(optimum, support.result(run, "learned", "reward_rate").value, 0.07 * math.abs(optimum))
    end)
  end

  it("plays whole episodes for a metric that only their ends give, and resumes exactly", function()
    local options =
      { env = path_of "deadline", ["at_most.missed"] = 0.15, iterations = 4, rollout_steps = 8, exact = false }
    assert.equal("rollout", support.repeats_and_resumes("ppo", options).config.options.advantage_baseline)
    support.fails(
      "needs advantage_baseline=rollout",
      support.train,
      "ppo",
      tables.merge(options, { advantage_baseline = "state" })
    )
  end)

  it("resumes exactly in mid-episode, under auto too", function()
    local options = { env = path_of "stock", ["at_least.fill_rate"] = 0.9, iterations = 2, exact = false }
    options = tables.merge(options, { validation_episodes = 4, ["eval.episodes"] = 4, baselines = { "random" } })
    support.repeats_and_resumes("ppo", tables.merge(options, { copies = 8, advantage_baseline = "both" }))
    support.repeats_and_resumes("auto", tables.merge(options, { total_steps = 16000 }))
  end)
end)
