local converter = require "sojourn.envs.migration.converter"
local files = require "sojourn.core.files"
local formats = require "sojourn.envs.migration.formats"
local remarks = require "sojourn.core.remarks"
local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"
local traces = require "sojourn.envs.migration.traces"
local envs, tensor = sojourn.envs, sojourn.tensor

local function lines(count, line)
  local numbers = tensor.range(1, count):totable()
  return table.concat(tables.map(numbers, line), "\n") .. "\n"
end

--- Every trace of a file, as lists.
local function read(path, options)
  local _ <close> = remarks.listen()
  local defaults = envs.make("migration").options
  local all =
    traces.read(tables.merge(defaults, { traces = path, slots = 2, stride = 1, samples = 4, min_path = 0 }, options))
  return tables.map(all.paths, function(trace) return trace:totable() end), all
end

--- Trace n is at x = n, and its y counts the samples.
local function preprocessed(count, samples, period)
  return support.file(
    "traces.txt",
    lines(samples, function(sample)
      return ("[%d] \n"):format((sample - 1) * (period or 60))
        .. lines(count, function(id) return ("cab%d %d %d.5"):format(id, id, sample) end)
    end)
  )
end

local function first_positions(path, options)
  local env = envs.make("migration", tables.merge({ traces = path, slots = 2 }, options))
  env:reset()
  return env:get_state().x:totable(), env
end

describe("preprocessed traces", function()
  it("are taken at a stride of three minutes, unless it is given", function()
    for _, case in ipairs { { 60, 3 }, { 15, 12 }, { 1, 3 }, { 60, 2, 2 } } do
      local _, env = first_positions(preprocessed(3, 13, case[1]), { stride = case[3] })
      env:step { 1 }
      assert.equal(1.5 + case[2], env:get_state().y[1])
    end
  end)

  it("are split as in the paper, and cycled through", function()
    local path = preprocessed(160, 4)
    for purpose, range in pairs { training = { 1, 100 }, validation = { 101, 120 }, test = { 121, 150 } } do
      local expected = tables.join(tensor.range(range[1], range[2]):totable(), { range[1] })
      assert.same(expected, (first_positions(path, { purpose = purpose, copies = #expected })))
    end
  end)

  it("keep the default sets apart from those that are given", function()
    local path = preprocessed(10, 4)
    assert.same({ 9, 10, 9 }, (first_positions(path, { purpose = "test", copies = 3 })))
    assert.same({ 1, 4, 5, 6, 1 }, (first_positions(path, { test_traces = { 2, 3 }, copies = 5 })))
    assert.same({ 1, 2 }, (first_positions(path, { purpose = "validation", training_traces = { 1, 8 }, copies = 2 })))
    local _, env = first_positions(path, { training_traces = { 1, 8 }, test_traces = { 7, 10 } })
    assert.matches("4 for the test, of which 2 are trained on too", env.model.mobility)
  end)

  it("stay out of checkpoints, and are read once", function()
    local path = preprocessed(150, 30)
    local _, env = first_positions(path, { slots = 10 })
    for name, values in pairs((sojourn.store.Snapshot(env):capture())) do
      assert(values:numel() <= 64, name)
    end
    assert.equal(traces.read(env.options), traces.read(env:remake({ purpose = "test" }).options))
  end)

  it("are read again when the file changes", function()
    local path = support.file("a.txt", "a 1 2\n")
    assert.same({ { { 1, 2 } } }, (read(path)))
    files.write(path, "a 3 4\r\n\r\nb 5 6\r\na 7 8")
    assert.same({ { { 3, 4 }, { 7, 8 } }, { { 5, 6 } } }, (read(path)))
  end)

  it("are refused with the place of the fault", function()
    support.fails("line 3: expected `id x y`", read, support.file("a.txt", "[0]\na 1 2\nb 1\n"))
    support.fails("line 2: times and positions must be finite", read, support.file("a.txt", "a 1 2\na inf 2\n"))
    support.fails("is empty", read, support.file("a.txt", "\n\n"))
    support.fails("holds no positions", read, support.file("a.txt", "[0]\n"))
    support.fails("cannot read", read, support.folder() .. "/none.txt")
    support.fails(
      "trace 1 (id cab1) has 3 samples, and 2 slots at stride=3 need 4",
      first_positions,
      preprocessed(3, 3)
    )
    support.fails("past the last of the 3 traces", first_positions, preprocessed(3, 4), { test_traces = { 3, 4 } })
    support.fails("must be [first,last]", first_positions, preprocessed(3, 4), { test_traces = { 3 } })
    support.fails("leaves none for training", first_positions, preprocessed(1, 4))
  end)
end)

describe("GPS logs", function()
  local START = 1391209200 -- 2014-02-01 00:00 in Rome
  local function place(id, minute) return 41.87 + minute * 0.002, 12.46 + id * 0.01 end

  it("are projected about the corner", function()
    local function projected(lat, lon, corner_lat, corner_lon)
      return converter.project(
        tensor.new({ { lon, lat } }, "float64"),
        "degrees",
        tensor.new({ corner_lon, corner_lat }, "float64")
      )[1]
    end
    support.near({ 3801.245, 3073.523 }, projected(41.8836718276551, 12.4877775603346, 41.856, 12.442), 1e-6)
    support.near({ 7808.137, 4657.182 }, projected(37.75153, -122.39447, 37.70957, -122.48302), 1e-6)
    support.near({ 2226.39, 0 }, projected(0, -179.99, 0, 179.99), 1e-5)
  end)

  it("have Rome's times with their fraction and zone", function()
    local path = support.file(
      "a.txt",
      "7;2014-02-01 00:00:00.739166+01;POINT(41.5 12.25)\n\n7;2014-02-01 00:00:09+02;POINT(41 12)\n"
    )
    local fixes = formats.read(path, {})[1].fixes
    assert.same({ { START + 0.739166, 12.25, 41.5 }, { START - 3591, 12, 41 } }, fixes:totable())
  end)

  it("give the same traces in every format", function()
    local function interleaved(format)
      return lines(8, function(index)
        local id, minute = (index - 1) % 2 + 1, (index - 1) // 2
        return format(id, minute, place(id, minute))
      end)
    end
    local folder = support.folder()
    files.write(folder .. "/_cabs.txt", '<cab id="a"/>\n')
    for id, name in ipairs { "abe", "zoe" } do
      files.write(
        ("%s/new_%s.txt"):format(folder, name),
        lines(4, function(index) -- the newest first
          local lat, lon = place(id, 4 - index)
          return ("%.5f %.5f 0 %d\r"):format(lat, lon, START + 60 * (4 - index))
        end)
      )
    end
    local function file(header, format) return support.file("log.txt", header .. interleaved(format)) end
    local paths = {
      folder,
      file("", function(...) return ("%d;2014-02-01 00:%02d:00+01;POINT(%.5f %.5f)"):format(...) end),
      file("id,time,lat,lon\n", function(...) return ("%d,2014-02-01T00:%02d:00Z,%.5f,%.5f"):format(...) end),
      file(
        "\u{FEFF}Longitude;Latitude;Speed;Timestamp;Device\n",
        function(id, minute, lat, lon)
          return (("%.5f;%.5f;3;%d;car %d"):format(lon, lat, 1000 * (START + 60 * minute), id):gsub("%.", ","))
        end
      ),
    }
    local expected = tables.map({ 1, 2 }, function(id)
      return tables.map({ 0, 1, 2, 3 }, function(minute) -- a degree is 83,037 m east and 111,070 m north there
        local lat, lon = place(id, minute)
        return { (lon - 12.442) * 83037, (lat - 41.856) * 111070 }
      end)
    end)
    for _, path in ipairs(paths) do
      support.near(expected, read(path, { corner = { 41.856, 12.442 } }), 1e-4, path)
    end
    support.near({ expected[2] }, read(folder .. "/new_zoe.txt", { corner = { 41.856, 12.442 } }), 1e-4)
  end)

  it("are sampled at the latest fix, broken at gaps and cut into whole windows", function()
    local times = { 0, 50, 70, 70, 250, 300, 1000, 1060, 1180, 1200 }
    local path = support.file(
      "a.csv",
      "time,x,y\n" .. lines(#times, function(index) return ("%d,%d,5"):format(times[index], index) end)
    )
    local function fixes_of(options)
      return tables.map(read(path, options), function(trace) return tables.pluck(trace, 1) end)
    end
    assert.same({ { 1, 2, 4, 4 }, { 7, 8, 8, 9 } }, fixes_of())
    assert.same({ { 1, 2, 4 }, { 4, 4, 6 }, { 7, 8, 8 } }, fixes_of { samples = 3 })
    assert.same({ { 1, 2, 4, 4 } }, fixes_of { min_path = 2.5 })
    assert.equal(5, #fixes_of { max_gap = 700 })
  end)

  it("give the same traces in any order of time", function()
    local function traces_of(order)
      local function fix(index) return ("%d,%d,%d,5"):format(order[index] % 2, 25 * order[index], order[index]) end
      return read(support.file("a.csv", "id,time,x,y\n1,0,1,5\n" .. lines(#order, fix)))
    end
    local order = tensor.range(1, 40):totable()
    local expected = traces_of(order)
    assert.equal(8, #expected)
    order[37], order[39] = order[39], order[37]
    assert.same(expected, traces_of(order))
  end)

  it("lose the windows that lie off the map, and the rest are clamped", function()
    local xs = { -5, 10, 20, 8000, 30, 40, 50, 9000 }
    local path = support.file(
      "a.csv",
      "id,time,x,y\n" .. lines(8, function(index) return ("a,%d,%d,0"):format(60 * index, xs[index]) end)
    )
    assert.same(
      { { { 30, 1 }, { 40, 1 }, { 50, 1 }, { 7999, 1 } } },
      (read(path, { corner = { 0, 0 }, min_inside = 0.75 }))
    )
    support.fails("of 2 stretches, 2 lie off the map", read, path, { corner = { 0, 0 } })
  end)

  it("get the corner at which the map covers most, and it can be passed back", function()
    -- Most fixes are at the eastern end, so a map that is centred on their median would lose the western ones.
    local path = support.file(
      "a.csv",
      "id,time,lat,lon\n"
        .. lines(
          40,
          function(index)
            return ("a,%d,%.4f,%.4f"):format(60 * index, index == 40 and 0 or -33.9, index <= 12 and 151.13 or 151.2)
          end
        )
    )
    local found, all = read(path)
    assert.equal(9, #found)
    assert.same(found, (read(path, { corner = all.corner })))
    local far = support.file(
      "b.csv",
      "time,x,y\n" .. lines(4, function(index) return ("%d,500000,4000000"):format(60 * index) end)
    )
    assert.same({ 496000, 3996000 }, select(2, read(far)).corner)
  end)

  it("are refused with the place of the fault", function()
    for words, contents in pairs {
      ["line 2: expected a value for lon, got POINT(41)"] = "1;0;POINT(41 12)\n1;60;POINT(41)\n",
      ["may have either coordinate first"] = "id,time,place\n1,0,POINT(12 41)\n",
      ["line 1: expected"] = "37.7 -122.4 0x 1211033530\n37.7 -122.4 0 1211033590\n",
      ["tell vehicles apart"] = "car,time,x,y\na,0,1,0\nb,1,900,0\na,2,1,0\nb,3,900,0\n",
      ["leap too far for one vehicle"] = "time,x,y\n0,1,0\n1,900,0\n2,1,0\n3,900,0\n",
      ["line 2, column 2 (time)"] = "1;2014-02-01 00:00:00+01;POINT(41 12)\n"
        .. "1;2014-02-31 00:00:00+01;POINT(41 12)\n",
      ["line 2: expected 4 cells, got 3"] = "37.7 -122.4 0 1211033530\n37.7 -122.4 0\n",
      ["line 2: expected a latitude within"] = "id,time,lat,lon\na,0,-122.4,37.7\n",
      ["line 3: expected a value for lon"] = "id,time,lat,lon\na,0,1,2\na,60,1,\n",
      ["line 3: expected a value for id"] = "id,time,x,y\na,0,1,2\n,60,1,2\n",
      ["expected the columns lat and lon, or x and y"] = "id,time,speed\na,0,3\n",
      ["expected a column named time"] = "id,lat,lon\na,1,2\n",
      ["date_order"] = "id,time,x,y\na,03/04/2024 10:00,1,2\n",
      ["none of its 1 vehicles has 4 samples"] = "id,time,x,y\na,0,1,2\n",
    } do
      support.fails(words, read, support.file("log.txt", contents))
    end
    support.fails("no files named new_", read, support.folder())
    support.fails(
      "corner must be [lat,lon]",
      read,
      support.file("a.csv", "time,lat,lon\n0,1,2\n180,1,2\n"),
      { corner = { 122, 37 } }
    )
  end)
end)
