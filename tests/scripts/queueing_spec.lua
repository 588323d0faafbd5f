local files = require "sojourn.core.files"
local queueing = require "sojourn.envs.queueing"
local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"

local BRIEF = {
  preset = "crisscross_BM",
  cap = 12,
  iterations = 4,
  copies = 8,
  rollout_steps = 100,
  critic_samples = 512,
  policy_samples = 256,
  max_steps = 2000,
  baselines = { "lbfs" },
  ["eval.episodes"] = 4,
}

local function train(changes) return support.train("queueing", tables.merge(BRIEF, changes)) end

local function gap(run)
  return support.result(run, "learned", "exact_cost").value / support.result(run, "optimal", "exact_cost").value - 1
end

describe("the queueing experiment", function()
  it("learns a nearly optimal policy, and reports it", function()
    local run =
      train { cap = 20, iterations = 60, copies = 32, critic_samples = 4096, policy_samples = 2048, lr = 5e-3 }
    assert.is_true(gap(run) > 0 and gap(run) < 0.01) -- it starts 6% above
    assert.equal("bound", support.result(run, "optimal", "exact_cost").role)
    assert.equal("unsettled", support.result(run, "lbfs", "cost").status) -- from 4 short runs
    local log = run:metrics()
    assert.is_true(log[60].pure_optimal_share > log[1].pure_optimal_share + 0.2)
    assert.is_true(log[60].optimal_share > log[60].pure_optimal_share)
    assert.matches("The usual action.*Switching curve.*Learning curve", files.read(run:file("report.html")))

    local table_rows = sojourn.csv.read(run:file("policy.csv"))
    local row =
      tables.filter(table_rows, function(each) return each.jobs_1 == 2 and each.jobs_2 == 1 and each.jobs_3 == 4 end)[1]
    local expected = run:policy():probabilities({ { 2, 1, 4 } }, {})
    assert.equal(21 * 22 * 23 / 6, #table_rows)
    support.near(expected[1], { row.station_1_serves_1, row.station_1_serves_3, row.station_2_serves_2 }, 1e-4)

    for _, interval in ipairs { "runs", "regenerative", "batch_means" } do
      local options = { interval = interval, cycles = 2000, arrivals = 1e4, quiet = true, threads = 1 }
      local curve = sojourn.csv.read(sojourn.run.task(run.path, "curve", options):file("curve.csv"))
      assert.equal(11, #curve)
      assert.is_true(math.abs(curve[1].cost - 3) <= 2 * curve[1].half_width, interval)
    end
    local moved = sojourn.run.evaluate(run.path, { preset = "crisscross_BL", quiet = true, threads = 1 })
    support.near(0.843212, support.result(moved, "optimal", "exact_cost").value, 1e-5)
  end)

  it("learns by the paper's algorithm too", function()
    local options =
      { recipe = "original", cap = 20, iterations = 20, cycles = 100, rollout_steps = 1e5, batch_size = 256 }
    local run =
      train(tables.merge(options, { critic_samples = "all", policy_samples = "all", critic_lr = 3e-3, lr = 1e-3 }))
    assert.is_true(gap(run) < 0.03)
    assert.is_true(run:metrics()[20].clip < 0.02)
  end)

  it("stops an update that has moved the policy too far", function()
    local function first_kl(kl_target)
      local run = train { iterations = 1, critic_only_share = 0, epochs = 10, lr = 0.01, kl_target = kl_target }
      return run:metrics()[1].kl
    end
    assert.is_true(first_kl(1e-9) < first_kl(10) / 4)
  end)

  it("starts from a fit to the proportional rule", function()
    local run = train { architecture = "deep", initial_policy = "cloned", iterations = 0, cap = 20 }
    support.near(2.995945, support.result(run, "learned", "exact_cost").value, 0.003)
  end)

  describe("on one server with a cheap and a dear class", function()
    local path =
      support.file("two.csv", "class,station,arrival_rate,service_rate,holding_cost\n1,A,0.3,1,1\n2,A,0.3,1,4\n")
    local TINY = {
      network = path,
      cap = 20,
      iterations = 30,
      validate_every = 30,
      validation_episodes = 2,
      critic_only_share = 0.4,
      copies = 64,
      rollout_steps = 100,
      baselines = { "lbfs" },
      lr = 0.01,
      critic_lr = 0.01,
      critic_samples = 4096,
      policy_samples = 2048,
      max_steps = 500,
      ["eval.episodes"] = 2,
    }
    local seen = {}
    for _, variant in ipairs {
      { "default", {} },
      { "gae", { estimator = "gae" } },
      { "plain sums", { estimator = "plain" } },
      { "centred picks", { advantage = "centred" } },
      { "sampled picks", { advantage = "sampled" } },
      { "cut sums", { sampling = "steps", cut = true, tail_steps = 20, cost_offset = "discounted", gamma = 0.99 } },
      { "cycles", { gamma = 1, cycles = 30, start = "lbfs" } },
      { "held picks", { skip = 3 } },
      { "held picks in cycles", { skip = 2, gamma = 1, cycles = 30 } },
      { "reused states", { start = "previous_iteration" } },
      { "empty starts", { start = "empty" } },
      { "a rule's starts", { start = "cmu" } },
      { "a file's starts", { start_file = support.file("starts.csv", "jobs_1,jobs_2\n5,2\n") } },
      { "quadratic costs", { cost = "quadratic" } },
      { "two hidden layers", { hidden = { 8, 8 }, critic_hidden = { 8, 8 } } },
    } do
      local name, changes = table.unpack(variant)
      it("closes three quarters of the gap to the optimum: " .. name, function()
        local run = support.train("queueing", tables.merge(TINY, changes))
        local network = queueing.Network { network = path, cost = changes.cost }
        local exact = queueing.Exact(network, { cap = 20 })
        local first, optimum = exact:cost(queueing.rule(network, "proportional")), exact:optimum()
        -- Priority to class 2 leaves 3/7 of its jobs, of the 3/2 in an M/M/1 queue at load 0.6.
        if not changes.cost then support.near(3 / 2 + 3 * 3 / 7, optimum, 1e-3) end
        assert.is_true(first > 1.1 * optimum)
        assert.is_true(exact:cost(run:policy()) - optimum < (first - optimum) / 4)

        local loss = run:metrics()[30].policy_loss
        assert.is_nil(seen[loss], "the options changed nothing")
        seen[loss] = true
        local notes = table.concat(run:notes(), " ")
        assert.equal(changes.critic_hidden ~= nil, notes:find("The critic runs outside the simulator") ~= nil)
      end)
    end
  end)

  it("repeats and resumes", function()
    support.repeats_and_resumes("queueing", tables.merge(BRIEF, { start = "previous_iteration", skip = 2 }))
    support.repeats_and_resumes(
      "queueing",
      tables.merge(BRIEF, { preset = "sixclass_2", cap = 99, rollout_steps = 300 })
    )
  end)

  it("gives an unstable policy no number", function()
    local options = { preset = "nmodel_0.9", cap = 30, baselines = { "cmu" }, out = support.folder(), quiet = true }
    local run = sojourn.run.baselines("queueing", tables.merge(options, { max_steps = 5e4, ["eval.episodes"] = 2 }))
    for _, metric in ipairs { "cost", "exact_cost" } do
      assert.same(
        { "unstable" },
        { support.result(run, "cmu", metric).status, support.result(run, "cmu", metric).value }
      )
    end
  end)

  it("warns of an overloaded network, and says that training diverges", function()
    local path = support.file("shop.csv", "class,station,arrival_rate,service_rate\nsaw,A,3,1\nsand,A,3,1\n")
    local run = train { network = path, rollout_steps = 2000 }
    assert.is_nil(run.config.options.preset)
    assert.matches("diverged.*6 at station A. Warning.*no exact solve", table.concat(run:notes(), " "))
    assert.matches("^The learned policy is unstable%.\n", run:verdict())
  end)

  it("is told the shape of its file of starts", function()
    local network = queueing.Network {}
    local function states(contents, options)
      options.start, options.start_file = "load", support.file("starts.txt", contents)
      return require("sojourn.agents.queueing.starts").candidates(network, options):totable()
    end
    assert.same({ { 5, 0, 2 } }, states("% by hand\n5,0,2\n", { start_header = false, start_comment = "%" }))
    assert.same({ { 5, 0, 2 } }, states("3,2,saw\n2,0,5\n", { start_column_map = { "1=saw" } }))
    support.fails("start_column_map=[jobs_1=NAME or POSITION], and start_header=false", states, "5,0,2\n", {})
    support.fails("start_header needs start_file", train, { start_header = false })
  end)

  it("refuses options that do not go together", function()
    support.fails("skip above 1 needs estimator=gae, got amp", train, { skip = 2, estimator = "amp" })
    support.fails("start=load needs start_file", train, { start = "load" })
    support.fails(
      "line 2, column 2",
      train,
      { start_file = support.file("starts.csv", "jobs_1,jobs_2,jobs_3\n5,-1,2\n") }
    )
    support.fails("did you mean lbfs?", train, { baselines = { "lfbs" } })
  end)

  it("has an env that works under ppo", function()
    local options = { env = "queueing", preset = "crisscross_BL", iterations = 2, copies = 8, validation_episodes = 4 }
    local run = support.train("ppo", tables.merge(options, { ["env.cap"] = 10, ["eval.episodes"] = 64 }))
    support.near(0.85, support.result(run, "learned", "cost").value, 0.05)
    assert.equal("bound", support.result(run, "optimal", "cost").role)
  end)
end)
