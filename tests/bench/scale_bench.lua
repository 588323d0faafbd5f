-- Each experiment at its usual size and at ten times that: CPU time and peak memory of the whole command.
local TINY = require "tests.support.tiny"
local csv = require "sojourn.csv"
local files = require "sojourn.core.files"
local json = require "sojourn.core.json"
local measure = require "tests.bench.measure"
local support = require "tests.support"
local tables = require "sojourn.core.tables"

local function measured(experiment, options)
  local words = { "run", experiment, "threads=1", "quiet=true" }
  for key, value in pairs(options) do
    words[#words + 1] = key .. "=" .. json.encode(value):gsub('"', "")
  end
  return measure.command(words)
end

--- A line that visits each of its stations twice, at a load of 0.6.
local function reentrant_line(classes)
  local rows = {}
  for class = 1, classes do
    rows[class] = { class = class, station = (class - 1) % (classes // 2) + 1, service_rate = 1 }
    rows[class]["to_" .. class + 1] = class < classes and 1 or nil
  end
  rows[1].arrival_rate = 0.3
  return { network = support.file("line.csv", csv.encode(rows)), baselines = { "lbfs" } }
end

--- Servers that share a load of about 0.6.
local function servers(count)
  local rates = {}
  for server = 1, count do
    rates[server] = (0.15 + 0.1 * ((server - 1) % 10)) * 10 / count
  end
  return { service_rates = rates }
end

local function open_room(cells)
  local width = math.floor(math.sqrt(cells) + 0.5)
  local wall, row = ("X"):rep(width + 2) .. "\n", "X" .. ("."):rep(width) .. "X\n"
  local map = wall .. row:rep(width - 1) .. row:gsub("%.", "S", 1) .. wall
  return { map = support.file("room.txt", map), goal_locations = { { 2, 2 } } }
end

local function grid(cells)
  local side = math.floor(math.sqrt(cells) + 0.5)
  return { cols = side, rows = side }
end

local BRIEF = { iterations = 4, validation_episodes = 8, ["eval.episodes"] = 32 }
local SHORT_RUNS = { max_time = 2000, warmup = 100, ["eval.episodes"] = 8 }
local SMALL_REPLAY = { replay_capacity = 10000, updates = 8 }

--- The experiment, what grows, its usual size, the options for a size unless it is one itself, and further options.
local SIZES = {
  { "ppo", "copies", 64 },
  { "dqn", "copies", 16 },
  { "queueing", "copies", 64, nil, tables.merge(SHORT_RUNS, { cap = 20 }) },
  { "queueing", "classes", 6, reentrant_line, tables.merge(SHORT_RUNS, { iterations = 1 }) },
  { "loadbalance", "workers", 16 },
  { "loadbalance", "servers", 10, servers },
  { "spectrum", "copies", 32 },
  { "spectrum", "users", 3 },
  { "migration", "copies", 64 },
  { "migration", "cells", 64, grid },
  { "options", "cells", 100, open_room, { iterations = 1 } },
}

local function pair(format, usual, large) return (format .. " to " .. format):format(usual, large) end

measure.header("experiment", "grows", "CPU-seconds", "peak MiB")
for _, case in ipairs(SIZES) do
  local experiment, what, size, options_for, further = table.unpack(case, 1, 5)
  local function at(count)
    return measured(experiment, tables.merge(BRIEF, further, options_for and options_for(count) or { [what] = count }))
  end
  local usual, large = at(size), at(10 * size)
  measure.row(
    experiment,
    what .. ", " .. pair("%d", size, 10 * size),
    pair("%.2f", usual.cpu_seconds, large.cpu_seconds),
    pair("%.0f", usual.mebibytes, large.mebibytes)
  )
end

print()
measure.header("tiny experiment", "iterations", "CPU-seconds", "peak MiB", "checkpoint, kB")
for _, experiment in ipairs(tables.sorted_keys(TINY)) do
  local function at(iterations)
    local changes = tables.merge({ iterations = iterations }, experiment == "dqn" and SMALL_REPLAY or nil)
    local outcome = measured(experiment, tables.merge(TINY[experiment], BRIEF, changes))
    outcome.kilobytes = #files.read(outcome.run:checkpoint("latest")) / 1000
    return outcome
  end
  local usual, large = at(100), at(1000)
  measure.row(
    experiment,
    pair("%d", 100, 1000),
    pair("%.2f", usual.cpu_seconds, large.cpu_seconds),
    pair("%.0f", usual.mebibytes, large.mebibytes),
    pair("%.0f", usual.kilobytes, large.kilobytes)
  )
end
