-- Runs every example: a plain script as it is, and an env or an experiment briefly.
local files = require "sojourn.core.files"
local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"

local BRIEFLY = { iterations = 2, validation_episodes = 2, ["eval.episodes"] = 4 }

local function example(name) return support.root .. "/examples/" .. name end

describe("the example", function()
  for _, name in ipairs(tables.filter(files.list("examples"), function(file) return file:find("%.lua$") end)) do
    it(name .. " runs", function()
      local source = files.read(example(name))
      local returned = source:match("\nreturn (%w+)\n$")
      local defined = returned and source:match("local " .. returned .. " = [^\n]-(%a+)%.define")
      if source:find("\nreturn sojourn.run.schedule") then defined = "run" end
      if defined == "envs" then assert(sojourn.envs.check(example(name))) end
      if defined then
        local options = tables.merge(BRIEFLY, defined == "envs" and { env = example(name), copies = 4 } or nil)
        assert.truthy(support.train(defined == "envs" and "ppo" or example(name), options):results()[1])
      else
        local outcome = support.command { example(name) }
        assert.equal(0, outcome.status, outcome.stderr)
        if name == "policy_gradient.lua" then assert.matches("Learning beats", outcome.stdout) end
      end
    end)
  end

  it("of a custom loss makes the priced action rarer", function()
    local options = { env = "bandit", copies = 8, rollout_steps = 32, iterations = 6, price = 5, ["eval.episodes"] = 4 }
    local rows = support.train(example("custom_loss.lua"), options):metrics()
    assert.is_true(rows[#rows].use < 0.1)
  end)

  it("of a task switch resumes on either side of the switch", function()
    local options =
      tables.merge(BRIEFLY, { iterations = 6, copies = 2, rollout_steps = 8, hidden = { 4 }, checkpoint_every = 1 })
    local unbroken, other =
      support.train(example("task_switch.lua"), options), support.train(example("task_switch.lua"), options)
    assert.same({ 0.8, 0.8, 0.8, 1.1, 1.1, 1.1 }, tables.pluck(unbroken:metrics(), "call_rate"))
    assert.same({ 16, 32, 48, 64, 80, 96 }, tables.pluck(unbroken:metrics(), "total_steps"))
    assert.same(unbroken:results(), sojourn.run.evaluate(unbroken.path):results())
    for _, checkpoint in ipairs { 2, 5 } do
      assert.equal(0, support.command({ "resume", other.path, "checkpoint=" .. checkpoint }).status)
      support.same_run(unbroken, other)
    end
  end)
end)
