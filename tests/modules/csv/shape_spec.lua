-- Telling a reader how its file is laid out, and what it tells the user in return.
local files = require "sojourn.core.files"
local formats = require "sojourn.envs.migration.formats"
local remarks = require "sojourn.core.remarks"
local schedules = require "sojourn.envs.loadbalance.schedules"
local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"
local traces = require "sojourn.envs.migration.traces"
local csv, envs = sojourn.csv, sojourn.envs

--- A reader of some text, which also returns what was remarked.
local function reader(read)
  return function(contents, options)
    local heard <close> = remarks.listen()
    local result = read(support.file("file.txt", contents), options or {})
    return result, table.concat(heard, "\n")
  end
end

local function says(words, remarked) assert(remarked:find(words, 1, true), remarked) end

local function lines(count, line)
  return table.concat(tables.map(sojourn.tensor.range(0, count - 1):totable(), line), "\n") .. "\n"
end

local rows = reader(csv.read)

local jobs = reader(function(path, options)
  local input =
    schedules.whole_part(envs.make("loadbalance", tables.merge(options, { trace = path, trace_part = "whole" })))
  return { input.arrival:totable(), input.size:totable() }
end)

local classes = reader(function(path, options)
  local env = envs.make("queueing", tables.merge(options, { network = path }))
  return env.model.network.classes
end)

local fixes = reader(function(path, options)
  return tables.map(formats.read(path, options), function(vehicle) return vehicle.fixes:totable() end)
end)

local function paths_in(path, options)
  local settings = tables.merge(envs.make("migration").options, { traces = path, slots = 3, min_path = 0 }, options)
  return tables.map(traces.read(settings).paths, function(trace) return trace:totable() end)
end
local paths = reader(paths_in)

local EIGHT = 1578297600 -- 2020-01-06 08:00:00

describe("column_map", function()
  local EXPECTED = { { 1, 4 }, { 10, 20 } }

  it("takes names or positions, as a table or as the command line's list", function()
    for _, map in ipairs {
      { arrival = "Submitted at", size = "bytes" },
      { arrival = 3, size = 1 },
      { "arrival=submitted_at", "Size = 1" },
    } do
      local found, remarked = jobs("bytes,size,Submitted at\n10,7,1\n20,7,4\n", { column_map = map })
      assert.same(EXPECTED, found)
      says('Passed over the column "size" of', remarked)
    end
  end)

  it("reads a file with no header, whatever its delimiter", function()
    for _, mark in ipairs { ",", ";", "\t", " ", "   " } do
      local contents = ("a,1,10\nb,4,20\n"):gsub(",", mark)
      local found, remarked = jobs(contents, { header = false, column_map = { arrival = 2, size = 3 } })
      assert.same(EXPECTED, found)
      says("Passed over the column 1 of", remarked)
      assert.same(EXPECTED, (jobs(contents, { header = { "user", "arrival", "size" } })))
    end
  end)

  it("never takes a first row for a header, nor the reverse, unasked", function()
    local map = { arrival = 1, size = 2 }
    support.fails("say header=false if it is a row", jobs, "1,10\n4,20\n", { column_map = map })
    assert.same(EXPECTED, (jobs("0,1\n1,10\n4,20\n", { column_map = map, header = true })))
    support.fails("with header=false, say which column is which", jobs, "1,10\n4,20\n", { header = false })
  end)

  it("joins two columns, and leaves one out", function()
    local contents = "day,clock,gap,size\n2020-01-06,08:00:00,0,1\n2020-01-07,09:00:00,90000,2\n"
    local map = { arrival = "day+clock", gap = "none" }
    assert.same({ { EIGHT, EIGHT + 90000 }, { 1, 2 } }, (jobs(contents, { column_map = map })))
    support.fails("join them with column_map=[arrival=1+2]", jobs, contents, { column_map = { arrival = "clock" } })
  end)

  it("serves csv.read, a network and system info too", function()
    assert.same({ { cost = 1, b = 2 } }, (rows("a,b\n1,2\n", { column_map = { cost = "a" } })))
    local map = { class = "job", station = "desk", arrival_rate = "lambda", service_rate = "mu", to_a = "again" }
    local found = classes("job,desk,lambda,mu,again\na,s,1,4,0.5\n", { column_map = map })
    assert.same({ { name = "a", arrival_rate = 1, holding_cost = 1, routing = { 0.5 } } }, found)
    local path = support.file("a.csv", "n,x,y,data_mb,cycles_g,image_mb,move_coef,busy\n1,2,3,4,5,6,7,8\n")
    local env = envs.make("migration", { cols = 1, rows = 1, system_info = path, column_map = { "t=n", "w1=busy" } })
    assert.same({ { 2, 3, 4, 5, 6, 7, 8 } }, env.model.replay.record:totable())
  end)

  it("is refused where it does not fit", function()
    for map, words in pairs {
      [{ sizes = "b" }] = "did you mean size?",
      [{ size = "c" }] = 'column_map names "c", and the file has ["arrival", "b"]',
      [{ size = 3 }] = "has position 3, and the file has columns 1 to 2",
      [{ size = "none" }] = "cannot leave out size",
      [{ "size" }] = "as in [arrival=submitted,size=4]",
      [{ "size=1", "size=2" }] = "has size twice",
    } do
      support.fails(words, jobs, "arrival,b\n1,2\n", { column_map = map })
    end
    support.fails("say which it is with column_map=[size=", jobs, "arrival,b\n1,2\n")
    for _, name in ipairs { "queueing", "loadbalance", "migration" } do
      support.fails("names no such file", envs.make, name, { column_map = { size = 1 } })
    end
  end)

  it("is kept by a run, which resumes with it", function()
    local path = support.file("network.csv", "a s 1 4\nb s 1 3\n")
    local folder, map = files.split(path), "column_map=[class=1,station=2,arrival_rate=3,service_rate=4]"
    local words = { "run", "ppo", "env=queueing", "env.network=" .. path, "env.header=false", "env." .. map }
    local small = { "iterations=1", "rollout_steps=8", "eval.episodes=2", "env.max_steps=20", "threads=1" }
    for _, command in ipairs { tables.join(words, small), { "resume", "iterations=2" } } do
      local outcome = support.command(command, folder)
      assert.equal(0, outcome.status, outcome.stderr)
    end
  end)
end)

describe("lines that are no rows", function()
  it("are passed over where the options say so, and the others keep their numbers", function()
    local contents = 'a,b,"c\n% x\ngap,size\n1,2\n  % "y\n3,4\n'
    assert.same({ { 1, 4 }, { 2, 4 } }, (jobs(contents, { skip_lines = 1, comment = "%" })))
    support.fails("line 7, column 2", jobs, contents .. "1,x\n", { skip_lines = 1, comment = "%" })
    support.fails("say comment=#", jobs, "gap,size\n1,2\n# later\n3,4\n")
  end)

  it("may fill more than one piece of the file", function()
    local contents = ("; %s\r\n"):format(("-"):rep(100)):rep(6000) .. "a;b\n1;2\n"
    for _, options in ipairs { { comment = ";" }, { skip_lines = 6000 } } do
      local found, _, numbers = csv.read(support.file("a.csv", contents), options)
      assert.same({ { { a = 1, b = 2 } }, { 6002 } }, { found, numbers })
    end
  end)

  it("include the JSON at the top of a Stable-Baselines3 log", function()
    local found = rows '#{"t_start": 1000.5, "env_id": "Toy-v0"}\nr,l,t\n10.0,10,0.5\n30.0,30,1.25\n'
    assert.same({ { r = 10, l = 10, t = 0.5 }, { r = 30, l = 30, t = 1.25 } }, found)
    assert.same(found, (rows '#{"t_start": 1000.5, "env_id": "Toy-v0"}\nr;l;t\n10,0;10;0,5\n30,0;30;1,25\n'))
  end)

  it("include bad rows, on request and with a note, but not those in doubt", function()
    local options = { skip_bad_rows = true }
    local found, remarked = jobs("arrival,size\n1,2\n2,?\n,1\n3,4\n5\n", options)
    assert.same({ { 1, 3 }, { 2, 4 } }, found)
    says("Passed over 3 rows", remarked)
    says("the first is at line 3, column 2 (size)", remarked)
    support.fails("say which with decimal", jobs, "arrival;size\n1;1,234\n", options)
    support.fails("would lose the gaps", jobs, "gap,size\n1,2\n2,?\n1,1\n", options)
    assert.same({ { { 60, 2, 1 } } }, (fixes("time,lat,lon\n0,,\n60,1,2\n120,1,\n", options)))
  end)
end)

describe("a named format", function()
  local function swf_job(number, submitted, run_time)
    return ("%d %5d -1 %5d 1 -1 -1 -1 99 -1 1 -1 -1 -1 0 -1 -1 -1\n"):format(number, submitted, run_time)
  end
  local SWF = '; Note: "made up", all of it\n' .. swf_job(1, 0, 10) .. swf_job(2, 5, 10) .. swf_job(3, 9, -1)
  SWF = SWF .. swf_job(4, 40, 4)

  it("is SWF, whose jobs that never ran are dropped", function()
    local found, remarked = jobs(SWF)
    assert.same({ { 0, 5, 40 }, { 10, 10, 4 } }, found)
    says("was taken for file_format=swf", remarked)
    says('"processors"', remarked)
    says("Passed over 1 row of", remarked)
    assert.same({ 99, 99, 99, 99 }, jobs(SWF, { column_map = { size = "requested_time" } })[2])
    assert.same(found, (jobs(SWF:match("\n(.*)"):gsub(" +", ","), { file_format = "swf" })))
    assert.equal(5, rows(SWF)[2].arrival)
  end)

  local function geolife(minute)
    return ("50.0,%.3f,0,100,43836.3,2020-01-06,08:%02d:00\r"):format(10 + minute / 500, minute)
  end
  local GEOLIFE = "Track\r\nWGS 84\r\nfeet\r\nReserved\r\n0,2,255,t,0,0,2,1\r\n0\r\n" .. lines(31, geolife)
  local TDRIVE = lines(
    31,
    function(minute) return ("7,2020-01-06 08:%02d:00,%.3f,50.0"):format(minute, 10 + minute / 500) end
  )

  it("is GeoLife or T-Drive, as a file or a folder of them", function()
    for name, contents in pairs { ["a.plt"] = GEOLIFE, ["7.txt"] = TDRIVE } do
      local vehicles = fixes(contents)
      assert.same({ 1, { EIGHT + 60, 10.002, 50 } }, { #vehicles, vehicles[1][2] })
      assert.equal(3, #paths(contents))
      local folder = files.split(support.file(name, contents))
      files.write(folder .. "/1" .. name, contents)
      local heard <close> = remarks.listen()
      assert.equal(6, #paths_in(folder))
      says(folder .. " was taken for", heard[1])
    end
    for _, resaved in ipairs { TDRIVE:gsub(",", ";"):gsub("%.", ","), (TDRIVE:gsub("[^,\n]+", ' "%0"')) } do
      assert.same(fixes(TDRIVE), (fixes(resaved)))
    end
    assert.same({ EIGHT, 50, 10 }, fixes(TDRIVE, { header = { "id", "time", "lat", "lon" } })[1][1])
  end)

  it("is found in GeoLife's folders within folders", function()
    local folder = support.folder()
    for _, user in ipairs { "/Data/000", "/Data/001" } do
      files.make_folder(folder .. user .. "/Trajectory")
      files.write(folder .. user .. "/Trajectory/a.plt", GEOLIFE)
      files.write(folder .. user .. "/labels.txt", "Start Time\tEnd Time\tTransportation Mode\n")
    end
    local heard <close> = remarks.listen()
    assert.same(
      { 6, 6, 3 },
      tables.map({ "", "/Data", "/Data/000" }, function(part) return #paths_in(folder .. part) end)
    )
    says("Data/001/labels.txt", heard[1])
  end)
end)

describe("a job trace", function()
  it("may have units in its header, and times of day", function()
    local found, remarked = jobs "arrival (s),size [MB]\n09:00:01,5\n1:00:02.5 PM,6\n"
    assert.same({ { 32401, 46802.5 }, { 5, 6 } }, found)
    says('No unit is converted in the columns "size [MB]", "arrival (s)"', remarked)
    assert.same({ { 1 }, { 3 } }, (jobs "arrival,size (MB),size\n1,2,3\n"))
    support.fails("line 3, column 1 (arrival)", jobs, "arrival,size\n09:00,1\n2020-01-06 10:00,1\n")
  end)

  it("may be as NumPy saves it", function()
    assert.same({ { 0, 5 }, { 2, 1 } }, (jobs "# arrival size\n0.0e+00 2.0e+00\n5.0e+00 1.0e+00\n"))
    assert.same({ { 0 }, { 2 } }, (jobs "# arrival size\n1 0 2\n"))
  end)

  it("gives the times in system that one server at rate 1 must", function()
    local swf = "1 0 -1 10%s\n2 5 -1 10%s\n3 40 -1 4%s\n"
    for _, case in ipairs {
      { "arrival,size\n0,5\n", 5 },
      { swf:gsub("%%s", (" -1"):rep(14)), (10 + 15 + 4) / 3 },
      { "arrival,size\n0,1\n1,1\n2,1\n3,1\n100,50\n101,50\n", 1, "max_steps=4" },
    } do
      local words = { "baselines", "loadbalance", "service_rates=[1]", "baselines=[jsq]", "out=run", case[3] }
      local outcome = support.command(tables.join(words, { "trace=" .. support.file("jobs.txt", case[1]) }))
      local found = tables.filter(
        sojourn.run.open(outcome.folder .. "/run"):results(),
        function(row) return row.metric == "time_in_system" end
      )
      support.near(case[2], found[1].value, 1e-9)
    end
  end)

  it("repeats its remarks when it comes from the cache", function()
    local path = support.file("jobs.csv", "arrival,size,priority\n0,5,1\n")
    for _ = 1, 2 do
      local heard <close> = remarks.listen()
      envs.make("loadbalance", { trace = path })
      assert.same({ ('Passed over the column "priority" of %s.'):format(path) }, { table.unpack(heard) })
    end
  end)
end)

describe("a network", function()
  local HEADER = "class,station,arrival_rate,service_rate"

  it("names the columns that it passes over, and the classes that get no job", function()
    local _, remarked = classes(HEADER .. ",number_of_servers\ncall,desk,0.5,1,3\n")
    says('"number_of_servers"', remarked)
    says("each station has one server", remarked)
    _, remarked = classes(HEADER .. ",next,to_c\na,s,0.25,2,b,\nb,s,0,1,,1\nc,s,,1,,\n")
    says('"next"', remarked)
    says("no job ever reaches class b, c,", remarked)
    assert.equal("", select(2, classes(HEADER .. ",to_b\na,s,0.25,2,1\nb,s,0,1,\n")))
  end)

  it("takes only an empty cell for a default", function()
    for _, row in ipairs { "n/a,1,1,0", "1,2,NULL,0", "1,2,1,NA" } do
      support.fails("line 3, column", classes, HEADER .. ",holding_cost,to_a\na,s,1,9,,\nb,s," .. row)
    end
  end)
end)

describe("a GPS log", function()
  local function log(header, row)
    return header .. "\n" .. lines(31, function(minute) return row(60 * minute, minute) end)
  end

  it("with two people in a column of any name is not one driver's", function()
    for _, row in ipairs {
      function(time) return ("%d,50,10,a\n%d,50,10.003,b"):format(time, time + 30) end,
      function(time, minute)
        return ("%d,50,%f,1\n%d,50.01,%f,2"):format(time, 10 + minute / 500, time + 30, 10 + minute / 500)
      end,
      function(time, minute) return minute % 10 == 5 and time .. ",50,10.04,b" or time .. ",50,10,a" end,
    } do
      local contents = log("time,lat,lon,who", row)
      support.fails('its column "who" seems to tell vehicles apart', paths, contents)
      assert.equal(2, #fixes(contents, { column_map = { id = "who" } }))
      assert.equal(1, #fixes(contents, { column_map = { id = "none" } }))
    end
  end)

  it("of one driver may have columns that vary", function()
    local function row(time, minute)
      return ("%d,50,%f,%d,%d,%d"):format(time, 10 + minute / 500, minute, minute % 2, minute // 4)
    end
    local found, remarked = paths(log("time,lat,lon,row,mode,leg", row))
    assert.equal(3, #found)
    says('"row", "mode", "leg"', remarked)
  end)

  it("with two columns that may be the id names both", function()
    local contents = log(
      "id,user_id,time,lat,lon",
      function(time, minute) return ("%d,a,%d,50,10"):format(minute, time) end
    )
    support.fails("columns 1 (id) and 2 (user_id)", paths, contents)
    assert.equal(1, #fixes(contents, { column_map = { id = "user_id" } }))
  end)

  it("loses its fixes at 0,0, and points out other leaps", function()
    local function with(lost, header, place)
      return log(header, function(time, minute) return time .. "," .. (minute % 6 == 3 and lost or place) end)
    end
    for header, place in pairs { ["time,lat,lon"] = "50,10", ["time,x,y"] = "500000,4000000" } do
      local found, remarked = paths(with("0,0", header, place))
      assert.same(paths(with(place, header, place)), found)
      says("5 in all, as a receiver", remarked)
      support.fails("Dropped the fixes at 0,0", paths, with("0,0", header, place), { min_path = 1 })
    end
    says("may be lost ones", select(2, paths(with("0,0", "time,x,y", "3000,3000"))))
    says(
      "too fast",
      select(2, paths("id," .. with("51,10", "time,lat,lon", "50,10"):gsub("\n(%d)", "\na,%1"), { min_inside = 0 }))
    )
  end)

  it("does not take degrees for metres", function()
    local contents = log("time,x,y", function(time, minute) return ("%d,%f,50"):format(time, 10 + minute / 500) end)
    support.fails("x and y look like degrees", paths, contents)
    support.near(
      143.4,
      (function(trace) return trace[2][1] - trace[1][1] end)(
        paths(contents, { column_map = { lon = "x", lat = "y" } })[1]
      ),
      1e-3
    )
    assert.same({ 10.002, 50 }, paths(contents, { column_map = { x = "x", y = "y" } })[1][2])
    support.fails("look like degrees", paths, "a 50.001 10.002\na 50.002 10.003\n")
  end)

  it("names x and y when it reads lat and lon", function()
    says('"x", "y"', select(2, fixes "time,lat,lon,x,y\n0,1,2,3,4\n"))
    assert.same({ { { 0, 3, 4 } } }, (fixes("time,lat,lon,e,n\n0,1,2,3,4\n", { column_map = { x = "e", y = "n" } })))
  end)
end)

describe("a map", function()
  local map = reader(require "sojourn.envs.gridworld.reading")

  it(
    "may be MovingAI's, whose S and G are terrain",
    function()
      assert.same(
        { "XXXXX", "XXXXX", "X...X", "XXXXX" },
        (map "type octile\nheight 4\nwidth 5\nmap\n@@@@@\n@OTW@\n@.SG@\n@@@@@\n")
      )
    end
  )

  it(
    "does not take rows of foreign marks for a title",
    function() support.fails("file.txt:1: row 1, column 1", map, "#####\n#####\n#...#\n#####\n") end
  )

  it("points out rows beyond its stated size", function() says("from line 3 on", select(2, map "1,3\n...\n.X.\n")) end)
end)
