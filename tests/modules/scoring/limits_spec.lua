local files = require "sojourn.core.files"
local limited = require "tests.support.limited.problem"
local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"
local verdict = require "sojourn.scoring.verdict"

-- One step. Speed s earns s, and is late with a chance of s / 10.
local RACER = [[
local Racer = require("sojourn").envs.define { name = "racer", options = { lure = 1.0 }, DECLARED }
function Racer:spaces() return { observation = 1, actions = 4 } end
function Racer:observe() return { 0 } end
function Racer:step(speed)
  self.late = self.rng:uniform() < speed / 10
  return speed * self.options.lure, true
end
function Racer:metrics() return { late = self.late, punctual = not self.late } end
Racer.baselines.steady = { grid = { speed = { 1, 2, 3, 4 } }, exhaustive = true }
function Racer.baselines.steady.act(_, parameters) return parameters.speed end
function Racer.baselines.reckless() return 4 end
Racer.baselines.random = false
return Racer
]]

local function racer(declared) return support.file("racer.lua", (RACER:gsub("DECLARED", declared or ""))) end

local function baselines(env, options)
  local common = { env = env, out = support.folder(), quiet = true, exact = false, ["eval.episodes"] = 4000 }
  return sojourn.run.baselines("ppo", tables.merge(common, options))
end

local function contains(text, words) assert(text:find(words, 1, true), ("no %q in:\n%s"):format(words, text)) end

describe("limits", function()
  it("tune the rules, mark who keeps them and give their price", function()
    local run = baselines(racer(), { ["at_most.late"] = 0.25 })
    assert.equal(2, support.result(run, "steady", "return").value)
    assert.equal(4, support.result(run, "steady_unlimited", "return").value)
    contains(run:verdict(), "The best baseline that keeps the limit is steady, with return 2.")
    contains(run:verdict(), "The price of the limit is 2 in return, or 50%")
    local kept = {}
    for _, row in ipairs(sojourn.csv.read(run:file "limits.csv")) do
      kept[row.policy] = tostring(row.kept)
    end
    assert.same({ steady = "true", steady_unlimited = "false", reckless = "false" }, kept)
    assert.truthy(tostring(run):find("reckless +baseline +broken"))
  end)

  it("may be declared by the env, from below too, and lifted by the user", function()
    local env = racer "at_least = { punctual = 0.65 }"
    assert.equal(3, support.result(baselines(env), "steady", "return").value)
    assert.equal(4, support.result(baselines(env, { ["at_least.punctual"] = "-inf" }), "steady", "return").value)
    assert.equal(1, support.result(baselines(env, { at_most = { late = 0.15 } }), "steady", "return").value)
  end)

  it("say when nobody keeps them, and when an interval straddles one", function()
    contains(
      baselines(racer(), { ["at_most.late"] = 0.01 }):verdict(),
      "No policy here keeps the limit. The nearest is steady"
    )
    local scores = sojourn.run.Scoreboard { name = "cost", direction = "lower", at_most = { late = 0.5 } }
    local halves = sojourn.tensor.range(1, 100) % 2
    scores:add("learned", "learned", { cost = halves + 1, late = halves * 0.98 })
    scores:add("cheap", "baseline", { cost = halves, late = halves + 1 })
    local said = table.concat(verdict.sentences(scores:results(), scores:comparisons(), scores.metric), "\n")
    contains(said, "Learning keeps the limit, and no baseline does.")
    contains(said, "the interval straddles the limit")
  end)

  it("make a learned policy that breaks them lose, however cheap it is", function()
    local scores = sojourn.run.Scoreboard { name = "cost", direction = "lower", at_most = { late = 0.5 } }
    scores:add("learned", "learned", { cost = { 1, 1 }, late = { 1, 1 } })
    scores:add("safe", "baseline", { cost = { 9, 9 }, late = { 0, 0 } })
    contains(
      verdict.sentences(scores:results(), scores:comparisons(), scores.metric)[1],
      "Learning breaks the limit, and so loses"
    )
  end)

  it("are refused before any work if they name no metric, or cannot be kept", function()
    local out = support.folder() .. "/run"
    support.fails("did you mean late?", support.train, "ppo", { env = racer(), ["at_most.lat"] = 0.1, out = out })
    assert.is_nil(files.kind(out))
    support.fails("nothing can keep both", baselines, racer(), { at_most = { late = 0.1 }, at_least = { late = 0.2 } })
    support.fails("at_most.late", baselines, racer(), { ["at_most.late"] = "5%" })
  end)

  it("choose the best checkpoint, and rank the groups of a comparison", function()
    local script = support.file(
      "climber.lua",
      [[
      local sojourn = require "sojourn"
      local Climber = sojourn.run.define { name = "climber", options = { env = "", top = 4, validate_every = 1 } }
      function Climber:setup()
        self.env = self:make_env()
        local network = sojourn.nn.Linear { inputs = 1, outputs = 4, rng = 1 }
        self.policy = sojourn.rl.Policy { network = network, rng = 1, greedy = true }
      end
      function Climber:iterate(iteration)
        self.policy.network.bias:detach():copy_(sojourn.tensor.one_hot(math.min(iteration, self.options.top), 4))
      end
      return Climber
    ]]
    )
    local options =
      { env = racer(), iterations = 4, validation_episodes = 2000, ["at_most.late"] = 0.25, exact = false }
    local best = support.train(script, tables.merge(options, { ["eval.checkpoint"] = "best" }))
    assert.equal(2, support.result(best, "learned", "return").value)

    local runs = tables.map(
      { 1, 2, 4 },
      function(top) return support.train(script, tables.merge(options, { top = top })) end
    )
    local comparison = sojourn.run.compare(runs)
    assert.same({ "top=2", "top=1", "top=4" }, tables.pluck(comparison.groups, "name"))
    assert.equal("steady", comparison.groups[1].baseline)
    assert.equal("top=1", sojourn.run.compare(runs, { ["at_most.late"] = "0.15" }).groups[1].name)
  end)

  it("have the optimum of a linear programme that is known in closed form", function()
    -- A dear action earns 1 and uses 1, of which 0.3 may be used.
    local problem = { states = 1, actions = 2, start = 1, average = true, side = "at_most", bound = 0.3 }
    function problem.outcomes(_, action) return { { 1, 1, action - 1, action - 1, 1 } } end
    support.near(0.3, limited.optimum(problem), 1e-6)
  end)
end)

describe("a pooled ratio", function()
  local CALLS = [[
    local Calls = require("sojourn").envs.define { name = "calls" }
    function Calls:spaces() return { observation = 1, actions = 1 } end
    function Calls:observe() return { 0 } end
    function Calls:step()
      self.calls = self.rng:integer(10) - 1
      self.late = self.calls > 5 and self.calls or 0
      return 0, true
    end
    function Calls:metrics() return { late = { self.late, self.calls } } end
    return Calls
  ]]

  it("is the ratio of the sums with the delta method's interval, and is exported with its parts", function()
    local run = baselines(support.file("calls.lua", CALLS), { ["eval.export_episodes"] = true })
    local rows = sojourn.csv.read(run:file "test_episodes.csv")
    assert.equal(4000, #rows)
    local expected = sojourn.stats.ratio(tables.pluck(rows, "late_total"), tables.pluck(rows, "late_count"))
    local found = support.result(run, "random", "late")
    support.near({ expected.value, expected.low, expected.high }, { found.value, found.low, found.high })
    support.near(30 / 45, found.value, 0.02) -- the mean of the episodes' own shares is 4 / 9
  end)
end)

describe("a limited metric with too few samples", function()
  it("makes the verdict unsafe however far from its limit it is, whatever the remedy", function()
    for _, inputs in ipairs { false, { "a", "b", "c" } } do
      local scores = sojourn.run.Scoreboard { name = "cost", direction = "lower", at_most = { late = 100 } }
      scores.inputs = inputs or nil
      scores:add("learned", "learned", { cost = { 1, 1, 1 }, late = { 1, 1.1, 1.2 } })
      assert.matches("not safe.*late.*so few samples", table.concat(verdict.caveats(scores)))
    end
  end)
end)
