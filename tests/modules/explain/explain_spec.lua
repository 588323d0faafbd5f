local files = require "sojourn.core.files"
local fitting = require "sojourn.explain.fitting"
local leaves = require "sojourn.explain.leaves"
local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"
local tensor = sojourn.tensor

local function explain(run, options)
  return sojourn.run.task(run.path, "explain", tables.merge({ quiet = true, threads = 1 }, options))
end

local function solve(env, options)
  return sojourn.run.solve(env, tables.merge({ out = support.folder(), quiet = true }, options))
end

describe("fitting a tree", function()
  local function lessons_of(observations, losses, legal)
    legal = legal or tensor.ones(losses.shape, "bool")
    return {
      observations = observations,
      losses = losses:to("float64") * legal,
      legal = legal,
      sizes = { losses:size(2) },
    }
  end

  it("finds a cut on a difference among observations that do not matter", function()
    local observations = (sojourn.random.new(1):uniform({ 2000, 6 }, "float64") * 10):floor()
    local is_low = (observations:select(2, 2) - observations:select(2, 5)):le(1)
    local lessons = lessons_of(observations, tensor.stack({ ~is_low, is_low }, 2))
    local root = fitting.grow({ orders = leaves.fit(lessons) }, lessons, 8)
    assert.equal(2, fitting.count_leaves(root))
    assert.same({ 2, 5 }, tables.distinct(tables.map(root.cut.terms, math.abs)))
    assert.equal(0, fitting.loss(root, lessons))
  end)

  it("follows the few states in which a wrong choice is dear, and not the many", function()
    local lessons = lessons_of(tensor.zeros({ 4, 1 }, "float64"), tensor.new { { 0, 1 }, { 0, 1 }, { 0, 1 }, { 9, 0 } })
    assert.equal(2, leaves.fit(lessons)[1][1])
  end)

  it("recovers an order of priority in one leaf", function()
    local priority = tensor.new { 2, 5, 1, 4, 3 }
    local legal = sojourn.random.new(2):bernoulli(0.5, { 500, 5 })
    local best = tensor.where(legal, priority, 0):max(2, true)
    assert.same(
      { { 2, 4, 5, 1, 3 } },
      leaves.fit(lessons_of(tensor.zeros({ 500, 1 }, "float64"), best - priority, legal))
    )
  end)
end)

describe("explain", function()
  it("finds the call centre's optimal threshold in a run of solve, and writes a rule that plays the same", function()
    local path = support.root .. "/examples/call_centre.lua"
    local run = explain(solve(path))
    assert.truthy(
      files.read(run:file "tree.txt"):find("If busy is at most 2:\n  take an email\nOtherwise:\n  wait", 1, true)
    )
    local optimum = support.result(run, "optimal", "exact_reward_rate").value
    support.near(optimum, support.result(run, "tree", "exact_reward_rate").value)
    for _, name in ipairs { "tree", "tree_sizes", "actions" } do
      assert.equal("file", files.kind(run:file("plots/" .. name .. ".svg")))
    end
    local decisions = sojourn.csv.read(run:file "decisions.csv")
    assert.is_true(#decisions > 1000)
    for _, row in ipairs(decisions) do
      assert.equal(row.busy <= 2 and "take an email" or "wait", row.action_name)
    end

    local pasted = files
      .read(path)
      :gsub("return CallCentre", function(last) return files.read(run:file "tree.lua") .. last end)
    local again = explain(solve(support.file("pasted.lua", pasted)))
    support.near(optimum, support.result(again, "tree_rule", "exact_reward_rate").value)
  end)

  for env, options in pairs {
    pendulum = {},
    queueing = { ["env.preset"] = "crisscross_IL", ["eval.max_steps"] = 200, baselines = { "lbfs" } },
    loadbalance = { ["env.episode_jobs"] = 40 },
    spectrum = {},
  } do
    it("writes a rule that scores as the tree does on " .. env, function()
      local small = { iterations = 2, copies = 4, rollout_steps = 32, validation_episodes = 4, ["eval.episodes"] = 4 }
      local trained = support.train("ppo", tables.merge(small, options, { env = env, exact = false }))
      local run = explain(trained, { leaves = 3 })
      assert.same(
        support.result(trained, "learned", run.config.metric.name),
        support.result(run, "learned", run.config.metric.name)
      )
      assert(load(files.read(run:file "tree.lua")))()
      local played = run:make_env { copies = 1 }
      local rule = played:baseline "tree"
      played.definition.baselines.tree = nil
      local names, spaces = played:names(), played.spaces
      for _, row in ipairs(table.move(sojourn.csv.read(run:file "decisions.csv"), 1, 200, 1, {})) do
        local mask = row.legal and tensor.zeros({ 1, spaces.actions }, "bool")
        for choice in tostring(row.legal or ""):gmatch("%d+") do
          mask[1][tonumber(choice)] = true
        end
        local observation = tensor.new { tables.map(names.observations, function(name) return row[name] end) }
        local columns = spaces.low and names.actions or names.groups or { "action" }
        local logged = tables.map(columns, function(name) return row["tree_" .. name] end)
        support.near(logged, rule:act(observation, { mask = mask }):flatten(), 1e-6)
      end
    end)
  end

  it("refuses too many leaves, and names a misspelt option", function()
    local run = support.train("ppo", { env = "bandit", iterations = 1 })
    support.fails("leaves must be at most 64", explain, run, { leaves = 65 })
    support.fails("did you mean leaves?", explain, run, { leafs = 4 })
  end)
end)

describe("a report", function()
  it("shows the actions by the observation that decides them, and where they depart from the best rule", function()
    local run = solve(support.file(
      "door.lua",
      [[
      local Door = require("sojourn").envs.define { name = "door" }
      function Door:spaces()
        local seen = { "noise", "offer" }
        return { observation = 2, observation_names = seen, actions = 2, action_names = { "no", "yes" } }
      end
      function Door:reset() self.noise, self.offer = self.rng:integer(3), self.rng:integer(5) end
      function Door:observe() return { self.noise, self.offer } end
      function Door:step(action) return action == 2 and self.offer - 2.5 or 0, true end
      function Door.baselines:picky() return self.offer > 3 and 2 or 1 end
      return Door
    ]]
    ))
    local shown = {}
    for _, row in ipairs(sojourn.csv.read(run:file "plots/actions.csv")) do
      shown[row.y] = tables.join(shown[row.y] or {}, { row.value })
    end
    assert.same({ optimal = { "no", "no", "yes", "yes", "yes" }, picky = { "no", "no", "no", "yes", "yes" } }, shown)
    assert.same({ 0, 0, 1, 0, 0 }, tables.pluck(sojourn.csv.read(run:file "plots/departures.csv"), "value"))
    assert.truthy(files.read(run:file "report.html"):find(">offer<", 1, true))
  end)
end)
