--- Taking up the saved weights of a run, for a command that writes a folder of its own.
local Experiment = require "sojourn.experiment.base"
local Instance = require "sojourn.experiment.instance"
local attempt = require "sojourn.core.attempt"
local checkpoints = require "sojourn.folder.checkpoints"
local class = require "sojourn.core.class"
local fail = require "sojourn.core.fail"
local files = require "sojourn.core.files"
local folders = require "sojourn.folder.run"
local guards = require "sojourn.folder.guards"
local limits = require "sojourn.stats.limits"
local options = require "sojourn.core.options"
local rl = require "sojourn.rl"
local scripts = require "sojourn.core.scripts"
local settings = require "sojourn.experiment.settings"
local tables = require "sojourn.core.tables"

local saved = {}

--- Opens a run for a command that writes a folder of its own.
---@return run.Run source
---@return table given the rest of the options
---@return table controls
---@return string checkpoint its path; empty for a run of `solve` that is to be solved again
function saved.open(path, given, command, solves_again)
  local source = folders.open(path)
  given = settings.flatten(given)
  local controls, sources =
    options.take(given, settings.CONTROLS, command), options.take(given, settings.SOURCES, command)
  if sources.config or sources.weights then fail("%s takes no config or weights: it has the run's", command) end
  guards.check_free(controls.out)
  if solves_again and source.config.command == "solve" then return source, given, controls, "" end
  return source, given, controls, source:checkpoint(sources.checkpoint)
end

--- What scores a run whose script is gone: the common options, and its env.
---@param source run.Run
---@return run.Experiment definition
---@return table options
local function stand_in(source)
  local config = source.config
  if not config.env then
    fail("%s is gone, and %s has no env to be scored on without it", config.script, source.path)
  end
  local definition = class.define("experiment without its script", Experiment)
  definition.declaration = {
    name = config.experiment,
    metric = config.metric,
    schema = options.declare({ env = config.env.name }, "eval"),
    presets = {},
    recipes = {},
  }
  scripts.refuse_stored({ config.env, config.options }, source.path)
  local kept = {}
  for _, option in ipairs(settings.schema(definition.declaration)) do
    kept[option.name] = config.options[option.name]
  end
  for _, option in ipairs(settings.env_schema(config.env.name)) do
    kept["eval." .. option.name] = config.options["eval." .. option.name]
  end
  for key, value in pairs(config.options) do
    if limits.read_key(key) then kept[key] = value end
  end
  return definition, tables.merge(kept, { env = config.env.name })
end

--- Fails unless the policy can act in the env.
---@param policy rl.Policy
---@param env envs.Env
local function check_fit(policy, env)
  local collected, problem = attempt(function() rl.Collector(env, policy):collect(1) end)
  if not collected then fail("the saved policy does not fit this %s: %s", env.name, problem) end
end

--- What a verdict on a run's weights must admit: files that are no longer as it knew them, and training cut short.
---@param source run.Run
---@param checkpoint string
---@return string[]
local function caveats_of(source, checkpoint)
  local config, caveats = source.config, {}
  for _, path in ipairs(tables.sorted_keys(config.digests or {})) do
    local _, how = guards.changed_input { [path] = config.digests[path] }
    caveats[#caveats + 1] = how and ("Warning: %s %s since the policy was trained."):format(path, how)
  end
  local iteration, planned = checkpoints.progress(checkpoint).iteration, config.options.iterations
  if config.command == "run" and not source:results()[1] and iteration < planned then
    caveats[#caveats + 1] = ("Warning: the run has not finished, and these are %s of iteration %d of %d."):format(
      iteration == 0 and "the untrained weights" or "the weights",
      iteration,
      planned
    )
  end
  return caveats
end

--- An instance that can score a run's saved weights under some changes, and has no folder yet.
---@param source run.Run
---@param changes table options for scoring, with or without `eval.` before them
---@param controls table
---@param checkpoint string empty if there are no weights
---@param command string
---@param use fun(instance: experiment.Instance, policy: rl.Policy|rl.Rule|nil): any
---@return any # what `use` returns
function saved.with_weights(source, changes, controls, checkpoint, command, use)
  local config, scoring = source.config, {}
  if changes.env and config.env then
    config.env.name, config.options.env = changes.env, changes.env
  end
  local definition, stored
  if config.script and not files.kind(config.script) then
    definition, stored = stand_in(source)
  else
    definition, stored = Instance.definition_of(source), Instance.options_of(source)
  end
  for key, value in pairs(changes) do
    if key ~= "env" or not config.env then scoring["eval." .. key:gsub("^eval%.", ""):gsub("^env%.", "")] = value end
  end
  if scoring["eval.checkpoint"] then checkpoint = source:checkpoint(scoring["eval.checkpoint"]) end

  local instance <close> = Instance(definition, tables.merge(stored, scoring), controls, command, config.ranks)
  if checkpoint == "" then
    instance:describe()
    return use(instance, nil)
  end
  local policy = checkpoints.policy(checkpoint)
  if policy then
    instance.experiment.env = config.env and source:make_env { copies = 1 }
  else
    instance:set_up()
    instance:restore(checkpoint)
  end
  instance:describe()
  if not instance.run.config.metric then
    fail("%s has no env and no metric, so there is nothing to score", source.path)
  end
  if policy and config.env then
    check_fit(
      instance:policy_to_score(policy) --[[@as rl.Policy]],
      instance.experiment:make_env { purpose = "test", copies = 1 }
    )
  end
  instance.run.config.weights, instance.caveats = files.absolute(checkpoint), caveats_of(source, checkpoint)
  local scored, greedy = instance:policy_to_score(policy), source:scored_greedily()
  -- An experiment may have chosen for itself how its policy acts, which the checkpoint's description does not say.
  if scored and greedy and instance.experiment.options["eval.greedy"] == nil then scored.greedy = true end
  return use(instance, scored)
end

return saved
