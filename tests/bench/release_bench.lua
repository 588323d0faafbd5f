-- This build beside an earlier one, which EARLIER names. About five minutes, on a quiet machine.
local measure = require "tests.bench.measure"
local tables = require "sojourn.core.tables"

local ROUNDS, EARLIER = tonumber(os.getenv("ROUNDS")) or 5, os.getenv("EARLIER")
if not EARLIER then return print("Set EARLIER to the executable of an earlier release.") end

-- `own` has the options that the first release lacks.
local WORK = {
  { "ppo", "iterations=300", "threads=1" },
  { "ppo", "env=examples/lost_sales.lua", "threads=1", own = { "exact=false" } },
  { "queueing" },
}

measure.header("`sojourn run`", "seconds", "the earlier one's", "speed-up (range)", "peak MiB")
for _, words in ipairs(WORK) do
  local ours, theirs, speedups = {}, {}, {}
  for round = 1, ROUNDS do
    theirs[round] = measure.command(tables.join({ "run" }, words), EARLIER)
    ours[round] = measure.command(tables.join({ "run" }, words, words.own or {}))
    speedups[round] = theirs[round].wall_seconds / ours[round].wall_seconds
  end
  local function median(runs, field) return ("%.1f"):format(measure.median(tables.pluck(runs, field))) end
  measure.row(
    "`" .. table.concat(words, " ") .. "`",
    median(ours, "wall_seconds"),
    median(theirs, "wall_seconds"),
    measure.spread(speedups, "%.2f"),
    median(ours, "mebibytes")
  )
end
