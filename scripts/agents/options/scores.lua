--- How well a control agent did: while it learned, and frozen on one goal.
local charts = require "sojourn.agents.options.charts"
local history = require "sojourn.agents.options.history"
local settings = require "sojourn.agents.options.settings"
local sojourn = require "sojourn"
local rl, stats = sojourn.rl, sojourn.stats

local scores = {}

local RECOVERY_EPISODES = 100

--- The env's rules that have exact figures, and the names that those go by.
local EXACT_NAMES = { shortest_path = "shortest_path", random = "random_walk" }

--- With fewer goals than this, an interval over them is unsafe.
local ENOUGH_GOALS = 28
local FEW_GOALS = "each goal is one sample, and they are few; raise eval.seeds"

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
  local options, steps, workers = agent.settings, history.by_episode(agent)
  local function mean_length(before, count)
    local sum = 0
    for number = before + 1, before + count do
      sum = sum + (steps[number] or 0) + (options.workers - (workers[number] or 0)) * agent.max_length
    end
    return sum / (count * options.workers)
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

--- The seeds that a verdict covers. Weights from another run are those of one.
---@param experiment run.Experiment
---@return integer
function scores.seeds_of(experiment) return experiment.run.config.weights and 1 or experiment.options["eval.seeds"] end

--- With one seed each goal is a sample, and with more each seed's mean is.
---@param board run.Scoreboard
---@param name string
---@param role "learned"|"baseline"|"bound"
---@param by_seed { recovery: number[], overall: number[] }[] each with a figure for each goal
local function add_by_seed(board, name, role, by_seed)
  if not by_seed[2] then
    local are_few = #by_seed[1].recovery > 1 and #by_seed[1].recovery < ENOUGH_GOALS
    return board:add(
      name,
      role,
      by_seed[1],
      { doubts = are_few and { recovery = FEW_GOALS, overall = FEW_GOALS } or {} }
    )
  end
  local figures = { recovery = {}, overall = {} }
  for seed, by_goal in ipairs(by_seed) do
    figures.recovery[seed], figures.overall[seed] = stats.mean(by_goal.recovery), stats.mean(by_goal.overall)
  end
  board:add(name, role, figures, { averages = true, remedy = "raise eval.seeds" })
end

--- Scores agents of one kind by their training.
---@param board run.Scoreboard
---@param name string
---@param agents options.Agent[] one for each seed
function scores.add_agents(board, name, agents)
  local agent, by_seed = agents[1], {}
  for seed, each in ipairs(agents) do
    by_seed[seed] = scores.by_goal(each)
  end
  add_by_seed(board, name, name == "learned" and "learned" or "baseline", by_seed)
  if agents[2] then
    local format =
      "Each of the seeds %d to %d is one sample. The pictures, checkpoints and counts of steps are the first's."
    board:note(format, agent.settings.seed, agent.settings.seed + #agents - 1)
  end
  local warmup = agent.warmup_steps and (", and %d more to learn its directions"):format(agent.warmup_steps) or ""
  board:note("%s took %d steps%s.", name, agent.steps[1], warmup)
  local missing = agent.episodes * agent.settings.workers - (agent.history and #agent.history or 0)
  local stopped = "total_steps stopped %s with %d episodes to go, which count as %d steps each."
  if missing > 0 then board:note(stopped, name, missing, agent.max_length) end
end

--- Plays the env's rules, and a policy if there is one, as any experiment on this env does.
---@param board run.Scoreboard
---@param env envs.Env
---@param policy? any
---@return run.Entrant[]
local function play(board, env, policy)
  board.metric = sojourn.run.Scoreboard(env.definition.declaration.metric).metric
  -- Any policy that arrives has the best return, so that optimum is found only on request.
  return board:play(env, policy, { exact = board.defaults.exact == true }).entrants
end

--- Scores the env's rules on each goal that counts. A rule learns nothing, so its `recovery` is its `overall`. They are
--- also played on the test episodes, unless they stand beside a learner and all have exact figures.
---@param board run.Scoreboard
---@param experiment run.Experiment
---@param env envs.Env of training
---@param episodes integer
function scores.add_rules(board, experiment, env, episodes)
  local world, headline, rules = env.model.world, board.metric, env:baselines() --[[@as table[] ]]
  local test = experiment:make_env { purpose = "test" }
  local must_play = not experiment.agent or board.defaults.baselines ~= nil
  for _, rule in ipairs(rules) do
    must_play = must_play or not EXACT_NAMES[rule.name]
  end
  if must_play then rules = play(board, test) end
  board.metric = headline

  local first, last = scored_goals(world, episodes)
  if last == 1 then board:note("The goal never moved, so the figures are those of learning the first one.") end
  for _, rule in ipairs(rules) do
    local exact_name, by_seed = EXACT_NAMES[rule.name], {}
    for index = 1, exact_name and 1 or scores.seeds_of(experiment) do
      local lengths = {}
      for place, goal in ipairs { table.unpack(world.goals, first, last) } do
        if exact_name then
          lengths[place] = world:expected_length(goal, exact_name, env.spaces.max_steps)
        else
          local changes = { purpose = "test", copies = test.copies, goal_locations = world.map.cells[goal] }
          changes.seed = env.options.seed + index - 1
          local held = env:remake(changes)
          local played = rl.evaluate(held, rule.policy_for(held), { episodes = experiment.options["eval.episodes"] })
          lengths[place] = rl.summarize(played).length
        end
      end
      by_seed[index] = { recovery = lengths, overall = lengths }
    end
    if exact_name then
      board:add_exact(exact_name, rule.role, "recovery", stats.mean(by_seed[1].recovery))
      board:add_exact(exact_name, rule.role, "overall", stats.mean(by_seed[1].overall))
    else
      add_by_seed(board, rule.name, rule.role, by_seed)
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
  local world, entrants = env.model.world, play(board, env, policy)
  local figures = entrants[1].estimate.figures or {}
  local rows, won = {}, 0
  for number, length in ipairs(figures.length) do
    rows[number], won = { number, length, figures["return"][number] }, won + figures["return"][number]
  end
  sojourn.csv.write(run:file("episodes.csv"), rows, { columns = { "episode", "length", "return" } })
  local cell = world.map.cells[world.goals[1]]
  board:note("It won %d of %d episodes, with the goal at row %d, column %d.", won, #rows, cell[1], cell[2])

  for _, rule in ipairs(entrants) do
    local name = EXACT_NAMES[rule.name]
    local length = name and world:expected_length(world.goals[1], name, env.spaces.max_steps)
    local played = name and board:find(name, "length") --[[@as table?]]
    if played then -- the exact figure takes the place of the estimate
      played.value, played.low, played.high, played.status = length, length, length, "exact"
      played.n, played.samples, played.doubt = nil, nil, nil
    elseif name then
      board:add_exact(name, rule.role, "length", length)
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
