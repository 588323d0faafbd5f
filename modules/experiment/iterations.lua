--- The training loop: iterations, their validation and their checkpoints, and then the scoring.
local Experiment = require "sojourn.experiment.base"
local Progress = require("sojourn.scoring.progress").Progress
local attempt = require "sojourn.core.attempt"
local checkpoints = require "sojourn.folder.checkpoints"
local fail = require "sojourn.core.fail"
local files = require "sojourn.core.files"
local inputs = require "sojourn.experiment.inputs"
local limits = require "sojourn.stats.limits"
local sharing = require "sojourn.parallel.shared_training"
local store = require "sojourn.store"
local system = require "sojourn.system"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"
local types = require "sojourn.core.types"

local iterations = {}

--- After Ctrl-C, an iteration has this long to finish. One that may take longer is always saved when it ends.
local GRACE_SECONDS = 1

--- Otherwise `latest` is saved as often as this much time allows: a start, and a share of the run's.
local SAVING_SECONDS, SAVING_SHARE = 0.02, 0.005

--- Plain data of more bytes than this takes seconds to save.
local MUCH_PLAIN_DATA = 5e6

--- Writes the state under each name, `latest` last, so that a kill in between loses nothing.
---@param instance experiment.Instance
---@param progress table
---@param names (string|integer)[]
local function save(instance, progress, names)
  local tensors, metadata = sharing.join_states(instance:capture(progress))
  if not sharing.leads then return end
  if progress.iteration == 0 and #metadata.state > MUCH_PLAIN_DATA then
    instance.run:say(
      "Each checkpoint holds %d MB of Lua tables, which is slow. Keep large data in tensors or, if it never changes, "
        .. "in a local of the file or a table whose metatable has __constant = true.",
      #metadata.state // 1000000
    )
  end
  inputs.note_late_scripts(instance.experiment)
  for _, name in ipairs(tables.join(names, { "latest" })) do
    store.save(checkpoints.path(instance.run:file("checkpoints"), name), tensors, metadata)
  end
end

--- Puts the names of the files on the disk, as their contents are. Doing without that in between is harmless: a loss of
--- power then leaves an earlier checkpoint.
---@param folder run.Run
local function synchronize_names(folder)
  if not sharing.leads then return end
  for _, path in ipairs { folder:file("checkpoints"), folder.path, (files.split(folder.path)) } do
    files.synchronize(path)
  end
end

--- Validates, and notes a new best in `progress`.
---@param instance experiment.Instance
---@param progress table
---@return number? value
local function validate(instance, progress)
  local experiment, metric = instance.experiment, instance.run.config.metric
  if not (metric and experiment.policy and experiment.options.validate_every > 0 and instance:can_score()) then
    return nil
  end
  local value, score, excess = experiment:validate(instance:policy_to_score() --[[@as rl.Policy]])
  score = score or value
  if not (score and score - score == 0) then return value end
  if limits.of(metric)[1] and not excess then
    excess = select(3, Experiment.validate(experiment, instance:policy_to_score() --[[@as rl.Policy]]))
  end
  local record = { value = progress.best, excess = progress.best_excess }
  -- A tie goes to the later policy.
  if not limits.comes_before(metric, record, { value = score, excess = excess }) then
    progress.best, progress.best_excess, progress.best_iteration =
      score, excess ~= 0 and excess or nil, progress.iteration
  end
  return value
end

--- The steps that an env has made since it was last asked. A task switch may bring another env at any time.
---@param env any
---@return integer
local function new_steps(env)
  if type(env) ~= "table" or not env.total_steps then return 0 end
  local before = env.logged_steps or 0
  env.logged_steps = env.total_steps
  return env.total_steps - before
end

--- One iteration, as a row of `metrics.csv`.
---@param instance experiment.Instance
---@param progress table
---@return table
local function iterate(instance, progress)
  local experiment, started = instance.experiment, system.wall_seconds()
  local env_before = experiment.env
  local row = experiment:iterate(progress.iteration + 1)
  row = tables.merge(
    types.check(row == nil and {} or row, "table", experiment.declaration.name .. ": what iterate() returns")
  )
  local counted = sharing.total(row.total_steps or new_steps(env_before) + new_steps(experiment.env))
  local steps = row.total_steps and counted or progress.total_steps + counted
  row = sharing.mean_row(row)
  row.steps_per_second = (steps - progress.total_steps) / math.max(system.wall_seconds() - started, 1e-9) // 1
  progress.iteration, progress.total_steps = progress.iteration + 1, steps
  row.iteration, row.total_steps = progress.iteration, steps
  return row
end

--- Validates if that is due, and returns the names of the checkpoints to keep of this iteration.
---@param instance experiment.Instance
---@param progress table
---@param row table gets the validation's figure
---@return (string|integer)[]
local function review(instance, progress, row)
  local config = instance.run.config
  local function is_due(interval) return interval > 0 and row.iteration % interval == 0 end
  local on_schedule = is_due(config.options.validate_every)
  local value = on_schedule and validate(instance, progress)
  if value then row["validation_" .. config.metric.name] = value end

  progress.finished = instance.experiment:is_finished() and true or nil -- after validation, which may decide it
  local is_last = progress.finished or row.iteration == config.options.iterations
  if is_last and not on_schedule then validate(instance, progress) end

  local names = { progress.best_iteration == row.iteration and "best" or nil }
  if is_last or is_due(config.options.checkpoint_every or (config.planned_iterations + 9) // 10) then
    names[#names + 1] = row.iteration
  end
  return names
end

---@param instance experiment.Instance
---@param progress table `iteration`, `total_steps`, the best validation so far, and whether it has `finished` early
local function train(instance, progress)
  local folder = instance.run
  local last, metric = folder.config.options.iterations, folder.config.metric and folder.config.metric.name
  local writer = sharing.leads and folder:rewind(progress.iteration)
  local elapsed = writer and writer.last.elapsed_seconds or 0
  if writer and writer.last.iteration < progress.iteration then
    local format = "%s has lost its rows after iteration %d; resuming from an earlier checkpoint brings them back\n"
    io.stderr:write(format:format(folder:file("metrics.csv"), writer.last.iteration))
  end
  local bar <close> = Progress(last, progress.iteration)
  local started, saving, remark = system.wall_seconds(), 0, nil
  system.set_interrupt_grace(GRACE_SECONDS)

  while progress.iteration < last and not sharing.from_leader(progress.finished) do
    local began = system.wall_seconds()
    local row = iterate(instance, progress)
    local names = sharing.leads and review(instance, progress, row) or {}
    local now, stopping = system.wall_seconds(), sharing.total(system.received_signal() or 0) > 0
    if stopping then system.settle_interrupt() end
    row.elapsed_seconds = (elapsed + now - started) * 1000 // 1 / 1000
    if sharing.leads then folder:log(row) end

    local affordable = saving < SAVING_SECONDS + SAVING_SHARE * (now - started) or now - began > GRACE_SECONDS / 2
    if sharing.from_leader(names[1] or stopping or affordable) then
      if writer then writer:synchronize() end
      save(instance, progress, names)
      saving = saving + system.wall_seconds() - now
    end
    remark = math.type(row[metric or false]) and ("%s %s"):format(metric, text.rounded(row[metric])) or remark
    if not folder.quiet then bar:update(row.iteration, remark) end
    if stopping then
      synchronize_names(folder)
      error("interrupted", 0)
    end
  end
  system.set_interrupt_grace(0)
  if system.received_signal() then error("interrupted", 0) end
end

--- Puts the experiment into the state of its best validation.
---@param instance experiment.Instance
---@param iteration integer of that validation
local function restore_best(instance, iteration)
  local folder = instance.run
  folder:say("scoring the best checkpoint, of iteration %d", iteration)
  local restored, outcome = attempt(function() return instance:restore(folder:checkpoint("best")) end)
  if restored and outcome.iteration == iteration then return end
  local earlier = tables.filter(folder:checkpoints(), function(name) return math.type(name) and name < iteration end)
  fail(
    "%s; resume with checkpoint=%d to train the best again, or with eval.checkpoint=latest to score the last",
    restored and ("the best checkpoint is of iteration %d, not %d"):format(outcome.iteration, iteration) or outcome,
    earlier[#earlier] or 0
  )
end

--- Trains from the instance's present state to the end, and scores the policy.
---@param instance experiment.Instance whose folder exists
---@param progress table
---@param is_saved? boolean whether that state is the checkpoint `latest` already
---@return run.Run
function iterations.train_and_score(instance, progress, is_saved)
  local folder = instance.run
  local _ <close> = setmetatable({}, {
    __close = function(_, failure)
      if failure == "interrupted" then folder:say("to go on: sojourn resume %s", folder.path) end
    end,
  })
  if sharing.leads and progress.iteration == 0 then
    inputs.keep_scripts(folder)
    files.make_folder(folder:file("checkpoints"))
  end
  -- Before any row is dropped, so that `latest` is never ahead of the rows.
  if not is_saved then save(instance, progress, { progress.iteration == 0 and 0 or nil }) end
  synchronize_names(folder)
  train(instance, progress)
  if sharing.leads then
    folder.config.ended_at = progress.iteration < folder.config.options.iterations and progress.iteration or nil
    if folder.config.ended_at then
      folder:say("%s ended its training at iteration %d", folder.config.experiment, progress.iteration)
    end
    if folder.config.options["eval.checkpoint"] == "best" and progress.best_iteration then
      restore_best(instance, progress.best_iteration)
    end
    instance:note_env(instance.experiment.env) -- a task switch may have brought another
    instance:conclude(instance:policy_to_score())
  end
  synchronize_names(folder)
  folder.path = sharing.from_leader(folder.path) -- which also lets no rank return before the results are there
  return folder
end

return iterations
