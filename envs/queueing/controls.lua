--- Control variates: the expected one-step change of any function of the state has a long-run mean of 0, so a
--- multiple of it can be taken from the cost. Quadratic functions remove most of the noise (Henderson and Meyn, 1997).
local linalg = require "sojourn.linalg"
local tensor = require "sojourn.tensor"

local controls = {}

local MAX_CLASSES_AS_BASIS, MAX_BASIS_FOR_PAIRS, MAX_BASIS, MAX_CLASSES = 6, 9, 30, 64

--- Samples for each coefficient, below which fitting them adds more noise than it removes.
local SAMPLES_PER_CONTROL = 4

--- The functions are the counts, or on a larger network the stations' workloads, and their products in pairs. Their
--- changes are linear in a step's moments: (1, probabilities) times (1, jobs).
---@param network queueing.Network
---@return Tensor? # [moments, controls], or nil if the network is too large
function controls.matrix(network)
  local classes, width = #network.classes, 1 + #network.classes
  local basis = classes > MAX_CLASSES_AS_BASIS and network.workloads or tensor.eye(classes, "float64")
  local size, columns = basis:size(2), {}
  if size > MAX_BASIS or classes > MAX_CLASSES then return nil end
  local chances = tensor.zeros({ 1 + #network.activities, #network.events }, "float64")
  local moves = tensor.zeros({ #network.events, width }, "float64")
  for index, event in ipairs(network.events) do
    chances:set(1 + event.activity, index, event.chance)
    moves[index]:add_(tensor.one_hot(1 + event.to, width) - tensor.one_hot(1 + event.from, width))
  end
  local jumps = moves:narrow(2, 2, classes):matmul(basis)
  local function add(constant, linear)
    columns[#columns + 1] = chances:matmul(tensor.cat({ constant, linear }, 2)):flatten()
  end
  for first = 1, size do
    local jump, weights = jumps:narrow(2, first, 1), basis:select(2, first)
    add(jump, jump * weights * 0)
    for second = first, size <= MAX_BASIS_FOR_PAIRS and size or first do
      local other = jumps:narrow(2, second, 1)
      add(jump * other, jump * basis:select(2, second) + other * weights)
    end
  end
  return tensor.stack(columns, 2)
end

--- The least-squares coefficients of the controls.
---@param costs Tensor [samples]
---@param values Tensor [samples, controls]
---@return Tensor
local function fit(costs, values)
  local scale = values:std(1) + 1e-12
  local standard = (values - values:mean(1)) / scale
  local ridge = tensor.eye(#scale, "float64") * (1e-9 * #costs) -- some controls repeat others
  local across = standard:transpose()
  return linalg.solve(across:matmul(standard) + ridge, across:matmul(costs - costs:mean())) / scale
end

--- The costs less their controls. The coefficients for each half of the runs come from the other half, so the fit
--- cannot bias the result or flatter its interval.
---@param costs Tensor [runs, segments]
---@param values? Tensor [runs, segments, controls]
---@return Tensor
function controls.apply(costs, values)
  local rest, half = costs:clone(), #costs // 2
  if not values or half * costs:size(2) < SAMPLES_PER_CONTROL * values:size(3) then return rest end
  local halves = { { 1, half }, { half + 1, #costs - half } }
  for index, own in ipairs(halves) do
    local other = halves[3 - index]
    local coefficients = fit(
      costs:narrow(1, other[1], other[2]):flatten(),
      values:narrow(1, other[1], other[2]):reshape(-1, values:size(3))
    )
    rest:narrow(1, own[1], own[2]):sub_(values:narrow(1, own[1], own[2]):matmul(coefficients))
  end
  return rest
end

return controls
