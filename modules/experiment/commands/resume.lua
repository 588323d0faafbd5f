--- Going on with a run.
local Instance = require "sojourn.experiment.instance"
local checkpoints = require "sojourn.folder.checkpoints"
local fail = require "sojourn.core.fail"
local files = require "sojourn.core.files"
local folders = require "sojourn.folder.run"
local guards = require "sojourn.folder.guards"
local inputs = require "sojourn.experiment.inputs"
local iterations = require "sojourn.experiment.iterations"
local numbered = require "sojourn.folder.numbered"
local options = require "sojourn.core.options"
local settings = require "sojourn.experiment.settings"
local sharing = require "sojourn.parallel.shared_training"
local sojourn = require "sojourn"
local tables = require "sojourn.core.tables"

---@class sojourn.run
local run = {}

--- Fails unless the folder holds a training that began on as many ranks as there are now.
---@param folder run.Run
local function check_resumable(folder)
  local stored = folder.config
  if stored.command ~= "run" then
    fail("%s was made by `%s`, and holds no training to resume", folder.path, stored.command)
  end
  if (stored.ranks or 1) ~= sharing.size then
    local how = stored.ranks and ("under `mpirun -n %d`"):format(stored.ranks) or "without mpirun"
    fail("%s goes on only as it began, %s; weights=%s starts a new run from it", folder.path, how, folder.path)
  end
end

--- The options to go on with.
---@param folder run.Run
---@param definition run.Experiment
---@param given table
---@return table
local function wanted_options(folder, definition, given)
  local stored = Instance.options_of(folder)
  local wanted, planned =
    settings.resolve(definition, tables.merge(stored, given)), settings.resolve(definition, stored)
  for _, key in ipairs(tables.sorted_keys(wanted)) do
    local may_change = tables.find({ "iterations", "checkpoint_every", "max_memory", "env.python" }, key)
      or key:find("^eval%.")
    if not may_change and not tables.equal(wanted[key], planned[key]) then
      local format = "resume cannot change %s; start a new run from this one with config=%s weights=%s"
      fail(format, key, folder.path, folder.path)
    end
  end
  return wanted
end

--- What some options hold under the `eval.` keys that were given.
---@param values table
---@param given table
---@return any[]
local function scoring_values(values, given)
  local found = {}
  for key in pairs(given) do
    local scoring = tostring(key):gsub("^eval%.env%.", "eval."):match("^eval%..*")
    found[#found + 1] = scoring and values[scoring]
  end
  return found
end

--- Puts an instance that is set up into the state to go on from.
---@param instance experiment.Instance
---@param folder run.Run
---@param which? "latest"|"best"|integer
---@return table progress
---@return boolean is_latest whether that is the state of the checkpoint `latest`
local function restore(instance, folder, which)
  if which or folder:checkpoints()[1] or files.kind(folder:file("metrics.csv")) then
    local path = folder:checkpoint(which or "latest")
    return instance:restore(path), path == checkpoints.path(folder:file("checkpoints"), "latest")
  end
  local weights = folder.config.weights -- it was stopped before its first checkpoint, which is the state after setup
  if weights then
    inputs.verify(folder, { [weights] = folder.config.weights_digest })
    checkpoints.load_weights(weights, instance.experiment)
  end
  return { iteration = 0, total_steps = 0 }, false
end

--- Goes on from a checkpoint, to the same bits as a run that never stopped. A larger `iterations` lengthens the run,
--- and its schedules then stay at their final values.
---@param path? Path by default the latest run
---@param given? table `iterations`, `checkpoint`, `checkpoint_every`, `threads`, `quiet` and `eval.` options
---@return run.Run
function run.resume(path, given)
  local folder <close> = folders.open(path or numbered.latest())
  local stored = folder.config
  check_resumable(folder)
  given = settings.flatten(given)
  local controls, sources =
    options.take(given, settings.CONTROLS, "resume"), options.take(given, settings.SOURCES, "resume")
  if controls.out or sources.config or sources.weights then
    fail("resume takes no out, config or weights: it goes on in the run's own folder")
  end
  if sharing.leads then folder:hold() end
  local verified = inputs.verify(folder, stored.digests or {}, scoring_values(stored.options, given))

  local definition = Instance.definition_of(folder)
  local wanted = wanted_options(folder, definition, given)
  local instance <close> = Instance(
    definition,
    tables.merge(wanted, { iterations = stored.planned_iterations }),
    controls,
    "run",
    stored.ranks
  )
  instance:set_up()
  instance:describe(verified)
  local digests = instance.run.config.digests
  inputs.refuse_new(folder, digests, scoring_values(wanted, given))
  local progress, is_latest = restore(instance, folder, sources.checkpoint)
  if wanted.iterations < progress.iteration then
    local format = "%s is at iteration %d already, which is past iterations=%d"
    fail(format, folder.path, progress.iteration, wanted.iterations)
  end

  instance.run.path = folder.path
  instance.run.config =
    tables.merge(stored, { options = tables.merge(stored.options, wanted), digests = tables.merge(verified, digests) })
  Instance.accepted = true
  sharing.total(0) -- every rank has read the folder before the leader writes to it
  if sharing.leads then
    guards.remove_partials(folder.path)
    instance.run:save_config()
  end
  if stored.version ~= sojourn.version then
    instance.run:say(
      "Sojourn %s began this run, so %s may not end it with the same bits",
      stored.version,
      sojourn.version
    )
  end
  instance.run:say("going on from iteration %d of %s", progress.iteration, folder.path)
  return iterations.train_and_score(instance, progress, is_latest)
end

return run
