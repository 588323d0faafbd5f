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
local FEW_GOALS = "each goal is one sample, and they are few; compare agents over several seeds"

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

---@param board run.Scoreboard
---@param name string
---@param role "learned"|"baseline"|"bound"
---@param figures { recovery: number[], overall: number[] } a sample for each goal
local function add_by_goal(board, name, role, figures)
  local are_few = #figures.recovery > 1 and #figures.recovery < ENOUGH_GOALS
  board:add(name, role, figures, { doubts = are_few and { recovery = FEW_GOALS, overall = FEW_GOALS } or {} })
end

--- Scores an agent by its training.
---@param board run.Scoreboard
---@param name string
---@param agent options.Agent
function scores.add_agent(board, name, agent)
  add_by_goal(board, name, name == "learned" and "learned" or "baseline", scores.by_goal(agent))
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
    local exact_name, lengths = EXACT_NAMES[rule.name], {}
    for index, goal in ipairs { table.unpack(world.goals, first, last) } do
      if exact_name then
        lengths[index] = world:expected_length(goal, exact_name, env.spaces.max_steps)
      else
        local held = env:remake { purpose = "test", copies = test.copies, goal_locations = world.map.cells[goal] }
        local played = rl.evaluate(held, rule.policy_for(held), { episodes = experiment.options["eval.episodes"] })
        lengths[index] = rl.summarize(played).length
      end
    end
    if exact_name then
      board:add_exact(exact_name, rule.role, "recovery", stats.mean(lengths))
      board:add_exact(exact_name, rule.role, "overall", stats.mean(lengths))
    else
      add_by_goal(board, rule.name, rule.role, { recovery = lengths, overall = lengths })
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
