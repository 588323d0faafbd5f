local files = require "sojourn.core.files"
local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"
local envs, rl = sojourn.envs, sojourn.rl

local REPLAY = support.fixture("envs/replay.lua")
local TINY = { iterations = 2, copies = 4, rollout_steps = 5, hidden = { 4 }, validation_episodes = 6, env = REPLAY }

--- A folder whose days earn the numbers from `first` to `last`, in their first row.
local function days(first, last, rows)
  local folder = support.folder()
  for day = first, last do
    files.write(("%s/day_%03d.csv"):format(folder, day), ("amount\n%d\n"):format(day) .. ("0\n"):rep(rows or 2))
  end
  return folder
end

--- What each of an env's inputs earns.
local function returns(options)
  local env = envs.make(REPLAY, tables.merge({ copies = 3 }, options))
  return rl.figures(rl.evaluate(env, env:baseline("always"), { episodes = #env.inputs.names }))["return"]
end

describe("recorded inputs", function()
  it("fall into three parts that do not overlap, whatever the seed", function()
    local folder, parts = days(1, 30), {}
    for index, purpose in ipairs { "training", "validation", "test" } do
      parts[index] = returns { days = folder, purpose = purpose }
      assert.same(parts[index], returns { days = folder, purpose = purpose, seed = 5 })
    end
    assert.same({ 21, 3, 6 }, tables.map(parts, function(part) return #part end))
    local all = tables.join(table.unpack(parts))
    table.sort(all)
    assert.same(sojourn.tensor.range(1, 30):totable(), all)
    assert.same({ 25, 26, 27, 28, 29, 30 }, returns { days = folder, purpose = "test", split = "in_order" })
  end)

  it("are the same from a folder, a table, files with no header and a list", function()
    local bare = support.folder()
    files.write(bare .. "/a", "1\n2\n")
    files.write(bare .. "/b", "5\n")
    files.write(bare .. "/.DS_Store", "\0\0")
    local sources = { bare, support.file("days.csv", "Day;Amount\r\nMon;1\r\nTue;5\r\nMon;2\r\n") }
    sources[3] = { { amount = { 1, 2 } }, { amount = { 5 } } }
    for _, source in ipairs(sources) do
      assert.same({ 3, 5 }, returns { days = source, input_part = "whole" })
    end
  end)

  it("are read once for all copies and envs", function()
    local folder = days(1, 5)
    local function first_day()
      local env = envs.make(REPLAY, { days = folder, copies = 2 })
      env:reset { inputs = { 1, 1 } }
      assert.equal(env.script[1].day, env.script[2].day)
      return env.script[1].day
    end
    local definition = envs.find(REPLAY)
    assert.equal(first_day(), envs.make(definition, { days = folder }).inputs.data[1])
  end)

  it("are each played once in a test, which has its own if it is given some", function()
    local given = { ["env.days"] = days(1, 10), ["eval.days"] = days(101, 140), ["eval.export_episodes"] = true }
    local run = support.train("ppo", tables.merge(TINY, given, { ["eval.max_episodes"] = 4000, validate_every = 2 }))
    local result, expected =
      support.result(run, "always", "return"), sojourn.stats.student(sojourn.tensor.range(101, 140))
    assert.equal(40, result.n)
    support.near({ expected.value, expected.low }, { result.value, result.low })
    assert.equal("day_101.csv", sojourn.csv.read(run:file("test_episodes.csv"))[1].input)
    assert.equal(9, #run:make_env().inputs.names)
    assert.is_true(run:metrics()[2].validation_return <= 10) -- validation has seen none of the test's

    local moved = sojourn.run.evaluate(run.path, { days = days(1, 4), quiet = true })
    assert.equal(2.5, support.result(moved, "always", "return").value)
    assert.matches("4 of the 4 test inputs are also in", moved:verdict())
    support.fails("test_share cannot be changed", sojourn.run.evaluate, run.path, { test_share = 0.9 })
  end)

  it("are all played when rules alone are scored", function()
    local run = sojourn.run.baselines(REPLAY, { ["env.days"] = days(1, 9), out = support.folder(), quiet = true })
    assert.equal(5, support.result(run, "always", "return").value)
  end)

  it("count once each in a validation, however often they are played", function()
    local env = envs.make(REPLAY, { days = days(1, 30), purpose = "validation", copies = 4 })
    local scores = sojourn.run.Scoreboard { name = "return", direction = "higher" }
    assert.equal(3, #select(2, scores:value(env, env:baseline("always"), { episodes = 100 })))
  end)

  it("stay out of checkpoints, are in the digests, and resume exactly", function()
    local function size(rows)
      local run = support.train("ppo", tables.merge(TINY, { ["env.days"] = days(1, 5, rows) }))
      return #files.read(run:checkpoint("latest")), run
    end
    local small, run = size(20)
    assert.is_true(size(3000) < small + 500)
    files.write(run.config.options["env.days"] .. "/day_002.csv", "amount\n7\n")
    support.fails("day_002.csv has changed", sojourn.run.resume, run.path, { iterations = 3 })
    support.repeats_and_resumes("ppo", tables.merge(TINY, { iterations = 4, ["env.days"] = days(1, 12) }))
  end)

  it("are refused with the place and the cause", function()
    local folder = days(1, 4)
    files.write(folder .. "/day_005.csv", "amount\n1\nmany\n")
    support.fails("day_005.csv, line 3", returns, { days = folder })
    files.write(folder .. "/day_005.csv", "amount\n-1\n")
    support.fails("day_005.csv, line 2: it starts at -1", returns, { days = folder })
    support.fails("line 3: day is empty", returns, { days = support.file("days.csv", "day,amount\na,1\n,2\n") })
    support.fails("2 inputs, which leaves none for training", returns, { days = days(1, 2) })
    support.fails("holds no files", returns, { days = support.folder() })
    support.fails("there is no file or folder", returns, { days = folder .. "/missing" })
    support.fails("needs the option days", returns, {})
  end)
end)
