local files = require "sojourn.core.files"
local remarks = require "sojourn.core.remarks"
local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"
local rl = sojourn.rl

local function make(options) return sojourn.envs.make("service", options) end

local function episodes_of(options, rule, count)
  local env = make(tables.merge({ purpose = "test", copies = count or 1 }, options))
  return rl.evaluate(env, env:baseline(rule or "fcfs"), { episodes = count or 1 })
end

local function baselines(options)
  return sojourn.run.baselines(
    "service",
    tables.merge({ out = support.folder(), quiet = true, ["eval.episodes"] = 10 }, options)
  )
end

local function network(rows) return support.file("network.csv", rows) end

local TWO_CLASSES = "class,station,arrival_rate,service_time,target_wait\na,s,0.3,1,1.5\nb,s,0.2,2,\n"

describe("a trace", function()
  local JOBS = "arrival,class,service_time,patience\n0,b,4,\n1,b,1,\n2,a,1,\n3,a,5,0.5\n"

  it("is replayed as one would by hand", function()
    local options = { network = network(TWO_CLASSES), trace = support.file("jobs.csv", JOBS), trace_part = "whole" }
    local found = episodes_of(options, "priority")[1].metrics
    -- The first job runs to 4. The last gives up at 3.5, the third runs to 5 and the second to 6.
    support.near(
      { 2.5 / 2, 4 / 2, 1 / 4, 1, 1 },
      { found.wait_a, found.wait_b, found.abandoned, found.late_a, found.utilization_s }
    )
    support.near((4 + 5 + 3 + 0.5) / 6, found.cost)
    found = episodes_of(tables.merge(options, { preemptive = true }), "priority")[1].metrics
    -- Class a now runs from 2 to 8, the first job ends at 10 and the second at 11.
    support.near({ 6 / 11, 20 / 11, 0 }, { found.jobs_a, found.jobs_b, found.abandoned })
  end)

  it("is scored in sections that add up to one replay, on its test part alone", function()
    local rng, lines, time, free, waits = sojourn.random.new(1), { "arrival,class,service_time" }, 0, 0, 0
    for job = 1, 5000 do
      local work = rng:exponential(1.2)
      time = time + rng:exponential()
      lines[#lines + 1] = ("%.17g,a,%.17g"):format(time, work)
      if job > 4000 then
        waits, free = waits + math.max(free - time, 0), math.max(free, time) + work
      end
    end
    local run = baselines {
      network = network(TWO_CLASSES),
      trace = support.file("jobs.csv", table.concat(lines, "\n")),
      trace_part = "test",
    }
    local found = support.result(run, "fcfs", "wait")
    support.near(waits / 1000, found.value)
    assert.equal(10, found.n)
  end)

  it("takes dates once it knows the network's unit", function()
    local dated = support.file("jobs.csv", "arrival,class,service_time\n2024-03-01 09:00,a,5\n2024-03-01 09:02,a,1\n")
    local options = { network = network(TWO_CLASSES), trace = dated, trace_part = "whole" }
    support.fails("say what the network's times are in", make, options)
    support.near(1.5, episodes_of(tables.merge(options, { unit = "minutes" }))[1].metrics.wait)
  end)
end)

describe("staffing", function()
  it("lets a server that goes off duty finish its job, and start no other", function()
    local options = { network = network(TWO_CLASSES), trace_part = "whole", period = 20 }
    options.staffing = support.file("staff.csv", "time,s\n0,2\n5,0\n10,1\n")
    options.trace = support.file("jobs.csv", "arrival,class,service_time\n3,a,4\n4,a,2\n4.5,a,1\n4.5,a,1\n")
    support.near((0 + 0 + 5.5 + 6.5) / 4, episodes_of(options)[1].metrics.wait)
  end)
end)

describe("a decision", function()
  it("is asked for only when there is a choice, and a rule's is always legal", function()
    for _, options in ipairs {
      { idling = false },
      { preemptive = true },
      { preemptive = true, idling = false },
      { preset = "nmodel_0.9" },
      { preset = "sixclass_2", preemptive = false, idling = true },
    } do
      local env = make(tables.merge(options, { copies = 2 }))
      for _, rule in ipairs(env:baselines()) do
        local policy = env:baseline(rule.name, rule.candidates[#rule.candidates])
        local masks, before = rl.Collector(env, policy):collect(300).masks, 0
        local has_choice = sojourn.tensor.zeros({ 300, 2 }, "bool")
        for _, size in ipairs(env.spaces.groups) do
          has_choice, before = has_choice | masks:narrow(3, before + 1, size):sum(3):gt(1), before + size
        end
        assert(has_choice:all():item(), rule.name)
        env:set_state(env:get_state()) -- which checks every list and count
      end
    end
  end)

  it("does not change the jobs that come", function()
    local function arrivals(rule) return episodes_of({ day_parts = 4 }, rule)[1].metrics["part 2 arrived 3"] end
    assert.is_true(arrivals "cmu" > 100)
    assert.equal(arrivals "cmu", arrivals "random")
  end)

  it("under reserve keeps servers free for the first class", function()
    local rows = "class,station,servers,arrival_rate,service_time,room\na,s,3,1,1,0\nb,s,,2,1,0\n"
    local env = make { network = network(rows), purpose = "test", copies = 20 }
    local found = rl.summarize(rl.evaluate(env, env:baseline("reserve", { servers = 1 }), { episodes = 20 }))
    -- The chances of 0 to 3 busy servers are as 1, 3, 4.5 and 1.5.
    support.near({ 0.15, 0.6 }, { found.abandoned_a, found.abandoned_b }, 0.01)
  end)

  it("is refused in a state whose counts have been changed", function()
    local env = make {}
    env:reset()
    support.fails("do not agree", env.set_state, env, { waiting = 3 })
    support.fails("do not agree", env.set_state, env, { calendar = 1 })
  end)
end)

describe("the loads", function()
  it("divide shared jobs at best", function()
    local loads = make({ preset = "nmodel_0.9" }).model.system.loads
    support.near({ 0.9, 0.9 }, loads)
  end)

  it("of an overloaded system are given, with no cost and no training; but patience bounds a queue", function()
    local options = { network = network(TWO_CLASSES), load = 2 }
    local run = baselines(options)
    assert.equal("unstable", support.result(run, "cmu", "cost").status)
    assert.matches("the load is 1.4 at station s.*pile up", table.concat(run:notes()))
    support.fails("the load is 1.4", support.train, "service", options)
    run = baselines { network = network "class,station,arrival_rate,service_time,patience\na,s,2,1,3\n" }
    assert.is_number(support.result(run, "cmu", "cost").value)
  end)

  it("do not save a policy that is unstable below a load of 1", function()
    -- The network of Rybko and Stolyar, in which the last classes starve each other's feeders.
    local rows =
      "class,station,arrival_rate,service_time,to_b,to_d\na,1,1,0.1,1,\nc,2,1,0.1,,1\nb,2,,0.65,,\nd,1,,0.65,,\n"
    local run = baselines { network = network(rows), preemptive = true, baselines = { "lbfs", "priority" } }
    assert.equal("unstable", support.result(run, "lbfs", "cost").status)
    assert.is_number(support.result(run, "priority", "cost").value)
  end)
end)

describe("a wrong file gets its line, column and cause:", function()
  local HEADER = "class,station,servers,arrival_rate,service_time,service_cv,service_distribution\n"
  for rows, message in pairs {
    ["a,s,2,1,1,,\nb,s,3,1,1,,"] = "line 3, column 3 (servers): station s has 3 here but 2 at line 2",
    ["a,s,2,1,1,,\na,t,,2,1,,"] = "line 3, column 4 (arrival_rate): class a has 2 here but 1 at line 2",
    ["a,s,2,1,1,,\na,s,,,2,,"] = "line 3: class a comes twice at station s",
    ["a,s,2,1,1,,\nA,t,,,2,,"] = "line 3, column 1 (class): A is nearly a",
    ["a,s,2.5,1,1,,"] = "line 2, column 3 (servers)",
    ["a,s,2,1,,,"] = "line 2: expected a service_time or a service_rate",
    ["a,s,2,1,1,2,exponential"] = "line 2, column 6 (service_cv): exponential times have a cv of 1",
    ["a,s,2,1,1,2,hyperexponential"] = "line 2, column 6 (service_cv): two phases",
    ["a,s,2,1,1,,lognormol"] = 'line 2, column 7 (service_distribution): there is no distribution "lognormol"; did',
    ["a,s,0,1,1,,"] = "station s never has a server",
    ["a,s,2,,1,,"] = "no job ever arrives",
  } do
    it(message, function() support.fails(message, make, { network = network(HEADER .. rows) }) end)
  end

  for rows, message in pairs {
    ["time,a,bb\n0,1,1\n5,1,1"] = "column 3: there is no class bb; did you mean b?",
    ["time,a\n5,1\n2,1"] = "line 3, column 1 (time): times must be at least 0, and rise",
    ["time,a,b\n0,1,\n2,1,1"] = "line 2, column 3 (b): expected a number",
    ["time,a\n08:00,1\n09:00,0"] = "line 2, column 1 (time): 08:00 is a time on the clock",
  } do
    it(
      message,
      function()
        support.fails(message, make, { network = network(TWO_CLASSES), arrivals = support.file("hours.csv", rows) })
      end
    )
  end

  it("and queueing points here for a column that it lacks", function()
    local path = network "class,station,arrival_rate,service_time,servers\na,s,1,1,2\n"
    support.fails(
      "column 5: queueing has no servers; `sojourn run service`",
      sojourn.envs.make,
      "queueing",
      { network = path }
    )
  end)
end)

describe("a file as people save it", function()
  it("gives the same system", function()
    local clean = {
      network = network(TWO_CLASSES),
      arrivals = support.file("hours.csv", "time,a,b\n480,0.5,0\n540,0.25,0.1\n600,0,0\n"),
    }
    local saved = {
      network = network "\xEF\xBB\xBFOur shop\r\n\r\nClass;Station;Arrival rate;Service rate;Target wait\r\n\z
        a;s;0,3;1;1,5\r\nb;s;0,2;0,5;\r\n",
      arrivals = support.file("hours.csv", "Time\tB\tA\n8:00 AM\t0\t0.5\n9:00 AM\t0.1\t0.25\n10:00 AM\t0\t0\n"),
      unit = "minutes",
    }
    clean.period = 1440
    assert.same(episodes_of(clean)[1].ratios, episodes_of(saved)[1].ratios)
  end)

  it("may write plain times with an exponent", function()
    for _, first in ipairs { "2.5E-01", "2.5e+00", "25E-2" } do
      local arrivals = support.file("hours.csv", ("time,a\n%s,0.5\n10,0.1\n"):format(first))
      local system = make({ network = network(TWO_CLASSES), arrivals = arrivals, unit = "hours" }).model.system
      assert.equal(tonumber(first), system.origin)
    end
  end)

  it("is remarked on if one station's servers are left out", function()
    local function remarks_on(servers)
      local heard <close> = remarks.listen()
      make {
        network = network(
          ("class,station,arrival_rate,service_time,servers\na,s,1,0.5,%s\nb,t,1,0.5,\n"):format(servers)
        ),
      }
      return table.concat(heard)
    end
    assert.matches("no servers for station t, so it has 1", remarks_on(2))
    assert.equal("", remarks_on "")
  end)
end)

describe("sojourn run service", function()
  local BRIEF =
    { iterations = 2, total_steps = 16000, validation_episodes = 2, ["eval.episodes"] = 4, baselines = { "cmu" } }

  it("keeps a limit in view, and draws the day", function()
    local run = support.train("service", tables.merge(BRIEF, { ["at_most.late_outage"] = 0.1 }))
    assert.matches("the limit of late_outage at most 0.1", run:verdict())
    assert.matches("The day.*Arrivals.*Queues.*Waits.*Use of the stations", files.read(run:file "report.html"))
    local arrivals = tables.filter(
      sojourn.csv.read(run:file "plots/day_1_arrivals.csv"),
      function(row) return row.series == "billing" end
    )
    support.near({ 10.5, 0.75 }, { arrivals[3].x, arrivals[3].y }, 0.1)
    assert.equal(0, arrivals[20].y)
  end)

  it("takes a policy from queueing that acts the same here, with or without a choice to hold", function()
    local race = require "sojourn.agents.auto.race"
    for _, options in ipairs { {}, { idling = true, preemptive = false } } do
      local env = make(tables.merge(options, { preset = "crisscross_BM", copies = 16, purpose = "test" }))
      local simpler = env.model:approximation()
      local trainee =
        sojourn.run.Trainee(simpler.experiment, tables.merge(simpler.options, { iterations = 60, lr = 0.01 }))
      trainee:train(60)
      local adapter = { observations = simpler.observations, choices = simpler.choices, spaces = env.spaces }
      local function cost_of(policy) return rl.summarize(rl.evaluate(env, policy, { episodes = 16 })).cost end
      assert.is_true(cost_of(race.policy_of({ adapter = adapter }, trainee)) < 0.98 * cost_of(env:baseline "lbfs"))
    end
  end)

  it("eases a large network for that learner, and shrinks the counts as the queues shrink", function()
    for preset, expected in pairs { sixclass_2 = { 0.9, 1 }, sixclass_4 = { 0.81, (0.81 / 0.19) / (0.9 / 0.1) } } do
      local simpler = make({ preset = preset }).model:approximation()
      local loads = make({ network = simpler.options.network }).model.system.loads
      support.near(expected, { loads[1], simpler.observations:max():item() }, 1e-6)
    end
  end)

  it("resumes exactly with that candidate in the race", function()
    local run =
      support.repeats_and_resumes("service", tables.merge(BRIEF, { preset = "crisscross_IL", max_time = 200 }))
    assert.matches("approximation", table.concat(run:notes()))
  end)
end)
