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
  local remaining = (steps + worker.count - worker.index) // worker.count
  while remaining > 0 do
    local states, actions = { state }, {}
    for step = 1, math.min(rollout_steps, remaining) do
      actions[step] = rng:integer(4)
      state = world:step(state, actions[step], rng)
      states[step + 1] = state
    end
    local share = math.min(1, (parallel.increment(walk.steps, #actions) - #actions) / walk.length)
    learn(states, actions, 1 + (walk.final_scale - 1) * share)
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

--- Puts those figures on a scoreboard, as its headline.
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
