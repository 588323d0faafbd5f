-- `ppo` with attention on a set of jobs, and with convolutions on the grid world's picture. About two CPU-minutes.
local measure = require "tests.bench.measure"
local sojourn = require "sojourn"
local support = require "tests.support"

local JOBS = { "network=attention", "env=tests/bench/problems/job_set.lua", "iterations=20" }
local GRID = { "network=conv", "env=gridworld", "env.observation=image", "env.goal_locations=[12,8]", "iterations=8" }

local function train(seed, words)
  return measure.command { "run", "ppo", "threads=1", "seed=" .. seed, table.unpack(words) }
end

local function gap(run)
  local ratio = support.result(run, "learned", "return").value / support.result(run, "wspt", "return").value
  return ("%.2f"):format(100 * (ratio - 1))
end

measure.header("seed", "`attention`: % from `wspt`", "on 20 jobs", "CPU-seconds", "`conv`: steps", "CPU-seconds")
for seed = 1, 3 do
  local jobs, grid = train(seed, JOBS), train(seed, GRID)
  measure.row(
    seed,
    gap(jobs.run),
    gap(sojourn.run.evaluate(jobs.run.path, { ["env.slots"] = 20, quiet = true })),
    ("%.0f"):format(jobs.cpu_seconds),
    ("%.1f"):format(support.result(grid.run, "learned", "length").value),
    ("%.0f"):format(grid.cpu_seconds)
  )
end
