local files = require "sojourn.core.files"
local schedules = require "sojourn.envs.loadbalance.schedules"
local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"
local envs, rl = sojourn.envs, sojourn.rl

local function make(contents, options)
  return envs.make("loadbalance", tables.merge({ trace = support.file("jobs.csv", contents) }, options))
end

local function jobs_of(contents, options)
  local input = schedules.whole_part(make(contents, tables.merge({ trace_part = "whole" }, options)))
  return { input.arrival:totable(), input.size:totable() }
end

-- Job k has size k, and arrives at 1000 + 2k.
local function numbered(count)
  local lines = { "arrival,size" }
  for job = 1, count do
    lines[#lines + 1] = ("%d,%d"):format(1000 + 2 * job, job)
  end
  return table.concat(lines, "\n")
end

describe("a trace of jobs", function()
  it("has arrivals, gaps or dates, among other columns", function()
    assert.same({ { 0.5, 0.5, 2 }, { 3, 0.25, 1 } }, jobs_of("user,size,arrival\na,3,0.5\nb,0.25,0.5\nc,1,2\n"))
    assert.same({ { 0.5, 0.5, 2 }, { 3, 0.25, 1 } }, jobs_of("Gap;Size\r\n0,5;3\r\n0;0,25\r\n1,5;1\r\n"))
    assert.same({ { 86401.5 }, { 7 } }, jobs_of("arrival,size\n1970-01-02T00:00:01.5Z,7\n"))
    assert.same({ { 1.5 }, { 7 } }, jobs_of("gap,size\n1500,7\n", { time_unit = "milliseconds" }))
    assert.same({ { 45355 }, { 7 } }, jobs_of("arrival,size\n45355,7\n", { time_unit = "seconds" }))
    assert.same(
      { { 86400 }, { 1.234 } },
      jobs_of("arrival;size\n01/02/1970;1,234\n", { date_order = "mdy", decimal = "," })
    )
  end)

  it("is refused with the place and the cause", function()
    for contents, words in pairs {
      ["arrival,size\n"] = "jobs.csv has no jobs",
      ["arrival\n1\n"] = "expected a column named size",
      ["time,size\n1,1\n"] = "line 2: expected a number in a column named arrival or gap",
      ["arrival,gap,size\n1,1,1\n"] = "line 2: expected either the column arrival or the column gap",
      ["arrival,size\n2,1\n1,1\n"] = "line 3, column 1 (arrival): 1 is before the arrival above it",
      ["arrival,size\n1,1\n,1\n"] = "line 3, column arrival: expected a number, got nothing",
      ["arrival,size\n-1,1\n"] = "line 2, column 1 (arrival): expected a finite",
      ["arrival,size\n1,1\ninf,1\n"] = "line 3, column 1 (arrival): expected a finite",
      ["arrival,size\nnan,1\n"] = "line 2, column 1 (arrival)",
      ["gap,size\n1e308,1\n1e308,1\n"] = "line 3, column 1 (gap): expected a finite",
      ["id,gap,size\n1,1,2\n2,0,3\n3,2,1\nTotal,3,6\n"] = "remove the totals",
      ["id,arrival,size\n1,1,2\n2,1,3\n3,2,1\nTotal,4,6\n"] = "remove the totals",
      ["gap,size\n-1,1\n"] = "line 2, column 1 (gap)",
      ["gap,size\n1,0\n"] = "line 2, column 2 (size)",
    } do
      support.fails(words, make, contents)
    end
    support.fails("has 3 jobs, which leaves none for test", make, numbered(3), { purpose = "test" })
  end)

  it("gives each purpose windows from a part of its own, shifted to the job before", function()
    for purpose, range in pairs { training = { 1, 70 }, validation = { 71, 80 }, test = { 81, 100 } } do
      local env, least, most = make(numbered(100), { purpose = purpose, episode_jobs = 5 }), math.huge, 0
      for number = 1, 400 do
        local input = schedules.input(env, number)
        assert.same({ input.size[1] + 4, input.size[1] == 1 and 0 or 2 }, { input.size[5], input.arrival[1] })
        least, most = math.min(least, input.size[1]), math.max(most, input.size[5])
      end
      assert.same(range, { least, most })
    end
  end)

  it("does not count a held-out window twice", function()
    local env = make(numbered(100), { purpose = "test", episode_jobs = 6 })
    local times = rl.figures(rl.evaluate(env, env:baseline("jsq"), { episodes = 9 })).time_in_system
    assert.equal(3, #tables.filter(times, function(time) return time == time end))
  end)

  it("takes its scales from the training part alone", function()
    local options = make(numbered(99) .. "\n2000,1e9", { purpose = "test", service_rates = { 1, 3 } }).options
    assert.same({ 20, 50, false }, { options.time_scale, options.size_norm, options.integer_time })
  end)

  it("is read whole when it is long, and again when it has changed", function()
    local path = support.file("jobs.csv", numbered(65540))
    local function sizes()
      return schedules.whole_part(envs.make("loadbalance", { trace = path, trace_part = "whole" })).size
    end
    assert.is_true(sizes():equal(sojourn.tensor.range(1, 65540)))
    files.write(path, numbered(2))
    assert.same({ 1, 2 }, sizes():totable())
  end)
end)
