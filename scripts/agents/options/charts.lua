--- Pictures of what has been learned.
local heads = require "sojourn.agents.options.heads"
local history = require "sojourn.agents.options.history"
local networks = require "sojourn.agents.options.networks"
local sojourn = require "sojourn"
local plot, tensor = sojourn.plot, sojourn.tensor

local charts = {}

local MOVES = { "up", "right", "down", "left" }

--- The name of each option and primitive.
---@param layout? options.Heads
---@return string[]
local function option_names(layout)
  if not (layout and layout.terminations) then return { "the flat policy" } end
  local names = {}
  for option = 1, layout.choices do
    names[option] = MOVES[option - layout.options] or ("option %d"):format(option)
  end
  return names
end

---@param layout options.Heads
---@param row number[]
---@param option integer
---@return integer
local function likeliest_move(layout, row, option)
  return tensor.new(heads.probabilities(layout, row, option), "float64"):argmax():item()
end

--- The mean length over the workers against the episode, with the switches marked.
---@param agent options.Agent
---@return plot.Chart
function charts.lengths(agent)
  local steps, workers = history.by_episode(agent)
  local lengths, switches = {}, { name = "the goal moves", style = "points", x = {}, y = {} }
  for episode, sum in ipairs(steps) do
    lengths[episode] = sum / workers[episode]
    if episode > 1 and agent.world:goal_index(episode) > agent.world:goal_index(episode - 1) then
      table.insert(switches.x, episode)
      table.insert(switches.y, lengths[episode])
    end
  end
  return plot.lines {
    title = "Episode length while learning",
    x_label = "episode",
    y_label = "steps",
    log_y = true,
    series = { { name = "learned", y = lengths }, switches.x[1] and switches },
  }
end

--- The best option in each cell, with its likeliest move.
---@param agent options.Agent
---@return plot.Chart
function charts.greedy(agent)
  local layout, colours, moves = agent.layout, {}, {}
  for state, row in ipairs(networks.rows(agent)) do
    local option = heads.best_options(layout, row)[1]
    colours[state], moves[state] = layout.terminations and option or row[1], likeliest_move(layout, row, option)
  end
  return agent.world.map:picture {
    title = layout.terminations and "The best option and its likeliest move" or "The likeliest move",
    values = colours,
    policy = moves,
    categories = layout.terminations and option_names(layout),
    value_label = "value",
  }
end

--- A learned option's likeliest move in each cell, shaded by its chance to end there.
---@param agent options.Agent
---@param option integer
---@return plot.Chart
function charts.learned_option(agent, option)
  local chances, moves = {}, {}
  for state, row in ipairs(networks.rows(agent)) do
    chances[state], moves[state] =
      heads.termination(agent.layout, row, option), likeliest_move(agent.layout, row, option)
  end
  return agent.world.map:picture {
    title = ("Learned option %d"):format(option),
    values = chances,
    policy = moves,
    value_label = "chance of terminating",
    low = 0,
    high = 1,
  }
end

--- Draws some eigenvectors, numbered from `first`.
---@param run run.Run
---@param map gridworld.Map
---@param vectors Tensor
---@param first integer
---@param last integer
---@param name string the format of a plot's name
function charts.plot_eigenvectors(run, map, vectors, first, last, name)
  for index = first, math.min(last, #vectors) do
    run:plot(
      name:format(index),
      map:picture { title = "Eigenvector " .. index, values = vectors[index], signed = true }
    )
  end
end

--- Plays an episode. A cell has the option and the move of its last visit, and `steps` has them all.
---@param env envs.Env of one copy
---@param policy any
---@return plot.Chart
---@return table[] steps
function charts.trajectory(env, policy)
  local map, names, steps, moves = env.model.world.map, option_names(policy.layout), {}, {}
  local visited, elsewhere = {}, #names + 1
  local watched = { reset = function() end } -- which notes the state before each move
  function watched.act(_, observation, info)
    local state, actions = env.model.state, policy:act(observation, info)
    local cell = map.cells[state]
    visited[state], moves[state] = policy.running and policy.running[1] or 1, actions[1]
    steps[#steps + 1] =
      { step = #steps + 1, row = cell[1], column = cell[2], option = visited[state], action = actions[1] }
    return actions
  end
  sojourn.rl.play(env, watched, { episodes = 1 })
  names[elsewhere], names[elsewhere + 1], visited[env.model.goal] = "not visited", "goal", elsewhere + 1
  for state = 1, map.states do
    visited[state] = visited[state] or elsewhere
  end
  local title = ("One episode, of %d steps"):format(#steps)
  return map:picture { title = title, values = visited, policy = moves, categories = names }, steps
end

return charts
