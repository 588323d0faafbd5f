--- One worker's episodes: act for a rollout, learn from it, and switch goal together with the others.
local directions = require "sojourn.agents.options.directions"
local heads = require "sojourn.agents.options.heads"
local new_model = require "sojourn.agents.options.models"
local parallel = require("sojourn").parallel

local episodes = {}

local ROOT_SCHEDULE_STEPS = 1e7

--- A worker, with all that it needs to play.
---@class options.Player
---@field agent options.Agent
---@field worker parallel.Worker
---@field model options.Model
---@field rollout table
---@field losses table<string, number> sums over its steps
---@field gains? number[][][] its copy of the intrinsic rewards
---@field version? integer of that copy
---@field learn_successors? function

--- What the rates are multiplied by in an episode.
---@param agent options.Agent
---@param number integer
---@return number
function episodes.rate_scale(agent, number)
  local settings, steps = agent.settings, parallel.increment(agent.steps, 0)
  if settings.lr_schedule == "constant" then return 1 end
  local share = settings.total_steps and steps / settings.total_steps or (number - 1) / agent.scheduled
  local left = settings.lr_schedule == "linear" and 1 - math.min(1, share)
    or math.sqrt(1 - math.min(1, steps / ROOT_SCHEDULE_STEPS))
  return left + (1 - left) * settings.final_lr / settings.lr
end

local LISTS = { "states", "rows", "options", "actions", "rewards", "gains", "terminated" }

--- Empties a rollout for another use, which is much faster than growing new lists.
---@param rollout table
---@return options.Rollout
local function empty(rollout)
  for _, name in ipairs(LISTS) do
    local list = rollout[name] or {}
    for index = #list, 1, -1 do
      list[index] = nil
    end
    rollout[name] = list
  end
  return rollout
end

--- Acts until the goal, the cut-off or the rollout's length; or, past its least length, until an option ends.
---@param player options.Player
---@param episode table where it stands, which this moves on
---@return options.Rollout
local function collect(player, episode)
  local agent, model, rng = player.agent, player.model, episode.rng
  local settings, layout, world = agent.settings, agent.layout, agent.world
  local state, option, row = episode.state, episode.option, model.begin(episode.state, episode.action, episode.goal)
  local rollout, chances = empty(player.rollout), {}
  rollout.states[1], rollout.rows[1] = state, row

  for step = 1, math.min(settings.rollout_steps, agent.max_length - episode.length) do
    if not option then
      option = heads.choose_option(layout, row, settings.epsilon, rng)
      episode.chosen[option] = episode.chosen[option] + 1
    end
    local action = rng:choice(heads.probabilities(layout, row, option, chances))
    local next_state, move = world:step(state, action, episode.luck)
    local gains, won = player.gains and player.gains[option], next_state == episode.goal
    row = model.look(next_state, action)
    local terminated = not won and rng:uniform() < heads.termination(layout, row, option)

    rollout.states[step + 1], rollout.rows[step + 1], rollout.won = next_state, row, won
    rollout.options[step], rollout.actions[step], rollout.terminated[step] = option, action, terminated
    rollout.rewards[step], rollout.gains[step] = won and 1 or -settings.step_cost, gains and gains[state][move] or 0
    episode.steps[option], state = episode.steps[option] + 1, next_state
    if terminated then
      option, episode.terminations = nil, episode.terminations + 1
    end
    if won or terminated and step >= settings.min_rollout_steps then break end
  end
  episode.state, episode.option, episode.action = state, option, rollout.actions[#rollout.actions]
  episode.length, episode.won = episode.length + #rollout.actions, rollout.won
  return rollout
end

--- The names of the numbers that are logged for an episode.
---@param layout options.Heads
---@return string[]
function episodes.columns(layout)
  local columns =
    { "worker", "episode", "total_steps", "goal_index", "length", "return", "termination_rate", "primitive_share" }
  for _, prefix in ipairs { "chosen_", "steps_" } do
    for option = 1, layout.choices do
      columns[#columns + 1] = prefix .. option
    end
  end
  return columns
end

--- Plays an episode and learns from it. Its streams depend on its number alone, so there are none to save.
---@param player options.Player
---@param number integer
---@return number[] log
local function play(player, number)
  local agent, index = player.agent, player.worker.index
  local layout, goal_index = agent.layout, agent.world:goal_index(number)
  local episode =
    { goal = agent.world.goals[goal_index], action = 0, length = 0, terminations = 0, chosen = {}, steps = {} }
  episode.rng, episode.luck = agent.rng:split("actions", index, number), agent.rng:split("world", index, number)
  episode.state = agent.world:start(episode.goal, episode.luck)
  for option = 1, layout.choices do
    episode.chosen[option], episode.steps[option] = 0, 0
  end

  local scale = episodes.rate_scale(agent, number)
  repeat
    local rollout = collect(player, episode)
    player.model.learn(rollout, scale, player.losses)
    if player.learn_successors then player.learn_successors(rollout.states, rollout.actions, 1) end
  until episode.won or episode.length == agent.max_length

  local length, primitive_steps = episode.length, 0
  for option = layout.options + 1, layout.choices do
    primitive_steps = primitive_steps + episode.steps[option]
  end
  local total_steps, reward = parallel.increment(agent.steps, length), episode.won and 1 or 0
  local log =
    { index, number, total_steps, goal_index, length, reward, episode.terminations / length, primitive_steps / length }
  table.move(episode.chosen, 1, layout.choices, #log + 1, log)
  return table.move(episode.steps, 1, layout.choices, #log + 1, log)
end

---@param player options.Player
local function read_directions(player)
  local current = assert(player.agent.directions)
  if player.version == current.version[1] then return end
  player.version, player.gains = current.version[1], current.gains:totable()
  if player.model.potentials then player.model.potentials:copy_(current.potentials) end
end

--- A worker's episodes from `first` to `last`.
---@param worker parallel.Worker
---@param agent options.Agent
---@param first integer
---@param last integer
---@return { logs: number[][], losses: table<string, number>, cosines: Tensor? }
function episodes.work(worker, agent, first, last)
  local settings, world, layout = agent.settings, agent.world, agent.layout
  local losses = { value_loss = 0, policy_loss = 0, entropy = 0 }
  losses.termination_loss, losses.mixed_value_loss = layout.terminations and 0, layout.mixed and 0
  local player = { agent = agent, worker = worker, model = new_model(agent, worker), losses = losses, rollout = {} }
  local outcome, online = { logs = {}, losses = losses }, agent.directions and settings.directions == "online"
  if online then
    player.learn_successors = agent.successors:learner(worker, agent.rng:split("replay", worker.index, first))
  end

  for number = first, last do
    -- No update for the old goal may follow one for the new.
    if number > 1 and world:goal_index(number) > world:goal_index(number - 1) then worker:barrier() end
    if parallel.increment(agent.steps, 0) >= (settings.total_steps or math.huge) then worker:stop() end
    if worker:stopped() then break end
    if agent.directions then worker:locked(read_directions, player) end
    table.insert(outcome.logs, play(player, number))
    if online and worker.index == 1 and number % settings.directions_every == 0 then
      outcome.cosines =
        worker:locked(directions.publish, agent.directions, agent.successors:decompose(), settings, world.map)
    end
  end
  if player.model.finish then player.model.finish() end
  return outcome
end

return episodes
