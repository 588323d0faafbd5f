-- Closed forms, each of which must lie within the simulation's interval, widened to 99.9% as there are many.
local queueing = require "sojourn.envs.queueing"
local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"

local function play(options, rule, episodes)
  episodes = episodes or 40
  local env =
    sojourn.envs.make("service", tables.merge({ copies = episodes, purpose = "test", idling = false }, options))
  return sojourn.rl.figures(sojourn.rl.evaluate(env, env:baseline(rule or "fcfs"), { episodes = episodes }))
end

--- The interval must be narrow too, or it would hold anything.
local function holds(expected, samples, what, widest)
  local found = sojourn.stats.student(samples, 0.999)
  assert(found.low <= expected and expected <= found.high, ("%s: %g is outside %s"):format(what, expected, found))
  assert(found.high - found.value < (widest or 0.06) * expected, ("%s: %s is too wide"):format(what, found))
end

local function one_class(row, options)
  local network = { tables.merge({ class = "a", station = "s" }, row) }
  return play(tables.merge({ network = network, max_time = 20000, warmup = 1000 }, options))
end

local function erlang_b(servers, offered)
  local blocking = 1
  for count = 1, servers do
    blocking = offered * blocking / (count + offered * blocking)
  end
  return blocking
end

describe("service agrees with", function()
  it("Erlang B, whatever the service times are, and whether or not servers may be held", function()
    for _, idling in ipairs { false, true } do
      local row = { servers = 5, arrival_rate = 2, service_time = 2, service_cv = 1.5, room = 0 }
      local figures = one_class(row, { idling = idling, max_time = 5000 })
      holds(erlang_b(5, 4), figures.abandoned, "blocking")
      holds(4 * (1 - erlang_b(5, 4)) / 5, figures.utilization_s, "use")
    end
  end)

  it("Erlang C", function()
    local figures = one_class { servers = 5, arrival_rate = 2, service_time = 2, target_wait = 1 }
    local waiting = erlang_b(5, 4) / (1 - 0.8 * (1 - erlang_b(5, 4)))
    holds(waiting / 0.5, figures.wait, "the wait")
    holds(waiting * math.exp(-0.5), figures.late_a, "the share that is late")
  end)

  it("Erlang A", function()
    local chance, total, queue = 1, 1, 0
    for jobs = 1, 200 do
      chance = chance * 3 / (math.min(jobs, 5) / 2 + math.max(jobs - 5, 0) / 4)
      total, queue = total + chance, queue + chance * math.max(jobs - 5, 0)
    end
    queue = queue / total
    local row =
      { servers = 5, arrival_rate = 3, service_time = 2, patience = 4, waiting_cost = 2, abandonment_cost = 7 }
    local figures = one_class(row, { max_time = 5000 })
    holds(queue / 4 / 3, figures.abandoned, "the share that gives up")
    holds(queue / 3, figures.wait, "the wait")
    holds(2 * queue + 7 * queue / 4, figures.cost, "the cost")
  end)

  for distribution, cv in pairs {
    exponential = 1,
    deterministic = 0,
    gamma = 1.4,
    lognormal = 0.8,
    hyperexponential = 1.5,
  } do
    it("Pollaczek and Khinchine for " .. distribution .. " times", function()
      local figures =
        one_class { arrival_rate = 0.6, service_rate = 1, service_distribution = distribution, service_cv = cv }
      holds(0.6 * (1 + cv ^ 2) / (2 * 0.4), figures.wait, "the wait")
    end)
  end

  it("the G/M/1 queue, for Erlang gaps", function()
    local root = 0.5
    for _ = 1, 200 do
      root = (2 * 0.7 / (2 * 0.7 + 1 - root)) ^ 2
    end
    holds(
      root / (1 - root),
      one_class({ arrival_rate = 0.7, service_time = 1, arrival_cv = math.sqrt(0.5) }).wait,
      "the wait"
    )
  end)

  it("Cobham for priorities, and the same with work that is resumed after an interruption", function()
    local network = {
      { class = "low", station = "s", arrival_rate = 0.2, service_time = 2, service_cv = 0.5 },
      { class = "high", station = "s", arrival_rate = 0.3, service_time = 1, service_cv = 0 },
    }
    local options, residual = { network = network, priority = { "high" }, max_time = 30000 }, (0.2 * 5 + 0.3) / 2
    local figures = play(options, "priority")
    holds(residual / 0.7, figures.wait_high, "the first class")
    holds(residual / (0.7 * 0.3), figures.wait_low, "the second")
    figures = play(tables.merge(options, { preemptive = true }), "priority")
    holds(0.3 * (1 + 0.15 / 0.7), figures.jobs_high, "the first class, preempting")
    holds(0.2 * (2 / 0.7 + residual / (0.7 * 0.3)), figures.jobs_low, "the second")
  end)

  it("the mean of an infinite-server queue through a day", function()
    -- With times of exactly 3, the jobs present are those of the last 3 units of time.
    local arrivals = support.file("day.csv", "time,a\n0,2\n6,10\n12,0\n18,4\n")
    local figures = one_class(
      { servers = 200, service_time = 3, service_cv = 0 },
      { arrivals = arrivals, day_parts = 8, max_time = 1224, warmup = 24 }
    )
    for part, expected in ipairs { 9, 6, 18, 30, 15, 0, 6, 12 } do
      local jobs = tables.map(figures[("part %d job_time 1"):format(part)], function(area) return area / 150 end)
      if expected == 0 then assert.equal(0, sojourn.stats.mean(jobs)) end
      if expected > 0 then holds(expected, jobs, "part " .. part) end
    end
  end)

  it("Jackson, for a network with feedback and a pool", function()
    local network = {
      { class = "a", station = "one", arrival_rate = 0.45, service_time = 1, to_b = 0.5, to_a = 0.1 },
      { class = "b", station = "two", servers = 2, service_time = 4, to_a = 0.3 },
    }
    for _, preemptive in ipairs { false, true } do
      local figures = play { network = network, preemptive = preemptive, max_time = 20000 }
      holds(0.6 / 0.4, figures.jobs_a, "the single server") -- the flows are 0.6 and 0.3
      holds(2 * 0.6 / (1 - 0.6 ^ 2), figures.jobs_b, "the pool")
    end
  end)

  it("the exact costs of queueing", function()
    local network = queueing.Network { preset = "crisscross_BM" }
    local exact = queueing.Exact(network)
    for _, rule in ipairs { "lbfs", "cmu", "maxweight", "maxpressure" } do
      local figures = play({ preset = "crisscross_BM", max_time = 10000 }, rule)
      holds(exact:cost(queueing.rule(network, rule)), figures.cost, rule)
    end
  end)

  it("an independent simulator, under the published protocol", function()
    for _, case in ipairs { { "exp", "cmu", 10000, 16.39, 0.51 }, { "hyper", "maxpressure", 50000, 35.01, 1.13 } } do
      local times, rule, events, cost, half_width = table.unpack(case)
      local found = sojourn.stats.student(
        play({ preset = "sixclass_2", times = times, events = events }, rule, 4e6 // events | 0).cost
      )
      assert.near(cost, found.value, 1.5 * math.sqrt(half_width ^ 2 + (found.high - found.value) ^ 2))
    end
  end)

  it("the same call centre written on sojourn.events", function()
    local folder = support.root .. "/examples/"
    local options =
      { network = folder .. "service/centre.csv", arrivals = folder .. "service/hours.csv", idling = true }
    local ours = tables.map(play(options, "cmu", 200).cost, function(rate) return 780 * rate end)
    local env = sojourn.envs.make(folder .. "skills_centre.lua", { copies = 50 })
    local theirs = sojourn.rl.figures(sojourn.rl.evaluate(env, env:baseline "cmu", { episodes = 300 })).cost
    local gap = sojourn.stats.welch(ours, theirs, 0.999)
    assert(gap.low < 0 and gap.high > 0 and gap.high - gap.low < 150, tostring(gap))
  end)
end)
