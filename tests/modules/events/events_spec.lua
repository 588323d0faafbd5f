local files = require "sojourn.core.files"
local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"
local events, stats = sojourn.events, sojourn.stats

local function recorder()
  return { seen = {}, note = function(self, ...) table.insert(self.seen, (...)) end }
end

local function never() return false end

describe("a calendar", function()
  it("gives the events that were not cancelled, by time and then in the order in which they were set", function()
    local rng, calendar, owner, set = sojourn.random.new(1), events.Calendar(), recorder(), {}
    for number = 1, 500 do
      set[number] = calendar:at(rng:integer(50), "note", number)
      if number % 3 == 0 then
        local other = set[rng:integer(number)]
        assert.equal(not other.cancelled, calendar:cancel(other))
        other.cancelled = true
      end
    end
    local kept = tables.filter(set, function(event) return not event.cancelled end)
    table.sort(kept, function(a, b) return a.time < b.time or a.time == b.time and a[1] < b[1] end)
    assert.is_false(calendar:run(owner, never))
    assert.same(tables.pluck(kept, 1), owner.seen)
    assert.is_false(calendar:cancel(kept[1]))
  end)

  it("refuses the past, a function and a method that is not there", function()
    local calendar = events.Calendar()
    support.fails("from now, 0, on", calendar.after, calendar, -1, "note")
    support.fails("must name a method", calendar.at, calendar, 1, print)
    calendar:at(1, "missing")
    support.fails('no method "missing"', calendar.step, calendar, {})
  end)

  it("tallies a level over time", function()
    local calendar = events.Calendar()
    local tally = calendar:tally(2)
    local owner = { change = function(_, change) tally:add(change) end }
    calendar:at(1, "change", 3)
    calendar:at(4, "change", -5)
    calendar:at(10, "change", 1)
    calendar:run(owner, never)
    support.near({ 17, 1.7, 1 }, { tally:total(), tally:mean(), tally.level })
  end)

  it("brings arrivals at rates that vary and repeat, and ends with rates that do", function()
    local calendar, counts = events.Calendar(), { 0, 0, 0 }
    local rates = events.Rates { times = { 1, 2, 3 }, rates = { 0, 8, 2 }, period = 4, scale = 0.5 }
    assert.same({ 1, 0, 4 }, { rates:at(0.5), rates:at(5.5), rates:at(6) })
    local function arrive()
      local part = calendar.now % 4 // 1
      counts[part == 0 and 3 or part] = counts[part == 0 and 3 or part] + 1
    end
    calendar:arrivals(rates, sojourn.random.new(1), "arrive")
    calendar:run({ arrive = arrive }, function() return calendar.now > 4000 end)
    support.near({ 0, 4000, 2000 }, counts, 0.06)
    assert.equal(math.huge, events.Rates({ times = { 0, 1 }, rates = { 5, 0 } }):next_arrival(1, sojourn.random.new(1)))
  end)

  it("is saved with an env's state, and goes into twins", function()
    local options = { env = support.root .. "/examples/skills_centre.lua", advantage_baseline = "both", iterations = 2 }
    options = tables.merge(options, { copies = 4, rollout_steps = 100, validation_episodes = 2, ["eval.episodes"] = 2 })
    support.repeats_and_resumes("ppo", options)
  end)

  it("works as the manual shows it, and the solver says why it has no answer", function()
    local garage = support.file("garage.lua", files.read("docs/events.md"):match("```lua\n(.-)```"))
    local env = sojourn.envs.make(garage, { copies = 20 })
    local takes_all =
      sojourn.rl.Rule { act = function() return sojourn.tensor.full({ 20 }, 2, "int64") end, spaces = env.spaces }
    local episodes = sojourn.rl.evaluate(env, takes_all, { episodes = 40 })
    local found = stats.student(tables.pluck(episodes, "reward_rate"), 0.999)
    local expected = 5 * 0.8 - (0.8 + 0.8 ^ 2 * 1.5 / (2 * 0.2)) -- the fees, less Pollaczek and Khinchine's mean
    assert(found.low < expected and expected < found.high, tostring(found))
    assert.matches("a continuous draw", select(2, sojourn.mdp.solve(env)))
  end)
end)

describe("a stream draws", function()
  for name, case in pairs {
    lognormal = { { 0.5, 0.4 }, math.exp(0.58), (math.exp(0.16) - 1) * math.exp(1.16) },
    gamma = { { 0.4, 3 }, 1.2, 3.6 },
    weibull = { { 0.5, 2 }, 4, 80 },
    triangular = { { 1, 2, 6 }, 3, 7 / 6 },
    empirical = { { { 1, 2, 6 } }, 3, 14 / 3 },
  } do
    it(name .. " numbers with their mean and variance, one by one as in a tensor", function()
      local rng, other, parameters = sojourn.random.new(1), sojourn.random.new(1), case[1]
      local draws = rng[name](rng, table.unpack(tables.join(parameters, { { 200000 }, "float64" })))
      assert.equal(draws[1], other[name](other, table.unpack(parameters)))
      for expected, samples in pairs { [case[2]] = draws, [case[3]] = (draws - case[2]):square() } do
        local found = stats.student(samples, 0.999)
        assert(found.low < expected and expected < found.high, ("%s is outside %s"):format(expected, found))
      end
    end)
  end
end)
