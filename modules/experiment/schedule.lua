--- Training on one task after another, while every task is scored.
local Scoreboard = require("sojourn.scoring.scoreboard").Scoreboard
local class = require "sojourn.core.class"
local csv = require "sojourn.csv"
local definitions = require "sojourn.experiment.definition"
local fail = require "sojourn.core.fail"
local nn = require "sojourn.nn"
local page = require "sojourn.report.page"
local plot = require "sojourn.plot"
local settings = require "sojourn.experiment.settings"
local sharing = require "sojourn.parallel.shared_training"
local sojourn = require "sojourn"
local stats = require "sojourn.stats"
local store = require "sojourn.store"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"

local resolve = require("sojourn.core.options").checker(...)

---@class sojourn.run
local run = {}

local COLUMNS = { "iteration", "training_task", "task", "metric", "value", "low", "high", "baseline", "baseline_value" }

--- One stretch of a schedule.
---@class run.Stage.options
---@field task string The name of the task. One that comes again needs no `options`.
---@field iterations Count How long it is trained on. The last one goes on if the run is longer than the schedule.
---@field options? table The options of the env that set this task apart from the run's own.
---@field env? string Another env to train on, which must have the same observations and actions.

---@class run.schedule.options
---@field name string The name of the experiment, which goes into that of its run folders.
---@field stages table[] The tasks in the order of training, each with the fields of `run.Stage.options`.
---@field extends? string|table The learner: `ppo`, `dqn`, `sac`, `dcl` or one of your own. Default: "ppo".
---@field options? table Defaults for the learner's options, such as its `env`. Default: {}.
---@field description? string One line for `--help`.

--- The stages with the last iteration of each, and the distinct tasks.
---@param given table[]
---@return table[] stages
---@return table[] tasks
local function checked_stages(given)
  local stages, tasks, by_name, last = {}, {}, {}, 0
  for number, entry in ipairs(given) do
    local stage = resolve("run.Stage", entry, "run.schedule: stage " .. number)
    local task = by_name[stage.task] or { name = stage.task, options = stage.options or {}, env = stage.env }
    if not tables.equal(stage.options or task.options, task.options) or (stage.env or task.env) ~= task.env then
      fail("run.schedule: stage %d gives %s other options than it had before", number, text.show(stage.task))
    end
    tasks[#tasks + 1] = not by_name[task.name] and task or nil
    by_name[task.name], last = task, last + stage.iterations
    stages[number] = { task = task, last = last }
  end
  if not stages[1] then fail("run.schedule: there are no stages") end
  return stages, tasks
end

---@param experiment run.Experiment
---@param task table
---@param changes? table
---@return envs.Env
local function env_of(experiment, task, changes)
  local name, given = settings.env_of(experiment.declaration, experiment.options)
  if task.env then given = { seed = given.seed, copies = given.copies } end
  -- Another preset brings its own values, over all that the user has not set.
  local before = task.options.preset and sojourn.envs.find(name or "").declaration.presets[given.preset or false]
  for key, value in pairs(before or {}) do
    if tables.equal(given[key], value) then given[key] = nil end
  end
  return sojourn.envs.make(task.env or name or "", tables.merge(given, task.options, changes))
end

---@param experiment run.Experiment
---@param task table
---@return envs.Env
local function validation_env(experiment, task)
  local options = experiment.options
  local copies, seed = math.min(options.validation_episodes, 256), options["eval.seed"] or options.seed
  return env_of(experiment, task, { purpose = "validation", copies = copies, seed = seed })
end

--- Plays the present policy on every task, and adds that to `task_scores`.
---@param experiment run.Experiment
---@param tasks table[]
---@param iteration integer
---@return table<string, number> columns for `metrics.csv`
local function score_tasks(experiment, tasks, iteration)
  local options, metric, columns = experiment.options, experiment:headline_metric(), {}
  local scores, playing = Scoreboard(metric), { episodes = options.validation_episodes }
  for _, task in ipairs(sharing.leads and tasks or {}) do
    local env, policy = validation_env(experiment, task), store.copy(experiment.policy, { experiment, experiment.env })
    if class.is_instance(policy, nn.Module) then policy:eval() end
    if type(options["eval.greedy"]) == "boolean" then policy.greedy = options["eval.greedy"] end
    experiment.task_rules[task.name] = experiment.task_rules[task.name] or scores:best_rule(env, playing) or {}
    local outcome, rule = scores:outcome(env, policy, playing), experiment.task_rules[task.name]
    local known = tables.filter(outcome.samples, function(sample) return sample == sample end)
    local interval = known[1] and stats.student(known) or {}
    table.insert(experiment.task_scores, {
      iteration = iteration,
      training_task = iteration > 0 and experiment.task or nil,
      task = task.name,
      metric = metric.name,
      value = outcome.value,
      low = interval.low,
      high = interval.high,
      baseline = rule.name,
      baseline_value = rule.value,
    })
    columns[("%s_on_%s"):format(metric.name, task.name)] = outcome.value
  end
  return columns
end

--- Each task's score against the iteration, beside its best rule, with a mark at each switch.
---@param experiment run.Experiment
---@param stages table[]
---@param tasks table[]
---@return plot.Chart
local function chart_of(experiment, stages, tasks)
  local series, marks, scores = {}, {}, experiment.task_scores
  for number, task in ipairs(tasks) do
    local own = tables.filter(scores, function(row) return row.task == task.name end)
    local function column(name)
      return tables.map(own, function(row) return row[name] or (0 / 0) end)
    end
    local x, rule = column "iteration", own[1].baseline
    table.insert(
      series,
      { name = task.name, color = number, x = x, y = column "value", low = column "low", high = column "high" }
    )
    if rule and rule ~= "random" then
      local name = ("%s, under %s"):format(task.name, rule)
      table.insert(series, { name = name, color = number, style = "dashed", x = x, y = column "baseline_value" })
    end
  end
  for number, stage in ipairs(stages) do
    local start = number > 1 and stages[number - 1].last or 0
    if start < scores[#scores].iteration then table.insert(marks, { x = start, name = stage.task.name }) end
  end
  local title, y_label = "Every task, on validation inputs", page.axis_label(experiment.run.config.metric)
  return plot.lines { title = title, x_label = "iteration", y_label = y_label, series = series, marks = marks }
end

--- Declares an experiment that trains one learner on a schedule of tasks. Every task is scored at the start, every
--- `score_every` iterations and at each switch. The scores go to `tasks.csv` and `plots/tasks.svg`. The verdict is
--- about the last task that was trained on.
---
---     local Rush = sojourn.run.schedule {
---       name = "rush",
---       options = { env = "queueing", ["env.max_steps"] = 200 },
---       stages = {
---         { task = "light", iterations = 2, options = { preset = "crisscross_IL" } },
---         { task = "heavy", iterations = 2, options = { preset = "crisscross_IM" } },
---       },
---     }
---@param declared run.schedule.options
---@return run.Experiment
function run.schedule(declared)
  local own = resolve("run.schedule", declared)
  local Learner, stages, tasks = definitions.find(own.extends), checked_stages(own.stages)
  local defaults = {
    { "score_every", 5, "Count", "How many iterations pass between two scorings of all the tasks." },
    iterations = stages[#stages].last,
    validate_every = 0, -- scores on different tasks cannot choose a best checkpoint
  }
  local Schedule = definitions.define {
    name = own.name,
    description = own.description,
    extends = definitions.define { name = own.name, extends = Learner, options = defaults },
    options = own.options,
  }

  local function stage_of(iteration)
    return tables.filter(stages, function(stage) return iteration <= stage.last end)[1] or stages[#stages]
  end

  function Schedule:make_env(changes)
    local is_training = not changes or (changes.purpose or "training") == "training"
    if self.env and not is_training then return Learner.make_env(self, changes) end
    -- Where a run is scored again without its setup, the task is its last.
    local task = self.task and tasks[tables.find(tables.pluck(tasks, "name"), self.task)]
      or stage_of(is_training and 1 or self.options.iterations).task
    if is_training then return env_of(self, task, changes) end
    return Learner.make_env(setmetatable({ env = env_of(self, task, { copies = 1 }) }, { __index = self }), changes)
  end

  function Schedule:setup()
    self.task, self.task_scores, self.task_rules = stages[1].task.name, {}, {}
    Learner.setup(self)
    for _, task in ipairs(tasks) do
      local ours, theirs = self.env.spaces, env_of(self, task, { copies = 1 }).spaces
      for _, field in ipairs { "observation", "actions", "groups", "low", "high", "agents", "masked" } do
        if not tables.equal(ours[field], theirs[field]) then
          local format = "%s: one policy cannot serve %s and %s, whose spaces differ in %s: %s and %s"
          fail(format, own.name, self.task, task.name, field, text.show(ours[field]), text.show(theirs[field]))
        end
      end
    end
  end

  function Schedule:iterate(iteration)
    local stage = stage_of(iteration)
    if iteration == 1 then score_tasks(self, tasks, 0) end
    if stage.task.name ~= self.task then
      self.task = stage.task.name
      self:switch_env(self:make_env({ copies = self.env.copies }):follow(self.env))
    end
    local row = tables.merge(Learner.iterate(self, iteration), { task = self.task })
    local is_last = iteration == stage.last or iteration == self.options.iterations
    if not (is_last or iteration % self.options.score_every == 0) then return row end
    return tables.merge(row, score_tasks(self, tasks, iteration))
  end

  function Schedule:report(policy)
    if Learner.report then Learner.report(self, policy) end
    if not (self.task_scores and self.task_scores[1]) then return end
    csv.write(self.run:file("tasks.csv"), self.task_scores, { columns = COLUMNS })
    self.run:plot("tasks", chart_of(self, stages, tasks))
  end

  return Schedule
end

return run
