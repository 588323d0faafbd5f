--- The directions that eigenoptions follow: a potential for each option, and what each move earns along it.
local gridworld = require "sojourn.envs.gridworld"
local networks = require "sojourn.agents.options.networks"
local successors = require "sojourn.agents.options.successors"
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

--- Gives an agent its directions: the exact ones, or else a successor representation to learn them from.
---@param agent options.Agent
function directions.give(agent)
  local settings, map, count = agent.settings, agent.world.map, agent.layout.options
  agent.directions = directions.new(count, map, networks.potentials(agent.network))
  if settings.directions == "exact" then
    local values, vectors = map:eigenvectors(settings.gamma)
    directions.publish(agent.directions, { values = values, vectors = vectors }, settings, map)
  else
    agent.successors = successors.new(settings, agent.world, agent.rng:split("successors"))
    -- Too many options are refused now, and not after the warm-up.
    gridworld.potentials(agent.successors:decompose().vectors, count, settings.first_eigenoption)
  end
end

--- Learns the directions from a random walk.
---@param agent options.Agent
---@param workers parallel.Workers
function directions.warm_up(agent, workers)
  local settings = agent.settings
  local walk = successors.new_walk(agent.successors, agent.world, settings.warmup_steps, 0)
  workers:run(successors.walk, walk, settings.warmup_steps, agent.rng:split("warmup"))
  directions.publish(agent.directions, agent.successors:decompose(), settings, agent.world.map)
  agent.warmup_steps = settings.warmup_steps
end

--- Brings a worker's copy of the directions up to date. It must hold the lock.
---@param player options.Player
function directions.read(player)
  local current = assert(player.agent.directions)
  if player.version == current.version[1] then return end
  player.version, player.gains = current.version[1], current.gains:totable()
  if player.model.potentials then player.model.potentials:copy_(current.potentials) end
end

return directions
