--- Training from the start.
local Session = require "sojourn.run.session"
local checkpoints = require "sojourn.run.checkpoints"
local definitions = require "sojourn.run.definition"
local files = require "sojourn.core.files"
local guards = require "sojourn.run.guards"
local loop = require "sojourn.run.loop"
local settings = require "sojourn.run.settings"
local sharing = require "sojourn.run.sharing"

---@class sojourn.run
local run = {}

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
  if sharing.leads then guards.check_free(controls.out) end
  local session <close> =
    Session(definition, Session.starting_options(definition, given, sources.config), controls, "run", sharing.size)
  local weights, config = Session.weights_path(sources), session.run.config
  session:set_up()
  if weights then checkpoints.load_weights(weights, session.experiment) end
  session:describe()
  config.planned_iterations, config.weights = config.options.iterations, weights and files.absolute(weights)
  config.weights_digest = weights and files.digest(weights)

  local progress = { iteration = 0, total_steps = 0 }
  session:capture(progress) -- state that cannot be saved is refused before there is a folder
  sharing.total(0) -- and so is a setup that fails on another rank
  Session.accepted = not sharing.leads
  if sharing.leads then session:begin("runs", name) end
  return loop.train_and_score(session, progress)
end

return run
