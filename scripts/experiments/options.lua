--- Option discovery in a grid world whose goal moves. The default learner is the eigenoption-critic (Liu and others,
--- 2017): option-critic (Bacon, Harb and Precup, 2017) in the n-step form of Harb and others (2018), whose options also
--- climb the eigenvectors of the successor representation. Without those directions it is `oc`, and with one option
--- that never ends it is `a3c` (Mnih and others, 2016). The recipes `sr` and `dsf` learn the representation alone.
local charts = require "sojourn.agents.options.charts"
local directions = require "sojourn.agents.options.directions"
local fast_step = require "sojourn.agents.options.fast_step"
local heads = require "sojourn.agents.options.heads"
local history = require "sojourn.agents.options.history"
local networks = require "sojourn.agents.options.networks"
local new_model = require "sojourn.agents.options.models"
local new_policy = require "sojourn.agents.options.policy"
local scores = require "sojourn.agents.options.scores"
local settings = require "sojourn.agents.options.settings"
local sojourn = require "sojourn"
local successors = require "sojourn.agents.options.successors"
local nn, optim, parallel, tensor = sojourn.nn, sojourn.optim, sojourn.parallel, sojourn.tensor

local Options = sojourn.run.define {
  name = "options",
  description = "option discovery in a grid world whose goal moves",
  env = "gridworld",
  metric = { name = "recovery", direction = "lower", unit = "steps", also = { "overall" } },
  options = settings.options,
  recipes = settings.recipes,
}

--- The steps over which `lr_schedule=root` falls.
local ROOT_SCHEDULE_STEPS = 1e7

function Options:configure()
  local options = self.options
  local given = self.run.config.given
  settings.complete(options, (given.seed or given.iterations or given.episodes_per_goal or given.total_steps) ~= nil)
  local scheduled = #self:make_env().model.world.goals * options.episodes_per_goal
  options.iterations = options.iterations or math.ceil(scheduled / options.summary_interval)
end

--- An agent is plain data, whose tensors the workers share.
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
---@field history? Tensor A row for each episode, in the order of their ends. See `history.lua`.

---@param options table
---@param env envs.Env
---@param rng? Stream in place of the run's
---@return options.Agent
function Options:new_agent(options, env, rng)
  local world = env.model.world
  rng = rng or self.rng
  local layout = heads.new(options.agent, options.option_count, options.include_primitive_options, env.spaces.actions)
  local network = networks.new(options, layout, world, rng:split("weights"))
  local agent = { settings = options, world = world, rng = rng, layout = layout, network = network, episodes = 0 }
  agent.max_length, agent.scheduled = env.spaces.max_steps, #world.goals * options.episodes_per_goal
  agent.steps = tensor.zeros(1, "int64")
  agent.optimizer = options.trunk ~= "table" and networks.optimizer(options, network) or nil
  parallel.lock_free(agent.optimizer or network)
  if layout.mixed then directions.give(agent) end
  return agent
end

function Options:setup()
  local options = self.options
  self.env, self.workers = self:make_env(), parallel.Workers(options.workers)
  local world = self.env.model.world
  settings.check_memory(options, world)
  if not settings.is_control(options) then return successors.setup(self) end
  self.agent = self:new_agent(options, self.env)
  self.policy = new_policy(self.agent.network, self.agent.layout, self.rng:split("policy"))
  self.successors = self.agent.successors
  self.goal = tensor.new(world.map.cells[world.goals[1]], "int64") -- for `sojourn eval`
end

--- A worker, with all that it needs to play.
---@class options.Player
---@field agent options.Agent
---@field model options.Model
---@field rollout table filled anew each time
---@field chances number[] likewise
---@field losses table<string, number> sums over its steps
---@field gains? number[][][] its copy of the intrinsic rewards
---@field version? integer of that copy
---@field learn_successors? function

--- Where an episode stands.
---@class options.Episode
---@field state integer
---@field option? integer The running one.
---@field action integer The last one, or 0.
---@field chosen integer[] How often each option was.
---@field steps integer[] Of each option.
---@field [string] any

--- Step j goes from `states[j]` to `states[j + 1]`, and `rows` has the heads' outputs for each state.
---@class options.Rollout
---@field states integer[]
---@field rows number[][]
---@field options integer[]
---@field actions integer[]
---@field rewards number[]
---@field gains number[] The intrinsic rewards.
---@field terminated boolean[] Whether the option ended on arrival.
---@field won boolean Whether the last step reached the goal.

--- Acts until the goal, the cut-off or the rollout's length; or, past its least length, until an option ends.
---@param player options.Player
---@param episode options.Episode which this moves on
---@return options.Rollout
local function collect(player, episode)
  local agent, look, rng, chances = player.agent, player.model.look, episode.rng, player.chances
  local options, layout, world = agent.settings, agent.layout, agent.world
  local state, option, row =
    episode.state, episode.option, player.model.begin(episode.state, episode.action, episode.goal)
  local rollout, last, won = player.rollout, 0, false
  local states, rows, running, actions = rollout.states, rollout.rows, rollout.options, rollout.actions
  local rewards, gains, terminated = rollout.rewards, rollout.gains, rollout.terminated
  states[1], rows[1] = state, row

  for step = 1, math.min(options.rollout_steps, agent.max_length - episode.length) do
    if not option then
      option = heads.choose_option(layout, row, options.epsilon, rng)
      episode.chosen[option] = (episode.chosen[option] or 0) + 1
    end
    local action = rng:choice(heads.probabilities(layout, row, option, chances))
    local next_state, move = world:step(state, action, episode.luck)
    local direction = player.gains and player.gains[option]
    row, won = look(next_state, action), next_state == episode.goal
    local ends = not won and rng:uniform() < heads.termination(layout, row, option)

    states[step + 1], rows[step + 1], running[step], actions[step], terminated[step] =
      next_state, row, option, action, ends
    rewards[step], gains[step] = won and 1 or -options.step_cost, direction and direction[state][move] or 0
    episode.steps[option], state, last = (episode.steps[option] or 0) + 1, next_state, step
    if ends then
      option, episode.terminations = nil, episode.terminations + 1
    end
    if won or ends and step >= options.min_rollout_steps then break end
  end
  -- Clears what a longer rollout has left: reusing the lists is much faster than growing new ones.
  for step = #actions, last + 1, -1 do
    states[step + 1], rows[step + 1], running[step], actions[step] = nil, nil, nil, nil
    rewards[step], gains[step], terminated[step] = nil, nil, nil
  end
  episode.state, episode.option, episode.action = state, option, actions[last]
  episode.length, episode.won, rollout.won = episode.length + last, won, won
  return rollout
end

--- What the loss holds fixed at each step.
---@param layout options.Heads
---@param options table
---@param rollout options.Rollout
---@return number[] returns of the task, less the cost of each learned option that ends
---@return number[] mixed_returns of the task's reward and the direction's
---@return number[] margins by which going on with the option beats ending it, or 0 at the goal
local function targets_of(layout, options, rollout)
  local gamma, cost, mixture = options.gamma, options.deliberation_cost, options.intrinsic_weight
  local last, returns, mixed_returns, margins = #rollout.actions, {}, {}, {}
  for j = last, 1, -1 do
    local option, reward, next_row = rollout.options[j], rollout.rewards[j], rollout.rows[j + 1]
    local is_learned, at_goal = option <= layout.options, j == last and rollout.won
    local future = returns[j + 1] or heads.bootstrap(layout, rollout, options.epsilon)
    returns[j] = reward - (is_learned and rollout.terminated[j] and cost or 0) + gamma * future
    margins[j] = at_goal and 0 or next_row[option] - heads.value(layout, next_row, options.epsilon) + cost

    -- The mixed return stays within one option. Otherwise up a potential and down again would earn without end.
    local mixed_future = 0
    if rollout.options[j + 1] == option then
      mixed_future = mixed_returns[j + 1]
    elseif layout.mixed and is_learned and not at_goal then
      mixed_future = next_row[layout.mixed + option]
    end
    mixed_returns[j] = mixture * rollout.gains[j] + (1 - mixture) * reward + gamma * mixed_future
  end
  return returns, mixed_returns, margins
end

---@alias options.Loss fun(layout: options.Heads, options: table, outputs: Tensor, rollout: table): Tensor, table

--- The loss of a rollout, summed over its steps. Edit it freely: the step of `fast_step.lua` stands in for it only as
--- long as the two agree.
---@param layout options.Heads
---@param options table
---@param outputs Tensor the rollout's rows, on the tape
---@param rollout options.Rollout
---@return Tensor loss
---@return table<string, Tensor> terms
function Options.loss(layout, options, outputs, rollout)
  local returns, mixed_returns, margins = targets_of(layout, options, rollout)
  local here, after = outputs:narrow(1, 1, #returns), outputs:narrow(1, 2, #returns)
  local running = tensor.new(rollout.options, "int64"):unsqueeze(2)
  -- A primitive has only its value. For the other terms it borrows the last option's heads, and counts for nothing.
  local is_learned, learned = running:le(layout.options):squeeze(2), running:minimum(layout.options)
  local function total(values) return (values * is_learned):sum() end

  local advantages = returns - here:gather(2, running):squeeze(2)
  local terms = { value_loss = advantages:square():sum() / 2 }
  if layout.mixed then -- then the policies follow this critic
    advantages = mixed_returns - here:gather(2, layout.mixed + learned):squeeze(2)
    terms.mixed_value_loss = total(advantages:square()) / 2
  end
  if layout.terminations then
    terms.termination_loss = total(after:gather(2, layout.terminations + learned):squeeze(2):sigmoid() * margins)
  end
  local choice = nn.Categorical(here:gather(2, heads.logits(layout, learned) + tensor.range(1, layout.moves)))
  terms.policy_loss = -total(choice:log_prob(rollout.actions) * advantages:detach())
  terms.entropy = total(choice:entropy())
  local critics = terms.value_loss + (terms.mixed_value_loss or 0)
  return critics + terms.policy_loss + (terms.termination_loss or 0) - terms.entropy * options.entropy_weight, terms
end

--- Plays an episode and learns from it. Its streams depend on its number alone, so there are none to save.
---@param player options.Player
---@param worker integer
---@param number integer
---@param scale number multiplies the rates
---@return number[] row of the history
local function play(player, worker, number, scale)
  local agent = player.agent
  local episode =
    { worker = worker, number = number, action = 0, length = 0, terminations = 0, chosen = {}, steps = {} }
  episode.rng, episode.luck = agent.rng:split("actions", worker, number), agent.rng:split("world", worker, number)
  episode.goal_index = agent.world:goal_index(number)
  episode.goal = agent.world.goals[episode.goal_index]
  episode.state = agent.world:start(episode.goal, episode.luck)
  repeat
    local rollout = collect(player, episode)
    player.model.learn(rollout, scale, player.losses)
    if player.learn_successors then player.learn_successors(rollout.states, rollout.actions, 1) end
  until episode.won or episode.length == agent.max_length
  return history.row(agent.layout, episode, parallel.increment(agent.steps, episode.length))
end

--- What the rates are multiplied by, from the steps of all the workers and the number of an episode.
---@param agent options.Agent
---@return fun(steps: integer, number: integer): number
function Options.rate_scale(agent)
  local options = agent.settings
  local span = options.lr_schedule == "root" and ROOT_SCHEDULE_STEPS or options.total_steps
  local scale = optim.schedule {
    shape = options.lr_schedule,
    from = 1,
    to = options.final_lr / options.lr,
    steps = span or agent.scheduled,
  }
  return function(steps, number) return scale(span and steps or number - 1) end
end

--- One worker's episodes, up to its episode `last`.
---@param worker parallel.Worker
---@param agent options.Agent
---@param last integer
---@param loss? options.Loss none if the fast step stands in for it
---@param rate_scale fun(steps: integer, number: integer): number
---@return { logs: number[][], losses: table<string, number>, cosines: Tensor? }
local function work(worker, agent, last, loss, rate_scale)
  local options, world, first = agent.settings, agent.world, agent.episodes + 1
  local model = new_model(agent, worker, loss)
  local player = { agent = agent, model = model, losses = heads.no_losses(agent.layout), chances = {} }
  player.rollout = { states = {}, rows = {}, options = {}, actions = {}, rewards = {}, gains = {}, terminated = {} }
  local outcome, is_online = { logs = {}, losses = player.losses }, agent.directions and options.directions == "online"
  if is_online then
    player.learn_successors = agent.successors:learner(worker, agent.rng:split("replay", worker.index, first))
  end

  for number = first, last do
    -- No update for the old goal may follow one for the new.
    if number > 1 and world:goal_index(number) > world:goal_index(number - 1) then worker:barrier() end
    local steps = parallel.increment(agent.steps, 0)
    if steps >= (options.total_steps or math.huge) then worker:stop() end
    if worker:stopped() then break end
    if agent.directions then worker:locked(directions.read, player) end
    table.insert(outcome.logs, play(player, worker.index, number, rate_scale(steps, number)))
    if is_online and worker.index == 1 and number % options.directions_every == 0 then
      outcome.cosines =
        worker:locked(directions.publish, agent.directions, agent.successors:decompose(), options, world.map)
    end
  end
  if model.finish then model.finish() end
  return outcome
end

--- Whether the fast step follows the loss, by agent. It is found out once, and is no part of a checkpoint.
---@type table<options.Agent, boolean>
local takes_fast_step = setmetatable({}, { __mode = "k" })

--- Has every worker play on, up to its episode `last`.
---@param agent options.Agent
---@param workers parallel.Workers
---@param last integer
---@return table row of `metrics.csv`
function Options:train(agent, workers, last)
  local options = agent.settings
  if agent.successors and options.directions == "warmup" and not agent.warmup_steps then
    directions.warm_up(agent, workers)
  end
  if takes_fast_step[agent] == nil then
    takes_fast_step[agent] = fast_step.follows(self.loss, agent.layout, options)
    if not takes_fast_step[agent] then
      self.run:say("The fast step is not the gradient of this loss, so the agent learns by autograd, more slowly.")
    end
  end
  local loss = not takes_fast_step[agent] and self.loss or nil
  local row = history.add(agent, workers:run(work, agent, last, loss, self.rate_scale(agent)))
  agent.episodes, row.total_steps, row.warmup_steps = last, agent.steps[1], agent.warmup_steps
  return row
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
  if self.walk then return successors.iterate(self, iteration) end
  local world = self.env.model.world
  local row = self:train(self.agent, self.workers, self:episodes_after(iteration, world))
  if row.goal_index then self.goal:copy_(world.map.cells[world.goals[row.goal_index]]) end
  return row
end

---@return boolean
function Options:is_finished()
  return self.agent ~= nil and self.agent.steps[1] >= (self.options.total_steps or math.huge)
end

--- The goal moves, so no checkpoint is the best.
function Options:validate() end

--- An agent for each seed of the verdict, trained on the same goals.
---@param options table theirs
---@param env envs.Env
---@param played integer episodes of each worker
---@param first? options.Agent that of the run's own seed, if it has been trained
---@return options.Agent[]
function Options:train_for_seeds(options, env, played, first)
  local agents, workers <close> = { first }, parallel.Workers(options.workers)
  for index = #agents + 1, scores.seeds_of(self) do
    agents[index] = self:new_agent(options, env, sojourn.random.new(options.seed + index - 1))
    self:train(agents[index], workers, played)
  end
  return agents
end

--- Trains the flat agent on the same goals and streams, unless it is the one that has just been trained.
---@param board run.Scoreboard
---@param env envs.Env
---@param played integer episodes of each worker
---@param learned? options.Agent[]
function Options:score_flat(board, env, played, learned)
  if not self.options["eval.a3c"] then return board:warn("The flat agent a3c is left out, and may be better.") end
  local flat = settings.flat(self.options)
  if learned and not self.run.config.weights and settings.same(flat, self.options) then
    board:note("The learned agent is a3c itself.")
    return scores.add_agents(board, "a3c", learned)
  end
  self.run:say("training the flat agent on the same goals")
  scores.add_agents(board, "a3c", self:train_for_seeds(flat, env, played))
end

---@param board run.Scoreboard
---@param policy? any
function Options:score(board, policy)
  local options, agent, env = self.options, self.agent, self.env or self:make_env()
  local world = env.model.world
  if self.walk then return successors.score(board, self.successors, world.map) end
  if policy and not agent then return scores.add_frozen(board, self, policy) end

  if not agent then scores.add_map(board, world.map, options) end
  local played = agent and agent.episodes or self:episodes_after(options.iterations, world)
  if played == 0 then return board:note("No episode was played.") end
  local seeds = scores.seeds_of(self)
  if agent and seeds > 1 then self.run:say("training %d more seeds for the verdict", seeds - 1) end
  local learned = agent and self:train_for_seeds(options, env, played, agent)
  if learned then scores.add_agents(board, "learned", learned) end
  if settings.is_control(options) then self:score_flat(board, env, played, learned) end
  board.metric.seeds = seeds > 1 and seeds or nil
  scores.add_rules(board, self, env, played)
end

function Options:report()
  local run, agent = self.run, self.agent
  if self.walk then
    charts.plot_eigenvectors(run, self.walk.world.map, self.successors:decompose().vectors, 2, 4, "eigenvector_%d")
  elseif agent and agent.history then
    sojourn.csv.write(run:file("episodes.csv"), agent.history:totable(), { columns = history.columns(agent.layout) })
    run:plot("lengths", charts.lengths(agent))
    run:plot("policy", charts.greedy(agent))
  end
end

Options.tasks = require "sojourn.agents.options.tasks"

return Options
