--- Learning a successor representation from a walk with no reward.
local SuccessorFeatures = require "sojourn.agents.options.successor_features"
local SuccessorTable = require "sojourn.agents.options.successor_table"
local gridworld = require "sojourn.envs.gridworld"
local sojourn = require "sojourn"
local parallel, tensor = sojourn.parallel, sojourn.tensor

local successors = {}

--- Vectors are rows, by falling value, and the first is the constant one.
---@class options.Spectrum
---@field values Tensor
---@field vectors Tensor over the states
---@field axes? Tensor the same directions, over the features
---@field features? Tensor of each state

--- A table or deep features. Both have `learner`, `compare` and `decompose`.
---@param settings table
---@param world gridworld.World
---@param rng Stream
---@return any
function successors.new(settings, world, rng)
  local kind = settings.representation == "dsf" and SuccessorFeatures or SuccessorTable
  return kind { settings = settings, world = world, rng = rng }
end

--- The workers' random walks, each of which goes on unbroken from one stretch to the next.
---@class options.Walk
---@field representation any
---@field world gridworld.World
---@field length integer The steps of all the workers together, over which the rates go to their final values.
---@field final_scale number Those values, as a share of the first.
---@field steps Tensor Taken so far.
---@field positions Tensor Of each worker.

---@param representation any
---@param world gridworld.World
---@param length integer
---@param final_scale number
---@return options.Walk
function successors.new_walk(representation, world, length, final_scale)
  return {
    representation = representation,
    world = world,
    length = length,
    final_scale = final_scale,
    steps = tensor.zeros(1, "int64"),
    positions = tensor.zeros(representation.settings.workers, "int64"),
  }
end

--- One worker's share of a stretch of `steps`.
---@param worker parallel.Worker
---@param walk options.Walk
---@param steps integer
---@param stream Stream
function successors.walk(worker, walk, steps, stream)
  local rng, world, representation = stream:split(worker.index), walk.world, walk.representation
  local learn, rollout_steps = representation:learner(worker, rng), representation.settings.sr_rollout_steps
  local state = walk.positions[worker.index]
  state = state > 0 and state or world:start(world.goals[1], rng)
  local scale = sojourn.optim.linear { from = 1, to = walk.final_scale, steps = 1 }
  local remaining = (steps + worker.count - worker.index) // worker.count
  while remaining > 0 do
    local states, actions = { state }, {}
    for step = 1, math.min(rollout_steps, remaining) do
      actions[step] = rng:integer(4)
      state = world:step(state, actions[step], rng)
      states[step + 1] = state
    end
    learn(states, actions, scale((parallel.increment(walk.steps, #actions) - #actions) / walk.length))
    remaining = remaining - #actions
  end
  walk.positions[worker.index] = state
end

--- The relative error against the exact matrix, and how well the three leading vectors after the constant span the
--- exact ones.
---@param representation any
---@param map gridworld.Map
---@return table<string, number> figures `sr_error` and `subspace_score`
function successors.judge(representation, map)
  local estimate, target = representation:compare(map:successor_matrix(representation.settings.gamma))
  local learned, exact = representation:decompose().vectors, select(2, map:eigenvectors())
  local count = math.min(3, #learned - 1)
  return {
    sr_error = (estimate - target):norm():item() / target:norm():item(),
    subspace_score = gridworld.subspace_score(learned:narrow(1, 2, count), exact:narrow(1, 2, count)),
  }
end

--- Sets up the recipes `sr` and `dsf`, which learn the representation alone.
---@param experiment run.Experiment
function successors.setup(experiment)
  local options, world = experiment.options, experiment.env.model.world
  local final_scale = options.lr_schedule == "linear" and options.final_lr / options.sr_lr or 1
  experiment.successors = successors.new(options, world, experiment.rng:split("successors"))
  experiment.walk = successors.new_walk(experiment.successors, world, options.total_steps, final_scale)
end

--- An iteration of theirs.
---@param experiment run.Experiment
---@param iteration integer
---@return table row
function successors.iterate(experiment, iteration)
  local walk = experiment.walk
  local steps = iteration * walk.length // math.max(1, experiment.options.iterations) - walk.steps[1]
  experiment.workers:run(successors.walk, walk, steps, experiment.rng:split("walk", iteration))
  local row = successors.judge(walk.representation, walk.world.map)
  row.total_steps = walk.steps[1]
  return row
end

--- Puts the figures of `judge` on a scoreboard, as its headline.
---@param board run.Scoreboard
---@param representation any
---@param map gridworld.Map
function successors.score(board, representation, map)
  local figures = successors.judge(representation, map)
  board.metric = { name = "sr_error", direction = "lower", also = { "subspace_score" } }
  board:add_exact("learned", "learned", "sr_error", figures.sr_error)
  board:add_exact("learned", "learned", "subspace_score", figures.subspace_score)
end

return successors
