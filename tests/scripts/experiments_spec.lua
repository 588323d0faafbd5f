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
        if option.name == "network" and kind == "Path|table" then kind = "choice" end -- of queues, and not of neurons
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

describe("the baselines of an experiment", function()
  for name, env in pairs {
    spectrum = { slots = 10, users = 2 },
    migration = { slots = 5, cols = 3, rows = 2 },
  } do
    it("are those of ppo on the env of " .. name .. ", with a rule that a script adds, or a chosen few", function()
      local rules = sojourn.envs.find(name).baselines
      rules.first = { policy = function(made) return made:baseline("random") end }
      finally(function() rules.first = nil end)
      local function scored(experiment, prefix, chosen)
        local given = { validation_episodes = 4, ["eval.episodes"] = 6, baselines = chosen, quiet = true }
        for key, value in pairs(env) do
          given[prefix .. key] = value
        end
        given.env, given.out, given["eval.slots"] = experiment == "ppo" and name or nil, support.folder(), env.slots
        return sojourn.run.baselines(experiment, given)
      end
      local own, general = scored(name, ""), scored("ppo", "env.")
      assert.same(general:results(), own:results())
      assert.same(general:notes(), own:notes())
      assert.truthy(tables.find(tables.pluck(own:results(), "policy"), "first"))
      local few = scored(name, "", { "first" })
      local rivals = tables.filter(few:results(), function(row) return row.role == "baseline" end)
      assert.same({ "first" }, tables.distinct(tables.pluck(rivals, "policy")))
      assert.matches("chosen baselines alone", few:verdict())
    end)
  end
end)

describe("a copy from `sojourn new experiment`", function()
  local function copy_of(name)
    local outcome = support.command { "new", "experiment", "my_" .. name, "from=" .. name }
    assert.equal(0, outcome.status, outcome.stderr)
    return outcome.folder .. "/my_" .. name
  end

  for _, name in ipairs(sojourn.run.list()) do
    it("of " .. name .. " has the whole learner, and trains, resumes, evaluates and exports as the original", function()
      local copy, options = copy_of(name), tables.merge(TINY[name], SHORT)
      local folder = files.split(copy)
      assert.equal("", support.shell("grep -r sojourn.agents .", folder).stdout)
      local original, copied = support.train(name, options), support.train(copy .. ".lua", options)
      assert.same(original:results(), copied:results())

      local function command(words)
        local outcome = support.command(words, folder)
        assert.equal(0, outcome.status, outcome.stderr)
      end
      command { "export", copied.path, "out=copy.safetensors" }
      local expected, exported = original:policy():state_dict(), sojourn.store.load(folder .. "/copy.safetensors")
      assert.same(tables.sorted_keys(expected), tables.sorted_keys(exported))
      for tensor_name, values in pairs(expected) do
        assert.equal(values:tobytes(), exported[tensor_name]:tobytes(), tensor_name)
      end
      command { "export", copied.path, "out=copy.c", name == "options" and "script=my_options.lua" or nil }
      local function code_of(path) return files.read(path):match("#ifndef.*") end
      local own = sojourn.run.export(original.path, { out = folder .. "/original.c" })
      assert.equal(code_of(own), code_of(folder .. "/copy.c"))
      command { "resume", copied.path, "iterations=3" }
      assert.equal((name == "auto" or name == "service") and 2 or 3, #copied:metrics()) -- a race that is over stays so
      command { "eval", copied.path }
    end)
  end

  it("follows an edit of its learner, in workers too", function()
    local copy = copy_of("options")
    local path = copy .. "_agent/models.lua"
    files.write(path, (files.read(path):gsub("replica:pull", 'error("edited", 0) %0')))
    local outcome = support.command { "run", copy .. ".lua", "workers=2", "recipe=embedding", "directions=exact" }
    assert.truthy(outcome.stderr:find("edited"), outcome.stderr)
  end)

  it("overwrites no learner", function()
    local outcome = support.shell("mkdir mine_agent && ! sojourn new experiment mine from=spectrum && ls")
    assert.equal("mine_agent\n", outcome.stdout)
    assert.truthy(outcome.stderr:find("mine_agent exists already"))
  end)
end)
