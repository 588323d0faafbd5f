local files = require "sojourn.core.files"
local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"
local run, fails = sojourn.run, support.fails

local SMALL = {
  env = "bandit",
  copies = 4,
  rollout_steps = 8,
  hidden = { 4 },
  iterations = 4,
  validation_episodes = 8,
  ["eval.episodes"] = 20,
}

local function small(changes) return support.train("ppo", tables.merge(SMALL, changes)) end

local function weights(finished, which) return finished:policy(which):get_flat_parameters():tobytes() end

--- Every file under a folder, with its digest.
local function contents(folder) return support.shell("find . -type f | sort | xargs sha256sum", folder).stdout end

describe("a run folder", function()
  local finished
  lazy_setup(function() finished = small { checkpoint_every = 2 } end)

  it("holds what the manual says", function()
    local listing = table.concat(files.list(finished.path), " "):gsub("tfevents%S+", "tfevents")
    assert.equal(
      "checkpoints comparison.csv config.json events.out.tfevents metrics.csv notes.txt plots report.html results.csv",
      listing
    )
    assert.same({ 0, 2, 4, "best", "latest" }, finished:checkpoints())
    assert.same({ 32, 64, 96, 128 }, tables.pluck(finished:metrics(), "total_steps"))
    assert.matches("^policy,role,metric,value,low,high,n,status\n", files.read(finished:file("results.csv")))
    assert.matches("^policy,reference,metric,statistic,value,low,high,n\n", files.read(finished:file("comparison.csv")))
    local config = run.open(finished.path).config
    assert.same(
      { 1, sojourn.version, 0.99, 4 },
      { config.format_version, config.version, config.options.gamma, config.options["env.arms"] }
    )
  end)

  it("has events in TensorBoard's format", function()
    local expected = "1800000000000000a37f4b2209000000000000f03f10ac022a0a0a080a0172150000003fe9069e17"
    local record = require("sojourn.folder.tensorboard").scalars(1.0, 300, { r = 0.5, words = "skipped" })
    assert.equal(expected, (record:gsub(".", function(byte) return ("%02x"):format(byte:byte()) end)))
  end)

  it("is never overwritten, nor written by two at once", function()
    local before = contents(finished.path)
    fails("exists already", small, { out = finished.path })
    local lock = files.lock(finished.path)
    assert.equal(1, support.shell("flock --nonblock .lock true", finished.path).status) -- the kind that NFS shares
    assert.matches("being written by another process", support.command({ "resume", finished.path }).stderr)
    lock:close()
    local elsewhere = support.shell("flock .lock sojourn resume .; rm .lock", finished.path)
    assert.matches("being written by another process", elsewhere.stderr)
    assert.equal(before, contents(finished.path))
  end)

  it("is scored again, on other options, without a change to what it held", function()
    local before = contents(finished.path)
    local again = run.evaluate(finished.path, { out = support.folder() })
    assert.same(finished:results(), again:results())
    local fewer = run.evaluate(finished.path, { episodes = 7, checkpoint = 0, out = support.folder() })
    assert.equal(7, fewer:results()[1].n)
    fails("does not fit", run.evaluate, finished.path, { arms = 5 })
    fails("has no checkpoint 3; it has 0, 2, 4, best, latest", run.evaluate, finished.path, { checkpoint = 3 })
    assert.equal(before, contents(finished.path))
  end)

  it("gives its options and its weights to a new run", function()
    local copy = support.train("ppo", { config = finished.path })
    support.same_run(finished, copy)
    local continued =
      support.train("ppo", { config = finished.path, weights = finished.path, checkpoint = 2, iterations = 0 })
    assert.equal(weights(finished, 2), weights(continued))
    fails("tensor critic.0.bias must have shape [5], got [4]", small, { weights = finished.path, hidden = { 5 } })
  end)

  it("keeps the normalizer with the policy", function()
    local observation = sojourn.tensor.eye(4)
    local line = ("local s = require 'sojourn'; print(s.run.open(%q):policy():probabilities(s.tensor.eye(4)))"):format(
      finished.path
    )
    local policy = finished:policy()
    assert.is_true(policy.normalizer.count:item() > 0 and policy.normalizer.scale:gt(1.5):all():item())
    assert.equal(tostring(policy:probabilities(observation)) .. "\n", support.command({ "-e", line }).stdout)
  end)

  it("of a newer format is refused", function()
    local path = support.file("config.json", '{"format_version": 2}')
    fails("use a newer one", run.open, (files.split(path)))
  end)
end)

describe("training", function()
  it("gives other weights for another seed, and the same with or without validation", function()
    assert.not_equal(weights(small()), weights(small { seed = 2 }))
    assert.equal(weights(small { validate_every = 0 }), weights(small { validate_every = 1 }))
  end)

  it("gives the same bytes in separate processes", function()
    local outcome = support.shell [[for n in 1 2 3; do
      sojourn run ppo env=memory copies=3 rollout_steps=8 hidden=[4] iterations=2 eval.episodes=5 \
        threads=$n out=$n >/dev/null
      (head -1 $n/metrics.csv; cat $n/checkpoints/latest.safetensors $n/results.csv) | sha256sum
    done | uniq -c]]
    assert.matches("^%s*3 %x+", outcome.stdout)
  end)

  it("that is lengthened again and again equals one that was not, with no drift in its options", function()
    local whole, pieces = small { iterations = 7, validate_every = 2 }, small { iterations = 2, validate_every = 2 }
    for iterations = 3, 7 do
      pieces = run.resume(pieces.path, { iterations = iterations, quiet = true })
    end
    support.same_run(whole, pieces)
    assert.same(whole.config.options, run.open(pieces.path).config.options)
  end)

  it("keeps its schedules at their final values when it is lengthened", function()
    local longer = run.resume(small({ lr = 0.5, final_lr = 0.1 }).path, { iterations = 6, quiet = true })
    support.near({ 0.5, 0.4, 0.3, 0.2, 0.1, 0.1 }, tables.pluck(longer:metrics(), "lr"))
  end)

  it("logs each iteration once after a resume, past a torn line", function()
    local finished = small { iterations = 5, checkpoint_every = 3 }
    files.append(finished:file("metrics.csv"), '6,1"')
    local resumed = run.resume(finished.path, { checkpoint = 3, iterations = 6, quiet = true })
    assert.same({ 1, 2, 3, 4, 5, 6 }, tables.pluck(resumed:metrics(), "iteration"))
    local events = tables.filter(files.list(finished.path), function(name) return name:find("tfevents") end)
    local function rows_in(name) return (select(2, files.read(finished:file(name)):gsub("total_steps", ""))) end
    assert.same({ 5, 3 }, tables.map(events, rows_in))
    -- An Event whose step is 4, and whose session_log has the status START.
    assert.truthy(files.read(finished:file(events[2])):find("\x10\x04\x3A\x02\x08\x01", 1, true))
  end)

  it("falls back from a damaged checkpoint, and says so", function()
    local whole, damaged = small { checkpoint_every = 2 }, small { checkpoint_every = 2 }
    for _, which in ipairs { "latest", 4 } do
      local path = damaged:checkpoint(which)
      files.write(path, files.read(path):sub(1, -9))
    end
    assert.matches("ends within tensor .*using checkpoint 2", support.command({ "resume", damaged.path }).stderr)
    support.same_run(whole, damaged)
  end)

  it("refuses to resume with other settings, or from a changed file", function()
    local env = support.file("mine.lua", files.read(support.fixture("envs/counter.lua")))
    local finished = small { env = env }
    assert.equal(files.read(env), files.read(finished:file("scripts/mine.lua")))
    local before = contents(finished.path)
    fails("resume cannot change lr", run.resume, finished.path, { lr = 1 })
    fails("at iteration 4 already", run.resume, finished.path, { iterations = 2 })
    files.append(env, "-- edited\n")
    fails("mine.lua has changed", run.resume, finished.path)
    assert.equal(before, contents(finished.path))
    assert.equal(3, run.evaluate(finished.path):results()[1].value)
  end)

  it("stops at a bad reward, with the last checkpoint good", function()
    local out = support.folder()
    fails("step 7: the reward is", small, {
      env = support.fixture("envs/counter.lua"),
      ["env.limit"] = 9,
      ["env.nan_at"] = 7,
      rollout_steps = 3,
      checkpoint_every = 1,
      out = out,
    })
    assert.is_true(run.open(out):policy(2):get_flat_parameters():isfinite():all():item())
  end)

  it("scores on inputs that neither training nor validation saw, the same for every policy", function()
    local seen = { training = {}, validation = {}, test = {} }
    local Spy = sojourn.envs.define { name = "spy" }
    function Spy.spaces() return { observation = 1, actions = 2 } end
    function Spy.observe() return { 0 } end
    function Spy:step()
      local luck = self.rng:uniform()
      seen[self.options.purpose][luck] = true
      return luck, true
    end
    local finished = small { env = "spy", validate_every = 1 }
    for luck in pairs(seen.test) do
      assert.is_nil(seen.training[luck] or seen.validation[luck])
    end
    assert.truthy(next(seen.test) and next(seen.validation))
    assert.equal(
      support.result(finished, "random", "return").value,
      support.result(finished, "learned", "return").value
    )
  end)
end)

describe("an experiment of one's own", function()
  local SOURCE = [[
    local sojourn = require "sojourn"
    local Mine = sojourn.run.define {
      name = "mine",
      options = { env = "bandit", rate = 1, iterations = 2 },
      presets = { steep = { recipe = "fast", rate = 2 } },
      recipes = { fast = { rate = 3 }, unchanged = {} },
    }
    function Mine:setup()
      self.env = sojourn.envs.make(self.options.env, { arms = 2 })
      self.policy, self.total = sojourn.nn.Linear { inputs = 2, outputs = 2, rng = self.rng }, 0
    end
    function Mine:iterate()
      self.total, self.options.rate = self.total + self.options.rate, self.options.rate * 2
      return { total = self.total }
    end
    Mine.tasks.show = {
      options = { times = 1 },
      run = function(self, options) sojourn.csv.write(self.run:file("total.csv"), { self.total * options.times }) end,
    }
    return Mine
  ]]

  it("layers its options: preset, recipe, then what is given", function()
    local script = support.file("mine.lua", SOURCE)
    local function rate(given) return support.train(script, given).config.options.rate end
    assert.same({ 1, 3, 2, 4 }, {
      rate {},
      rate { preset = "steep" },
      rate { preset = "steep", recipe = "unchanged" },
      rate { preset = "steep", rate = "4" },
    })
  end)

  it("resumes with the options that it changed, and runs a task in a checkpoint's state", function()
    local finished = run.resume(support.train(support.file("mine.lua", SOURCE)).path, { iterations = 3, quiet = true })
    assert.same({ 1, 3, 7 }, tables.pluck(finished:metrics(), "total"))
    local shown = run.task(finished.path, "show", { times = 10, checkpoint = 2 })
    assert.same({ finished.path .. "/1-show", "column_1\n30\n" }, { shown.path, files.read(shown:file("total.csv")) })
    fails("did you mean show?", run.task, finished.path, "shwo")
    fails("did you mean times?", run.task, finished.path, "show", { time = 1 })
  end)

  it("ends early when it is finished, as at a last iteration, and stays finished", function()
    local ending = "function Mine:is_finished() return self.total >= 7 end return Mine"
    local script = support.file("mine.lua", (SOURCE:gsub("return Mine", ending)))
    local function check(finished)
      assert.same({ 1, 3, 7 }, tables.pluck(finished:metrics(), "total"))
      assert.same({ 0, 2, 3, "best", "latest" }, finished:checkpoints())
      assert.equal("learned", finished:results()[1].policy)
    end
    local finished = support.train(script, { iterations = 9, checkpoint_every = 2, validate_every = 5 })
    check(finished)
    check(run.resume(finished.path, { checkpoint = 2, quiet = true }))
    assert.matches(
      "ended its training at iteration 3",
      support.command({ "resume", finished.path, "iterations=20" }).stderr
    )
    check(finished)
  end)

  it("is scored on the env that it made, also when its script is gone", function()
    local script = support.file("mine.lua", SOURCE)
    local finished = support.train(script)
    assert.near(0.5, support.result(finished, "random", "return").value, 0.06)
    os.remove(script)
    assert.same(finished:results(), run.evaluate(finished.path):results())
  end)

  it("never runs a script in a run folder that any option names", function()
    local finished = small()
    files.write(finished:file("stored.lua"), "error('this ran')")
    finished.config.options.cost = finished:file("stored.lua")
    finished:save_config()
    fails("is never run", run.evaluate, finished.path)
    fails("is never run", support.train, "ppo", { config = finished.path })
  end)

  it("never loads an env from a run folder because a checkpoint names it", function()
    local finished, root = small(), {}
    files.write(finished:file("stored.lua"), files.read(support.fixture("envs/counter.lua")))
    local snapshot = sojourn.store.Snapshot(root)
    root.env = sojourn.envs.make(finished:file("stored.lua"))
    fails("is never run", snapshot.restore, sojourn.store.Snapshot {}, snapshot:capture())
  end)

  it("never runs code that a run folder holds", function()
    local finished = support.train(support.file("mine.lua", SOURCE))
    files.write(finished:file("scripts/mine.lua"), "error('this ran')")
    finished.config.script = finished:file("scripts/mine.lua")
    finished.config.digests = {}
    finished:save_config()
    for _, command in ipairs { run.resume, run.evaluate, function(path) run.task(path, "show") end } do
      fails("is never run", command, finished.path)
    end
  end)
end)
