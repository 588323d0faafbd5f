local files = require "sojourn.core.files"
local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"

local INVENTORY = support.fixture("envs/inventory.lua")
local BRIEF = { total_steps = 2048, iterations = 3, exact = false, validation_episodes = 8, ["eval.episodes"] = 8 }

local function weights_of(run)
  return tables.map_values(run:policy():state_dict(), function(values) return values:tobytes() end)
end

describe("auto", function()
  local raced
  lazy_setup(function() raced = support.train(INVENTORY, tables.merge(BRIEF, { threads = 1 })) end)

  it("is what an env's file stands for", function()
    assert.equal("auto", raced.config.experiment)
    support.fails("is an env already", support.train, INVENTORY, { env = "bandit" })
  end)

  it("drops candidates, and keeps the one that did best on validation inputs", function()
    local rows, best = sojourn.csv.read(raced.path .. "/candidates.csv"), -math.huge
    local first = tables.filter(rows, function(row) return row.iteration == 1 end)
    local last = tables.filter(rows, function(row) return row.iteration == 3 end)
    assert.is_true(#first > 2 and #last == 1)
    for _, row in ipairs(tables.filter(rows, function(row) return row.iteration == 2 end)) do
      best = math.max(best, row["return"])
    end
    assert.is_true(raced:metrics()[2].validation_return >= best)
    assert.matches("The winner is " .. last[1].candidate, table.concat(raced:notes()))
  end)

  it(
    "gives the same bits on any number of threads",
    function() support.same_run(raced, support.train(INVENTORY, tables.merge(BRIEF, { threads = 3 }))) end
  )

  it("names a command that trains the winner again", function()
    local command = table.concat(raced:notes(), "\n"):match("trains it again: ([^\n]*)")
    local outcome = support.shell(command .. " exact=false eval.episodes=2 out=again")
    assert.equal(0, outcome.status, outcome.stderr)
    assert.same(weights_of(raced), weights_of(sojourn.run.open(outcome.folder .. "/again")))
  end)

  it("ends early once it has the optimum", function()
    local run = support.train("auto", { env = "bandit", effort = "quick" })
    assert.is_true(#run:metrics() < 10)
    support.near(1, support.result(run, "learned", "return").value, 1e-9)
    assert.not_matches("is at iteration", files.read(run:file "report.html"))
  end)

  it("is scored again by eval as the run scored it, on its likeliest actions or on drawn ones", function()
    assert.is_true(raced.config.scored.greedy)
    assert.same(raced:results(), sojourn.run.evaluate(raced.path):results())
    assert.is_false(sojourn.run.evaluate(raced.path, { greedy = false }).config.scored.greedy)
  end)
end)

describe("the candidate for amounts", function()
  --- The best action is the observation. An error costs by its size, or else all cost the same.
  local function tried_on(name, cost_of)
    local Guess = sojourn.envs.define { name = name }
    function Guess.spaces() return { observation = 1, actions = 40, max_steps = 25 } end
    function Guess:reset() self.wanted = self.rng:integer(5, 35) end
    function Guess:observe() return { self.wanted } end
    function Guess:step(action)
      local cost = cost_of(math.abs(action - self.wanted))
      self:reset()
      return -cost, false
    end
    function Guess.baselines:copy() return self.wanted end
    return table.concat(support.train("auto", tables.merge(BRIEF, { env = Guess, threads = 1 })):notes())
  end

  it("is tried just where neighbouring actions do about alike", function()
    assert.matches("amounts %(", tried_on("guess_an_amount", function(error) return error end))
    assert.not_matches("amounts %(", tried_on("guess_a_name", function(error) return math.min(error, 1) end))
  end)
end)

describe("the best rule", function()
  it("is not one whose many settings had the luck", function()
    local Lottery = sojourn.envs.define { name = "lottery_of_rules" }
    function Lottery.spaces() return { observation = 1, actions = 41 } end
    function Lottery.reset() end
    function Lottery.observe() return { 0 } end
    function Lottery:step(action)
      if action == 41 then return 0.3, true end
      return self:stream("ticket " .. action):normal(), true
    end
    function Lottery.baselines.steady() return 41 end
    Lottery.baselines.ticket = {
      grid = { number = sojourn.tensor.range(1, 40):totable() },
      act = function(_, parameters) return parameters.number end,
    }
    local scores = sojourn.run.Scoreboard { name = "return", direction = "higher" }
    local env = sojourn.envs.make(Lottery, { copies = 16, purpose = "validation" })
    assert.is_true(scores:best_rule(env, { episodes = 16, baselines = { "ticket" } }).value > 0.3)
    assert.equal("steady", scores:best_rule(env, { episodes = 16 }).name)
  end)
end)

describe("the standings of a race", function()
  local function leader(samples, settings)
    local outsider = { name = "outsider", is_outsider = true, settings = settings or {}, samples = samples }
    local clone = { name = "clone", settings = {}, samples = { 100, 200, 300, 400 }, values = { 250 } }
    outsider.values = { sojourn.stats.mean(samples) }
    return require("sojourn.agents.auto.race").standings({ outsider, clone }, { direction = "lower" })[1].name
  end

  it("put an outsider first for a small sure lead, and not for a larger one within the noise", function()
    assert.equal("outsider", leader { 99, 199, 299, 399 })
    assert.equal("clone", leader { 130, 150, 330, 350 })
    assert.equal("clone", leader({ 99, 199, 299, 399 }, { initial_policy = "leaning" }))
  end)
end)

describe("the peak of a race", function()
  local race = require "sojourn.agents.auto.race"
  local finals = require "sojourn.agents.auto.finals"
  local round, wins_runoff = race.round, finals.wins_runoff
  after_each(function()
    race.round, finals.wins_runoff = round, wins_runoff
  end)

  --- The runoff is left out unless it is asked for, as it would see through figures that are made up.
  local function after_each_round(change, has_runoff)
    if not has_runoff then finals.wins_runoff = function() return true end end
    function race.round(candidates, share, ...)
      round(candidates, share, ...)
      change(candidates, share)
    end
  end

  it("stands in for a leader that has come to rest behind it", function()
    after_each_round(function(candidates)
      for _, candidate in ipairs(candidates) do
        candidate.values[#candidate.values] = #candidate.values > 1 and -1e9 or candidate.values[1]
      end
    end)
    local run = support.train(INVENTORY, tables.merge(BRIEF, { iterations = 5, threads = 1 }))
    assert.equal(4, #run:metrics())
    assert.matches("as it stood after round 1", table.concat(run:notes()))
  end)

  it("gives way if it was only lucky", function()
    after_each_round(function(candidates, share)
      for _, candidate in ipairs(share < 0.1 and candidates or {}) do
        candidate.values[1] = 1e9
      end
    end, true)
    local run = support.train(
      "auto",
      { env = "cartpole", total_steps = 80000, iterations = 5, ["eval.episodes"] = 8, validation_episodes = 8 }
    )
    assert.not_matches("as it stood after round 1", table.concat(run:notes()))
  end)

  it("stands in for a leader that has got worse", function()
    after_each_round(function(candidates, share)
      if share == 1 then candidates[1].values[#candidates[1].values] = -1e9 end
    end)
    local run = support.train(INVENTORY, tables.merge(BRIEF, { iterations = 5, threads = 1, finish_early = false }))
    local notes, rows = table.concat(run:notes(), "\n"), run:metrics()
    local peak = rows[tonumber(notes:match("as it stood after round ([1-4])"))]
    assert.same({ peak.leader, peak.validation_return }, { rows[5].leader, rows[5].validation_return })
    local outcome = support.shell(notes:match("trains it again: ([^\n]*)") .. " exact=false eval.episodes=2 out=again")
    assert.same(weights_of(run), weights_of(sojourn.run.open(outcome.folder .. "/again")))
  end)
end)

describe("a trainee", function()
  it("ends with the weights of a run, though another takes over in the middle", function()
    local options = { env = "cartpole", copies = 4, rollout_steps = 8, iterations = 4, final_lr = 0 }
    local first, second = sojourn.run.Trainee("ppo", options), sojourn.run.Trainee("ppo", options)
    first:train(2)
    second:restore(first:save())
    second:train(4)
    assert.same(weights_of(support.train("ppo", tables.merge(options, { ["eval.episodes"] = 2 }))), weights_of(second))
  end)
end)

describe("ppo", function()
  local SMALL = { copies = 8, rollout_steps = 16, iterations = 4, validation_episodes = 2, ["eval.episodes"] = 2 }
  local LOAD = { env = "loadbalance", ["env.episode_jobs"] = 20, scaling = "robust", initial_rule = "least_work" }

  for name, options in pairs {
    ["on whole episodes"] = tables.merge(LOAD, { advantage_baseline = "rollout", lookahead = math.huge }),
    ["with twins and a critic"] = tables.merge(LOAD, { advantage_baseline = "both", lookahead = 50 }),
    ["with a growing lookahead"] = tables.merge(LOAD, { lookahead = 5, final_lookahead = 50 }),
    ["with twins that have a memory"] = { env = "memory", advantage_baseline = "both" },
    ["that leans on a rule"] = tables.merge(LOAD, { initial_policy = "leaning" }),
    ["on whole episodes, with running statistics"] = { env = "cartpole", advantage_baseline = "rollout" },
  } do
    it(name .. " repeats and resumes", function() support.repeats_and_resumes("ppo", tables.merge(SMALL, options)) end)
  end

  for _, baseline in ipairs { "rollout", "both" } do
    it("learns with advantage_baseline=" .. baseline, function()
      local options = { env = "bandit", advantage_baseline = baseline, copies = 256, iterations = 30, lr = 3e-3 }
      local scoring = { ["eval.episodes"] = 100, ["eval.greedy"] = true }
      local run = support.train("ppo", tables.merge(SMALL, options, scoring, { rollout_steps = 2 }))
      support.near(1, support.result(run, "learned", "return").value, 1e-9)
    end)
  end

  it("discounts as far ahead as its schedule has come", function()
    local options = { env = "cartpole", copies = 2, rollout_steps = 4, iterations = 4, lookahead = 10 }
    local trainee = sojourn.run.Trainee("ppo", tables.merge(options, { final_lookahead = 50 }))
    trainee:train(3)
    support.near(math.exp(-1 / 30), trainee.experiment.rising_gamma)
    support.fails("needs a finite lookahead", support.train, "ppo", { final_lookahead = 50 })
  end)

  it("says in its verdict and its export that it leans on a rule", function()
    local run = support.train("ppo", tables.merge(SMALL, LOAD, { initial_policy = "leaning" }))
    assert.matches("leans on the rule least_work", run:verdict())
    local path = sojourn.run.export(run.path, { out = support.folder() .. "/policy.c" })
    assert.matches("DOES NOT HOLD THE RULE", files.read(path))
  end)
end)

describe("on a set of jobs", function()
  it("auto tries attention", function()
    local run =
      support.train(support.root .. "/tests/bench/problems/job_set.lua", tables.merge(BRIEF, { iterations = 1 }))
    assert.truthy(tables.find(tables.pluck(sojourn.csv.read(run.path .. "/candidates.csv"), "candidate"), "attention"))
  end)
end)

describe("a trainee", function()
  it("knows which options were given, as a run does", function()
    local options = { env = support.root .. "/tests/bench/problems/job_set.lua", network = "attention", copies = 2 }
    assert.same({ 32 }, sojourn.run.Trainee("ppo", options).experiment.options.hidden)
    assert.same({ 8 }, sojourn.run.Trainee("ppo", tables.merge(options, { hidden = { 8 } })).experiment.options.hidden)
  end)
end)
