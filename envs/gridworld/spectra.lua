--- From a successor matrix, exact or learned, to directions. Vectors are rows, with an entry for each state.
local fail = require "sojourn.core.fail"
local linalg = require "sojourn.linalg"
local tensor = require "sojourn.tensor"
local types = require "sojourn.core.types"

---@class sojourn.envs.gridworld
local gridworld = {}

--- The factors, 1 or -1, that make the first of each row's largest entries positive. A decomposition leaves the sign
--- open, and on a symmetric map the largest entries tie but for rounding.
---@param vectors Tensor
---@return Tensor signs [rows, 1]
function gridworld.signs(vectors)
  local sizes = vectors:abs()
  local first = sizes:ge(sizes:max(2, true) - 1e-6):to("int64"):argmax(2, true)
  return 1 - vectors:gather(2, first):lt(0):to("float64") * 2
end

--- Decomposes the symmetric part of a matrix, in double precision.
---@param matrix Tensor
---@return Tensor values in falling order
---@return Tensor vectors one in each row, of length 1
function gridworld.eigenvectors(matrix)
  matrix = tensor.new(matrix, "float64")
  local values, vectors = linalg.eigh((matrix + matrix:transpose()) / 2)
  local falling = tensor.range(#values, 1, -1)
  vectors = vectors:transpose():index_select(1, falling)
  return values:index_select(1, falling), vectors * gridworld.signs(vectors)
end

--- What options climb: each vector and then its negative.
---@param vectors Tensor
---@param count Count
---@param skipped? Natural vectors at the start; unless given 1, the constant one
---@return Tensor potentials [count, states]
function gridworld.potentials(vectors, count, skipped)
  skipped = types.check(skipped or 1, "Natural", "the number of vectors to skip")
  if types.check(count, "Count", "the number of options") > 2 * (#vectors - skipped) then
    fail("there are eigenvectors for at most %d options, not %d", math.max(0, 2 * (#vectors - skipped)), count)
  end
  local potentials = {}
  for option = 1, count do
    potentials[option] = vectors[skipped + (option + 1) // 2] * (option % 2 == 1 and 1 or -1)
  end
  return tensor.stack(potentials)
end

--- The cosine of the widest angle between the spans of two sets of vectors: 1 if they are the same. It suits
--- eigenvectors, which mix freely when their values are close.
---@param first Tensor
---@param second Tensor
---@return number
function gridworld.subspace_score(first, second)
  local function basis(vectors) return (select(3, linalg.svd(tensor.new(vectors, "float64")))) end
  local _, cosines = linalg.svd(basis(first):matmul(basis(second):transpose()))
  return cosines[#cosines]
end

return gridworld
