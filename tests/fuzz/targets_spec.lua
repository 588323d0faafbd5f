local fuzz = require "tests.fuzz"
local json = require "sojourn.core.json"
local mutation = require "tests.fuzz.mutation"
local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"

describe("the fuzz target", function()
  for _, name in ipairs(fuzz.targets()) do
    it(name .. " accepts its seeds", function()
      local target = fuzz.load(name, support.folder())
      assert.is_true(#target.seeds > 0)
      for _, seed in ipairs(target.seeds) do
        target.run(seed)
      end
    end)
  end
end)

describe("a mutation", function()
  it("replaces whole values, so that many keep the syntax", function()
    local seed, different = '{"sizes":[1,2],"name":"a"}', {}
    local mutate = mutation { seed }
    for number = 1, 200 do
      local changed = mutate(seed, number)
      different[changed] = json.decode(changed) and true
    end
    assert.is_true(#tables.sorted_keys(different) > 40)
  end)
end)

describe("a fuzzer's finding", function()
  local function fault_of(run) return (fuzz.fault({ run = run }, "")) end

  it("is an error of Lua's, also behind a message of ours", function()
    assert.matches("^sojourn/core/text.lua:%d+$", fault_of(function() require("sojourn.core.text").width() end))
    assert.truthy(fault_of(function() error("cannot restore x: attempt to index a nil value", 0) end))
    assert.is_nil(fault_of(function() sojourn.store.load("absent") end))
  end)
end)
