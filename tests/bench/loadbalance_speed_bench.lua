-- Steps in a CPU-second, of the simulator and of training.
local measure = require "tests.bench.measure"
local schedules = require "sojourn.envs.loadbalance.schedules"
local sojourn = require "sojourn"

local function row(what, steps, seconds) measure.row(what, ("%.3g"):format(steps / seconds / 1e6)) end

local function timed(what, steps, work)
  local started = sojourn.system.cpu_seconds()
  work()
  row(what, steps, sojourn.system.cpu_seconds() - started)
end

measure.header("work", "million steps in a CPU-second")
for _, preset in ipairs { "example2", "park" } do
  local env = sojourn.envs.make("loadbalance", { preset = preset, copies = 128 })
  local actions, observation, rule = {}, env:reset(), env:baseline("random_weighted")
  for step = 1, 1000 do
    actions[step] = rule:act(observation)
  end
  timed(("`env:step`, 128 copies of `%s`"):format(preset), 128 * 20000, function()
    for step = 1, 20000 do
      env:step(actions[step % 1000 + 1])
    end
  end)
  for _, name in ipairs { "least_work", "jsq" } do
    timed(("whole inputs of `%s`, drawn and played under `%s`"):format(preset, name), 5e6, function()
      for number = 1, 5000 do
        schedules.play(env, schedules.input(env, number), name)
      end
    end)
  end
end

local outcome =
  measure.command { "run", "loadbalance", "threads=1", "eval.episodes=1", "iterations=1000", "validate_every=0" }
local rows = outcome.run:metrics()
row(
  "training on `park`: the whole process, with no validation and one test input",
  rows[#rows].total_steps,
  outcome.cpu_seconds
)
