--- The directions that eigenoptions follow: a potential for each option, and what each move earns along it.
local gridworld = require "sojourn.envs.gridworld"
local tensor = require("sojourn").tensor

local directions = {}

---@class options.Directions
---@field potentials Tensor [options, states]
---@field gains Tensor [options, states, 4], the intrinsic reward of each move
---@field version Tensor Counts the changes.

--- All 0, until the first `publish`.
---@param count integer
---@param map gridworld.Map
---@param potentials? Tensor where to keep them
---@return options.Directions
function directions.new(count, map, potentials)
  return {
    potentials = potentials or tensor.zeros({ count, map.states }, "float64"),
    gains = tensor.zeros({ count, map.states, 4 }, "float64"),
    version = tensor.zeros(1, "int64"),
  }
end

--- Gives each new potential in turn to the free option whose old one is most like it, so that an option keeps its
--- meaning when eigenvectors swap places or signs.
---@param old Tensor
---@param new Tensor of length 1
---@return integer[] sources the row of `new` for each option
---@return Tensor cosines
function directions.match(old, new)
  local similarities = new:matmul((old / old:norm(2, true):clamp(1e-12)):to("float64"):transpose())
  local sources, cosines = {}, tensor.zeros(#new, "float64")
  for source = 1, #new do
    local option = similarities[source]:argmax():item()
    sources[option], cosines[option] = source, similarities:get(source, option)
    similarities:select(2, option):fill_(-math.huge)
  end
  return sources, cosines
end

--- The intrinsic rewards. For one-hot features, which change by √2 in a step, the two forms are the same.
---@param spectrum options.Spectrum
---@param potentials Tensor
---@param settings table
---@param map gridworld.Map
---@return Tensor
local function gains_of(spectrum, potentials, settings, map)
  if settings.intrinsic == "difference" or not spectrum.features then
    return (potentials:index_select(2, map.neighbors) - potentials:unsqueeze(3)) / math.sqrt(2)
  end
  local axes = gridworld.potentials(spectrum.axes, #potentials, settings.first_eigenoption)
  local changes = (spectrum.features:index_select(1, map.neighbors) - spectrum.features:unsqueeze(2)):reshape(
    4 * map.states,
    -1
  )
  local cosines = (axes / (axes:norm(2, true) + 1e-8)):matmul((changes / (changes:norm(2, true) + 1e-8)):transpose())
  return cosines:reshape(#potentials, map.states, 4)
end

--- Replaces all the directions. Among workers, it and every reader must hold the lock.
---@param current options.Directions
---@param spectrum options.Spectrum
---@param settings table
---@param map gridworld.Map
---@return Tensor cosines between each option's old potential and its new one
function directions.publish(current, spectrum, settings, map)
  local potentials = gridworld.potentials(spectrum.vectors, #current.potentials, settings.first_eigenoption)
  local sources, cosines = directions.match(current.potentials, potentials)
  current.gains:copy_(gains_of(spectrum, potentials, settings, map):index_select(1, sources))
  current.potentials:copy_(potentials:index_select(1, sources))
  current.version:add_(1)
  return cosines
end

return directions
