--- The commands that do not train: baselines alone, and an experiment's tasks.
local Instance = require "sojourn.experiment.instance"
local definitions = require "sojourn.experiment.definition"
local explain = require "sojourn.experiment.commands.explain"
local fail = require "sojourn.core.fail"
local files = require "sojourn.core.files"
local find_target = require "sojourn.experiment.target"
local folders = require "sojourn.folder.run"
local guards = require "sojourn.folder.guards"
local limits = require "sojourn.stats.limits"
local options = require "sojourn.core.options"
local saved = require "sojourn.experiment.saved"
local settings = require "sojourn.experiment.settings"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"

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
    if is_gone or not Instance.definition_of(folders.open(path)).tasks.explain then return explain.task(path, given) end
  end
  local source, changes, controls, checkpoint = saved.open(path, given, "task")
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
