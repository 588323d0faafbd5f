-- What holds across the shipped experiments.
local TINY = require "tests.support.tiny"
local files = require "sojourn.core.files"
local settings = require "sojourn.experiment.settings"
local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"

local KINDS = { Positive = "number", NonNegative = "number", Fraction = "number", Natural = "Count" }
local SHORT = { iterations = 2, validation_episodes = 2, ["eval.episodes"] = 2 }

describe("the shipped experiments", function()
  it("give an option of one name one type, apart from its range or choices", function()
    local seen = {}
    for _, name in ipairs(sojourn.run.list()) do
      local declaration = sojourn.run.find(name).declaration
      for _, option in ipairs(settings.schema(declaration, declaration.env)) do
        local kind = (type(option.type) == "table" or option.type:find('^"')) and "choice"
          or KINDS[option.type]
          or option.type
        seen[option.name] = seen[option.name] or { kind = kind, owner = name }
        assert.equal(
          seen[option.name].kind,
          kind,
          ("%s in %s and %s"):format(option.name, seen[option.name].owner, name)
        )
      end
    end
    assert.equal("Count[]", seen.hidden.kind)
  end)
end)

describe("a copy from `sojourn new experiment`", function()
  local function copy_of(name)
    local outcome = support.command { "new", "experiment", "my_" .. name, "from=" .. name }
    assert.equal(0, outcome.status, outcome.stderr)
    return outcome.folder .. "/my_" .. name
  end

  for _, name in ipairs { "queueing", "loadbalance", "spectrum", "migration", "options" } do
    it("of " .. name .. " has the whole learner, and trains as the original does", function()
      local copy, options = copy_of(name), tables.merge(TINY[name], SHORT)
      assert.equal("", support.shell("grep -r sojourn.agents .", (files.split(copy))).stdout)
      local original, copied = support.train(name, options), support.train(copy .. ".lua", options)
      assert.same(original:results(), copied:results())
      assert.is_true(original:policy():get_flat_parameters():eq(copied:policy():get_flat_parameters()):all():item())
      assert.equal(0, support.command({ "eval", copied.path }).status)
    end)
  end

  it("follows an edit of its learner, in workers too", function()
    local copy = copy_of("options")
    local path = copy .. "_agent/update.lua"
    files.write(path, (files.read(path):gsub("local gamma, cost", 'error("edited", 0) %0')))
    local outcome = support.command { "run", copy .. ".lua", "workers=2", "recipe=embedding", "directions=exact" }
    assert.truthy(outcome.stderr:find("edited"), outcome.stderr)
  end)

  it("overwrites no learner", function()
    local outcome = support.shell("mkdir mine_agent && ! sojourn new experiment mine from=spectrum && ls")
    assert.equal("mine_agent\n", outcome.stdout)
    assert.truthy(outcome.stderr:find("mine_agent exists already"))
  end)
end)
