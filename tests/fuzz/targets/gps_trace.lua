-- Mobility in each of its formats.
local envs = require "sojourn.envs"
local formats = require "sojourn.envs.migration.formats"
local fuzz = require "tests.fuzz"
local tables = require "sojourn.core.tables"

local SMALL = { cols = 2, rows = 2, slots = 2, stride = 1, min_path = 0, training_traces = { 1, 1 } }

local function minutes(header, line)
  return header .. table.concat(tables.map({ 0, 1, 2, 3, 4, 5 }, function(minute) return (line:gsub("#", minute)) end))
end

return {
  seeds = {
    minutes("", "[#00]\n1 10#0 2000.5\n2 300 40#\n3 5 5#\n"),
    minutes("", "7;2014-02-01 00:0#:00.73+01;POINT(41.88# 12.48#)\n"),
    minutes("", "37.75# -122.39# 0 1213084#00\n"),
    minutes("id,time,lat,lon\n", "a,2024-01-01T00:0#:00Z,41.88#,12.48#\n"),
    minutes("timestamp;x;y\n", "1700000#00000;10#0,5;20#0\n"),
  },
  run = function(bytes)
    local path = fuzz.file("log.txt", bytes)
    formats.read(path, {}) -- which refuses most inputs sooner than an env would
    fuzz.play(envs.make("migration", tables.merge(SMALL, { traces = path })))
  end,
}
