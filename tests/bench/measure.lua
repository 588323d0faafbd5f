-- Measuring whole processes.
local files = require "sojourn.core.files"
local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"

local measure = {}

local MEASURED = [[
local status, system = require("sojourn.cli").main { [0] = "sojourn", ... }, require "sojourn.system"
io.stderr:write(("\nused %d\n"):format(system.peak_bytes()))
os.exit(status, true) -- which waits for an env's Python
]]

--- Runs `sojourn` with these words and `out=`, in a process of its own.
--- Returns { run, cpu_seconds, wall_seconds, mebibytes }. `executable` is another build to run in place of this one.
function measure.command(words, executable)
  local out, started = support.folder(), sojourn.system.wall_seconds()
  local line = tables.join(
    { executable or "sojourn", support.file("measured.lua", MEASURED) },
    words,
    { "out=" .. out }
  )
  -- The last line of `times` has the user and system time of the process, with all those that it has started.
  local outcome = support.shell(table.concat(tables.map(line, support.quoted), " ") .. " && times", support.root)
  local wall_seconds = sojourn.system.wall_seconds() - started
  if outcome.status ~= 0 then error(table.concat(words, " ") .. " failed: " .. outcome.stderr, 2) end
  local cpu_seconds, bytes = 0, outcome.stderr:match("used (%d+)\n$")
  for minutes, seconds in outcome.stdout:match("[^\n]*\n$"):gmatch("(%d+)m([%d.]+)s") do
    cpu_seconds = cpu_seconds + 60 * minutes + seconds
  end
  return {
    run = sojourn.run.open(out),
    cpu_seconds = cpu_seconds,
    wall_seconds = wall_seconds,
    mebibytes = bytes / 2 ^ 20,
  }
end

--- Where one of the Pythons of peers/README.md would be.
function measure.python(environment)
  return ("%s/%s/bin/python"):format(os.getenv("PEERS") or os.getenv("HOME") .. "/envs", environment)
end

--- A function that runs a script of peers/ and returns what it printed; or nil, if that Python is not installed.
--- The script can import this checkout's package.
function measure.peer(environment)
  local python = measure.python(environment)
  if not files.kind(python) then return nil end
  return function(words)
    local line = ("PYTHONPATH=../../../python %s -B %s"):format(support.quoted(python), words)
    local outcome = support.shell(line, support.root .. "/tests/bench/peers")
    return outcome.status == 0 and outcome.stdout or error(outcome.stderr)
  end
end

--- The median of some figures, with their range.
function measure.spread(values, format)
  local low, high = math.min(table.unpack(values)), math.max(table.unpack(values))
  return ("%s (%s to %s)"):format(format, format, format):format(measure.median(values), low, high)
end

function measure.median(values) return sojourn.stats.quantile(values, 0.5) end

--- Prints a row of a Markdown table.
function measure.row(...) print("| " .. table.concat({ ... }, " | ") .. " |") end

function measure.header(...)
  measure.row(...)
  print(("|---"):rep(select("#", ...)) .. "|")
end

return measure
