local files = require "sojourn.core.files"
local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"

local SMALL = {
  map = "two_rooms",
  goal_locations = { { 2, 5 }, { 2, 2 } },
  episodes_per_goal = 6,
  summary_interval = 3,
  iterations = 4,
  max_length = 40,
  warmup_steps = 600,
  hidden = { 8 },
  features = 8,
  replay_capacity = 200,
  sr_matrix_size = 50,
  directions_every = 2,
}

local function train(options) return support.train("options", tables.merge(SMALL, options)) end

local function value(run, policy, metric) return support.result(run, policy, metric).value end

local function task(run, name, options)
  local given = tables.merge({ quiet = true }, options)
  return sojourn.run.task(run.path, name, given)
end

local function has_plots(run, ...)
  for _, name in ipairs { ... } do
    assert.equal("file", files.kind(run:file("plots/" .. name .. ".svg")), name)
    assert.equal("file", files.kind(run:file("plots/" .. name .. ".csv")), name)
  end
end

describe("the experiment options", function()
  for _, options in ipairs {
    { recipe = "eoc" },
    { recipe = "oc", trunk = "mlp", observation = "image", optimizer = "momentum", clip_each_tensor = true },
    { recipe = "lstm", directions = "online" },
    { recipe = "eigenoc_dyn", directions = "online", intrinsic = "cosine" },
    { recipe = "dynamic_SR", total_steps = 1000 },
  } do
    it(
      "repeats and resumes with " .. options.recipe,
      function() support.repeats_and_resumes("options", tables.merge(SMALL, options)) end
    )
  end

  it("ends its training at total_steps, and logs no idle iteration", function()
    local run = train(tables.merge(SMALL, { recipe = "a3c", iterations = 50, total_steps = 300 }))
    local steps = tables.pluck(run:metrics(), "total_steps")
    assert.is_true(steps[#steps] >= 300 and (steps[#steps - 1] or 0) < 300)
  end)

  it("learns the successor matrix, as a table and as features", function()
    local given = { gamma = 0.9, iterations = 1, total_steps = 40000 }
    local table_run = train(tables.merge(given, { recipe = "sr" }))
    assert.is_true(value(table_run, "learned", "sr_error") < 0.08)
    assert.is_true(value(table_run, "learned", "subspace_score") > 0.99)
    local deep = train(tables.merge(given, { recipe = "dsf", features = 32, replay_capacity = 5000 }))
    assert.is_true(value(deep, "learned", "sr_error") < 0.3)
    has_plots(task(deep, "build_sr_matrix", { count = 2 }), "features", "sr_matrix", "eigenvector_002")
  end)

  for _, options in ipairs { { recipe = "oc" }, { recipe = "a3c", trunk = "mlp", hidden = { 64 } } } do
    it("learns a moved goal with " .. options.recipe, function()
      local longer = { episodes_per_goal = 300, summary_interval = 150, max_length = 300 }
      local run = train(tables.merge(options, longer))
      assert.equal(10, value(run, "shortest_path", "recovery"))
      assert.is_true(run:metrics()[4].length < 20)
      assert.is_true(value(run, "random_walk", "recovery") > 150)
    end)
  end

  describe("after eoc", function()
    local run
    local LONGER = { episodes_per_goal = 150, summary_interval = 75, max_length = 200, directions = "exact" }
    setup(function() run = train(LONGER) end)

    it("has scored what the episode log holds, beside the flat agent's own run", function()
      local log = sojourn.csv.read(run:file("episodes.csv"))
      local lengths = sojourn.tensor.new(tables.pluck(log, "length"), "float64")
      support.near(lengths:narrow(1, 151, 100):mean(), value(run, "learned", "recovery"))
      support.near(lengths:narrow(1, 151, 150):mean(), value(run, "learned", "overall"))
      assert.same({ 1, 2, lengths:sum():item() }, { log[150].goal_index, log[151].goal_index, log[300].total_steps })
      assert.equal(log[7].length, log[7].steps_1 + log[7].steps_2 + log[7].steps_3 + log[7].steps_4)
      local flat = train(tables.merge(LONGER, { recipe = "a3c" }))
      assert.equal(value(flat, "learned", "recovery"), value(run, "a3c", "recovery"))
      has_plots(run, "lengths", "policy")
    end)

    it("evaluates a checkpoint on the goal that it had", function()
      for checkpoint, shortest in pairs { [2] = 7, latest = 10 } do
        local scored = sojourn.run.evaluate(run.path, { checkpoint = checkpoint, episodes = 20, quiet = true })
        assert.equal(shortest, value(scored, "shortest_path", "length"))
        assert.is_true(value(scored, "learned", "length") < 2 * shortest)
        assert.matches("won 20 of 20", scored:notes()[1])
        assert.equal(20, #sojourn.csv.read(scored:file("episodes.csv")))
        has_plots(scored, "trajectory")
      end
    end)

    it("draws each task's pictures", function()
      local drawn = task(run, "build_sr_matrix", { count = 2 })
      has_plots(
        drawn,
        "sr_matrix",
        "sr_state_001",
        "eigenvalues",
        "eigenvector_002",
        "option_002_value",
        "option_002_policy"
      )
      has_plots(task(run, "eigenoption"), "greedy_option", "option_004", "option_004_potential")
      drawn = task(run, "option", { count = 2 })
      has_plots(drawn, "option_002", "diffusion")
      local times = sojourn.csv.read(drawn:file("diffusion.csv"))
      assert.equal(33, #times)
      support.near(90.821428571, times[1].moves)
    end)
  end)

  it("gives a map's diffusion time with the baselines", function()
    local given = { map = support.fixture("options/i_maze.map"), gamma = 0.9, episodes_per_goal = 5, quiet = true }
    local run = sojourn.run.baselines("options", tables.merge(given, { out = support.folder() }))
    support.near(246.22222222, value(run, "random_walk", "diffusion_time"))
  end)

  it("scores the env's rules as ppo does, and one that a script adds on every goal", function()
    local baselines = sojourn.envs.find("gridworld").baselines
    function baselines.rightward() return 2 end
    finally(function() baselines.rightward = nil end)
    local env =
      { map = support.file("row.map", "S...G"), goal_locations = { { 1, 2 }, { 1, 3 }, { 1, 5 } }, max_length = 30 }
    local common = { ["eval.episodes"] = 20, quiet = true }
    local ours =
      sojourn.run.baselines("options", tables.merge(common, env, { episodes_per_goal = 5, out = support.folder() }))
    local given = tables.merge(common, { env = "gridworld", exact = false, out = support.folder() })
    for name, setting in pairs(env) do
      given["env." .. name] = setting
    end
    local theirs = sojourn.run.baselines("ppo", given):results()
    assert.equal(6, #theirs)
    for _, row in ipairs(theirs) do
      assert.same(row, support.result(ours, row.policy, row.metric))
    end
    assert.equal((2 + 4) / 2, value(ours, "rightward", "recovery"))
    assert.equal("exact", support.result(ours, "random_walk", "recovery").status)
  end)

  it("compares with the chosen baselines alone, by the names that the results have", function()
    for _, chosen in ipairs { "random_walk", "a3c" } do
      local run = train { recipe = "oc", baselines = { chosen } }
      local function is_rival(row) return row.role == "baseline" and row.metric == "recovery" end
      assert.same({ chosen }, tables.pluck(tables.filter(run:results(), is_rival), "policy"))
      assert.matches("left out", run:verdict())
      local before = run:results()
      assert.equal(#before, #sojourn.run.resume(run.path, { iterations = 5, quiet = true }):results())
    end
  end)

  it("learns by autograd once its loss is edited", function()
    local Edited = sojourn.run.define { name = "edited_options", extends = "options" }
    function Edited.loss(...)
      local loss, terms = sojourn.run.find("options").loss(...)
      return loss * 0.9, tables.merge(terms, { whole_loss = loss })
    end
    for _, trunk in ipairs { "table", "mlp" } do
      local given = {
        recipe = "a3c",
        trunk = trunk,
        hidden = { 64 },
        episodes_per_goal = 200,
        summary_interval = 100,
        max_length = 300,
      }
      local last =
        support.train(Edited, tables.merge(SMALL, given, { iterations = 2, ["eval.a3c"] = false })):metrics()[2]
      assert.is_true(last.length < 20 and last.whole_loss ~= nil, trunk)
    end
  end)

  it("refuses at once a map whose matrices would not fit, and needs none for a3c", function()
    local row = ("."):rep(100) .. "\n"
    local large =
      { map = support.file("open.map", "S" .. row:sub(2) .. row:rep(99)), goal_locations = { 1, 3 }, iterations = 1 }
    support.fails("eoc on 10000 states would need about 9.6 GB", train, large)
    local world = sojourn.envs.make("gridworld", { map = large.map, goal_locations = { 1, 3 } }).model.world
    local before = sojourn.tensor.allocated_bytes()
    assert.same({ 9876 }, world:observation(9876, 3):nonzero():totable())
    assert.is_true(sojourn.tensor.allocated_bytes() - before < 1e6)
  end)

  it("refuses a task that does not apply, and options that do not go together", function()
    local flat = train { recipe = "a3c" }
    for _, name in ipairs { "build_sr_matrix", "option", "eigenoption" } do
      support.fails(name .. " does not apply to a3c", task, flat, name)
    end
    support.fails("need a network as their trunk", train, { trunk = "table", observation = "image" })
    support.fails("only eoc has", train, { recipe = "oc", head = "embedding" })
    support.fails("at most 32 options", train, { option_count = 33 })
    support.fails("gamma must be below 1", train, { gamma = 1 })
  end)

  it("has an env that ppo and dqn learn", function()
    local env = { env = "gridworld", ["env.map"] = "two_rooms", ["env.max_length"] = 100, ["eval.episodes"] = 20 }
    for name, options in pairs { ppo = { copies = 8, iterations = 10 }, dqn = { total_steps = 6000 } } do
      local run = support.train(name, tables.merge(env, options, { validation_episodes = 10, hidden = { 32 } }))
      assert.is_true(value(run, "learned", "length") < 15, name)
    end
  end)
end)

describe("a verdict over several seeds", function()
  it("has the means of the runs of those seeds", function()
    local together = train { seed = 4, ["eval.seeds"] = 3 }
    local apart = tables.map({ 4, 5, 6 }, function(seed) return train { seed = seed } end)
    for _, policy in ipairs { "learned", "a3c" } do
      local each = tables.map(apart, function(run) return support.result(run, policy, "recovery").value end)
      local result, expected = support.result(together, policy, "recovery"), sojourn.stats.student(each)
      support.near({ expected.value, expected.high, 3 }, { result.value, result.high, result.n })
    end
    assert.matches("This covers 3 training seeds", together:verdict())
    assert.matches("This covers one training seed", apart[1]:verdict())
  end)
end)
