--- Training from the start.
local Instance = require "sojourn.experiment.instance"
local checkpoints = require "sojourn.folder.checkpoints"
local files = require "sojourn.core.files"
local find_target = require "sojourn.experiment.target"
local guards = require "sojourn.folder.guards"
local iterations = require "sojourn.experiment.iterations"
local options = require "sojourn.core.options"
local settings = require "sojourn.experiment.settings"
local sharing = require "sojourn.parallel.shared_training"

---@class sojourn.run
local run = {}

--- Trains, then scores the policy beside the baselines.
---@param experiment string|run.Experiment a shipped name, a Lua file or a definition; an env's file stands for `auto`
---@param given? table options
---@return run.Run
function run.train(experiment, given)
  given = settings.flatten(given)
  local definition = find_target(experiment, given)
  local name = definition.declaration.name
  local controls, sources = options.take(given, settings.CONTROLS, name), options.take(given, settings.SOURCES, name)
  sharing.check(definition.declaration)
  if sharing.leads then guards.check_free(controls.out) end
  local instance <close> =
    Instance(definition, Instance.starting_options(definition, given, sources.config), controls, "run", sharing.size)
  local weights, config = Instance.weights_path(sources), instance.run.config
  instance:set_up()
  if weights then checkpoints.load_weights(weights, instance.experiment) end
  instance:describe()
  config.planned_iterations, config.weights = config.options.iterations, weights and files.absolute(weights)
  config.weights_digest = weights and files.digest(weights)

  local progress = { iteration = 0, total_steps = 0 }
  instance:capture(progress) -- state that cannot be saved is refused before there is a folder
  sharing.total(0) -- and so is a setup that fails on another rank
  Instance.accepted = not sharing.leads
  if sharing.leads then instance:begin("runs", name) end
  return iterations.train_and_score(instance, progress)
end

return run
