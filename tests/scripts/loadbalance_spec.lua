local RewardRate = require "sojourn.agents.loadbalance.reward_rate"
local Workers = require "sojourn.agents.loadbalance.workers"
local files = require "sojourn.core.files"
local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"
local csv, envs, nn, rl, tensor = sojourn.csv, sojourn.envs, sojourn.nn, sojourn.rl, sojourn.tensor

local LOSS = sojourn.run.find("loadbalance").loss
local SMALL = { iterations = 4, episode_jobs = 30, workers = 4, rollouts_per_input = 2, validation_episodes = 4 }
SMALL["eval.episodes"], SMALL.critic_hidden = 6, { 8 }

local function train(options) return support.train("loadbalance", tables.merge(SMALL, options)) end

local function baselines(options)
  return sojourn.run.baselines("loadbalance", tables.merge({ out = support.folder(), quiet = true }, options))
end

local function trace_file(seconds, bytes)
  local rng, rows = sojourn.random.new(1), {}
  for job = 1, 1000 do
    rows[job] = { gap = rng:exponential(2) * seconds, size = rng:pareto(2) * bytes }
  end
  return support.file("jobs.csv", csv.encode(rows))
end

describe("the parts of the load balancing agent", function()
  it("match the original actor's probabilities, losses, gradients and Adam steps", function()
    local given = {}
    for _, row in ipairs((csv.read(support.fixture("loadbalance/actor.csv")))) do
      given[row.name] = given[row.name] or {}
      given[row.name][row.row] = given[row.name][row.row] or {}
      given[row.name][row.row][row.col] = row.value
    end
    local function flat(prefix) -- the original's weights are [inputs, outputs]
      local function piece(name) return tensor.new(given[prefix .. name]):transpose():flatten() end
      return tensor.cat(tables.map({ "W1", "b1", "W2", "b2", "W3", "b3" }, piece))
    end
    local function near(expected, actual) assert.is_true((actual - expected):abs():max():item() < 1e-5) end
    local env = envs.make("loadbalance", { service_rates = { 1, 1, 1 } })
    local experiment = { env = env, options = { hidden = { 4, 3 } }, rng = sojourn.random.new(1) }
    local policy = rl.Policy { network = sojourn.run.find("loadbalance").actor(experiment), rng = 1 }
    policy:set_flat_parameters(flat(""))
    near(given.prob, policy:probabilities(given.x))

    local workers, optimizer = Workers.new { env = env, policy = policy }, sojourn.optim.Adam { parameters = policy }
    local actions, advantages = tensor.new(given.action, "int64"):reshape(5, 1), tensor.new(given.adv):reshape(5, 1)
    local batch = { observations = tensor.new(given.x):unsqueeze(2), actions = actions, episodes = { { steps = 5 } } }
    for step = 1, 2 do
      workers.policy:set_flat_parameters(policy:get_flat_parameters())
      local gradients, total = workers:gradients(batch, advantages, LOSS, given.beta[1][1])
      if step == 1 then
        near(flat("grad_"), gradients[1])
        near({ given.loss_adv[1][1], given.loss_ent[1][1] }, tensor.new { total.policy_loss, total.entropy_loss })
      end
      policy:set_flat_gradients(gradients[1])
      optimizer:step()
    end
    near(flat("adam2_"), policy:get_flat_parameters())
  end)

  it("match the reference returns, rate and advantages", function()
    local rows = csv.read(support.fixture("loadbalance/returns.csv"))
    local function column(name) return tensor.new(tables.pluck(rows, name), "float64"):reshape(3, -1):transpose() end
    local trace = tables.filter(rows, function(row) return row.rollout == 1 end)
    local options = { trace = support.file("jobs.csv", csv.encode(trace)), trace_part = "whole", integer_time = true }
    local env, step = envs.make("loadbalance", tables.merge(options, { service_rates = { 2, 4 }, copies = 3 })), 0
    local function replay()
      step = step + 1
      return column("action")[step]
    end
    local baseline = rl.AdvantageBaseline { kind = "rollout", copies = 3, rollouts_per_input = 3 }
    local batch = rl.collect_episodes(env, rl.Rule { spaces = env.spaces, act = replay }, baseline:next_inputs())
    support.near(column("dt"), batch.durations)

    local function returns(gamma, reward_rate, horizon)
      local experiment = { options = { gamma = gamma, reward_scale = 1, horizon = horizon }, reward_rate = reward_rate }
      return sojourn.run.find("loadbalance").returns(experiment, batch)
    end
    support.near(column("return"), returns(1))
    support.near(column("return_gamma09"), returns(0.9))
    support.near(column("adv_rollout"), baseline:advantages(batch, (returns(1))))
    local differential, rate = returns(1, RewardRate.new(1000), true) -- as with a horizon, the last step's time counts
    support.near(rows[1].rho, rate)
    support.near(column("return_differential"), differential)
    support.near(batch.rewards[step], returns(1, RewardRate.new(1000))[step])
  end)

  it("take the reward rate from the latest steps that took time", function()
    local rate = RewardRate.new(3)
    local function update(...)
      return rate:update(table.unpack(tables.map({ ... }, function(list) return tensor.new(list) end)))
    end
    assert.equal(0, update({ -5 }, { 0 }))
    assert.equal(-2, update({ -1, -9, -5 }, { 1, 0, 2 }))
    assert.equal(-3, update({ -3, -4 }, { 1, 1 }))
  end)

  it("normalise advantages within an input, or within the batch", function()
    local batch = { inputs = { 4, 4, 5 }, active = tensor.new({ { 1, 1, 1 }, { 0, 0, 1 } }, "bool") }
    local function normalized(within)
      local advantages = tensor.new({ { 2, -2, 10 }, { 0, 0, -10 } }, "float64")
      return sojourn.run
        .find("loadbalance")
        .normalize({ options = { advantage_normalization = within } }, advantages, batch)
    end
    support.near({ { 1, -1, 1 }, { 0, 0, -1 } }, normalized("input"), 1e-6)
    support.near(normalized("none") / math.sqrt(52), normalized("batch"), 1e-6)
  end)

  it("give the same gradient when the workers are shared among teams", function()
    local policy = rl.Policy { network = nn.MLP { inputs = 11, hidden = { 8 }, outputs = 10, rng = 1 }, rng = 1 }
    local function gradients(first, inputs)
      local env = envs.make("loadbalance", { copies = #inputs, episode_jobs = 20, observation = "backlog" })
      local team = Workers.new { env = env, policy = policy, rng = sojourn.random.new(2), first = first }
      local batch = team:play(inputs, 7)
      return (team:gradients(batch, batch.rewards / 1000, LOSS, 0.1))
    end
    local together, apart = gradients(1, { 3, 3, 4 }), tensor.cat { gradients(1, { 3 }), gradients(2, { 3, 4 }) }
    assert.is_false(together[1]:equal(together[2]))
    assert.is_true(together:equal(apart))
  end)
end)

describe("the experiment loadbalance", function()
  it("learns to beat least_work on two servers", function()
    local options = { preset = "example2", iterations = 100, rollout_steps = 200, ["eval.episodes"] = 30 }
    local run = support.train("loadbalance", tables.merge(options, { validate_every = 0 }))
    assert.truthy(run:verdict():find("Learning beats the best baseline, least_work", 1, true), run:verdict())
    for _, name in ipairs { "learning", "time_in_system", "routing" } do
      assert.equal("file", files.kind(run:file("plots/" .. name .. ".svg")))
    end
  end)

  for name, options in pairs {
    ["the default recipe"] = {},
    ["the original recipe and a differential return"] = { recipe = "original", hidden = { 8 }, differential = true },
    ["meta on a trace"] = { advantage_baseline = "meta", trace = trace_file(1, 1), observation = "park" },
  } do
    it(
      "repeats and resumes with " .. name,
      function() support.repeats_and_resumes("loadbalance", tables.merge(SMALL, options)) end
    )
  end

  it("follows the original's schedule for the entropy", function()
    local rows = train({ recipe = "original", hidden = { 8 }, advantage_baseline = "state" }):metrics()
    support.near({ 1, 0.999, 0.998, 0.997 }, tables.pluck(rows, "entropy_weight"))
  end)

  it("trains with a horizon, with one server, and with a thousand", function()
    for _, options in ipairs {
      { recipe = "flat_network", horizon = 900, differential = true, advantage_baseline = "state" },
      { service_rates = { 7 }, advantage_baseline = "none", ["eval.greedy"] = "auto" },
      { service_rates = tensor.range(1, 1000):totable(), iterations = 1 },
    } do
      assert.is_true(support.result(train(options), "learned", "time_in_system").value > 0)
    end
  end)

  it("learns the same from a trace in other units, and tests on its end", function()
    local function run_in(seconds, bytes)
      local rates = { 2 * bytes / seconds, 4 * bytes / seconds }
      return train { trace = trace_file(seconds, bytes), service_rates = rates, ["eval.export_jobs"] = { "learned" } }
    end
    local plain, scaled = run_in(1, 1), run_in(1e-3, 1e6)
    local time = support.result(plain, "learned", "time_in_system").value
    support.near(time, support.result(scaled, "learned", "time_in_system").value * 1e3, 1e-6)

    local jobs, source = csv.read(plain:file("jobs_learned.csv")), csv.read(plain.config.options.trace)
    assert.same(table.move(tables.pluck(source, "size"), 801, 1000, 1, {}), tables.pluck(jobs, "size"))
    support.near(time, sojourn.stats.mean(tables.map(jobs, function(job) return job.finish - job.arrival end)))
  end)

  it("scores the rules once on the whole of a trace", function()
    local trace = support.fixture("loadbalance/park.csv")
    local run = baselines { trace = trace, integer_time = true, ["eval.export_jobs"] = { "jsq" } }
    support.near(428.55, support.result(run, "least_work", "time_in_system").value)
    local again = baselines { trace = run:file("jobs_jsq.csv"), service_rates = { 0.1 } }
    assert.truthy(table.concat(again:notes()):find("jobs 1 to 100 of the trace's 100"))
    assert.matches("no rule can keep up", again:verdict())
  end)

  it("scores a shared scorer on another cluster, and measures its gradient's variance", function()
    local run = train()
    local scored = sojourn.run.evaluate(run.path, { service_rates = { 1, 2, 4 }, quiet = true })
    assert.is_true(support.result(scored, "learned", "time_in_system").value > 0)
    local outcome = support.command {
      "task",
      run.path,
      "variance",
      "rollouts=32",
      "fitting_rollouts=32",
      "fitting_updates=5",
      "out=variance",
    }
    assert.equal(0, outcome.status, outcome.stderr)
    local rows = csv.read(outcome.folder .. "/variance/variance.csv")
    assert.same({ "none", "state", "multi", "meta", "rollout" }, tables.pluck(rows, "advantage_baseline"))
    assert.is_true(rows[2].reduction == 1 and rows[5].variance < rows[1].variance)
    assert.equal("file", files.kind(outcome.folder .. "/variance/plots/variance.svg"))
  end)

  it("refuses settings that do not go together", function()
    support.fails("actor=shared needs observation=per_server", train, { actor = "shared", observation = "backlog" })
    support.fails("2 or more", train, { rollouts_per_input = 1 })
    support.fails("no policy is named", train, { ["eval.export_jobs"] = { "least_wrok" } })
    support.fails("no learned policy", baselines, { ["eval.export_jobs"] = { "learned" } })
  end)

  it("is an env for ppo and dqn too", function()
    for _, learner in ipairs { "ppo", "dqn" } do
      local options = { env = "loadbalance", ["env.episode_jobs"] = 20, iterations = 1, copies = 4, rollout_steps = 32 }
      local run = support.train(learner, tables.merge(options, { ["eval.episodes"] = 4, validation_episodes = 4 }))
      assert.is_true(support.result(run, "learned", "time_in_system").value > 0)
    end
  end)
end)

describe("an episode whose first job comes after the horizon", function()
  it("is one step that costs nothing and has no score", function()
    local env = sojourn.envs.make("loadbalance", { horizon = 400 })
    env:reset { inputs = { 852 } }
    env:set_state(env:get_state())
    local _, reward, _, truncated, info = env:step { 1 }
    local score = info.episodes[1].metrics.time_in_system
    assert.same({ 0, true, 400, true }, { reward:item(), truncated:item(), info.duration:item(), score ~= score })
  end)
end)

describe("a limit on a percentile", function()
  local tails = require "sojourn.agents.loadbalance.tails"

  it("fines the jobs beyond it, by more while they are too many", function()
    local function fines(late_jobs)
      local limited, row = { { metric = "time_in_system_p95", bound = 10, price = rl.Price(50) } }, {}
      for _ = 1, 5 do
        local times = tensor.cat { tensor.full(late_jobs, 11, "float64"), tensor.full(100 - late_jobs, 10, "float64") }
        local batch = { rewards = -times, active = tensor.ones(100, "bool") }
        tails.charge(limited, batch, row)
        support.near(times:sum() + late_jobs * row.price_time_in_system_p95, -batch.rewards:sum())
      end
      return row.price_time_in_system_p95
    end
    assert.is_true(fines(8) > 10 and fines(2) < 10)
  end)

  it(
    "is refused with rewards that do not tell a job's time",
    function() support.fails("needs reward=job", train, { reward = "time", ["at_most.time_in_system_p99"] = 900 }) end
  )
end)
