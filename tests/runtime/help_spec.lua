local help = require "sojourn.cli.help"
local settings = require "sojourn.experiment.settings"
local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"

describe("the help on an option", function()
  it("is written as sentences, for every shipped experiment, task, env and command", function()
    local schemas, terse = {}, {}
    for _, name in ipairs(sojourn.run.list()) do
      schemas[name] = select(3, settings.resolve(sojourn.run.find(name), {}))
      for task, declared in pairs(sojourn.run.tasks(name)) do
        schemas[name .. " " .. task] = declared.schema
      end
    end
    for _, name in ipairs(sojourn.envs.list()) do
      schemas["env " .. name] = sojourn.envs.options(name)
    end
    for _, command in ipairs(help.commands()) do
      schemas["command " .. command] = help.options(command)
    end
    for place, schema in pairs(schemas) do
      for _, option in ipairs(schema) do
        if not option.help:find("^%u.* .*%.$") then terse[option.name .. ": " .. option.help] = place end
      end
    end
    assert.equal("", table.concat(tables.sorted_keys(terse), "\n"))
  end)
end)

describe("the help on a command", function()
  it("has its usage and each of its options", function()
    for _, command in ipairs(help.commands()) do
      local outcome = support.command { command, "--help" }
      assert.same({ 0, 1 }, { outcome.status, (outcome.stdout:find("sojourn " .. command, 1, true)) })
      for _, option in ipairs(help.options(command)) do
        assert.matches("\n  " .. option.name .. "[ =]", outcome.stdout)
      end
    end
    assert.matches("\n  checkpoint ", support.command({ "eval", "--help" }).stdout)
  end)
end)
