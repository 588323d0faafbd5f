local files = require "sojourn.core.files"
local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"

-- One action pays, and the task says which. The observation does not.
local SOURCE = [[
local sojourn = require "sojourn"
local Lever = sojourn.envs.define { name = "lever", options = { paying = 1, prize = 1, levers = 2 } }
function Lever:spaces() return { observation = 1, actions = self.options.levers, max_steps = 4 } end
function Lever:observe() return { 0 } end
function Lever:step(action) return action == self.options.paying and self.options.prize or 0, false end
function Lever.baselines:knowing() return self.options.paying end
return sojourn.run.schedule {
  name = "levers",
  extends = "%s",
  options = { env = "lever", copies = 8, rollout_steps = 16, hidden = { 4 }, lr = 0.03, score_every = 3,
    validation_episodes = 10, ["eval.episodes"] = 10, ["eval.greedy"] = true },
  stages = {
    { task = "left", iterations = 2 },
    { task = "right", iterations = 6, options = { paying = 2, %s } },
    { task = "left", iterations = 2 },
  },
}
]]

local function script(learner, more) return support.file("levers.lua", SOURCE:format(learner, more or "")) end

describe("a schedule of tasks", function()
  it("scores every task at the start, on time and at each switch", function()
    local run = support.train(script("ppo", "prize = 2"), { iterations = 8 })
    local rows = sojourn.csv.read(run:file "tasks.csv")
    assert.same({ 0, 0, 2, 2, 3, 3, 6, 6, 8, 8 }, tables.pluck(rows, "iteration"))
    local function said(row) return { row.training_task, row.task, row.value, row.baseline, row.baseline_value } end
    assert.same(
      { { "left", "left", 4, "knowing", 4 }, { "left", "right", 0, "knowing", 8 } },
      { said(rows[3]), said(rows[4]) }
    )
    assert.same(
      { { "right", "left", 0, "knowing", 4 }, { "right", "right", 8, "knowing", 8 } },
      { said(rows[9]), said(rows[10]) }
    )
    assert.same(
      { "right", 8, 8 * 128 },
      { run:metrics()[8].task, run:metrics()[8].return_on_right, run:metrics()[8].total_steps }
    )
    assert.matches(">right</text>", files.read(run:file "plots/tasks.svg"))
    assert.equal(8, support.result(run, "learned", "return").value)
    assert.same(run:results(), sojourn.run.evaluate(run.path, { quiet = true }):results())
  end)

  for _, learner in ipairs { "ppo", "dqn" } do
    it("resumes to the same end with " .. learner, function()
      local path = script(learner)
      local unbroken, other =
        support.train(path, { checkpoint_every = 1 }), support.train(path, { checkpoint_every = 1 })
      for _, checkpoint in ipairs { 2, 5 } do
        assert.equal(0, support.command({ "resume", other.path, "checkpoint=" .. checkpoint }).status)
        support.same_run(unbroken, other)
        assert.equal(files.read(unbroken:file "tasks.csv"), files.read(other:file "tasks.csv"))
      end
      assert.equal("left", unbroken:metrics()[10].task)
    end)
  end

  it("refuses before training a task that the policy cannot serve, or that is misspelt", function()
    support.fails(
      "cannot serve left and right, whose spaces differ in actions",
      support.train,
      script("ppo", "levers = 3")
    )
    support.fails("did you mean prize", support.train, script("ppo", "prise = 3"))
  end)

  it("gives a comparison several curves, with marks and a band", function()
    local path, folder = script "ppo", support.folder()
    for seed = 1, 3 do
      support.train(path, { seed = seed, iterations = 4, out = folder .. "/" .. seed })
    end
    local options = { curve = "[return_on_left,return_on_right]", x = "iteration", marks = "[2]", band = "deviation" }
    local chart = sojourn.run.compare(folder, options):curves()
    local names = tables.distinct(tables.map(chart:rows(), function(row) return row.series or row.x end))
    assert.same({ 2, "return_on_left", "return_on_right" }, names)
    assert.matches("standard deviation of 3 runs", chart:svg())
    support.fails("the runs log no return_on_lft", sojourn.run.compare, folder, { curve = { "return_on_lft" } })
  end)
end)
