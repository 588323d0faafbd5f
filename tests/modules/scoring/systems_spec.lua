-- The evaluator on the shipped envs, where the first release was wrong.
local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"

local function baselines(experiment, options)
  return sojourn.run.baselines(experiment, tables.merge({ out = support.folder(), quiet = true, threads = 1 }, options))
end

local function station(rows)
  return support.file("network.csv", "class,station,arrival_rate,service_rate,holding_cost\n" .. rows)
end

describe("a queueing network", function()
  it("is not flattered by a cap under a rule that starves a class", function()
    local network = station "a,s,4.5,10,1\nb,s,0.225,0.5,18\n"
    local run =
      baselines("queueing", { network = network, baselines = { "lbfs", "cmu" }, cap = 100, ["eval.episodes"] = 8 })
    local truth = { cmu = 85.125, optimal = 85.125, lbfs = 92.864 } -- Cobham's formula, with preemption
    for _, row in ipairs(run:results()) do
      support.near(truth[row.policy], row.value, 2e-3, row.policy)
    end
    assert.matches("The best baseline is cmu", run:verdict())
  end)

  it("lets nothing beat cmu at a low cap", function()
    local options = { network = station "a,s,0.9,2,1\nb,s,0.225,0.5,3\n", cap = 20, baselines = { "cmu" } }
    local run = support.train("queueing", tables.merge(options, { iterations = 2, ["eval.episodes"] = 8 }))
    assert.matches("Learning loses to the best baseline, cmu", run:verdict())
  end)

  it("has the cost of Jackson's formula on a long line, or says that it has not settled", function()
    local rows = {}
    for index = 1, 20 do
      rows[index] = { class = index, station = index, arrival_rate = index == 1 and 0.98 or 0, service_rate = 1 }
      rows[index]["to_" .. index + 1] = index < 20 and 1 or nil
    end
    local options =
      { network = support.file("line.csv", sojourn.csv.encode(rows)), baselines = { "lbfs" }, max_steps = 2e4 }
    local row = support.result(baselines("queueing", options), "lbfs", "cost")
    assert.is_true(row.low < 980 and 980 < row.high)
    local from_empty = baselines("queueing", tables.merge(options, { warmup = 2e3 }))
    assert.equal("unsettled", support.result(from_empty, "lbfs", "cost").status)
    assert.matches("have not settled", from_empty:verdict())
  end)

  it("is unstable when overloaded, under any agent and however short the runs", function()
    local run =
      baselines("ppo", { env = "queueing", ["env.network"] = station "a,s,1.5,1,1\n", ["env.max_steps"] = 500 })
    assert.equal("unstable", support.result(run, "lbfs", "cost").status)
  end)
end)

describe("load balancing", function()
  local UNIFORM = { preset = "example2", baselines = { "least_work" } }

  it("does not overstate the load of episodes that a time limit cuts short", function()
    local run = baselines("loadbalance", tables.merge(UNIFORM, { max_time = 500 }))
    local load = tonumber(table.concat(run:notes()):match "bring (%S+)%% of the work")
    support.near(550 / 100 / 6, load / 100, 0.01)
  end)

  it("warns of too much work, unless chance explains it", function()
    local few = { horizon = 400, baselines = { "least_work" }, ["eval.episodes"] = 100 }
    local run = baselines("loadbalance", few)
    assert.is_true(tonumber(table.concat(run:notes()):match "bring (%S+)%% of the work") > 100)
    assert.not_matches("keep up", run:verdict())
    assert.matches("keep up", baselines("loadbalance", tables.merge(few, { mean_gap = 10 })):verdict())
  end)

  it("marks the tails of a single episode", function()
    local run = baselines("loadbalance", tables.merge(UNIFORM, { ["eval.episodes"] = 1 }))
    assert.equal("unsettled", support.result(run, "least_work", "time_in_system_p99").status)
  end)

  it("marks the means and tails of a few episodes with heavy-tailed sizes", function()
    local run = baselines("loadbalance", { baselines = { "least_work" }, ["eval.episodes"] = 30 })
    for _, metric in ipairs { "time_in_system", "time_in_system_p99" } do
      assert.equal("unsettled", support.result(run, "least_work", metric).status)
    end
    assert.matches("heavy tail", run:verdict())
  end)
end)

local SMALL = {
  queueing = { preset = "crisscross_IL", max_steps = 2000 },
  loadbalance = { preset = "example2", episode_jobs = 50 },
}

--- The same settings under the env's own experiment, and under ppo.
local function both_ways(name)
  local own, general = tables.merge(SMALL[name], { ["eval.episodes"] = 8 }), { env = name, ["eval.episodes"] = 8 }
  for key, value in pairs(SMALL[name]) do
    general["env." .. key] = value
  end
  return baselines(name, own), baselines("ppo", general)
end

for _, name in ipairs(tables.sorted_keys(SMALL)) do
  describe(name, function()
    it("gives every agent the same rows, with those of a rule that a script adds", function()
      local rules, twin = sojourn.envs.find(name).baselines, name == "queueing" and "cmu" or "least_work"
      rules.added = {
        policy = function(env)
          local rule = env:baseline(twin)
          return sojourn.rl.Rule { spaces = env.spaces, act = function(_, ...) return rule:act(...) end }
        end,
      }
      finally(function() rules.added = nil end)
      local own, general = both_ways(name)
      assert.same(own:results(), general:results())
      local chosen = baselines(name, tables.merge(SMALL[name], { ["eval.episodes"] = 8, baselines = { "added" } }))
      assert.matches("The best baseline is added", chosen:verdict())
      local added, known =
        support.result(own, "added", own.config.metric.name), support.result(own, twin, own.config.metric.name)
      assert.is_true(added.low <= known.value and known.value <= added.high)
    end)
  end)
end
