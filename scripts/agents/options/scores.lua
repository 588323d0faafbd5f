--- How well a control agent did: while it learned, and frozen on one goal.
local sojourn = require "sojourn"

local scores = {}

local RECOVERY_EPISODES = 100
local EXACT_PLAYERS = { { "shortest_path", "bound" }, { "random_walk", "baseline" } }

--- The goals that count: those after the first that `episodes` reach, or else the first.
---@param world gridworld.World
---@param episodes integer
---@return integer first
---@return integer last
local function scored_goals(world, episodes)
  local last = world:goal_index(episodes)
  return math.min(2, last), last
end

--- The mean length on each goal that counts: over its first 100 episodes, and over all. Episodes on one goal depend on
--- each other, so a goal is one sample. An episode that the step limit prevented counts as cut off.
---@param agent options.Agent
---@return { recovery: number[], overall: number[] }
function scores.by_goal(agent)
  local saved, settings = {}, agent.settings
  for _, log in ipairs(agent.history and agent.history:totable() or {}) do
    local number, length = log[2], log[5]
    saved[number] = (saved[number] or 0) + (agent.max_length - length) / settings.workers
  end
  local function mean_length(before, count)
    local sum = 0
    for number = before + 1, before + count do
      sum = sum + agent.max_length - (saved[number] or 0)
    end
    return sum / count
  end
  local figures = { recovery = {}, overall = {} }
  local first, last = scored_goals(agent.world, agent.episodes)
  for goal = first, last do
    local before = (goal - 1) * settings.episodes_per_goal
    local count = math.min(settings.episodes_per_goal, agent.episodes - before)
    table.insert(figures.recovery, mean_length(before, math.min(RECOVERY_EPISODES, count)))
    table.insert(figures.overall, mean_length(before, count))
  end
  return figures
end

--- Scores an agent by its training.
---@param board run.Scoreboard
---@param name string
---@param agent options.Agent
function scores.add_agent(board, name, agent)
  board:add(name, name == "learned" and "learned" or "baseline", scores.by_goal(agent))
  local warmup = agent.warmup_steps and (", and %d more to learn its directions"):format(agent.warmup_steps) or ""
  board:note("%s took %d steps%s.", name, agent.steps[1], warmup)
  local missing = agent.episodes * agent.settings.workers - (agent.history and #agent.history or 0)
  if missing > 0 then
    board:note(
      "total_steps stopped %s with %d episodes to go, which count as %d steps each.",
      name,
      missing,
      agent.max_length
    )
  end
end

--- Scores the shortest path and the random walk, on the goals that count.
---@param board run.Scoreboard
---@param env envs.Env
---@param episodes integer
function scores.add_exact(board, env, episodes)
  local world = env.model.world
  local first, last = scored_goals(world, episodes)
  for _, player in ipairs(EXACT_PLAYERS) do
    local mean = 0
    for goal = first, last do
      mean = mean + world:expected_length(world.goals[goal], player[1], env.spaces.max_steps) / (last - first + 1)
    end
    board:add_exact(player[1], player[2], "recovery", mean)
    board:add_exact(player[1], player[2], "overall", mean)
  end
  if last == 1 then board:note("The goal never moved, so the figures are those of learning the first one.") end
end

--- Plays a frozen policy on the env's first goal. Writes each episode.
---@param board run.Scoreboard
---@param run run.Run
---@param env envs.Env
---@param policy any
---@param count integer
function scores.add_frozen(board, run, env, policy, count)
  local world, instance = env.model.world, env.model
  local played = sojourn.rl.evaluate(env, policy, { episodes = count })
  local rows, won = {}, 0
  for number, episode in ipairs(played) do
    rows[number], won = { number, episode.steps, episode.total_reward }, won + episode.total_reward
  end
  sojourn.csv.write(run:file("episodes.csv"), rows, { columns = { "episode", "length", "return" } })
  board.metric = { name = "length", direction = "lower", unit = "steps", also = {} }
  board:add("learned", "learned", sojourn.rl.figures(played))
  for _, player in ipairs(EXACT_PLAYERS) do
    board:add_exact(
      player[1],
      player[2],
      "length",
      (world:expected_length(instance.goal, player[1], env.spaces.max_steps))
    )
  end
  board:note(
    "It won %d of %d episodes, with the goal at row %d, column %d.",
    won,
    count,
    table.unpack(world.map.cells[instance.goal])
  )
end

return scores
