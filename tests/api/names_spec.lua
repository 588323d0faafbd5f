local api = require "tests.api"
local manual = require "sojourn.cli.manual"
local tables = require "sojourn.core.tables"

-- The host's own, which share the C module of the clocks. They are marked `@nodoc`, and nothing is promised of them.
local INTERNAL = {
  ["system.clear_interrupt"] = true,
  ["system.received_signal"] = true,
  ["system.set_interrupt_grace"] = true,
  ["system.settle_interrupt"] = true,
}

local function assert_none(lines, advice)
  if lines[1] then error(advice .. "\n  " .. table.concat(lines, "\n  "), 2) end
end

describe("the public API", function()
  local listed, present = api.listed(), api.present()

  it(
    "keeps every name that it has promised",
    function() assert_none(api.beyond(listed, present), "Put these back, beside any new name; users rely on them:") end
  )

  it(
    "promises every name that it has",
    function() assert_none(api.beyond(present, listed), "If these new ones are to stay, run `make api`:") end
  )

  it("has each function and class of its modules in the reference", function()
    local undocumented = {}
    for _, module in ipairs(tables.filter(manual.entries(), function(entry) return entry.kind == "module" end)) do
      for name, value in pairs(require("sojourn." .. module.name)) do
        local is_callable = type(value) == "function" or (getmetatable(value) or {}).__call
        local documented = manual.find(module.name:match("[^.]*$") .. "." .. name)
        undocumented[module.name .. "." .. name] = is_callable and not documented or nil
      end
    end
    assert_none(api.beyond(undocumented, INTERNAL), "Annotate these, or move them out of the public module:")
  end)
end)
