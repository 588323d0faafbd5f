--- The commands that do not train: baselines alone, saved weights, and an experiment's own tasks.
local Experiment = require "sojourn.run.experiment"
local Session = require "sojourn.run.session"
local attempt = require "sojourn.core.attempt"
local checkpoints = require "sojourn.run.checkpoints"
local class = require "sojourn.core.class"
local definitions = require "sojourn.run.definition"
local fail = require "sojourn.core.fail"
local files = require "sojourn.core.files"
local folders = require "sojourn.run.folder"
local guards = require "sojourn.run.guards"
local options = require "sojourn.core.options"
local rl = require "sojourn.rl"
local scripts = require "sojourn.core.scripts"
local settings = require "sojourn.run.settings"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"

---@class sojourn.run
local run = {}

--- Scores the baselines alone.
---@param experiment string|run.Experiment
---@param given? table
---@return run.Run
function run.baselines(experiment, given)
  local definition = definitions.find(experiment)
  local name = definition.declaration.name
  given = settings.flatten(given)
  local controls, sources = settings.take(given, settings.CONTROLS, name), settings.take(given, settings.SOURCES, name)
  if sources.weights or sources.checkpoint then fail("baselines takes no weights; `sojourn eval RUN` scores those") end
  guards.check_free(controls.out)
  local session <close> =
    Session(definition, Session.starting_options(definition, given, sources.config), controls, "baselines")
  if not definition.declaration.env then session:set_up() end -- which alone knows the env that it means
  session:describe()
  if not session.run.config.metric then fail("%s has no env and no metric, so there is nothing to score", name) end
  session:begin("runs", name)
  session:conclude(nil)
  return session.run
end

--- Opens a run for a command that writes a folder of its own.
---@return run.Run source
---@return table given the rest of the options
---@return table controls
---@return string checkpoint its path
local function open_source(path, given, command)
  local source = folders.open(path)
  given = settings.flatten(given)
  local controls, sources =
    settings.take(given, settings.CONTROLS, command), settings.take(given, settings.SOURCES, command)
  if sources.config or sources.weights then fail("%s takes no config or weights: it has the run's", command) end
  guards.check_free(controls.out)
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
  return definition, tables.merge(kept, { env = config.env.name })
end

--- Fails unless the policy can act in the env.
---@param policy rl.Policy
---@param env envs.Env
local function check_fit(policy, env)
  local collected, problem = attempt(function() rl.Collector(env, policy):collect(1) end)
  if not collected then fail("the saved policy does not fit this %s: %s", env.name, problem) end
end

--- Scores saved weights beside the baselines, into a new folder within the run.
---@param path Path
---@param given? table `checkpoint`, and options for scoring, which need no `eval.` before them here
---@return run.Run
function run.evaluate(path, given)
  local source, changes, controls, checkpoint = open_source(path, given, "eval")
  local config, moved_env = source.config, changes.env
  if moved_env and config.env then
    config.env.name, config.options.env, changes.env = moved_env, moved_env, nil
  end
  local definition, stored
  if config.script and not files.kind(config.script) then
    definition, stored = stand_in(source)
  else
    definition, stored = Session.definition_of(source), Session.options_of(source)
  end
  local scoring = {}
  for key, value in pairs(changes) do
    scoring["eval." .. key:gsub("^eval%.", ""):gsub("^env%.", "")] = value
  end
  if scoring["eval.checkpoint"] then checkpoint = source:checkpoint(scoring["eval.checkpoint"]) end

  local session <close> = Session(definition, tables.merge(stored, scoring), controls, "eval", config.ranks)
  local policy = checkpoints.policy(checkpoint)
  if policy then
    session.experiment.env = config.env and source:make_env { copies = 1 }
  else
    session:set_up()
    session:restore(checkpoint)
  end
  session:describe()
  if not session.run.config.metric then
    fail("%s has no env and no metric, so there is nothing to score", source.path)
  end
  if policy and config.env then
    check_fit(
      session:policy_to_score(policy) --[[@as rl.Policy]],
      session.experiment:make_env { purpose = "test", copies = 1 }
    )
  end
  session.run.config.weights = files.absolute(checkpoint)
  session:begin(source.path, "eval")
  session:conclude(session:policy_to_score(policy))
  return session.run
end

--- The tasks of an experiment by name, each with `description`, `schema` and `run`.
---@param experiment string|run.Experiment
---@return table<string, { description: string, schema: options.Option[], run: function }>
function run.tasks(experiment)
  local tasks = {}
  for name, task in pairs(definitions.find(experiment).tasks) do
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
  local source, changes, controls, checkpoint = open_source(path, given, "task")
  local definition = Session.definition_of(source)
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
  local own = settings.take(changes, task.schema, name)
  local known = tables.join(task.schema, select(3, settings.resolve(definition, source.config.options)))
  for key in pairs(changes) do
    if not tostring(key):find("^eval%.") then options.expect(known, key, name) end
  end

  local planned = { iterations = source.config.planned_iterations }
  local session <close> = Session(
    definition,
    tables.merge(Session.options_of(source), planned, changes),
    controls,
    "task",
    source.config.ranks
  )
  session:set_up()
  session:restore(checkpoint)
  session:describe()
  local config = session.run.config
  config.task, config.task_options, config.weights = name, own, files.absolute(checkpoint)
  session:begin(source.path, (name:gsub("[^%w_.-]", "_")))
  task.run(session.experiment, own)
  if files.kind(session.run:file("plots")) or session.run:results()[1] then session.run:report() end
  return session.run
end

return run
