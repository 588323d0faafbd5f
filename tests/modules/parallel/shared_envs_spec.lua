-- Envs in Lua on several cores, against the same envs on one.
local sharing = require "sojourn.envs.sharing"
local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"
local rl, system, tensor = sojourn.rl, sojourn.system, sojourn.tensor

-- A queue, with room for more at its top and in its methods.
local SOURCE = [[
local sojourn = require "sojourn"
local Queue = sojourn.envs.define { name = "queue", options = { rate = 0.6 } }
$top
function Queue:spaces() return { observation = 2, actions = 3, max_steps = 70 } end
function Queue:setup() self.log = { served = 0 }; $setup end
function Queue:reset() self.jobs, self.extra = {}, 0; $reset end
function Queue:observe() return { #self.jobs, self.extra } end
function Queue:mask() return #self.jobs > 4 and 2 or 3 end
function Queue:step(action)
  if action == 3 then table.insert(self.jobs, { size = self:stream("sizes"):exponential(1), queue = self }) end
  local job = self.rng:uniform() < self.options.rate and table.remove(self.jobs, 1)
  self.log.served, self.age = self.log.served + (job and 1 or 0), (self.age or 0) + 1
  $step
  return job and job.size or -0.1, self.rng:uniform() < 0.02, 1 + #self.jobs
end
function Queue:metrics() return { served = self.log.served, share = { #self.jobs, 5 } } end
function Queue.baselines:below(parameters) self.asked = (self.asked or 0) + 1; return #self.jobs < 3 and 3 or 1 end
function Queue.baselines:drawn() return self.rng:integer(2) end
return Queue
]]

local COPIES = 50

--- Plays some rollouts, and returns all that came of them with the env and what went to stderr.
local function play(threads, parts, between)
  system.threads(threads)
  local path = support.file("queue.lua", (SOURCE:gsub("%$(%l+)", function(name) return parts[name] or "" end)))
  local env, said = sojourn.envs.make(path, { copies = COPIES }), {}
  local collector, log = rl.Collector(env, env:baseline(parts.rule or "random")), env.model.log
  local stderr = io.stderr
  local _ <close> = setmetatable({}, { __close = function() rawset(io, "stderr", stderr) end })
  rawset(io, "stderr", { write = function(_, words) table.insert(said, words) end })
  local seen = {}
  for round = 1, 8 do
    local rollout = collector:collect(round == 4 and 530 or 60, parts.watch and function() parts.watch(env, seen) end)
    local numbers = tensor.cat { rollout.observations:flatten():to("float64"), rollout.rewards:flatten() }
    table.insert(seen, { numbers:tobytes(), rl.summarize(rollout.episodes), log.served, env.model.asked })
    if between then between(env, collector, round) end
  end
  return seen, env, table.concat(said)
end

--- Asserts that three threads give what one does, and returns the cores that they used and the reason.
local function compare(parts, between)
  local expected = play(1, parts, between)
  local seen, env, said = play(3, parts, between)
  assert.is_true(tables.equal(expected, seen))
  local cores, reason = env:cores()
  assert.equal(reason and ("The env queue runs on one core: %s.\n"):format(reason) or "", said)
  return cores, reason
end

describe("an env in Lua", function()
  local threads = system.threads()
  after_each(function() system.threads(threads) end)

  -- Whether a loan pays depends on the clock.
  local paying_part, steps_before_first = sharing.paying_part, sharing.steps_before_first
  lazy_setup(function()
    sharing.paying_part, sharing.steps_before_first = math.huge, 0
  end)
  lazy_teardown(function()
    sharing.paying_part, sharing.steps_before_first = paying_part, steps_before_first
  end)

  it("stays at home while loans do not pay", function()
    sharing.paying_part = 0
    local cores, reason = compare {}
    sharing.paying_part = math.huge
    assert.same({ 1 }, { cores, reason })
  end)

  for name, parts in pairs {
    ["as it is"] = {},
    ["under a rule that reads and writes its copies"] = { rule = "below" },
    ["with constants, global ones too"] = {
      top = "local SIZES = { { 1 }, { 2 } }; function queue_bonus(size) return size == SIZES[2] and 1 or 0 end",
      step = "self.extra, self.size = queue_bonus(self.size), SIZES[action]",
    },
    ["with a calendar and a tensor"] = {
      top = "function Queue:ring(size) self.extra = size end",
      reset = "self.calendar, self.counts = sojourn.events.Calendar(), sojourn.tensor.zeros(3); "
        .. "self.tally = self.calendar:tally()",
      step = "self.counts[action] = self.counts[action] + 1; self.calendar:after(action, 'ring', self.counts[1]); "
        .. "self.calendar:step(self)",
    },
  } do
    it("is shared out " .. name, function() assert.same({ 3 }, { (compare(parts)) }) end)
  end

  it("keeps the identity of what its setup has made", function()
    local parts = {
      setup = "self.log.counts, self.log.luck = sojourn.tensor.zeros(3), self.rng:split('own')",
      step = "self.log.counts[action] = self.log.counts[action] + self.log.luck:uniform()",
    }
    local first = {}
    local function between(env, _, round)
      first = round == 1 and tables.merge(env.model.log) or first
      assert.is_true(first.counts == env.model.log.counts and first.luck == env.model.log.luck)
      env.model.extra = first.counts:sum():item() + first.luck:uniform()
    end
    assert.equal(3, compare(parts, between))
  end)

  it("follows what is changed between rollouts", function()
    assert.equal(
      3,
      compare({}, function(env, collector, round)
        if round == 3 then env.options.rate = 0.2 end
        env.model.extra = round
        collector:branch(5)
      end)
    )
  end)

  it("comes home for whoever looks at it, or changes it, in mid-rollout", function()
    compare { watch = function(env, seen) table.insert(seen, env.total_steps % 4000 == 0 and env.model.age) end }
    compare { watch = function(env) env.options.rate = 0.3 + env.total_steps // 20025 / 10 end }
    compare { rule = "drawn" }
  end)

  for cause, parts in pairs {
    ["changes luck"] = { top = "local luck = sojourn.random.new(1)", step = "self.extra = luck:uniform()" },
    ["changes a variable of the function at .*queue.lua:6"] = {
      top = "local resets = 0",
      reset = "resets = resets + 1; self.extra = resets",
    },
    ["changes options"] = { step = "if self.age == 730 then self.options.rate = self.options.rate * 0.99 end" },
    ["calls math.random"] = { top = "math.randomseed(1)", step = "self.extra = select(2, pcall(math.random))" },
    ["sets the global variable queue_last"] = { step = "queue_last = action" },
    ["holds a coroutine"] = { step = "self.process = self.age > 400 and coroutine.create(print)" },
    ["refers to that copy"] = { setup = "self.count = function() return #self.jobs end" },
  } do
    it("keeps to one core, and says so, if it " .. cause, function()
      local cores, reason = compare(parts)
      assert.equal(1, cores)
      assert.matches(cause, reason)
    end)
  end

  it("warns if its copies turn out to have affected each other through a large table", function()
    local parts = {
      top = "local counts = sojourn.tensor.zeros(1000):totable()",
      step = "counts[1] = counts[1] + 1; self.extra = counts[1]",
    }
    assert.matches("affect each other.*changes counts", (select(3, play(3, parts))))
  end)

  it("fails at the user's line, or with the batch's own reason", function()
    support.fails("queue.lua:13: too old", play, 3, { step = "if self.age == 500 then error('too old') end" })
    support.fails("element 2 of the observation is inf", play, 3, { step = "self.extra = 1 / (500 - self.age)" })
  end)

  it("trains and resumes to the same bits", function()
    local path = support.file("queue.lua", (SOURCE:gsub("%$%l+", "")))
    local options =
      { env = path, iterations = 4, hidden = { 4 }, epochs = 1, advantage_baseline = "both", exact = false }
    support.repeats_and_resumes("ppo", tables.merge(options, { threads = 1, ["eval.episodes"] = 200 }))
  end)
end)
