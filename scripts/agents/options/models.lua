--- How one worker reads and updates the agent: a table in place, or a network through a copy.
local Replica = require "sojourn.agents.options.replica"
local networks = require "sojourn.agents.options.networks"
local sojourn = require "sojourn"
local update = require "sojourn.agents.options.update"
local tensor = sojourn.tensor

--- `action` is the one that led to `state`, or 0 at the start of an episode.
---@class options.Model
---@field begin fun(state: integer, action: integer, goal: integer): number[] Starts a rollout, and gives the first row.
---@field look fun(state: integer, action: integer): number[] The next row.
---@field learn fun(rollout: options.Rollout, scale: number, losses: table) `scale` multiplies the rates.
---@field finish? fun() Is called when the worker is done.
---@field potentials? Tensor Those that an embedding head reads.

---@param agent options.Agent
---@param worker parallel.Worker
---@return options.Model
local function table_model(agent, worker)
  local settings, rows = agent.settings, {}
  local shared = agent.network:parameters()[1]:detach():transpose()
  for state = 1, #shared do
    -- Lists are several times faster than tensors, and a worker that is alone need not share.
    rows[state] = worker.count == 1 and shared[state]:totable() or shared[state]
  end
  local function look(state) return rows[state] end
  return {
    begin = look,
    look = look,
    learn = function(rollout, scale, losses)
      local rates = {
        value = scale * settings.lr,
        policy = scale * settings.policy_lr,
        termination = scale * settings.termination_lr,
      }
      update(agent.layout, settings, rollout, rollout.rows, rates, losses)
    end,
    finish = worker.count == 1 and function() shared:copy_(rows) end or nil,
  }
end

--- With these rates, `update` leaves the gradient itself in rows of zeros.
local GRADIENT = { value = -1, policy = -1, termination = -1 }

--- Backpropagates a rollout's loss from the outputs that its rows came from, and updates the global network.
---@param agent options.Agent
---@param replica options.Replica
---@param outputs Tensor
---@param rollout options.Rollout
---@param scale number
---@param losses table
local function descend(agent, replica, outputs, rollout, scale, losses)
  local settings, gradient = agent.settings, tensor.zeros({ #rollout.rows, agent.layout.width }):totable()
  update(agent.layout, settings, rollout, gradient, GRADIENT, losses)
  outputs:backward(tensor.new(gradient):reshape(outputs.shape))
  replica:push(scale * settings.lr, settings.clip_each_tensor and settings.max_grad_norm or nil)
end

---@param agent options.Agent
---@param replica options.Replica
---@return options.Model
local function feedforward_model(agent, replica)
  local network, seen = replica.network, {}
  local observations ---@type Tensor
  local function look(state)
    seen[state] = seen[state] or tensor.no_grad(network, observations[state]):totable()
    return seen[state]
  end
  return {
    look = look,
    begin = function(state, _, goal)
      replica:pull()
      observations, seen = agent.world:observations(goal), {}
      return look(state)
    end,
    learn = function(rollout, scale, losses)
      descend(agent, replica, network(observations:index_select(1, rollout.states)), rollout, scale, losses)
    end,
  }
end

--- The last state of a rollout is the first of the next. It is read again there, from the memory before it, so the
--- memory advances once a step and training starts from the memory that acting had.
---@param agent options.Agent
---@param replica options.Replica
---@return options.Model
local function recurrent_model(agent, replica)
  local network, inputs = replica.network, {}
  local observations ---@type Tensor
  local at_start, before, memory
  local function look(state, action)
    local outputs
    inputs[#inputs + 1], before = networks.with_actions(observations:narrow(1, state, 1), { action }), memory
    outputs, memory = tensor.no_grad(network, inputs[#inputs], memory)
    return outputs:totable()[1]
  end
  return {
    look = look,
    begin = function(state, action, goal)
      replica:pull()
      at_start = action > 0 and before or nil
      observations, inputs, memory = agent.world:observations(goal), {}, at_start
      return look(state, action)
    end,
    learn = function(rollout, scale, losses)
      descend(agent, replica, network(tensor.stack(inputs), at_start), rollout, scale, losses)
    end,
  }
end

---@param agent options.Agent
---@param worker parallel.Worker
---@return options.Model
return function(agent, worker)
  if agent.settings.trunk == "table" then return table_model(agent, worker) end
  local replica = Replica.new(agent.network, agent.optimizer, worker)
  local model = (agent.settings.trunk == "lstm" and recurrent_model or feedforward_model)(agent, replica)
  model.potentials = networks.potentials(replica.network)
  return model
end
