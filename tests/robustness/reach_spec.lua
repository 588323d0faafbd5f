local manual = require "sojourn.cli.manual"
local robustness = require "tests.robustness"
local support = require "tests.support"
local surface = require "tests.robustness.surface"
local tables = require "sojourn.core.tables"

describe("the tours", function()
  it("are between them in charge of every function of the reference", function()
    local modules, reached = {}, {}
    for _, name in ipairs(robustness.TOURS) do
      modules = tables.join(modules, require("tests.robustness.tours." .. name).modules)
    end
    for _, target in ipairs(surface.list()) do
      assert.truthy(tables.find(modules, target.module), "no tour has the module of " .. target.name)
      reached[target.holder[target.member]] = true
    end
    for _, entry in ipairs(tables.filter(manual.entries(), function(each) return each.kind == "function" end)) do
      assert.is_true(reached[manual.holder(entry.owner, entry.module)[entry.member]], entry.name)
    end
  end)
end)

describe("a leak", function()
  it("fails the process that has it, in a build with the sanitizers and in no other", function()
    local source = support.file(
      "leak.c",
      "#include <stdlib.h>\nint leak(void) { for (int i = 0; i < 9; i++) if (!malloc(99)) abort(); return 0; }"
    )
    local outcome = support.shell(
      ([[${CC:-cc} -O0 -shared -fPIC -o leak.so %s && sojourn -e 'package.loadlib("./leak.so", "leak")()']]):format(
        support.quoted(source)
      )
    )
    assert.equal(robustness.is_sanitized, outcome.status ~= 0, outcome.stderr)
    assert.equal(robustness.is_sanitized, outcome.stderr:find("LeakSanitizer") ~= nil)
  end)
end)
