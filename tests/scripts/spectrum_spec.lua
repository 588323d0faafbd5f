local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"

local TINY = {
  iterations = 4,
  updates = 3,
  copies = 4,
  slots = 6,
  hidden = { 8 },
  head_hidden = { 4 },
  validate_every = 1,
  validation_episodes = 8,
  ["eval.episodes"] = 8,
  ["eval.slots"] = 10,
}

local function train(options) return support.train("spectrum", tables.merge(TINY, options)) end

local function score(run, policy, metric) return support.result(run, policy, metric).value end

--- One weight of one of the networks in a checkpoint.
local function weight(run, checkpoint, network)
  return sojourn.store.load(run:checkpoint(checkpoint))[network .. ".0.weight_hh_l0"]:tobytes()
end

describe("the spectrum experiment", function()
  it("teaches two users to do far better than ALOHA", function()
    local sizes =
      { users = 2, iterations = 6, updates = 25, copies = 16, slots = 10, hidden = { 16 }, head_hidden = { 8 } }
    local run = train(tables.merge(sizes, { ["eval.episodes"] = 100, ["eval.slots"] = 20 }))
    assert.is_true(score(run, "learned", "throughput") > 0.85)
    assert.matches("jain", run:verdict())
  end)

  it("repeats and resumes, with every moving part in use", function()
    local parts =
      { min_users = 2, max_users = 4, capacities = { 1, 5 }, epsilon = 0.2, pin_best = 0.1, curve_every = 3 }
    support.repeats_and_resumes("spectrum", tables.merge(TINY, parts))
  end)

  it("scores both checkpoints and the baselines, and draws its pictures", function()
    local run = train {}
    for _, policy in ipairs { "learned", "latest", "aloha", "backoff", "random", "tdma", "win_stay" } do
      local shares = score(run, policy, "throughput") + score(run, policy, "collision") + score(run, policy, "idle")
      support.near(1, shares)
      assert.equal(8, support.result(run, policy, "jain").n)
    end
    for name, checkpoint in pairs { learned = "best", latest = "latest" } do
      local again = sojourn.run.evaluate(run.path, { checkpoint = checkpoint, quiet = true })
      assert.equal(score(run, name, "log_utility"), score(again, "learned", "log_utility"))
    end
    assert.equal(3 * 10, #sojourn.csv.read(run:file("plots/episode.csv")))
    assert.equal(8 * 10, #sojourn.csv.read(run:file("plots/throughput_by_slot.csv")))
    local points = sojourn.csv.read(run:file("plots/fairness.csv"))
    local aloha = tables.filter(points, function(point) return point.series == "aloha" end)[1]
    support.near(score(run, "aloha", "jain"), aloha.x)
    support.near(score(run, "aloha", "throughput"), aloha.y)
  end)

  it("scores at another number of slots or users", function()
    -- One slot of TDMA serves one user, so its fairness tells how many there are.
    local function fairness(run, changes)
      return score(sojourn.run.evaluate(run.path, tables.merge(changes, { slots = 1, quiet = true })), "tdma", "jain")
    end
    local fixed, ranged = train { users = 4 }, train { min_users = 2, max_users = 3, ["eval.users"] = 6 }
    support.near(1 / 5, fairness(fixed, { users = 5 }))
    support.near(1 / 7, fairness(fixed, { min_users = 7, max_users = 7 }))
    support.near(1 / 6, fairness(ranged, {}))
    support.near(1 / 5, fairness(ranged, { users = 5 }))
  end)

  it("scores at the final temperature, or at the one given", function()
    local run = train { final_inverse_temperature = 7 }
    assert.same({ { 7, 0 }, { 0, 7 } }, run:policy(0).network["2"].weight:totable())
    local flat = sojourn.run.evaluate(run.path, { inverse_temperature = 0, quiet = true })
    assert.equal(score(flat, "random", "log_utility"), score(flat, "learned", "log_utility"))
  end)

  it("logs the curve as a mean since it was last logged", function()
    local rows = train({ curve_every = 2, channels = 2 }):metrics()
    local total = 0
    for slot = 1, TINY.slots do
      total = total + rows[4]["curve/" .. slot]
    end
    support.near((rows[3].throughput + rows[4].throughput) / 2, total / TINY.slots)
    assert.is_nil(rows[3]["curve/1"])
  end)

  it("copies the central weights to the users at every update, and to the target at intervals", function()
    local run = train { updates = 1, target_every = 3, iterations = 5, checkpoint_every = 1 }
    for iteration, copied in ipairs { 0, 0, 0, 3, 3 } do
      assert.equal(weight(run, iteration - 1, "central"), weight(run, iteration, "user"))
      assert.equal(weight(run, copied, "central"), weight(run, iteration, "target"))
    end
  end)

  it("pins users and target to the best weights only above pin_best", function()
    local options = { iterations = 2, target_every = 1, checkpoint_every = 1 }
    local pinned, free = train(tables.merge(options, { pin_best = 0 })), train(tables.merge(options, { pin_best = 1 }))
    for _, network in ipairs { "user", "target" } do
      assert.equal(weight(pinned, 1, "central"), weight(pinned, 2, network))
      assert.not_equal(weight(free, 1, "central"), weight(free, 2, network))
    end
    support.fails("validate_every must be above 0", train, { pin_best = 0.5, validate_every = 0 })
  end)

  it("keeps the checkpoint with the best throughput times fairness under the fair reward", function()
    local run = train { reward = "fair", iterations = 8, lr = 0.1, checkpoint_every = 1 }
    local env = sojourn.envs.make("spectrum", { purpose = "validation", slots = 10, copies = 8 })
    local function merit(checkpoint)
      local means = sojourn.rl.summarize(sojourn.rl.evaluate(env, run:policy(checkpoint), { episodes = 8 }))
      return means.throughput * means.jain
    end
    assert.equal(math.max(table.unpack(tables.map({ 1, 2, 3, 4, 5, 6, 7, 8 }, merit))), merit("best"))
  end)

  it("learns the same whatever unit the capacities are in", function()
    local small, large = train { capacities = { 1, 0.5 } }, train { capacities = { 64, 32 } }
    assert.equal(weight(small, "latest", "central"), weight(large, "latest", "central"))
    support.near(64 * score(small, "learned", "sum_rate"), score(large, "learned", "sum_rate"))
  end)

  it("starts from another run's weights, at its own temperature", function()
    local source = train {}
    local run = train { weights = source.path, checkpoint = 4, final_inverse_temperature = 7 }
    assert.equal(weight(source, 4, "central"), weight(run, 0, "central"))
    assert.equal(7, run:policy("latest").network["2"].weight:get(1, 1))
  end)

  it("has the original's learning rates in its recipe", function()
    local run = train { recipe = "original", iterations = 51, updates = 1, validate_every = 60 }
    local rows = run:metrics()
    support.near({ 5e-3, 1e-3, 20 }, { rows[50].lr, rows[51].lr, rows[51].inverse_temperature })
    assert.equal(math.huge, sojourn.run.resume(run.path, { quiet = true }).config.options.max_grad_norm)
  end)

  it(
    "refuses to score on other channels than it trains on",
    function() support.fails("trains on 1 channels", train, { ["eval.channels"] = 2 }) end
  )

  it("refuses a limit that would cut its episodes short", function()
    for _, option in ipairs { "max_time", "eval.max_time" } do
      support.fails("not max_time", train, { [option] = 3 })
    end
  end)

  it("scores the baselines alone", function()
    local run = sojourn.run.baselines("spectrum", { out = support.folder(), quiet = true, ["eval.episodes"] = 20 })
    assert.matches("best baseline that keeps the limit is framed", run:verdict())
    local lifted = { out = support.folder(), quiet = true, ["eval.episodes"] = 20, ["at_least.jain"] = -math.huge }
    assert.matches("best baseline is win_stay", sojourn.run.baselines("spectrum", lifted):verdict())
  end)

  it("lets the default limit judge, and leaves training as it is without", function()
    local judged, free =
      train { users = 4, channels = 2 }, train { users = 4, channels = 2, ["at_least.jain"] = -math.huge }
    assert.equal(score(free, "learned", "throughput"), score(judged, "learned", "throughput"))
    assert.same({ jain = 0.9 }, judged.config.metric.at_least)
  end)

  it("learns to take turns under a limit on fairness", function()
    local problem = { mode = "ack", min_users = 2, max_users = 6, ["at_least.jain"] = 0.8 }
    local brief =
      { slots = 40, ["eval.slots"] = 40, iterations = 40, validation_episodes = 64, ["eval.episodes"] = 200 }
    local run = support.train("spectrum", tables.merge(problem, brief))
    assert.equal("turns", run.config.options.learner)
    assert.is_true(score(run, "learned", "jain") > 0.78)
    assert.is_true(score(run, "learned", "throughput") > score(run, "aloha", "throughput") + 0.15)
  end)
end)

describe("the spectrum env under ppo", function()
  it("trains with memory and a range of users", function()
    local run = support.train("ppo", {
      env = "spectrum",
      memory = "lstm",
      ["env.min_users"] = 1,
      ["env.max_users"] = 2,
      ["env.slots"] = 10,
      hidden = { 16 },
      copies = 32,
      rollout_steps = 10,
      lr = 0.01,
      gamma = 0.5,
      iterations = 20,
      ["eval.episodes"] = 100,
    })
    assert.is_true(score(run, "learned", "throughput") > score(run, "aloha", "throughput")) -- which scores 0.75
  end)
end)
