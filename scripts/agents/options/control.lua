--- The agents that seek the goal: `a3c`, `oc` and `eoc`. Each is plain data, whose tensors the workers share.
local directions = require "sojourn.agents.options.directions"
local episodes = require "sojourn.agents.options.episodes"
local gridworld = require "sojourn.envs.gridworld"
local heads = require "sojourn.agents.options.heads"
local networks = require "sojourn.agents.options.networks"
local sojourn = require "sojourn"
local successors = require "sojourn.agents.options.successors"
local optim, parallel, tensor = sojourn.optim, sojourn.parallel, sojourn.tensor

local control = {}

---@class options.Agent
---@field settings table
---@field world gridworld.World
---@field max_length integer
---@field rng Stream Is only ever split.
---@field layout options.Heads
---@field network nn.Sequential
---@field optimizer? optim.Optimizer A table has none.
---@field directions? options.Directions
---@field successors? any
---@field steps Tensor Of all the workers, the warm-up aside.
---@field scheduled integer Each worker's episodes until the goals are used up.
---@field episodes integer Those that each has been asked to play so far.
---@field warmup_steps? integer Once they are taken.
---@field history? Tensor A row for each episode, in the order of their ends. See `episodes.columns`.

---@param settings table
---@param network nn.Module
---@return optim.Optimizer
function control.optimizer(settings, network)
  local given = { parameters = network, lr = settings.lr }
  given.max_grad_norm = not settings.clip_each_tensor and settings.max_grad_norm or nil
  if settings.optimizer == "adam" then return optim.Adam(given) end
  if settings.optimizer == "rmsprop" then
    given.eps, given.eps_in_root, given.initial_mean_square = 0.1, true, 1
    return optim.RMSProp(given)
  end
  given.momentum = settings.optimizer == "momentum" and 0.9 or 0
  return optim.SGD(given)
end

---@param settings table
---@param env envs.Env
---@param rng Stream
---@return options.Agent
function control.new(settings, env, rng)
  local world = env.model.world
  local layout = heads.new(settings.agent, settings.option_count, settings.include_primitive_options)
  local network = networks.new(settings, layout, world, rng:split("weights"))
  local agent = { settings = settings, world = world, rng = rng, layout = layout, network = network, episodes = 0 }
  agent.max_length, agent.scheduled = env.spaces.max_steps, #world.goals * settings.episodes_per_goal
  agent.steps = tensor.zeros(1, "int64")
  agent.optimizer = settings.trunk ~= "table" and control.optimizer(settings, network) or nil
  parallel.lock_free(agent.optimizer or network)
  if settings.agent ~= "eoc" then return agent end

  agent.directions = directions.new(layout.options, world.map, networks.potentials(network))
  if settings.directions == "exact" then
    local values, vectors = world.map:eigenvectors(settings.gamma)
    directions.publish(agent.directions, { values = values, vectors = vectors }, settings, world.map)
  else
    agent.successors = successors.new(settings, world, rng:split("successors"))
    -- Too many options are refused now, and not after the warm-up.
    gridworld.potentials(agent.successors:decompose().vectors, layout.options, settings.first_eigenoption)
  end
  return agent
end

--- Learns the directions from a random walk.
---@param agent options.Agent
---@param workers parallel.Workers
local function warm_up(agent, workers)
  local settings = agent.settings
  local walk = successors.new_walk(agent.successors, agent.world, settings.warmup_steps, 0)
  workers:run(successors.walk, walk, settings.warmup_steps, agent.rng:split("warmup"))
  directions.publish(agent.directions, agent.successors:decompose(), settings, agent.world.map)
  agent.warmup_steps = settings.warmup_steps
end

--- A row of `metrics.csv`, with each loss as a mean over the steps.
---@param agent options.Agent
---@param logs Tensor
---@param outcomes table[] of the workers
---@return table
local function summarize(agent, logs, outcomes)
  local column, row = {}, {}
  for position, name in ipairs(episodes.columns(agent.layout)) do
    column[name] = logs:select(2, position)
  end
  local steps = column.length:sum():item()
  row.episode, row.goal_index = column.episode:max():item(), column.goal_index:max():item()
  row.length, row["return"] = steps / #logs, column["return"]:mean():item()
  if agent.layout.terminations then
    row.termination_rate = (column.termination_rate * column.length):sum():item() / steps
    row.primitive_share = (column.primitive_share * column.length):sum():item() / steps
  end
  for _, outcome in ipairs(outcomes) do
    for name, sum in pairs(outcome.losses) do
      row[name] = (row[name] or 0) + sum / steps
    end
  end
  local cosines = outcomes[1].cosines
  if cosines then
    row.min_cosine, row.mean_cosine, row.max_cosine = cosines:min():item(), cosines:mean():item(), cosines:max():item()
  end
  return row
end

--- Has every worker play on, up to its episode `last`.
---@param agent options.Agent
---@param workers parallel.Workers
---@param last integer
---@return table row of `metrics.csv`
function control.train(agent, workers, last)
  if agent.successors and agent.settings.directions == "warmup" and not agent.warmup_steps then
    warm_up(agent, workers)
  end
  local outcomes, all, row = workers:run(episodes.work, agent, agent.episodes + 1, last), {}, {}
  for _, outcome in ipairs(outcomes) do
    table.move(outcome.logs, 1, #outcome.logs, #all + 1, all)
  end
  if all[1] then
    local logs = tensor.new(all, "float64")
    logs = logs:index_select(1, logs:select(2, 3):argsort())
    agent.history, row = agent.history and tensor.cat { agent.history, logs } or logs, summarize(agent, logs, outcomes)
  end
  agent.episodes, row.total_steps, row.warmup_steps = last, agent.steps[1], agent.warmup_steps
  return row
end

--- The history as rows of `episodes.csv`.
---@param agent options.Agent
---@return table[]
function control.episode_log(agent)
  local columns, rows = episodes.columns(agent.layout), {}
  for index, numbers in ipairs(agent.history and agent.history:totable() or {}) do
    rows[index] = {}
    for position, name in ipairs(columns) do
      rows[index][name] = math.tointeger(numbers[position]) or numbers[position]
    end
  end
  return rows
end

return control
