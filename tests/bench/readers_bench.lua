-- Each reader of users' files at a usual size and at ten times that, each in a process of its own.
local files = require "sojourn.core.files"
local measure = require "tests.bench.measure"
local support = require "tests.support"

local START = 1391212800

--- Runs code with `path`, and prints what that alone took.
local MEASURED = [[
local sojourn, path = require "sojourn", ...
local csv, envs, system = sojourn.csv, sojourn.envs, sojourn.system
system.threads(1)
local started = system.cpu_seconds()
%s
print(system.cpu_seconds() - started, system.peak_bytes() / 2 ^ 20)
]]

local function write(path, header, count, line)
  local file <close> = files.open(path, "ab")
  file:write(header)
  for index = 1, count do
    file:write(line(index), "\n")
  end
  return path
end

local function file_of(header, line)
  return function(count) return write(support.folder() .. "/file", header, count, line) end
end

local function joined(count, cell)
  local cells = {}
  for index = 1, count do
    cells[index] = cell(index)
  end
  return table.concat(cells, ",")
end

--- A hundred taxis drive to and fro, with a fix every 15 seconds.
local function fix(index)
  local time = index // 100 * 15
  return index % 100, os.date("!%Y-%m-%d %H:%M:%S", START + time), 41.89 + 0.02 * math.sin(time / 500)
end

local function folder_of_cabs(count)
  local folder = support.folder()
  for cab = 1, count // 20000 do
    write(("%s/new_%d.txt"):format(folder, cab), "", 20000, function(index) -- the newest first
      return ("%.5f -122.39447 0 %d"):format(37.75 + 0.02 * math.sin(index / 8), START - 60 * index)
    end)
  end
  return folder
end

local function tandem_network(count)
  local header = "class,station,arrival_rate,service_rate,"
    .. joined(count, function(to) return "to_" .. to end)
    .. "\n"
  return file_of(header, function(class)
    local routing = joined(count, function(to) return to == class + 1 and 1 or 0 end)
    return ("%d,%d,%s,2,%s"):format(class, class, class == 1 and 0.5 or 0, routing)
  end)(count)
end

local function system_info(count)
  local header = "t,x,y,data_mb,cycles_g,image_mb,move_coef," .. joined(64, function(n) return "w" .. n end) .. "\n"
  return file_of(header, function(slot)
    return slot .. "," .. joined(70, function(column) return 2 + math.sin(slot * column) end)
  end)(count)
end

local function wide_table(count)
  local header = joined(count, function(column) return "c" .. column end) .. "\n"
  return file_of(header, function(row)
    return joined(count, function(column) return math.sin(row * column) end)
  end)(10)
end

local function free_row() return ("."):rep(100) end

local numbers = file_of(
  "step,name,loss,cost\n",
  function(index) return ("%d,run%d,%.14g,%.6f"):format(index, index % 7, math.sin(index), index / 7) end
)
local TRACE = 'envs.make("loadbalance", { trace = path })'
local TRACES = 'envs.make("migration", { traces = path, slots = 25 })'

local CASES = {
  { "`csv.read`, 4 columns", 100000, "rows", numbers, "csv.read(path)" },
  { "`csv.read_columns`, 4 columns", 100000, "rows", numbers, "csv.read_columns(path)" },
  { "`csv.read`, 10 rows", 2000, "columns", wide_table, "csv.read(path)" },
  { "`csv.rows`, 4 columns", 100000, "rows", numbers, "for _ in csv.rows(path) do end" },
  { "network", 25, "classes", tandem_network, 'require("sojourn.envs.queueing.description").read(path, {})' },
  {
    "job trace",
    100000,
    "jobs",
    file_of("arrival,size\n", function(index) return ("%.4f,%.4f"):format(index / 3, 2 + math.sin(index)) end),
    TRACE,
  },
  {
    "job trace with dates and decimal commas",
    50000,
    "jobs",
    file_of("arrival;size\n", function(index) return os.date("!%d.%m.%Y %T;2,", START + index) .. index % 100 end),
    TRACE,
  },
  {
    "GPS log as CSV",
    50000,
    "fixes",
    file_of("id,time,lat,lon\n", function(index) return ("%d,%s,%.6f,12.487777"):format(fix(index)) end),
    TRACES,
  },
  {
    "Rome",
    50000,
    "fixes",
    file_of("", function(index) return ("%d;%s.739166+01;POINT(%.13f 12.4877775603346)"):format(fix(index)) end),
    TRACES,
  },
  { "San Francisco", 40000, "fixes", folder_of_cabs, TRACES },
  {
    "preprocessed traces",
    50000,
    "samples",
    file_of("", function(index) return ("%d %.1f 1491.7"):format(index % 150, 4000 + 3000 * math.sin(index)) end),
    TRACES,
  },
  { "system info, 64 servers", 100, "slots", system_info, 'envs.make("migration", { system_info = path })' },
  {
    "map",
    1000,
    "cells",
    function(count) return file_of("SG" .. ("."):rep(98) .. "\n", free_row)(count // 100 - 1) end,
    'require("sojourn.envs.gridworld").Map(path)',
  },
}

local function measured(code, path)
  local outcome = support.command { support.file("measured.lua", MEASURED:format(code)), path }
  if outcome.status ~= 0 then error(outcome.stderr) end
  local seconds, mebibytes = outcome.stdout:match("(%S+)\t(%S+)")
  os.remove(path)
  return ("%.3f"):format(seconds), ("%.0f"):format(mebibytes)
end

measure.header("reader", "usual size", "CPU-seconds", "peak MiB", "CPU-seconds at 10×", "peak MiB at 10×")
for _, case in ipairs(CASES) do
  local name, size, unit, make, code = table.unpack(case)
  local seconds, mebibytes = measured(code, make(size))
  measure.row(name, size .. " " .. unit, seconds, mebibytes, measured(code, make(10 * size)))
end
