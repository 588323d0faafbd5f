--- How one worker reads and updates the agent: a table in place, or a network through a copy.
local Replica = require "sojourn.agents.options.replica"
local fast_step = require "sojourn.agents.options.fast_step"
local networks = require "sojourn.agents.options.networks"
local tensor = require("sojourn").tensor

--- `action` is the one that led to `state`, or 0 at the start of an episode.
---@class options.Model
---@field begin fun(state: integer, action: integer, goal: integer): number[] Starts a rollout, and gives the first row.
---@field look fun(state: integer, action: integer): number[] The next row.
---@field learn fun(rollout: options.Rollout, scale: number, losses: table) `scale` multiplies the rates.
---@field finish? fun() Is called when the worker is done.
---@field potentials? Tensor Those that an embedding head reads.

--- Backpropagates a rollout's loss from the outputs that its rows came from, and adds its terms to `losses`.
---@param agent options.Agent
---@param loss? options.Loss
---@param outputs Tensor
---@param rollout options.Rollout
---@param losses table<string, number>
local function backpropagate(agent, loss, outputs, rollout, losses)
  if not loss then
    return outputs:backward(
      tensor.new(fast_step.gradient(agent.layout, agent.settings, rollout, losses)):reshape(outputs.shape)
    )
  end
  local total, terms = loss(agent.layout, agent.settings, outputs:reshape(#rollout.rows, -1), rollout)
  total:backward()
  for name, term in pairs(terms) do
    losses[name] = (losses[name] or 0) + term:item()
  end
end

--- A number for each position of a row.
---@param layout options.Heads
---@param numbers { value: number, policy: number, termination: number }
---@return Tensor
local function by_head(layout, numbers)
  local each = tensor.full(layout.width, numbers.value, "float64")
  each:narrow(1, layout.choices + 1, layout.moves * layout.options):fill_(numbers.policy)
  if layout.terminations then each:narrow(1, layout.terminations + 1, layout.options):fill_(numbers.termination) end
  return each
end

--- A table's step by autograd. A state takes the mean of its gradients: at a table's rates their sum would overshoot.
---@param agent options.Agent
---@param loss options.Loss
---@param rollout options.Rollout
---@param rates { value: number, policy: number, termination: number }
---@param losses table<string, number>
local function descend_table(agent, loss, rollout, rates, losses)
  local outputs, states = tensor.new(rollout.rows, "float64"):requires_grad_(), tensor.new(rollout.states, "int64")
  backpropagate(agent, loss, outputs, rollout, losses)
  local each = by_head(agent.layout, rates)
  local visits = states:unsqueeze(2):eq(states):sum(2, true)
  for j, changes in ipairs((outputs.grad * each / visits):totable()) do
    for position, change in ipairs(changes) do
      rollout.rows[j][position] = rollout.rows[j][position] - change
    end
  end
end

---@param agent options.Agent
---@param worker parallel.Worker
---@param loss? options.Loss
---@return options.Model
local function table_model(agent, worker, loss)
  local settings, rows, rates = agent.settings, {}, {}
  local shared = agent.network:parameters()[1]:detach():transpose()
  for state = 1, #shared do
    -- Lists are several times faster than tensors, and a worker that is alone need not share.
    rows[state] = worker.count == 1 and shared[state]:totable() or shared[state]
  end
  local function look(state) return rows[state] end

  local function learn(rollout, scale, losses)
    rates.value, rates.policy = scale * settings.lr, scale * settings.policy_lr
    rates.termination = scale * settings.termination_lr
    if loss then return descend_table(agent, loss, rollout, rates, losses) end
    fast_step.apply(agent.layout, settings, rollout, rollout.rows, rates, losses)
  end
  return {
    begin = look,
    look = look,
    learn = learn,
    finish = worker.count == 1 and function() shared:copy_(rows) end or nil,
  }
end

--- The same outputs, whose gradients are multiplied by a weight for each head.
---@param outputs Tensor
---@param weights Tensor
---@return Tensor
local function weighted(outputs, weights) return outputs:detach() + (outputs - outputs:detach()) * weights end

---@param agent options.Agent
---@param worker parallel.Worker
---@param loss? options.Loss
---@return options.Model
local function network_model(agent, worker, loss)
  local settings, world, replica = agent.settings, agent.world, Replica.new(agent.network, agent.optimizer, worker)
  local network, is_recurrent, codes =
    replica.network, settings.trunk == "lstm", networks.move_codes(agent.layout.moves)
  local model = { potentials = networks.potentials(network) }
  local weights = { value = 1, policy = settings.policy_weight or 1, termination = settings.termination_weight or 1 }
  local head_weights = (weights.policy ~= 1 or weights.termination ~= 1)
    and by_head(agent.layout, weights):to("float32")
  local goal, observations, inputs, rows, memory, memory_before, memory_at_start

  function model.look(state, action)
    observations[state] = observations[state] or world:observation(state, goal)
    local input = observations[state]
    if is_recurrent then
      local outputs
      input, memory_before = tensor.cat({ input, codes[action + 1] }):unsqueeze(1), memory
      outputs, memory = tensor.no_grad(network.forward, network, input, memory)
      rows[state] = outputs:totable()[1]
    elseif not rows[state] then -- without memory, a state's row stays for the whole rollout
      rows[state] = tensor.no_grad(network.forward, network, input):totable()
    end
    inputs[#inputs + 1] = input
    return rows[state]
  end

  -- The last state of a rollout is the first of the next. It is read again there, from the memory before it, so the
  -- memory advances once a step and training starts from the memory that acting had.
  function model.begin(state, action, present_goal)
    replica:pull()
    if present_goal ~= goal then
      goal, observations = present_goal, {}
    end
    memory_at_start = action > 0 and memory_before or nil
    inputs, rows, memory = {}, {}, memory_at_start
    return model.look(state, action)
  end

  function model.learn(rollout, scale, losses)
    local outputs = network:forward(tensor.stack(inputs), memory_at_start)
    backpropagate(agent, loss, head_weights and weighted(outputs, head_weights) or outputs, rollout, losses)
    replica:push(scale * settings.lr, settings.clip_each_tensor and settings.max_grad_norm or nil)
  end
  return model
end

---@param agent options.Agent
---@param worker parallel.Worker
---@param loss? options.Loss none if the fast step stands in for it
---@return options.Model
return function(agent, worker, loss)
  return (agent.settings.trunk == "table" and table_model or network_model)(agent, worker, loss)
end
