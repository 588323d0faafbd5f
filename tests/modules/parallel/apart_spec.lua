-- Policies that are scored at once in copies of the process, against the same in turn.
local apart = require "sojourn.scoring.apart"
local forks = require "sojourn.parallel.forks"
local remarks = require "sojourn.core.remarks"
local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"
local system = sojourn.system

local SOURCE = [[
local Queue = require("sojourn").envs.define { name = "queue" }
$top
function Queue:spaces() return { observation = 1, actions = 2, max_steps = 20 } end
function Queue:reset() self.jobs, self.bonus = 0, 0; $reset end
function Queue:observe() return { self.jobs } end
function Queue:step(action)
  self.jobs = math.max(0, self.jobs + action - 1 - (self.rng:uniform() < 0.6 and 1 or 0))
  $step
  return 3 * (action - 1) - self.jobs + self.bonus, false
end
Queue.baselines.below = {
  grid = { level = { 1, 2, 3, 4, 5 } },
  act = function(self, parameters) $act; return self.jobs < parameters.level and 2 or 1 end,
}
return Queue
]]

local map, forked = forks.map, 0

--- Scores a network beside the rules, and returns all that came of it, with what the env and the policy do next.
local function score(threads, parts)
  system.threads(threads)
  math.randomseed(1)
  local path = support.file("queue.lua", (SOURCE:gsub("%$(%l+)", function(name) return parts[name] or "" end)))
  local env = sojourn.envs.make(path, { copies = 5, purpose = "test" })
  local policy = sojourn.rl.Policy { network = sojourn.nn.Linear { inputs = 1, outputs = 2, rng = 1 }, rng = 1 }
  local scores = sojourn.run.Scoreboard { name = "return", direction = "higher" }
  forked = 0
  scores:play(env, policy, { episodes = 15, validation_episodes = 10, exact = false })
  local next_steps = sojourn.rl.Collector(env, policy):collect(9)
  return { scores:results(), env.total_steps, next_steps.rewards:tobytes(), next_steps.actions:tobytes() }
end

--- Asserts that two threads give what one does, and returns the plays that were made in other processes.
local function compare(parts)
  assert.same(score(1, parts), score(2, parts))
  return forked
end

describe("policies that play apart", function()
  local threads, least_seconds = system.threads(), apart.least_seconds
  before_each(function()
    apart.least_seconds = 0
    function forks.map(...)
      local results = map(...)
      forked = forked + #results
      return results
    end
  end)
  after_each(function()
    system.threads(threads)
    apart.least_seconds, forks.map = least_seconds, map
  end)

  it("give what they do in turn, in tuning and in the test", function() assert.equal(5 + 3, compare {}) end)

  it("do so though a play leaves the same fields in another order", function()
    local step = [[local spare = {}
      for index = 1, 40 do self["spare" .. index] = spare end
      for index = 1, 40 do self["spare" .. index] = nil end]]
    assert.equal(5 + 3, compare { step = step })
  end)

  for name, parts in pairs {
    ["a variable of the file"] = { top = "local calls = 0", step = "calls = calls + 1; self.bonus = calls" },
    ["a global"] = {
      step = "_G.apart_calls = (_G.apart_calls or 0) + 1; self.bonus = apart_calls",
      top = "_G.apart_calls = nil",
    },
    ["a field that outlasts a reset"] = { step = "self.age = (self.age or 0) + 1; self.bonus = self.age" },
    ["a switch that each reset flips"] = { reset = "self.odd = not self.odd; self.bonus = self.odd and 1 or 0" },
    ["math.random"] = { step = "self.bonus = select(2, pcall(math.random))" },
    ["math.random by another name"] = { top = "local draw = math.random", step = "self.bonus = draw()" },
  } do
    it("play in turn if the env depends on " .. name, function()
      assert.equal(0, compare(parts))
      rawset(_G, "apart_calls", nil)
    end)
  end

  it("play in turn from the first that leaves a trace", function()
    local parts =
      { top = "local seen = 0", act = "if parameters.level == 3 then seen = 7 end", step = "self.bonus = seen" }
    assert.equal(2, compare(parts))
  end)

  it(
    "raise an error at the user's line",
    function()
      support.fails(
        "queue.lua:13: no fourth",
        score,
        2,
        { act = "if parameters.level == 4 then error 'no fourth' end" }
      )
    end
  )
end)

describe("forks.map", function()
  local threads = system.threads()
  before_each(function() system.threads(2) end)
  after_each(function() system.threads(threads) end)

  local function squares_until(action)
    return tables.pluck(
      forks.map(6, function(index) return { index == 4 and action() or index * index } end, function() end),
      1
    )
  end

  it("works in other processes, whose changes are lost", function()
    local changed = false
    local results = forks.map(3, function()
      changed = true
      return { system.process_id() }
    end, function() end)
    assert.equal(3, #results)
    assert.is_nil(tables.find(tables.pluck(results, 1), system.process_id()))
    assert.is_false(changed)
  end)

  it("stops before a piece that fails, dies or makes a remark", function()
    assert.same({ 1, 4, 9 }, squares_until(error))
    assert.same({ 1, 4, 9 }, squares_until(function() os.execute("kill -9 " .. system.process_id()) end))
    assert.same({ 1, 4, 9 }, squares_until(function() remarks.add "Look." end))
  end)
end)
