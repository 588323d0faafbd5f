local files = require "sojourn.core.files"
local queueing = require "sojourn.envs.queueing"
local support = require "tests.support"

local HEADER = "class,station,arrival_rate,service_rate,holding_cost,to_1,to_2,to_3\n"

local function read(contents) return queueing.Network { network = support.file("network.csv", contents) } end

describe("a user's network", function()
  it("is the same as a preset, from a CSV file, a Lua file or a list", function()
    local rows = [[{
      { class = 1, station = 1, arrival_rate = 0.9, service_rate = 2, to_2 = 1 },
      { class = 2, station = 2, service_rate = 1.5 },
      { class = 3, station = 1, arrival_rate = 0.9, service_rate = 2 },
    }]]
    local preset = queueing.Network { preset = "crisscross_IH" }
    for _, network in ipairs {
      read(HEADER .. "1,1,0.9,2,1,0,1,0\n2,2,0,1.5,1,0,0,0\n3,1,0.9,2,1,0,0,0\n"),
      read(
        "Class;Station;Arrival Rate;Service Rate;To Big Bit;note\nsaw;A;0,9;2;1;\nbig bit;B;;1,5;;x\nsand;A;0,9;2;;\n"
      ),
      queueing.Network { network = support.file("network.lua", "return " .. rows) },
      queueing.Network { network = load("return " .. rows)() },
    } do
      assert.same(preset.events, network.events)
      assert.same(preset.activities, network.activities)
      support.near({ 0.9, 0.6 }, network.loads)
    end
  end)

  it("has the loads of the traffic equations", function()
    for length = 2, 7 do
      for _, family in ipairs { "sixclass_", "reentrant_" } do
        local loads = queueing.Network({ preset = family .. length }).loads
        assert.equal(length, #loads)
        support.near({ 0.9, 0.9 }, { math.min(table.unpack(loads)), math.max(table.unpack(loads)) }, 1e-3)
      end
    end
    support.near({ 0.95, 0.9 }, queueing.Network({ preset = "reentrant_small" }).loads)
    local overloaded = read("class,station,arrival_rate,service_rate,to_a\na,s,0.5,1,0.5\n")
    assert.matches("1 at station s. Warning", queueing.summary(overloaded))
  end)

  it("is refused with the line and the column", function()
    for contents, words in pairs {
      [HEADER .. "1,1,-0.9,2,1,0,0,0\n"] = "line 2, column 3 (arrival_rate): expected a number of at least 0",
      [HEADER .. "1,1,0.9,0,1,0,0,0\n"] = "line 2, column 4 (service_rate): expected a number above 0",
      [HEADER .. "1,1,0.9,2,1,0.6,0.6,0\n2,1,0,1,1,0,0,0\n"] = "line 2, column 7 (to_2): the chances of routing must",
      [HEADER .. "1,1,0.9,2,1,0,0,1\n"] = "line 2, column 8 (to_3): there is no such class",
      [HEADER .. "1,1,0.9,2,1,0,0,0\n1,2,0,2,1,0,0,0\n"] = "line 3, column 1 (class): the class 1 comes twice",
      [HEADER .. "1,1,0.9,2,1,0,1,0\n2,2,0,2,1,1,0,0\n"] = "line 2: jobs of class 1 can never leave",
      [HEADER .. "1,,0.9,2,1,0,0,0\n"] = "line 2, column 2 (station)",
      [HEADER .. "1,1,0,2,1,0,0,0\n"] = "no job ever arrives",
      [HEADER .. "1,saw,0.1,2,1,0,0,0\n2,Saw,0,2,1,0,0,0\n"] = "line 3, column 2 (station): Saw is nearly saw",
      ["class,station,arrival_rate,service_rate,ToSaw\nsaw,1,1,4,0.5\n"] = "did you mean to_saw?",
      ["class,station,arrival_rate,service_rate,saw\nsaw,1,1,4,0.5\n"] = "did you mean to_saw?",
      [HEADER .. "1,1,0.9,2,#N/A,0,0,0\n"] = "line 2, column 5 (holding_cost)",
      [HEADER] = "expected 1 to 256 classes, got 0",
      ["class,station,arrival_rate\n1,1,1\n"] = "expected a column named service_rate",
      ["class,station,arrival_rate,service_rate,holding_cots\n1,1,1,2,3\n"] = "did you mean holding_cost?",
    } do
      support.fails(words, read, contents)
    end
    support.fails(
      "row 1: unknown field",
      queueing.Network,
      { network = { { class = 1, station = 1, servce_rate = 1 } } }
    )
    support.fails("row 1, service_rate must be", queueing.Network, { network = { { class = 1, station = 1 } } })
  end)

  it("is never run from inside a run folder", function()
    local folder = support.folder()
    files.make_folder(folder .. "/checkpoints")
    files.write(folder .. "/config.json", "{}")
    files.write(folder .. "/network.lua", "error 'it ran'")
    support.fails("never run", queueing.Network, { network = folder .. "/network.lua" })
    support.fails("never run", queueing.Network, { cost = folder .. "/network.lua" })
  end)
end)
