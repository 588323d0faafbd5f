--- Option discovery in a grid world whose goal moves.
local charts = require "sojourn.agents.options.charts"
local control = require "sojourn.agents.options.control"
local episodes = require "sojourn.agents.options.episodes"
local new_policy = require "sojourn.agents.options.policy"
local scores = require "sojourn.agents.options.scores"
local settings = require "sojourn.agents.options.settings"
local sojourn = require "sojourn"
local successors = require "sojourn.agents.options.successors"

--- A walk with no reward is logged as if this many steps were an episode.
local WALK_EPISODE = 1000

local recipes = {}

---@param name string
---@param parent? string
---@param changes table
local function recipe(name, parent, changes)
  recipes[name] = changes
  for key, value in pairs(recipes[parent] or {}) do
    if changes[key] == nil then changes[key] = value end
  end
end

recipe("sr", nil, { agent = "sr" })
recipe("dsf", "sr", { agent = "dsf" })
recipe("a3c", nil, { agent = "a3c" })
recipe("oc", "a3c", { agent = "oc" })
recipe("eoc", "oc", { agent = "eoc" })
-- The names of the configs in Veronica Chelu's temporal_abstraction.
recipe("linear_sf", "sr", {})
recipe("dynamic_SR", "dsf", {})
recipe("ac", "a3c", { workers = 8 })
recipe("eigenoc", "eoc", { representation = "dsf" })
recipe("eigenoc_dyn", "eigenoc", { sr_matrix = "dynamic" })
recipe("embedding", "eoc", { head = "embedding" })
recipe("lstm", "embedding", { trunk = "lstm", total_steps = 500000 }) -- it may stay lost after a switch

local Options = sojourn.run.define {
  name = "options",
  description = "option discovery in a grid world whose goal moves",
  env = "gridworld",
  metric = { name = "recovery", direction = "lower", unit = "steps", also = { "overall" } },
  recipes = recipes,
  options = {
    recipe = "eoc",
    { "agent", "eoc", { "sr", "dsf", "a3c", "oc", "eoc" }, "the learner, which the recipe sets" },
    { "workers", 1, "Count", "threads that share the agent; only one gives the same bits each time" },
    { "iterations", nil, "Natural", "by default as many as the goals, or total_steps, take" },
    { "summary_interval", 100, "Count", "episodes of each worker in an iteration" },
    { "total_steps", nil, "Count", "of all workers: the walk of sr and dsf (1e6), or a limit for the others" },
    { "gamma", 0.985, "Fraction", "the discount" },
    { "trunk", nil, { "table", "mlp", "lstm" }, "table, unless the head or the observation needs mlp" },
    { "hidden", { 64 }, "Count[]", "the width of each hidden layer; the LSTM has the last one's" },
    { "head", "separate", { "separate", "embedding" }, "a policy for each option, or one that sees the direction" },
    { "rollout_steps", nil, "Count", "the most steps between updates; like the next, tuned for each agent" },
    { "lr", nil, "Positive", "the optimizer's rate, or that of a table's values" },
    { "policy_lr", nil, "NonNegative", "of a table's action logits" },
    { "termination_lr", nil, "NonNegative", "of a table's termination logits" },
    { "optimizer", nil, { "sgd", "momentum", "rmsprop", "adam" }, "of a network" },
    { "entropy_weight", nil, "NonNegative", "of the entropy bonus" },
    { "step_cost", nil, "NonNegative", "what the learner counts against each step short of the goal" },
    { "option_count", nil, "Count", "learned options" },
    { "include_primitive_options", nil, "boolean", "adds each move as an option of one step" },
    { "epsilon", nil, "Fraction", "the chance of a random option" },
    { "deliberation_cost", nil, "NonNegative", "of ending an option" },
    { "intrinsic_weight", nil, "Fraction", "the direction's share in the reward of an option's policy" },
    { "min_rollout_steps", 5, "Count", "after these, a rollout ends with its option" },
    { "lr_schedule", nil, { "constant", "linear", "root" }, "linear for sr and dsf, or if final_lr is given" },
    { "final_lr", nil, "NonNegative", "where the schedule ends: 0, or 7e-5 for root" },
    { "max_grad_norm", 40, "Limit", "gradients are clipped to this length; inf for never" },
    { "clip_each_tensor", false, "boolean", "clips them one by one, not together" },
    { "directions", "warmup", { "exact", "warmup", "online" }, "given, learned by a walk first, or while acting" },
    { "representation", nil, { "sr", "dsf" }, "that eoc learns them from: a table (default) or deep features" },
    { "warmup_steps", nil, "Count", "of that walk: 1e5 for sr, 1e6 for dsf" },
    { "directions_every", 50, "Count", "episodes between new online directions" },
    { "first_eigenoption", 1, "Natural", "eigenvectors to skip; the first is constant" },
    { "intrinsic", "difference", { "difference", "cosine" }, "the rise of a potential, or a cosine of features" },
    { "sr_lr", nil, "Positive", "the rate of the successor representation; for sr and dsf, lr sets it too" },
    { "sr_rollout_steps", nil, "Count", "its steps between updates; for sr and dsf, rollout_steps sets it too" },
    { "sr_matrix", "static", { "static", "dynamic" }, "decomposes dsf over all states, or over the last visited" },
    { "sr_matrix_size", 5000, "Count", "how many of those" },
    { "features", 128, "Count", "the width of dsf" },
    { "prediction_lr", 1e-3, "NonNegative", "the rate at which dsf learns to predict the next image" },
    { "batch_size", 16, "Count", "transitions in each step of that" },
    { "replay_capacity", 100000, "Count", "the latest transitions of a worker, which they are drawn from" },
    { "eval.a3c", true, "boolean", "also trains the flat agent on the same goals, to compare with" },
    ["eval.episodes"] = 100,
    validate_every = 0,
  },
}

Options.tasks = require "sojourn.agents.options.tasks"

function Options:configure()
  local options = self.options
  settings.complete(options)
  if settings.is_control(options) then
    local scheduled = #self:make_env().model.world.goals * options.episodes_per_goal
    options.iterations = options.iterations or math.ceil(scheduled / options.summary_interval)
  else
    local steps = options.workers * options.summary_interval * WALK_EPISODE
    options.total_steps = options.total_steps
      or options.iterations and math.max(1, options.iterations * steps)
      or 1000000
    options.iterations = options.iterations or math.ceil(options.total_steps / steps)
  end
end

function Options:setup()
  local options = self.options
  self.env, self.workers = self:make_env(), sojourn.parallel.Workers(options.workers)
  local world = self.env.model.world
  if settings.is_control(options) then
    self.agent = control.new(options, self.env, self.rng)
    self.policy = new_policy(self.agent.network, self.agent.layout, self.rng:split("policy"))
    self.successors = self.agent.successors
    self.goal = sojourn.tensor.new(world.map.cells[world.goals[1]], "int64") -- for `sojourn eval`
  else
    local final_scale = options.lr_schedule == "linear" and options.final_lr / options.sr_lr or 1
    self.successors = successors.new(options, world, self.rng:split("successors"))
    self.walk = successors.new_walk(self.successors, world, options.total_steps, final_scale)
  end
end

--- Each worker's episodes up to the end of an iteration. The one in which the goals are used up ends there.
---@param iteration integer
---@param world gridworld.World
---@return integer
function Options:episodes_after(iteration, world)
  local interval, scheduled = self.options.summary_interval, #world.goals * self.options.episodes_per_goal
  return iteration == math.ceil(scheduled / interval) and scheduled or iteration * interval
end

---@param iteration integer
---@return table row
function Options:iterate(iteration)
  local options, world, walk = self.options, self.env.model.world, self.walk
  if self.agent then
    local row = control.train(self.agent, self.workers, self:episodes_after(iteration, world))
    if row.goal_index then self.goal:copy_(world.map.cells[world.goals[row.goal_index]]) end
    return row
  end
  local steps = iteration * walk.length // math.max(1, options.iterations) - walk.steps[1]
  self.workers:run(successors.walk, walk, steps, self.rng:split("walk", iteration))
  local row = successors.judge(self.successors, world.map)
  row.total_steps = walk.steps[1]
  return row
end

---@return boolean
function Options:is_finished()
  return self.agent ~= nil and self.agent.steps[1] >= (self.options.total_steps or math.huge)
end

--- The goal moves, so no checkpoint is the best.
function Options:validate() end

--- Scores saved weights on the goal that their checkpoint had, unless another goal or map is asked for.
---@param board run.Scoreboard
---@param policy any
function Options:score_frozen(board, policy)
  local options, run = self.options, self.run
  local moved = options["eval.goal_locations"] or options["eval.map"] or options["eval.preset"]
  local goal = not moved and sojourn.store.load(run.config.weights).goal:totable() or nil
  local env = self:make_env { purpose = "test", goal_locations = goal, episodes_per_goal = math.maxinteger }
  scores.add_frozen(board, run, env, policy, options["eval.episodes"])
  local chart, steps = charts.trajectory(env:remake { copies = 1 }, policy)
  run:plot("trajectory", chart)
  sojourn.csv.write(run:file("trajectory.csv"), steps, { columns = { "step", "row", "column", "option", "action" } })
end

--- The map's own figures, for `sojourn baselines`.
---@param board run.Scoreboard
---@param map gridworld.Map
function Options:score_map(board, map)
  if map:is_connected() then
    board:add_exact("random_walk", "baseline", "diffusion_time", (map:diffusion_time()))
  else
    board:add_unstable("random_walk", "baseline", "diffusion_time")
    board:note("Some cells cannot reach others, so the diffusion time is infinite.")
  end
  local values = map:eigenvectors(self.options.gamma):narrow(1, 1, math.min(4, map.states)):totable()
  local format = "The map has %d states, and its successor matrix the leading eigenvalues %s."
  board:note(format, map.states, ("%.8g"):rep(#values, ", "):format(table.unpack(values)))
end

--- Trains the flat agent on the same goals and streams, unless it is the one that has just been trained.
---@param board run.Scoreboard
---@param env envs.Env
---@param played integer episodes of each worker
function Options:score_flat(board, env, played)
  local flat, own = settings.flat(self.options), self.agent
  if own and not self.run.config.weights and settings.same(flat, self.options) then
    board:note("The learned agent is a3c itself.")
    return scores.add_agent(board, "a3c", own)
  end
  self.run:say("training the flat agent on the same goals")
  local agent, workers <close> = control.new(flat, env, self.rng), sojourn.parallel.Workers(flat.workers)
  control.train(agent, workers, played)
  scores.add_agent(board, "a3c", agent)
end

---@param board run.Scoreboard
---@param policy? any
function Options:score(board, policy)
  local options, agent, env = self.options, self.agent, self.env or self:make_env()
  local world = env.model.world
  if self.walk then return successors.score(board, self.successors, world.map) end
  if policy and not agent then return self:score_frozen(board, policy) end

  if not agent then self:score_map(board, world.map) end
  local played = agent and agent.episodes or self:episodes_after(options.iterations, world)
  if played == 0 then return board:note("No episode was played.") end
  if agent then scores.add_agent(board, "learned", agent) end
  if options["eval.a3c"] and settings.is_control(options) then self:score_flat(board, env, played) end
  scores.add_exact(board, env, played)
end

function Options:report()
  local run, agent = self.run, self.agent
  if self.walk then
    local vectors, map = self.successors:decompose().vectors, self.walk.world.map
    for index = 2, math.min(4, #vectors) do
      run:plot(
        "eigenvector_" .. index,
        map:picture { title = "Eigenvector " .. index, values = vectors[index], signed = true }
      )
    end
  elseif agent and agent.history then
    local log = control.episode_log(agent)
    sojourn.csv.write(run:file("episodes.csv"), log, { columns = episodes.columns(agent.layout) })
    run:plot("lengths", charts.lengths(agent, log))
    run:plot("policy", charts.greedy(agent))
  end
end

return Options
