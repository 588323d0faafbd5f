-- Every reader of users' files, on files as people save them.
local files = require "sojourn.core.files"
local formats = require "sojourn.envs.migration.formats"
local remarks = require "sojourn.core.remarks"
local schedules = require "sojourn.envs.loadbalance.schedules"
local sojourn = require "sojourn"
local support = require "tests.support"
local system_info = require "sojourn.envs.migration.system_info"
local tables = require "sojourn.core.tables"
local variants = require "tests.modules.csv.variants"
local csv, envs = sojourn.csv, sojourn.envs

local EARLY, LATE = 1709546400, 1710513005 -- 2024-03-04 10:00:00 and 2024-03-15 14:30:05

local function fixes_of(path, options)
  return tables.map(formats.read(path, options), function(vehicle) return vehicle.fixes:totable() end)
end

local COLUMNS =
  { { name = "name", type = "string" }, { name = "at", type = "time" }, { name = "cost", type = "number" } }
local TYPED = {
  delimiter = ",",
  header = { "name", "at", "cost" },
  rows = { { "café", { time = EARLY }, 1200 }, { "b c", { time = LATE }, -0.25 } },
  expected = { { name = "café", at = EARLY, cost = 1200 }, { name = "b c", at = LATE, cost = -0.25 } },
}

local RUN = support.train("ppo", { iterations = 1, ["eval.episodes"] = 2 })

local READERS = {
  ["csv.read"] = tables.merge(TYPED, {
    read = function(path, options) return (csv.read(path, tables.merge(options, { columns = COLUMNS }))) end,
  }),
  ["csv.rows"] = tables.merge(TYPED, {
    read = function(path, options)
      local rows = {}
      for row in csv.rows(path, tables.merge(options, { columns = COLUMNS })) do
        rows[#rows + 1] = row
      end
      return rows
    end,
  }),
  ["csv.read with no columns given"] = {
    delimiter = ",",
    header = { "NAME", "COUNT", "COST" },
    rows = { { "a", 1200, 1.125 }, { "b c", 7, -0.25 } },
    read = function(path)
      return tables.map(csv.read(path), function(row) return { row.NAME, row.COUNT, row.COST } end)
    end,
    expected = { { "a", 1200, 1.125 }, { "b c", 7, -0.25 } },
  },
  ["a network"] = {
    delimiter = ",",
    header = { "class", "station", "arrival_rate", "service_rate", "to_café" },
    rows = { { "saw", "Fräse", 0.25, 1200, 0.75 }, { "café", "Fräse", "", 2.125, "" } },
    read = function(path)
      local network = envs.make("queueing", { network = path }).model.network
      return { network.stations, network.classes, tables.pluck(network.description.activities, "rate") }
    end,
    expected = {
      { "Fräse" },
      {
        { name = "saw", arrival_rate = 0.25, holding_cost = 1, routing = { [2] = 0.75 } },
        { name = "café", arrival_rate = 0, holding_cost = 1, routing = {} },
      },
      { 1200, 2.125 },
    },
  },
  ["a trace of jobs"] = {
    delimiter = ",",
    header = { "arrival", "size" },
    rows = { { { time = EARLY }, 1200 }, { { time = LATE }, 0.25 } },
    read = function(path, options)
      local env = envs.make("loadbalance", tables.merge(options, { trace = path, trace_part = "whole" }))
      local input = schedules.whole_part(env)
      return { input.arrival:totable(), input.size:totable() }
    end,
    expected = { { EARLY, LATE }, { 1200, 0.25 } },
  },
  ["a GPS log"] = {
    delimiter = ",",
    header = { "id", "time", "lat", "lon" },
    rows = { { "café", { time = EARLY }, 37.751, -122.394 }, { "café", { time = LATE }, 37.75, -122.3945 } },
    read = fixes_of,
    expected = { { { EARLY, -122.394, 37.751 }, { LATE, -122.3945, 37.75 } } },
  },
  ["a San Francisco cab"] = {
    delimiter = " ",
    rows = { { 37.751, -122.394, 0, { time = EARLY } }, { 37.75, -122.3945, 1, { time = LATE } } },
    read = fixes_of,
    expected = { { { EARLY, -122.394, 37.751 }, { LATE, -122.3945, 37.75 } } },
  },
  ["Rome's taxis"] = {
    delimiter = ";",
    rows = { { "7", { time = EARLY }, "POINT(41.875 12.5)" }, { "7", { time = LATE }, "POINT(41.9 12.25)" } },
    read = fixes_of,
    expected = { { { EARLY, 12.5, 41.875 }, { LATE, 12.25, 41.9 } } },
  },
  ["preprocessed traces"] = {
    delimiter = " ",
    rows = { { "[0]" }, { "0", 7360.9, 491.125 }, { "1", 1200, 5 }, { "[60]" }, { "0", 736.5, 491.5 } },
    read = fixes_of,
    expected = { { { 0, 7360.9, 491.125 }, { 0, 736.5, 491.5 } }, { { 0, 1200, 5 } } },
  },
  ["system info"] = {
    delimiter = ",",
    header = { "t", "x", "y", "data_mb", "cycles_g", "image_mb", "move_coef", "w1", "w2" },
    rows = { { 1, 1200, 3.125, 0.5, 2, 30, 1, 5, 6 }, { 2, 1300, 4, 0.25, 2, 31, 2, 7, 1500.5 } },
    read = function(path) return system_info.read({ system_info = path }, 2).record:totable() end,
    expected = { { 1200, 3.125, 0.5, 2, 30, 1, 5, 6 }, { 1300, 4, 0.25, 2, 31, 2, 7, 1500.5 } },
  },
  ["a run's results"] = {
    delimiter = ",",
    header = { "policy", "role", "metric", "value", "low", "high", "n", "status" },
    rows = { { "learned", "learned", "cost", 1.125, 0.5, 1.75, 1200, "estimated" } },
    read = function(path)
      files.write(RUN:file("results.csv"), files.read(path))
      local row = RUN:results()[1]
      return { row.policy, row.value, row.low, row.n }
    end,
    expected = { "learned", 1.125, 0.5, 1200 },
  },
  ["a map"] = {
    delimiter = "",
    rows = { { "X", "X", "X" }, { "S", ".", "G" }, { ".", ".", "." } },
    read = function(path) return tostring(envs.make("gridworld", { map = path }).model.world.map) end,
    expected = "XXX\nS.G\n...",
  },
}

local STYLES = tables.sorted_keys(variants.styles)

local function check(reader, style, label)
  local _ <close>, contents = remarks.listen(), variants.save(reader, style)
  local succeeded, result = pcall(reader.read, support.file("saved.txt", contents), style.options or {})
  assert.same(reader.expected, result, ("%s, %s:\n%s\n"):format(label, succeeded and "misread" or result, contents))
end

for _, name in ipairs(tables.sorted_keys(READERS)) do
  describe(name, function()
    it("reads the same however the file was saved", function()
      check(READERS[name], {}, "clean")
      for _, style in ipairs(STYLES) do
        check(READERS[name], variants.styles[style], style)
      end
    end)

    it("reads the same with several of those ways at once", function()
      local rng = sojourn.random.new(1)
      for _ = 1, 60 do
        local style, chosen = {}, {}
        for _ = 1, 8 do
          local candidate = STYLES[rng:integer(1, #STYLES)]
          local added = variants.styles[candidate]
          local clashes = tables.filter(tables.sorted_keys(added), function(key) return style[key] end)[1]
          local merged = tables.merge(style, added)
          if not (clashes or merged.respell and merged.encode) then -- Windows-1252 has no accents apart
            style, chosen[#chosen + 1] = merged, candidate
          end
        end
        check(READERS[name], style, table.concat(chosen, " + "))
      end
    end)

    it("refuses what is no text file, and says what it is", function()
      local read = READERS[name].read
      support.fails("a spreadsheet or an archive", read, support.file("a.txt", "PK\3\4\0\0\0\0"), {})
      support.fails("compressed", read, support.file("a.txt", "\x1F\x8B\8\0"), {})
      support.fails("binary", read, support.file("a.txt", "\x7FELF\2\1\1\0\0\0"), {})
      support.fails("it is a folder", read, support.folder(), {})
    end)
  end)
end

describe("an env's file", function()
  local OPTIONS = {
    { "queueing", "network" },
    { "loadbalance", "trace" },
    { "migration", "traces" },
    { "migration", "system_info" },
    { "gridworld", "map" },
  }

  it("cannot be a pipe, which is refused without waiting for a writer", function()
    local pipe = support.shell("mkfifo pipe").folder .. "/pipe"
    for _, option in ipairs(OPTIONS) do
      support.fails("must be a file and not a pipe", envs.make, option[1], { [option[2]] = pipe })
    end
  end)

  it("is read again when one byte in its middle changes, however large it is", function()
    for _, rows in ipairs { 2, 600 } do
      local filler = ("1,1,%s\n"):format(("-"):rep(1000)):rep(rows)
      local path = support.folder() .. "/jobs.csv"
      for size = 2, 3 do
        files.write(path, ("gap,size,note\n%s1,%d,\n%s"):format(filler, size, filler))
        assert.equal(size, READERS["a trace of jobs"].read(path, {})[2][rows + 1])
      end
    end
  end)

  local function jobs(first, second) return ("arrival;size\n%s;1\n%s;1\n"):format(first, second) end
  local function gps(first, second) return ("time;x;y\n%s;1;1\n%s;1;1\n"):format(first, second) end
  local JOBS = { "loadbalance", "test_share=0.5", "validation_share=0", "trace=file" }
  local GPS = { "migration", "slots=1", "samples=2", "min_path=0", "eval.episodes=2", "traces=file" }
  GPS = tables.join(GPS, { "training_traces=[1,1]", "test_traces=[1,1]" })
  for index, case in ipairs {
    { "decimal=,", { "queueing", "network=file" }, "class;station;arrival_rate;service_rate\na;s;1;2,125\n" },
    { "decimal=,", JOBS, jobs("1", "1,234") },
    { "date_order=mdy", JOBS, jobs("03/04/2024", "03/05/2024") },
    { "time_unit=spreadsheet", JOBS, jobs("45355,25", "45355,5") },
    { "time_unit=milliseconds", JOBS, jobs(1000 * EARLY, 1000 * LATE) },
    { "decimal=.", GPS, gps("1", "61.125") },
    { "date_order=dmy", GPS, gps("03/04/2024 10:00", "03/04/2024 10:01") },
    { "time_unit=spreadsheet", GPS, gps("45355.25", "45355.2507") },
    {
      "decimal=,",
      { "migration", "cols=1", "rows=1", "eval.episodes=2", "system_info=file" },
      "t;x;y;data_mb;cycles_g;image_mb;move_coef;w1\n1;1;1;1,234;1;1;1;1\n",
    },
  } do
    local option, words, contents = table.unpack(case)
    it(("in doubt asks for %s, which settles it on the command line (%d)"):format(option, index), function()
      local folder = files.split(support.file("file", contents))
      local command = tables.join({ "baselines" }, words, { "threads=1" })
      local refusal = support.command(command, folder)
      assert.matches("file, line %d, column %d %(.*" .. option:gsub("[.,]", '"%%%0"'), refusal.stderr)
      local outcome = support.command(tables.join(command, { option }), folder)
      assert.equal(0, outcome.status, outcome.stderr)
    end)
  end
end)
