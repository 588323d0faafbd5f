--- An experiment that another one trains, with no folder of its own.
local Experiment = require "sojourn.experiment.base"
local class = require "sojourn.core.class"
local definitions = require "sojourn.experiment.definition"
local folders = require "sojourn.folder.run"
local random = require "sojourn.random"
local settings = require "sojourn.experiment.settings"
local store = require "sojourn.store"
local tables = require "sojourn.core.tables"
local types = require "sojourn.core.types"

---@class sojourn.run
local run = {}

--- `run.Trainee(experiment, options)` sets an experiment up as `run.train` would, and then trains it in stretches, to
--- the same bits. In between it can be put away as plain data, which may go into a checkpoint or to another thread.
---
---     local trainee = sojourn.run.Trainee("ppo", { env = "bandit" })
---     trainee:train(2)
---     print(trainee.experiment:validate(trainee:policy()))
---@class run.Trainee
---@field experiment run.Experiment The experiment, as it has been set up.
---@field iteration integer How many iterations it has made.
---@field package snapshot store.Snapshot
---@overload fun(experiment: string|run.Experiment, options?: table): run.Trainee
local Trainee = class.define "run.Trainee"
run.Trainee, Trainee.__constant = Trainee, true

local Options = { __constant = true }

---@package
function Trainee:init(experiment, given)
  local definition = definitions.find(experiment)
  given = settings.flatten(given)
  local values = settings.resolve(definition, given)
  local folder = folders.Run { experiment = definition.declaration.name, given = given }
  folder.quiet = true
  experiment = { options = setmetatable(store.copy(values), Options), rng = random.new(values.seed), run = folder }
  self.experiment, self.iteration = setmetatable(experiment, definition), 0
  if definition.configure then experiment:configure() end
  experiment:setup()
  folder.config.metric = Experiment.headline_metric(experiment)
  self.snapshot = store.Snapshot(experiment)
end

--- Trains on to the end of an iteration.
---@param last Natural
---@return table[] rows as `iterate` gave them
function Trainee:train(last)
  local rows = {}
  for iteration = self.iteration + 1, types.check(last, "Natural", "train: the last iteration") do
    rows[#rows + 1], self.iteration = self.experiment:iterate(iteration) or {}, iteration
  end
  return rows
end

--- A copy of its policy.
---@return rl.Policy
function Trainee:policy() return store.copy(self.experiment.policy, { self.experiment, self.experiment.env }) end

--- Its state as plain data, which is all that `restore` needs.
---@return table state
function Trainee:save()
  local tensors, metadata = self.snapshot:capture()
  local copies = tables.map_values(tensors, function(values) return values:detach():clone() end)
  return { iteration = self.iteration, tensors = copies, metadata = metadata }
end

--- Goes back to a state that it, or one with the same options, has saved.
---@param state table
function Trainee:restore(state)
  local iteration = types.check(types.check(state, "table", "restore: the state").iteration, "Natural", "its iteration")
  self.snapshot:restore(store.copy(state.tensors), state.metadata)
  self.iteration = iteration
end

return run
