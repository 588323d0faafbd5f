local help = require "sojourn.cli.help"
local support = require "tests.support"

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
