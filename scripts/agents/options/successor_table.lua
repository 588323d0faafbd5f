--- The successor representation as a table, learned by n-step temporal differences (Dayan, 1993).
local gridworld = require "sojourn.envs.gridworld"
local sojourn = require "sojourn"
local linalg, nn, tensor = sojourn.linalg, sojourn.nn, sojourn.tensor

local SuccessorTable = nn.define "options.SuccessorTable"

---@param given { settings: table, world: gridworld.World }
function SuccessorTable:init(given)
  local states = given.world.map.states
  self.settings = given.settings
  self.matrix = sojourn.parallel.lock_free(tensor.zeros({ states, states }, "float64"))
end

--- One worker's means of learning from a stretch of its walk. `scale` multiplies the rate.
---@return fun(states: integer[], actions: integer[], scale: number)
function SuccessorTable:learner()
  local rows, settings = {}, self.settings
  local gamma, target = settings.gamma, tensor.zeros(#self.matrix, "float64")
  for state = 1, #self.matrix do
    rows[state] = self.matrix[state]
  end
  return function(states, _, scale)
    local rate = scale * settings.sr_lr
    for first = 1, #states - 1, settings.sr_rollout_steps do
      local last = math.min(first + settings.sr_rollout_steps, #states)
      target:copy_(rows[states[last]])
      for j = last - 1, first, -1 do
        local state = states[j]
        target:mul_(gamma)
        target[state] = target[state] + 1
        rows[state]:mul_(1 - rate):add_(target, rate)
      end
    end
  end
end

--- The estimate, and what it should come to.
---@param exact Tensor the successor matrix
---@return Tensor estimate
---@return Tensor target
function SuccessorTable:compare(exact) return self.matrix, exact end

---@return options.Spectrum
function SuccessorTable:decompose()
  local matrix = self.matrix:clone() -- other workers may be writing
  if self.settings.directions ~= "online" then
    local values, vectors = gridworld.eigenvectors(matrix)
    return { values = values, vectors = vectors }
  end
  -- An agent's own walk is far from symmetric.
  local _, values, vectors = linalg.svd(matrix)
  return { values = values, vectors = vectors * gridworld.signs(vectors) }
end

return SuccessorTable
