local DRACM = require "sojourn.agents.migration.dracm"
local files = require "sojourn.core.files"
local settings = require "sojourn.experiment.settings"
local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"
local csv, rl, tensor = sojourn.csv, sojourn.rl, sojourn.tensor

local TINY = {
  cols = 3,
  rows = 2,
  slots = 10,
  copies = 8,
  minibatches = 2,
  hidden = { 8, 8 },
  critic_hidden = { 8 },
  iterations = 4,
  validate_every = 2,
  validation_episodes = 8,
  ["eval.episodes"] = 8,
}

local function train(options) return support.train("migration", tables.merge(TINY, options)) end

--- The experiment with an agent, and a batch of its episodes.
local function learner_with(changes)
  local definition = sojourn.run.find("migration")
  local options = settings.resolve(definition, changes)
  local env = sojourn.envs.make("migration", { copies = changes.copies or 3, slots = changes.slots or 5 })
  local agent = DRACM.new(env, options, sojourn.random.new(1))
  local experiment = setmetatable({ options = options, agent = agent }, definition)
  local rollout = rl.Collector(env, agent):collect(env.options.slots)
  return experiment, experiment:prepare(rollout), rollout
end

describe("DRACM", function()
  it("has the paper's parameters, and PyTorch's second LSTM bias", function()
    local agent = learner_with({ recipe = "original" }).agent
    assert.equal(454784 + 1024, agent.policy:parameter_count() + agent.critic:parameter_count())
  end)

  for _, memory in ipairs { "lstm", "gru", "none" } do
    it("replays episodes as it played them, with memory " .. memory, function()
      for _, separate in ipairs { false, true } do
        local learner, batch = learner_with { memory = memory, separate_critic = separate, init = "xavier" }
        local choice, values = learner.agent:forward(batch.observations)
        support.near(batch.log_probs, choice:log_prob(batch.actions):detach(), 1e-5)
        support.near(batch.values, values:detach(), 1e-5)
      end
    end)
  end

  it("normalises rewards in each of four ways", function()
    local rewards, root = tensor.new({ { 1, 5 }, { 3, 7 } }, "float64"), math.sqrt(5)
    for way, expected in pairs {
      none = rewards,
      batch = { { -3 / root, 1 / root }, { -1 / root, 3 / root } },
      episode = { { -1, -1 }, { 1, 1 } },
      fixed = { { 0, 2 }, { 1, 3 } },
    } do
      local learner = learner_with { reward_normalization = way, reward_mean = 1, reward_std = 2 }
      support.near(expected, learner:normalized(rewards), 1e-7, way)
    end
  end)

  it("aims its critic at the return, with nothing after the last slot", function()
    local _, batch, rollout = learner_with { reward_normalization = "none", gamma = 1, gae_lambda = 1 }
    support.near(rollout.rewards:sum(1), batch.returns[1], 1e-5)
    support.near(rollout.rewards[5], batch.returns[5], 1e-5)
  end)

  it("clips the value's gain, and has the same first gradient without the surrogate", function()
    local learner, batch = learner_with { clip_values = true, clip = 0.2 }
    local moved = tables.merge(batch, { values = batch.values - 1, returns = batch.values })
    support.near(0.8 ^ 2 / 2, select(2, learner:loss(moved, 0)).value_loss:item(), 1e-5)

    local gradients = tables.map({ true, false }, function(surrogate)
      local each, own = learner_with { surrogate = surrogate }
      each:loss(own, 0):backward()
      return each.agent.policy:get_flat_gradients()
    end)
    assert.is_true(gradients[1]:norm():item() > 0.01)
    support.near(gradients[1], gradients[2], 1e-5)
  end)

  it("lets the value loss reach the actor only if asked", function()
    for _, reaches in ipairs { true, false } do
      local learner, batch = learner_with { value_trains_policy = reaches }
      select(2, learner:loss(batch, 0)).value_loss:backward()
      assert.equal(reaches, learner.agent.actor:get_flat_gradients():norm():item() > 0)
    end
  end)
end)

describe("the migration experiment", function()
  it("repeats and resumes", function()
    support.repeats_and_resumes("migration", TINY)
    support.repeats_and_resumes("migration", tables.merge(TINY, { separate_critic = true, observation = "full" }))
  end)

  it("learns to follow the user, which no fixed server can", function()
    local run = train {
      cols = 2,
      background_load = 2,
      hop_delay = 10,
      slots = 20,
      copies = 32,
      hidden = { 16, 16 },
      iterations = 60,
      lr = 0.02,
      ["eval.episodes"] = 100,
    }
    local function latency(policy) return support.result(run, policy, "latency").value end
    assert.is_true(latency "learned" < 1.03 * latency "hysteresis")
    assert.is_true(latency "learned" < 0.7 * latency "fixed")
  end)

  it("logs the baselines on the policy's own episodes, and the phases", function()
    local run = train { cols = 1, rows = 1 } -- with one server, all policies are the same
    for _, row in ipairs(run:metrics()) do
      for _, name in ipairs { "random", "always", "never", "optimal" } do
        assert.equal(row.latency, row[name .. "_latency"])
        assert.equal(row.validation_latency, row[("validation_%s_latency"):format(name)])
      end
      assert.equal(row.iteration ~= 3, row.validation_latency ~= nil)
      assert.is_true(row.sample_seconds + row.process_seconds + row.baselines_seconds + row.update_seconds > 0)
    end
  end)

  it("trains the same with logging, validation and saving turned off", function()
    local logged, bare = train(), train { log_baselines = false, validate_every = 0, checkpoint_every = 0 }
    assert.is_true(logged:policy():get_flat_parameters():equal(bare:policy():get_flat_parameters()))
    assert.is_nil(bare:metrics()[1].random_latency)
    assert.same({ 0, 4, "latest" }, bare:checkpoints())
    local row = train({ log_optimal = false }):metrics()[1]
    assert.is_true(row.optimal_latency == nil and row.never_latency > 0)
  end)

  it("scores its saved policy the same, and writes episodes that replay", function()
    local run = train()
    local again = sojourn.run.evaluate(run.path, { quiet = true })
    assert.equal(files.read(run:file("results.csv")), files.read(again:file("results.csv")))
    for _, title in ipairs { "Learning curve", "Where the time goes", "learned host", "optimal host" } do
      assert.truthy(files.read(run:file("report.html")):find(title, 1, true), title)
    end

    local written = sojourn.run.task(run.path, "system_info", { episodes = 2, quiet = true })
    assert.equal(files.read(run:file("system_info.csv")), files.read(written:file("system_info_1.csv")))
    local replay = sojourn.run.evaluate(run.path, { system_info = written:file("system_info_2.csv"), quiet = true })
    assert.equal(
      support.result(replay, "recorded", "latency").value,
      support.result(replay, "learned", "latency").value
    )
  end)

  it("gives its tasks the way of acting that validation chose", function()
    for seed = 1, 2 do
      local run = train { seed = seed, ["eval.greedy"] = "auto" }
      local written = sojourn.run.task(run.path, "system_info", { quiet = true })
      assert.equal(run.config.scored.greedy, written.config.options["eval.greedy"])
      assert.equal(files.read(run:file("system_info.csv")), files.read(written:file("system_info_1.csv")))
    end
  end)

  it("sweeps three settings, each of which raises its own term", function()
    local task = sojourn.run.task(train().path, "sensitivity", { episodes = 4, quiet = true })
    local latencies = { never = {}, always = {}, learned = {} }
    for _, row in ipairs((csv.read(task:file("sensitivity.csv")))) do
      (latencies[row.policy] or {})[row.option .. " " .. row.setting] = row.value
    end
    local never, always = latencies.never, latencies.always
    assert.equal(28, #tables.sorted_keys(latencies.learned))
    assert.equal(never["move_coef 1"], never["move_coef 9"])
    assert.is_true(always["move_coef 1"] < always["move_coef 9"] and never["user_rate 1"] < never["user_rate 9"])
    support.near(never["density 9500"] - never["density 8500"], never["density 1500"] - never["density 500"])
    assert.is_true(never["density 500"] < never["density 1500"])
  end)

  it("scores the baselines alone, and refuses episodes that are cut short", function()
    local run = sojourn.run.baselines("migration", tables.merge(TINY, { out = support.folder(), quiet = true }))
    assert.equal("bound", support.result(run, "optimal", "latency").role)
    support.fails("set slots in place of max_steps", train, { max_steps = 5 })
  end)
end)
