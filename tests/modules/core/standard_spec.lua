local files = require "sojourn.core.files"
local hazards = require "sojourn.core.hazards"
local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"
local trials = require "tests.support.trials"

local function keys_of(...)
  local keys = {}
  for key in ... do
    keys[#keys + 1] = key
  end
  return keys
end

describe("pairs and next", function()
  local ORDER = { 1, 2, 70, math.maxinteger - 1, math.maxinteger, -3, 0, 0.5, "", "B", "a", "a\0", "ab", false, true }

  it("visit keys in one order, however the table was filled", function()
    local rng = sojourn.random.new(1)
    for _ = 1, 20 do
      local map = {}
      for _, index in ipairs(rng:permutation(#ORDER):totable()) do
        map[ORDER[index]] = index
      end
      assert.same(ORDER, keys_of(pairs(map)))
      assert.same(ORDER, keys_of(next, map))
      map[1], map[2] = nil, nil -- which leaves no list in it
      assert.same({ table.unpack(ORDER, 3) }, keys_of(pairs(map)))
      assert.same({ "ab", 13 }, { pairs(map)(map, "a\0") })
      assert.same({ "ab", 13 }, { next(map, "a\0") })
    end
  end)

  it("let a loop remove entries, and hold another loop over the same table", function()
    local function by_next(map) return next, map end
    for _, case in ipairs { { pairs, 10 }, { pairs, 100 }, { by_next, 100 } } do
      local traverse, count = table.unpack(case)
      local map, seen = {}, {}
      for number = 100, 99 + count do
        map["k" .. number] = number
      end
      for key, number in traverse(map) do
        map[key], map["k" .. number + 1] = nil, nil
        seen[#seen + 1] = number + #keys_of(traverse(map))
      end
      assert.same({ count / 2, 98 + count, 98 + count }, { #seen, seen[1], seen[#seen] })
      assert.is_nil(next(map))
    end
  end)

  it("keep to Lua's rules for __pairs and for wrong arguments", function()
    assert.same({ 1, 2 }, keys_of(pairs(setmetatable({ a = 1 }, { __pairs = function() return ipairs { 7, 8 } end }))))
    support.fails("table expected", next, 3)
    support.fails("expected", pairs)
  end)

  it("are a hazard over keys that are tables, as math.random is, at the user's line", function()
    hazards.take()
    keys_of(pairs { a = 1, b = 2, [{}] = 3 })
    assert.same({}, hazards.take())
    keys_of(pairs { [{}] = 1, [{}] = 2 })
    assert.is_true(math.random(3) <= 3)
    local warnings = hazards.take()
    assert.matches("^tests/modules/core/standard_spec.lua:%d+: pairs", warnings[1])
    assert.matches("^tests/modules/core/standard_spec.lua:%d+: math.random", warnings[2])
  end)
end)

local SMALL =
  "copies=4 rollout_steps=7 hidden=[4] iterations=2 checkpoint_every=1 eval.episodes=4 validation_episodes=4"

describe("a run on an env that uses pairs", function()
  it("has the same bits in another process, also after a resume", function()
    local command = ("sojourn run ppo env=%s %s out=run"):format(
      support.quoted(support.fixture("envs/fickle.lua")),
      SMALL
    )
    local first, second = support.shell(command), support.shell(command .. " && sojourn resume run checkpoint=1")
    assert.equal(0, second.status, second.stderr)
    trials.same_folder(first.folder .. "/run", second.folder .. "/run")
  end)
end)

describe("a locale with a decimal comma", function()
  it("governs the script's own string.format, and no file of a run", function()
    local script = support.file(
      "script.lua",
      [[local sojourn = require "sojourn"
      assert(os.setlocale(...))
      io.write(("%.1f"):format(0.5))
      sojourn.run.train("ppo", { iterations = 2, copies = 4, hidden = { 4 }, ["eval.episodes"] = 4, out = "run" })
      sojourn.run.export("run", { out = "run/policy.c" })
      sojourn.csv.write("run/own.csv", { { share = 0.25 } })]]
    )
    local locales = support.shell("localedef -i de_DE -f ISO-8859-1 ./de_DE")
    assert.equal(0, locales.status, locales.stderr)
    local outcomes = tables.map(
      { "C", "de_DE" },
      function(locale)
        return support.shell(
          ("LOCPATH=%s sojourn %s %s"):format(support.quoted(locales.folder), support.quoted(script), locale)
        )
      end
    )
    assert.same({ "0.5", "0,5" }, tables.pluck(outcomes, "stdout"))
    assert.equal("share\n0.25\n", files.read(outcomes[2].folder .. "/run/own.csv"))
    trials.same_folder(outcomes[1].folder .. "/run", outcomes[2].folder .. "/run")
  end)
end)
