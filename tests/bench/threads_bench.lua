-- Whole runs by the clock, on one thread and on two. About eight minutes, on a quiet machine.
local files = require "sojourn.core.files"
local measure = require "tests.bench.measure"
local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"

local ROUNDS = tonumber(os.getenv("ROUNDS")) or 5

local WORK = {
  { "ppo", "iterations=300" },
  { "ppo", "env=examples/lost_sales.lua", "exact=false" },
  { "ppo", "env=examples/skills_centre.lua", "iterations=30", "eval.episodes=250" },
  { "auto", "env=examples/lost_sales.lua", "exact=false", "effort=quick" },
}

--- Amdahl's law, with the serial share that two threads have shown.
local function predicted(serial, cores) return ("%.1f"):format(1 / (serial + (1 - serial) / cores)) end

--- The seconds that two separate runs take side by side, which shows what the machine's second core is worth.
local function seconds_of_a_pair(words)
  local line, started = ("sojourn run %s threads=1"):format(table.concat(words, " ")), sojourn.system.wall_seconds()
  local both = ("%s out=%s & %s out=%s && wait $!"):format(line, support.folder(), line, support.folder())
  assert(support.shell(both, support.root).status == 0)
  return sojourn.system.wall_seconds() - started
end

measure.header(
  "`sojourn run`",
  "seconds on one thread",
  "speed-up on two (range)",
  "two separate runs",
  "serial share",
  "8 cores",
  "16 cores"
)
for _, words in ipairs(WORK) do
  local seconds, speedups, ceilings = {}, {}, {}
  for round = 1, ROUNDS do
    local one, two = table.unpack(
      tables.map(
        { 1, 2 },
        function(threads) return measure.command(tables.join({ "run" }, words, { "threads=" .. threads })) end
      )
    )
    local function digest(used)
      return files.digest(used.run:checkpoint("latest")) .. files.digest(used.run:file "results.csv")
    end
    assert(digest(one) == digest(two), "the bits depend on the threads")
    seconds[round], speedups[round] = one.wall_seconds, one.wall_seconds / two.wall_seconds
    ceilings[round] = 2 * one.wall_seconds / seconds_of_a_pair(words)
  end
  local serial = math.min(1, 2 / measure.median(speedups) - 1)
  measure.row(
    "`" .. table.concat(words, " ") .. "`",
    ("%.1f"):format(measure.median(seconds)),
    measure.spread(speedups, "%.2f"),
    ("%.2f"):format(measure.median(ceilings)),
    ("%.0f%%"):format(100 * serial),
    predicted(serial, 8),
    predicted(serial, 16)
  )
end
