--- Training, from the start or from a checkpoint.
local Progress = require("sojourn.run.progress").Progress
local Scoreboard = require("sojourn.run.scoreboard").Scoreboard
local Session = require "sojourn.run.session"
local checkpoints = require "sojourn.run.checkpoints"
local definitions = require "sojourn.run.definition"
local fail = require "sojourn.core.fail"
local files = require "sojourn.core.files"
local folders = require "sojourn.run.folder"
local inputs = require "sojourn.run.inputs"
local numbered = require "sojourn.run.numbered"
local settings = require "sojourn.run.settings"
local sharing = require "sojourn.run.sharing"
local store = require "sojourn.store"
local system = require "sojourn.system"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"
local types = require "sojourn.core.types"

---@class sojourn.run
local run = {}

--- After Ctrl-C, an iteration has this long to finish. One that may take longer is always saved when it ends.
local GRACE_SECONDS = 1

--- Otherwise `latest` is saved as often as this much time allows: a start, and a share of the run's.
local SAVING_SECONDS, SAVING_SHARE = 0.02, 0.005

--- Writes the state under each name, `latest` last, so that a kill in between loses nothing.
---@param session run.Session
---@param progress table
---@param names (string|integer)[]
local function save(session, progress, names)
  local tensors, metadata = sharing.join_states(session:capture(progress))
  for _, name in ipairs(sharing.leads and tables.join(names, { "latest" }) or {}) do
    store.save(session.run:file(("checkpoints/%s.safetensors"):format(name)), tensors, metadata)
  end
end

--- Validates, and notes a new best in `progress`.
---@param session run.Session
---@param progress table
---@return number? value
local function validate(session, progress)
  local experiment, metric = session.experiment, session.run.config.metric
  if not (metric and experiment.policy and experiment.options.validate_every > 0 and session:can_score()) then
    return nil
  end
  local value, score = experiment:validate(session:policy_to_score() --[[@as rl.Policy]])
  score = score or value
  -- A tie goes to the later policy.
  local is_best = score
    and score - score == 0
    and not (progress.best and Scoreboard(metric):is_better(progress.best, score))
  if is_best then
    progress.best, progress.best_iteration = score, progress.iteration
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
---@param session run.Session
---@param progress table
---@return table
local function iterate(session, progress)
  local experiment, started = session.experiment, system.wall_seconds()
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
---@param session run.Session
---@param progress table
---@param row table gets the validation's figure
---@return (string|integer)[]
local function review(session, progress, row)
  local config = session.run.config
  local function is_due(interval) return interval > 0 and row.iteration % interval == 0 end
  local on_schedule = is_due(config.options.validate_every)
  local value = on_schedule and validate(session, progress)
  if value then row["validation_" .. config.metric.name] = value end

  progress.finished = session.experiment:is_finished() and true or nil -- after validation, which may decide it
  local is_last = progress.finished or row.iteration == config.options.iterations
  if is_last and not on_schedule then validate(session, progress) end

  local names = { progress.best_iteration == row.iteration and "best" or nil }
  if is_last or is_due(config.options.checkpoint_every or (config.planned_iterations + 9) // 10) then
    names[#names + 1] = row.iteration
  end
  return names
end

---@param session run.Session
---@param progress table `iteration`, `total_steps`, the best validation so far, and whether it has `finished` early
local function loop(session, progress)
  local folder = session.run
  local last, metric = folder.config.options.iterations, folder.config.metric and folder.config.metric.name
  local before = sharing.leads and folder:rewind(progress.iteration) or {}
  local elapsed = before[1] and before[#before].elapsed_seconds or 0
  local bar <close> = Progress(last, progress.iteration)
  local started, saving, remark = system.wall_seconds(), 0, nil
  system.set_interrupt_grace(GRACE_SECONDS)

  while progress.iteration < last and not sharing.from_leader(progress.finished) do
    local began = system.wall_seconds()
    local row = iterate(session, progress)
    local names = sharing.leads and review(session, progress, row) or {}
    local now, stopping = system.wall_seconds(), sharing.total(system.received_signal() or 0) > 0
    if stopping then system.settle_interrupt() end
    row.elapsed_seconds = (elapsed + now - started) * 1000 // 1 / 1000
    if sharing.leads then folder:log(row) end

    local affordable = saving < SAVING_SECONDS + SAVING_SHARE * (now - started) or now - began > GRACE_SECONDS / 2
    if sharing.from_leader(names[1] or stopping or affordable) then
      save(session, progress, names)
      saving = saving + system.wall_seconds() - now
    end
    remark = math.type(row[metric or false]) and ("%s %s"):format(metric, text.rounded(row[metric])) or remark
    if not folder.quiet then bar:update(row.iteration, remark) end
    if stopping then error("interrupted", 0) end
  end
  system.set_interrupt_grace(0)
  if system.received_signal() then error("interrupted", 0) end
end

---@param session run.Session
---@param progress table
---@return run.Run
local function train_and_score(session, progress)
  local folder = session.run
  local _ <close> = setmetatable({}, {
    __close = function(_, failure)
      if failure == "interrupted" then folder:say("to go on: sojourn resume %s", folder.path) end
    end,
  })
  loop(session, progress)
  if sharing.leads then
    if progress.iteration < folder.config.options.iterations then
      folder:say("%s ended its training at iteration %d", folder.config.experiment, progress.iteration)
    end
    if folder.config.options["eval.checkpoint"] == "best" and progress.best_iteration then
      folder:say("scoring the best checkpoint, of iteration %d", progress.best_iteration)
      session:restore(folder:checkpoint("best"))
    end
    session:note_env(session.experiment.env) -- a task switch may have brought another
    session:conclude(session:policy_to_score())
  end
  folder.path = sharing.from_leader(folder.path) -- which also lets no rank return before the results are there
  return folder
end

--- Trains, then scores the policy beside the baselines.
---@param experiment string|run.Experiment a shipped name, a Lua file or a definition
---@param given? table options
---@return run.Run
function run.train(experiment, given)
  local definition = definitions.find(experiment)
  local name = definition.declaration.name
  given = settings.flatten(given)
  local controls, sources = settings.take(given, settings.CONTROLS, name), settings.take(given, settings.SOURCES, name)
  sharing.check(definition.declaration)
  if sharing.leads then folders.Run.check_free(controls.out) end
  local session <close> =
    Session(definition, Session.starting_options(definition, given, sources.config), controls, "run", sharing.size)
  local weights, config = Session.weights_path(sources), session.run.config
  session:set_up()
  if weights then checkpoints.load_weights(weights, session.experiment) end
  session:describe()
  config.planned_iterations, config.weights = config.options.iterations, weights and files.absolute(weights)

  local progress = { iteration = 0, total_steps = 0 }
  session:capture(progress) -- state that cannot be saved is refused before there is a folder
  sharing.total(0) -- and so is a setup that fails on another rank
  Session.accepted = not sharing.leads
  if sharing.leads then
    session:begin("runs", name)
    inputs.keep_scripts(session.run)
    files.make_folder(session.run:file("checkpoints"))
  end
  save(session, progress, { 0 })
  return train_and_score(session, progress)
end

--- The newest folder under `runs` that holds a training run.
---@return string
local function latest_run()
  for _, name in ipairs(numbered.list("runs")) do
    if files.kind("runs/" .. name .. "/checkpoints") then return "runs/" .. name end
  end
  return fail("there is no run under runs/ to resume; name its folder")
end

--- Restores `latest`, or if that is damaged the newest numbered checkpoint that is whole.
---@param session run.Session
---@param folder run.Run
---@return table progress
local function restore_latest(session, folder)
  local kept = tables.filter(folder:checkpoints(), math.type)
  local whole, problem = pcall(function() store.load(folder:checkpoint("latest")) end)
  if whole then return session:restore(folder:checkpoint("latest")) end
  for index = problem ~= "interrupted" and #kept or 0, 1, -1 do
    if pcall(store.load, folder:checkpoint(kept[index])) then
      io.stderr:write(("%s; going on from checkpoint %d\n"):format(problem, kept[index]))
      return session:restore(folder:checkpoint(kept[index]))
    end
  end
  error(problem, 0)
end

--- Goes on from a checkpoint, to the same bits as a run that never stopped. A larger `iterations` lengthens the run,
--- and its schedules then stay at their final values.
---@param path? Path by default the latest run
---@param given? table `iterations`, `checkpoint`, `checkpoint_every`, `threads`, `quiet` and `eval.` options
---@return run.Run
function run.resume(path, given)
  local folder <close> = folders.open(path or latest_run())
  local stored = folder.config
  if stored.command ~= "run" then
    fail("%s was made by `%s`, and holds no training to resume", folder.path, stored.command)
  end
  given = settings.flatten(given)
  local controls, sources =
    settings.take(given, settings.CONTROLS, "resume"), settings.take(given, settings.SOURCES, "resume")
  if controls.out or sources.config or sources.weights then
    fail("resume takes no out, config or weights: it goes on in the run's own folder")
  end
  if (stored.ranks or 1) ~= sharing.size then
    local how = stored.ranks and ("under `mpirun -n %d`"):format(stored.ranks) or "without mpirun"
    fail("%s goes on only as it began, %s; weights=%s starts a new run from it", folder.path, how, folder.path)
  end
  if sharing.leads then folder:hold() end
  inputs.verify(folder)

  local definition = Session.definition_of(folder)
  local wanted = settings.resolve(definition, tables.merge(stored.options, given))
  local planned = settings.resolve(definition, stored.options)
  for _, key in ipairs(tables.sorted_keys(wanted)) do
    local may_change = key == "iterations" or key == "checkpoint_every" or key:find("^eval%.")
    if not may_change and not tables.equal(wanted[key], planned[key]) then
      fail(
        "resume cannot change %s; start a new run from this one with config=%s weights=%s",
        key,
        folder.path,
        folder.path
      )
    end
  end
  local session <close> =
    Session(definition, tables.merge(wanted, { iterations = stored.planned_iterations }), controls, "run", stored.ranks)
  session:set_up()
  session:describe()
  local progress = sources.checkpoint and session:restore(folder:checkpoint(sources.checkpoint))
    or restore_latest(session, folder)
  if wanted.iterations < progress.iteration then
    fail(
      "%s is at iteration %d already, which is past iterations=%d",
      folder.path,
      progress.iteration,
      wanted.iterations
    )
  end

  session.run.path, session.run.config = folder.path, tables.merge(stored, { options = wanted })
  Session.accepted = true
  sharing.total(0) -- every rank has read the folder before the leader writes to it
  if sharing.leads then session.run:save_config() end
  session.run:say("going on from iteration %d of %s", progress.iteration, folder.path)
  return train_and_score(session, progress)
end

return run
