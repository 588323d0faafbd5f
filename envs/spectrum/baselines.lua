--- The classical rules of access. All but `framed_blind` know the number of users, which a learned policy is never
--- told. Each works on [copies, users] at once.
local framed = require "sojourn.envs.spectrum.frames"
local rl = require "sojourn.rl"
local tensor = require "sojourn.tensor"

local baselines = {}

local SILENCE = 1

--- The state of an env, with `users` and `slot` (from 0) as [copies, 1], and the env's `channels`.
---@param env envs.Env
---@return table
local function state_of(env)
  local state = env:get_state()
  state.users, state.slot = state.users:unsqueeze(2), state.batch.steps:unsqueeze(2)
  state.channels = env.model.channels
  return state
end

--- A baseline in which some users keep their last channel, and each other one transmits by chance.
---@param plan fun(state: table, observation: Tensor): Tensor, Tensor, Tensor? From the state and the observation, as
--- [copies, users, ...]: who keeps a channel, the chance of transmitting, and the channels to draw from, or else all.
---@return fun(env: envs.Env): rl.Rule
local function contention(plan)
  return function(env)
    local function probabilities(_, observation)
      local state = state_of(env)
      local keeps, chance, open = plan(state, observation:reshape(env.copies, env.spaces.agents, -1))
      open = (open or tensor.ones(state.channels)):to("float32")
      chance = chance:to("float32"):minimum(1):expand(state.actions.shape):unsqueeze(3)
      local drawn = tensor.cat({ 1 - chance, chance * open / open:sum(-1, true):maximum(1) }, 3)
      local kept = tensor.one_hot(state.actions:maximum(SILENCE), env.spaces.actions)
      return tensor.where(keeps:unsqueeze(3), kept, drawn):reshape(env.rows, -1)
    end
    return rl.Rule { spaces = env.spaces, probabilities = probabilities }
  end
end

--- Slotted ALOHA with the best chance of transmitting.
baselines.aloha = {
  policy = contention(
    function(state) return tensor.zeros(state.actions.shape, "bool"), state.channels / state.users end
  ),
}

--- A user that gets through keeps its channel, and the others play ALOHA on the channels that they sense to be free.
baselines.win_stay = {
  applies = function(env) return env.options.mode == "sense" end,
  policy = contention(function(state, observation)
    local free = observation:narrow(3, state.channels + 2, state.channels):gt(0)
    local held = state.channels - free:sum(3)
    return observation:select(3, 2 * state.channels + 2):gt(0), free:sum(3) / (state.users - held):maximum(1), free
  end),
}

--- A user that gets through keeps its channel, even through collisions. The others halve their chance after each one.
baselines.backoff = {
  policy = contention(
    function(state) return state.delivered:gt(0), (state.channels / state.users):minimum(1) * 0.5 ^ state.collisions end
  ),
}

--- Framed ALOHA with a place for every user, and some spare slots that let the last ones find theirs sooner.
baselines.framed = {
  grid = { spare = { 0, 1, 2, 4 } },
  exhaustive = true,
  policy = function(env, parameters)
    local channels = env.model.channels
    return framed(env, function(users) return (users + channels - 1) // channels + parameters.spare end)
  end,
}

--- The same with one length of frame, however many users there turn out to be.
baselines.framed_blind = {
  grid = function(env)
    local model, frames = env.model, {}
    local frame, longest =
      math.max(1, model.min_users // model.channels), 2 * math.ceil(model.max_users / model.channels)
    while frame <= longest do
      frames[#frames + 1], frame = frame, frame + 1 + frame // 12
    end
    return { frame = frames }
  end,
  exhaustive = true,
  policy = function(env, parameters)
    return framed(env, function(users) return tensor.full(users.shape, parameters.frame, "int64") end)
  end,
}

--- A central schedule hands the channels round. No rule has a higher throughput.
baselines.tdma = {
  role = "bound",
  policy = function(env)
    local function act()
      local state = state_of(env)
      local served = state.users:minimum(state.channels)
      local place = (tensor.range(0, env.spaces.agents - 1) - state.slot * served) % state.users
      return tensor.where(place:lt(served), place + SILENCE + 1, SILENCE):flatten()
    end
    return rl.Rule { spaces = env.spaces, act = act }
  end,
}

return baselines
