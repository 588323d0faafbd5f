--- The commands that do not train: baselines alone, saved weights, and an experiment's own tasks.
local Experiment = require "sojourn.experiment.base"
local Instance = require "sojourn.experiment.instance"
local attempt = require "sojourn.core.attempt"
local checkpoints = require "sojourn.folder.checkpoints"
local class = require "sojourn.core.class"
local definitions = require "sojourn.experiment.definition"
local explain = require "sojourn.experiment.commands.explain"
local fail = require "sojourn.core.fail"
local files = require "sojourn.core.files"
local find_target = require "sojourn.experiment.target"
local folders = require "sojourn.folder.run"
local guards = require "sojourn.folder.guards"
local limits = require "sojourn.scoring.limits"
local options = require "sojourn.core.options"
local rl = require "sojourn.rl"
local scripts = require "sojourn.core.scripts"
local settings = require "sojourn.experiment.settings"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"
local what_if = require "sojourn.experiment.commands.what_if"

---@class sojourn.run
local run = {}

--- Scores the baselines alone.
---@param experiment string|run.Experiment
---@param given? table
---@return run.Run
function run.baselines(experiment, given)
  given = settings.flatten(given)
  local definition = find_target(experiment, given)
  local name = definition.declaration.name
  local controls, sources = options.take(given, settings.CONTROLS, name), options.take(given, settings.SOURCES, name)
  if sources.weights or sources.checkpoint then fail("baselines takes no weights; `sojourn eval RUN` scores those") end
  guards.check_free(controls.out)
  local instance <close> =
    Instance(definition, Instance.starting_options(definition, given, sources.config), controls, "baselines")
  if not definition.declaration.env then instance:set_up() end -- which alone knows the env that it means
  instance:describe()
  if not instance.run.config.metric then fail("%s has no env and no metric, so there is nothing to score", name) end
  instance:begin("runs", name)
  instance:conclude(nil)
  return instance.run
end

--- Opens a run for a command that writes a folder of its own.
---@return run.Run source
---@return table given the rest of the options
---@return table controls
---@return string checkpoint its path; empty for a run of `solve` that is to be solved again
local function open_source(path, given, command, solves_again)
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
local function with_weights(source, changes, controls, checkpoint, command, use)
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
  return use(instance, instance:policy_to_score(policy))
end

--- Scores saved weights beside the baselines, into a new folder within the run. An option with several values, as a
--- sweep takes them, has it score each combination, with the rules tuned again, and write `what_if.csv`.
---@param path Path
---@param given? table `checkpoint`, and options for scoring, which need no `eval.` before them here
---@return run.Run
function run.evaluate(path, given)
  local source, changes, controls, checkpoint = open_source(path, given, "eval")
  local function with(more, use) return with_weights(source, tables.merge(changes, more), controls, checkpoint, "eval", use) end
  local varied = what_if.varied(source, changes)
  if next(varied) then return what_if.run(source, varied, with) end
  return with({}, function(instance, policy)
    instance:begin(source.path, "eval")
    instance:conclude(policy)
    return instance.run
  end)
end

--- The task that every run has.
---@param path Path
---@param given? table
---@return run.Run
local function run_explain(path, given)
  local source, changes, controls, checkpoint = open_source(path, given, "task", true)
  local schema = options.declare(explain.options, "explain")
  local own = options.take(changes, schema, "explain")
  if changes.greedy == nil and changes["eval.greedy"] == nil and checkpoint ~= "" then
    changes.greedy = source:scored_greedily()
  end
  for key in pairs(changes) do
    if text.suggest(key, { "leaves" }):find("^did you mean") then options.expect(schema, key, "explain") end
  end
  return with_weights(source, changes, controls, checkpoint, "task", function(instance, policy)
    explain.check(instance, own)
    if checkpoint ~= "" and not (policy and policy.act) then fail("explain: %s has no policy", source.path) end
    instance.run.config.task, instance.run.config.task_options = "explain", own
    instance:begin(source.path, "explain")
    explain.run(instance, policy, own)
    return instance.run
  end)
end

--- The tasks of an experiment by name, each with `description`, `schema` and `run`.
---@param experiment string|run.Experiment
---@return table<string, { description: string, schema: options.Option[], run: function }>
function run.tasks(experiment)
  local tasks = {}
  for name, task in pairs(tables.merge({ explain = explain }, definitions.find(experiment).tasks)) do
    task = type(task) == "function" and { run = task } or task
    tasks[name] = {
      description = task.description or "",
      schema = options.declare(task.options or {}, "task " .. name),
      run = task.run,
    }
  end
  return tasks
end

--- Runs one of the experiment's tasks, in the state of a checkpoint. What it writes to `self.run` goes into a new
--- folder within the run.
---@param path Path
---@param name string
---@param given? table `checkpoint`, the task's options, and any of the experiment's
---@return run.Run
function run.task(path, name, given)
  if name == "explain" then
    local config = folders.open(path).config
    local is_gone = config.script and not files.kind(config.script)
    if is_gone or not Instance.definition_of(folders.open(path)).tasks.explain then return run_explain(path, given) end
  end
  local source, changes, controls, checkpoint = open_source(path, given, "task")
  local definition = Instance.definition_of(source)
  local tasks = run.tasks(definition)
  local task = tasks[name or false]
  if not task then
    fail(
      "%s has no task %s; %s",
      source.config.experiment,
      text.show(name),
      text.suggest(name, tables.sorted_keys(tasks))
    )
  end
  local own = options.take(changes, task.schema, name)
  local known = tables.join(task.schema, select(3, settings.resolve(definition, source.config.options)))
  for key in pairs(changes) do
    if not (tostring(key):find("^eval%.") or limits.read_key(key)) then options.expect(known, key, name) end
  end

  local settled = { iterations = source.config.planned_iterations, ["eval.greedy"] = source:scored_greedily() }
  local instance <close> = Instance(
    definition,
    tables.merge(Instance.options_of(source), settled, changes),
    controls,
    "task",
    source.config.ranks
  )
  instance:set_up()
  instance:restore(checkpoint)
  instance:describe()
  local config = instance.run.config
  config.task, config.task_options, config.weights = name, own, files.absolute(checkpoint)
  instance:begin(source.path, (name:gsub("[^%w_.-]", "_")))
  task.run(instance.experiment, own)
  if files.kind(instance.run:file("plots")) or instance.run:results()[1] then instance.run:report() end
  return instance.run
end

return run
