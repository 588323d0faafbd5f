-- PPO's workload by the clock, with more threads. Needs a quiet machine.
local files = require "sojourn.core.files"
local measure = require "tests.bench.measure"
local sojourn = require "sojourn"

local ROUNDS = 3
local counts, speedups, bits = { 1, 2, 4 * sojourn.system.available_cores() }, { {}, {}, {} }, nil

for round = 1, ROUNDS do
  local alone
  for index, threads in ipairs(counts) do
    local used = measure.command { "run", "ppo", "iterations=300", "threads=" .. threads }
    local digest = files.digest(used.run:checkpoint("latest"))
    alone, bits = alone or used.wall_seconds, bits or digest
    assert(digest == bits, "the bits depend on the threads")
    speedups[index][round] = alone / used.wall_seconds
  end
end

measure.header("threads", "speed-up by the clock (range)")
for index, threads in ipairs(counts) do
  local seen = speedups[index]
  measure.row(
    threads,
    ("%.2f (%.2f to %.2f)"):format(measure.median(seen), math.min(table.unpack(seen)), math.max(table.unpack(seen)))
  )
end
