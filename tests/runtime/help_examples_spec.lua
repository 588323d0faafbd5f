-- Every example that `help` can show runs by itself, in an empty folder.
local manual = require "sojourn.cli.manual"
local support = require "tests.support"
local tables = require "sojourn.core.tables"

local RUNNER = [[
local files, sojourn = require "sojourn.core.files", require "sojourn"
for _, example in ipairs { %s } do
  sojourn.system.threads(1)
  local chunk, problem = load(example, "=example", "t", setmetatable({ sojourn = sojourn }, { __index = _G }))
  local succeeded = false
  if chunk then succeeded, problem = pcall(chunk) end
  if not succeeded then print(("FAULT %%s\n%%s"):format(problem, example)) end
  if files.list(".")[1] then os.execute("rm -r ./*") end
end
]]

local by_module, known = {}, {}
for _, entry in ipairs(manual.entries()) do
  local example = manual.example_of(entry)
  if example ~= "" and not known[example] then
    by_module[entry.module], known[example] =
      tables.join(by_module[entry.module] or {}, { ("%q"):format(example) }), true
  end
end

describe("the examples in the help", function()
  for _, module in ipairs(tables.sorted_keys(by_module)) do
    it("of " .. module .. " run", function()
      local outcome =
        support.command { support.file("examples.lua", RUNNER:format(table.concat(by_module[module], ","))) }
      assert.equal(0, outcome.status, outcome.stderr)
      assert.is_nil(outcome.stdout:match("FAULT.*"))
    end)
  end
end)
