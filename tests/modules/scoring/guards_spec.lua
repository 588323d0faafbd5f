-- What keeps a verdict from being confidently wrong, on envs whose answers are plain.
local files = require "sojourn.core.files"
local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"

local function has(words, text) assert.truthy(text:find(words, 1, true), text) end
local function lacks(words, text) assert.falsy(text:find(words, 1, true), text) end

local function baselines(env, options)
  local common = { env = env, out = support.folder(), quiet = true, threads = 1, validation_episodes = 4 }
  return sojourn.run.baselines("ppo", tables.merge(common, { ["eval.episodes"] = 64 }, options))
end

local function notes_of(run) return files.read(run:file "notes.txt") end

--- One step, in which action 6 of 9 is best. It earns 0 on average, and another earns minus its distance from 6.
local function dial(rules, scoring)
  local metric = scoring and { name = "return", direction = "higher", exact = "exact_return" }
  local Dial = sojourn.envs.define { name = "dial", scoring = scoring, metric = metric }
  function Dial.spaces() return { observation = 1, actions = 9, max_steps = 1 } end
  function Dial.observe() return { 0 } end
  function Dial:step(action) return self.rng:uniform(-1, 1) - math.abs(action - 6), true end
  Dial.baselines.random = false
  for name, rule in pairs(rules) do
    Dial.baselines[name] = rule
  end
  return Dial
end

local function always(action, role)
  return { role = role, act = function() return action end }
end

describe("a tuned rule", function()
  local function tuned(levels, exhaustive)
    local function act(_, parameters) return parameters.level end
    return baselines(dial { fixed = { grid = { level = levels }, act = act, exhaustive = exhaustive } })
  end

  it("is warned of at either edge of its grid", function()
    has("fixed is tuned to the edge of its grid (level = 3)", tuned({ 1, 2, 3 }):verdict())
    has("fixed is tuned to the edge of its grid (level = 7)", tuned({ 9, 7, 8 }):verdict())
  end)

  it("is not within its grid, or if the grid is all there is", function()
    local run = tuned { 4, 6, 8 }
    has("level = 6", notes_of(run))
    lacks("Warning", run:verdict())
    lacks("Warning", tuned({ 1, 2, 3 }, true):verdict())
  end)
end)

describe("the verdict on rules", function()
  local Dial = dial { low = always(5), high = always(7), poor = always(1), oracle = always(6, "bound") }

  it("names all that tie for the best", function()
    local verdict = baselines(Dial):verdict()
    has("The test cannot tell high from low.", verdict)
    lacks("poor", verdict)
  end)

  it("admits to a chosen few, and keeps the bound", function()
    local run = baselines(Dial, { baselines = { "poor" }, exact = false })
    assert.same({ "poor", "oracle" }, tables.pluck(run:results(), "policy"))
    has("may be among those left out: high, low.", run:verdict())
    lacks("left out", baselines(Dial, { baselines = { "poor", "low", "high" } }):verdict())
    support.fails("no baseline", baselines, Dial, { baselines = { "lwo" } })
  end)

  it("is marked when the samples are few", function()
    local run = baselines(Dial, { ["eval.episodes"] = 5, exact = false })
    assert.equal("unsettled", support.result(run, "low", "return").status)
    has("this verdict is not safe", run:verdict())
    assert.equal("estimated", support.result(baselines(Dial), "low", "return").status)
  end)

  it("demotes a bound that a rule beats", function()
    local run = baselines(dial { good = always(6), oracle = always(4, "bound") })
    assert.equal("baseline", support.result(run, "oracle", "return").role)
    has("oracle is declared a bound, but good beats it", notes_of(run))
  end)

  it("does not choose by exact figures that are closer than their own error", function()
    local scores = sojourn.run.Scoreboard { name = "cost", direction = "lower", exact = "exact_cost" }
    for name, cost in pairs { capped = 99.95, near = 100, far = 101 } do
      scores:add(name, "baseline", { cost = { 99, 101, 100 } })
      scores:add_exact(name, "baseline", "exact_cost", cost)
    end
    assert.same({ "near" }, scores:level_with "capped")
  end)
end)

describe("an exact figure", function()
  local function solved(claims, optimum, action)
    local hooks = {}
    function hooks.exact(_, entrant) return claims[entrant.name] end
    function hooks.optimum(trial)
      local function act() return tables.map(sojourn.tensor.range(1, trial.env.rows):totable(), always(action).act) end
      return optimum, sojourn.rl.Rule { spaces = trial.env.spaces, act = act }
    end
    return baselines(dial({ near = always(5), far = always(2) }, hooks))
  end

  local function exact_of(run)
    local found = {}
    for _, row in ipairs(run:results()) do
      found[row.policy] = row.status == "exact" and row.value or found[row.policy]
    end
    return found
  end

  it("is shown where the simulation bears it out, and withheld elsewhere", function()
    local run = solved({ near = -1, far = 0 }, 0, 6)
    assert.same({ near = -1, optimal = 0 }, exact_of(run))
    has("far has no exact_return, as the solve gave 0", notes_of(run))
    has("The best baseline is near", run:verdict())
  end)

  it("is no bound if its policy falls short of it, or a rule beats it", function()
    assert.same({}, exact_of(solved({}, 0, 3)))
    local run = solved({}, -3, 3)
    assert.same({}, exact_of(run))
    has("near does better, so it is no bound", notes_of(run))
  end)
end)

describe("an average", function()
  --- The reward rises by 1 a step up to `ceiling`, which is thus its long-run value.
  local function ramp(ceiling, scoring)
    local Ramp = sojourn.envs.define { name = "ramp", objective = "average", scoring = scoring }
    function Ramp.spaces() return { observation = 1, actions = 2, max_steps = 64, warmup = 16 } end
    function Ramp:reset() self.level = 0 end
    function Ramp.observe() return { 0 } end
    function Ramp:step()
      self.level = math.min(self.level + 1, ceiling)
      return self.level + self.rng:uniform(-1, 1), false
    end
    return Ramp
  end
  local FEW = { ["eval.episodes"] = 16 }

  it("is played for longer until it has settled", function()
    local run = baselines(ramp(50), FEW)
    local row = support.result(run, "random", run.config.metric.name)
    assert.equal("estimated", row.status)
    support.near(50, row.value, 1e-3)
    has("4 times as long", notes_of(run))
  end)

  it("is marked if it never does, or its length was given", function()
    local short = tables.merge(FEW, { ["env.max_steps"] = 64 })
    for _, run in ipairs { baselines(ramp(1e9), FEW), baselines(ramp(50), short) } do
      assert.equal("unsettled", support.result(run, "random", run.config.metric.name).status)
      has("have not settled", run:verdict())
    end
  end)

  it(
    "is left alone if the env says that it is not steady",
    function() lacks("Warning", baselines(ramp(1e9, { steady = false }), FEW):verdict()) end
  )
end)

describe("the choice of greedy actions", function()
  it("calls a tie a tie", function()
    local Flat = dial {}
    function Flat.step() return 1, true end
    local run = support.train("ppo", { env = Flat, iterations = 0, ["eval.greedy"] = "auto", ["eval.episodes"] = 4 })
    has("exactly as well as drawing", notes_of(run))
  end)
end)

describe("sojourn eval", function()
  local SOURCE = [[
local Coin = require("sojourn").envs.define { name = "coin" }
function Coin.spaces() return { observation = 1, actions = 2, max_steps = 1 } end
function Coin.observe() return { 0 } end
function Coin:step(action) return action, true end
return Coin
]]
  local function options_for(path) return { env = path, iterations = 1, copies = 2, ["eval.episodes"] = 4 } end
  local function verdict_on(path) return sojourn.run.evaluate(path, { quiet = true }):verdict() end

  it("says that the env was edited", function()
    local path = support.file("coin.lua", SOURCE)
    local run = support.train("ppo", options_for(path))
    lacks("since the policy was trained", verdict_on(run.path))
    files.write(path, (SOURCE:gsub("return action", "return -action")))
    assert.matches("coin.lua .* since the policy was trained", verdict_on(run.path))
  end)

  it("says that the run died before it had learned", function()
    local options = options_for(support.file("coin.lua", SOURCE))
    options.out = support.folder()
    local script = [[
local Dying = require("sojourn").run.define { name = "dying", extends = "ppo" }
function Dying.iterate() error "it dies" end
return Dying
]]
    support.fails("it dies", support.train, support.file("dying.lua", script), options)
    has("the untrained weights", verdict_on(options.out))
  end)
end)
