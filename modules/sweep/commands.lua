--- Sweeps: a plan (plan.lua), jobs done anywhere (job.lua, dispatch.lua), and what they found (summary.lua).
local Progress = require("sojourn.scoring.progress").Progress
local Instance = require "sojourn.experiment.instance"
local Sweep = require "sojourn.sweep.summary"
local dispatch = require "sojourn.sweep.dispatch"
local fail = require "sojourn.core.fail"
local files = require "sojourn.core.files"
local find_target = require "sojourn.experiment.target"
local folder = require "sojourn.folder.sweep"
local groups = require "sojourn.compare.groups"
local guards = require "sojourn.folder.guards"
local job = require "sojourn.sweep.job"
local options = require "sojourn.core.options"
local plan = require "sojourn.sweep.plan"
local scripts = require "sojourn.core.scripts"
local settings = require "sojourn.experiment.settings"
local sharing = require "sojourn.parallel.shared_training"
local system = require "sojourn.system"
local tables = require "sojourn.core.tables"
local types = require "sojourn.core.types"

---@class sojourn.run
local run = {}

--- The sweep's own options. All others are the experiment's, and one that has the same name as these is `run.KEY`.
---@class run.sweep.options
---@field jobs? Count How many runs go on at a time. By default they are as many as the cores allow; under `mpirun`, one
--- on each rank.
---@field threads? Count The threads of each run. Default: 1.
---@field trials? Count How often the random options are drawn.
---@field search_seed? integer The seed of those draws. Default: 1.
---@field fresh_seeds? Natural On how many new seeds the winner is trained again. By default as many as the sweep has,
--- and at least 3.
---@field metric? string What the runs are ranked by, if not the headline metric.
---@field direction? "lower"|"higher" Which is better, for that metric.
---@field reference? string|table The group that the others are paired with, such as `lr=0.001`.
---@field out? Path The folder to write or to go on in, in place of a numbered one.
---@field quiet? boolean Shows no progress. Default: false.
local SCHEMA = options.annotated(..., "run.sweep.options")

local LEAST_FRESH_SEEDS = 3

--- Does the jobs that have not finished.
---@param tasks sweep.Job[]
---@param controls table
---@param remark? string
local function work(tasks, controls, remark)
  local left = tables.filter(tasks, function(task) return folder.state_of(task) ~= "finished" end)
  local done = #tasks - #left
  local bar <close> = Progress(#tasks, done)
  for _, task in ipairs(left) do
    job.reopen(task)
  end
  local jobs = controls.jobs or sharing.size > 1 and 1 or math.max(1, system.available_cores() // controls.threads)
  dispatch.lead(left, { jobs = jobs, threads = controls.threads }, function(task)
    done = done + 1
    if controls.quiet then return end
    local _, reason = folder.state_of(task)
    if reason then
      bar:close()
      io.stderr:write(("%s: %s\n"):format(task.out, reason))
    end
    bar:update(done, remark)
  end)
end

--- Seeds above all that the sweep has used.
---@param planned sweep.Plan
---@return integer[]
local function fresh_seeds(planned)
  local used, highest, seeds = tables.distinct(tables.pluck(planned.runs, "seed")), 0, {}
  for _, given in ipairs(planned.runs) do
    highest = math.max(highest, given.seed, given["eval.seed"] or 0)
  end
  for index = 1, planned.judging.fresh_seeds or math.max(LEAST_FRESH_SEEDS, #used) do
    seeds[index] = highest + index
  end
  return seeds
end

---@param path string
---@param planned sweep.Plan
---@param controls table
---@return run.Sweep
local function carry_out(path, planned, controls)
  local _ <close> = guards.hold(path)
  local _ <close> = setmetatable({}, {
    __close = function(_, failure)
      if failure == "interrupted" and not controls.quiet then
        io.stderr:write("to go on: sojourn resume ", path, "\n")
      end
    end,
  })
  guards.remove_partials(path)
  planned.winner, planned.fresh_seeds = nil, nil
  folder.write(path, planned)
  files.make_folder(path .. "/logs")
  Instance.accepted = true
  if not controls.quiet then io.stderr:write(("%d runs in %s\n"):format(#planned.runs, path)) end
  work(folder.jobs(path, planned), controls)

  local sweep = Sweep(path)
  local seeds = sweep.winner and sweep.comparison.groups[2] and fresh_seeds(planned) or {}
  if seeds[1] then
    planned.winner, planned.fresh_seeds = sweep.winning_run, seeds
    folder.write(path, planned)
    work(folder.fresh_jobs(path, planned), controls, "the winner, on fresh seeds")
  end
  sweep:report()
  dispatch.dismiss(path)
  return sweep
end

--- What a sweep is to the ranks after the first.
---@return run.Sweep
local function serve()
  Instance.accepted = true
  return Sweep(dispatch.serve())
end

--- Fails if `jobs` looks meant for an experiment that has an option of that name, such as the jobs in an episode.
---@param definition run.Experiment
---@param jobs any as given
local function check_jobs(definition, jobs)
  local declaration = definition.declaration
  local is_plausible = jobs == nil or (tonumber(jobs) or math.huge) <= math.max(16, 2 * system.available_cores())
  if not is_plausible and options.find(settings.schema(declaration, declaration.env), "jobs") then
    fail("sweep: jobs is the number of runs at a time; the option jobs of %s is run.jobs here", declaration.name)
  end
end

--- Trains a run for each combination of the options, compares them, and trains the winner again on fresh seeds. The
--- same call again goes on where it stopped. An option is a list of values, or text as on the command line: `a,b`,
--- `1..10`, `0..1:0.25`, `1e-4..1e-2:x10`, `uniform:0..1`, `log_uniform:1e-4..1e-2` or `choice:a,b`.
---
---     local sweep = sojourn.run.sweep("ppo", { env = "bandit", iterations = 2, seed = "1..3", lr = { 1e-4, 1e-2 } })
---     print(sweep.winner.lr)
---@param experiment string|run.Experiment a shipped name or a Lua file
---@param given? run.sweep.options|table
---@return run.Sweep
function run.sweep(experiment, given)
  if not sharing.leads then return serve() end
  local swept = settings.flatten(given)
  local definition = find_target(experiment, swept)
  check_jobs(definition, swept.jobs)
  local controls, own = options.take(swept, SCHEMA, "sweep"), {}
  for key, value in pairs(swept) do
    own[types.check(key, "string", "sweep: the name of an option"):gsub("^run%.", "")] = value
  end
  local planned = {
    format_version = guards.FORMAT,
    name = definition.declaration.name,
    experiment = plan.locate(definition),
    runs = plan.runs(definition, own, controls),
    judging = {
      metric = controls.metric,
      direction = controls.direction,
      reference = controls.reference,
      fresh_seeds = controls.fresh_seeds,
    },
  }
  groups.check_reference(controls.reference, planned.runs)
  return carry_out(folder.choose(planned, controls.out), planned, controls)
end

--- Opens a sweep's folder to read, even while it runs.
---@param path Path
---@return run.Sweep
function run.open_sweep(path) return Sweep(types.check(path, "Path", "the sweep"):match("^(.-[^/])/*$") or path) end

--- Goes on with a sweep, and tries its failed runs again.
---@param path Path
---@param given? { jobs: integer?, threads: integer?, quiet: boolean? }
---@return run.Sweep
function run.resume_sweep(path, given)
  if not sharing.leads then return serve() end
  local planned, rest = folder.read(types.check(path, "Path", "the sweep")), settings.flatten(given)
  local schema = tables.map({ "jobs", "threads", "quiet" }, function(name) return options.find(SCHEMA, name) end)
  local controls = options.take(rest, schema, "resume")
  options.resolve(schema, rest, "resume")
  scripts.refuse_stored({ planned.experiment, planned.runs }, path)
  return carry_out(folder.choose(planned, path), planned, controls)
end

return run
