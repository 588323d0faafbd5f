--- How well a control agent did: while it learned, and frozen on one goal.
local charts = require "sojourn.agents.options.charts"
local settings = require "sojourn.agents.options.settings"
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
  local saved, options = {}, agent.settings
  for _, log in ipairs(agent.history and agent.history:totable() or {}) do
    local number, length = log[2], log[5]
    saved[number] = (saved[number] or 0) + (agent.max_length - length) / options.workers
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
    local before = (goal - 1) * options.episodes_per_goal
    local count = math.min(options.episodes_per_goal, agent.episodes - before)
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

--- Plays the env's rules, and a policy if there is one, as any experiment on this env does.
---@param board run.Scoreboard
---@param experiment run.Experiment
---@param env envs.Env
---@param policy? any
---@return run.Trial
local function play(board, experiment, env, policy)
  local options = experiment.options
  board.metric = sojourn.run.Scoreboard(env.definition.declaration.metric).metric
  return board:play(
    env,
    policy,
    { episodes = options["eval.episodes"], validation_episodes = options.validation_episodes }
  )
end

--- Scores the env's rules: on the test episodes, and then beside the learners, on each goal that counts. A rule learns
--- nothing, so its `recovery` is its `overall`. The shortest path and the random walk have exact figures.
---@param board run.Scoreboard
---@param experiment run.Experiment
---@param env envs.Env of training
---@param episodes integer
function scores.add_rules(board, experiment, env, episodes)
  local world, headline = env.model.world, board.metric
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

  local trial = play(board, experiment, experiment:make_env { purpose = "test" })
  board.metric = headline
  for _, rule in ipairs(trial.entrants) do
    if rule.name ~= "random" and rule.name ~= "shortest_path" then
      local lengths = {}
      for goal = first, last do
        local changes = { purpose = "test", copies = trial.env.copies }
        changes.goal_locations = world.map.cells[world.goals[goal]]
        local held = env:remake(changes)
        local played = sojourn.rl.evaluate(held, rule.policy_for(held), { episodes = trial.episodes })
        table.insert(lengths, sojourn.rl.summarize(played).length)
      end
      board:add(rule.name, rule.role, { recovery = lengths, overall = lengths })
    end
  end
end

--- Scores saved weights on the goal that their checkpoint had, unless another goal or map is asked for. Writes each
--- episode, and draws one.
---@param board run.Scoreboard
---@param experiment run.Experiment
---@param policy any
function scores.add_frozen(board, experiment, policy)
  local options, run = experiment.options, experiment.run
  local moved = options["eval.goal_locations"] or options["eval.map"] or options["eval.preset"]
  local goal = not moved and sojourn.store.load(run.config.weights).goal:totable() or nil
  local env = experiment:make_env { purpose = "test", goal_locations = goal }
  local world, figures = env.model.world, play(board, experiment, env, policy).entrants[1].estimate.figures or {}
  local rows, won = {}, 0
  for number, length in ipairs(figures.length) do
    rows[number], won = { number, length, figures["return"][number] }, won + figures["return"][number]
  end
  sojourn.csv.write(run:file("episodes.csv"), rows, { columns = { "episode", "length", "return" } })
  local cell = world.map.cells[world.goals[1]]
  board:note("It won %d of %d episodes, with the goal at row %d, column %d.", won, #rows, cell[1], cell[2])

  for _, player in ipairs(EXACT_PLAYERS) do
    local length = world:expected_length(world.goals[1], player[1], env.spaces.max_steps)
    local played = board:find(player[1], "length") --[[@as table?]]
    if played then -- the exact figure takes the place of the estimate
      played.value, played.low, played.high, played.status = length, length, length, "exact"
      played.n, played.samples, played.doubt = nil, nil, nil
    else
      board:add_exact(player[1], player[2], "length", length)
    end
  end
  local chart, steps = charts.trajectory(env:remake { copies = 1 }, policy)
  run:plot("trajectory", chart)
  sojourn.csv.write(run:file("trajectory.csv"), steps, { columns = { "step", "row", "column", "option", "action" } })
end

--- The map's own figures, for `sojourn baselines`.
---@param board run.Scoreboard
---@param map gridworld.Map
---@param options table
function scores.add_map(board, map, options)
  local needed = settings.gigabytes(map, settings.DECOMPOSING)
  if needed > options.max_memory then
    return board:note("The diffusion time is left out: it would need about %.2g GB, above max_memory.", needed)
  end
  if map:is_connected() then
    board:add_exact("random_walk", "baseline", "diffusion_time", (map:diffusion_time()))
  else
    board:add_unstable("random_walk", "baseline", "diffusion_time")
    board:note("Some cells cannot reach others, so the diffusion time is infinite.")
  end
  local values = map:eigenvectors(options.gamma):narrow(1, 1, math.min(4, map.states)):totable()
  local format = "The map has %d states, and its successor matrix the leading eigenvalues %s."
  board:note(format, map.states, ("%.8g"):rep(#values, ", "):format(table.unpack(values)))
end

return scores
