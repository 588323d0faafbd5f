--- DRACM's networks: a recurrent trunk under an actor, and under a critic that values each action. They are made of
--- `sojourn.nn` modules alone, so that a checkpoint can describe them.
local sojourn = require "sojourn"
local nn, optim, rl, tensor = sojourn.nn, sojourn.optim, sojourn.rl, sojourn.tensor

--- Picks the observation's quantities, and brings them to unit scale by statistics that then stay fixed.
---@param env envs.Env
---@param options table
---@return nn.Module
---@return integer count
local function quantities(env, options)
  local layout = env.model.layout
  local columns = { table.unpack(layout.quantities) }
  for _, column in ipairs(options.derived_inputs and layout.derived or {}) do
    columns[#columns + 1] = column
  end
  local chosen = nn.Select { columns = columns }
  if not options.normalize_observations then return chosen, #columns end
  local sample, normalizer = env:remake { copies = 16 }, rl.Normalizer { shape = { #columns } }
  normalizer:update(chosen(rl.Collector(sample, rl.random_policy(env.spaces, options.seed)):collect(100).observations))
  return nn.Sequential { chosen, normalizer }, #columns
end

---@param inputs integer
---@param widths integer[]
---@param options table
---@param rng Stream
---@return nn.Module
local function rectified(inputs, widths, options, rng)
  return nn.MLP {
    inputs = inputs,
    hidden = { table.unpack(widths, 1, #widths - 1) },
    outputs = widths[#widths],
    activation = "relu",
    output_activation = "relu",
    init = options.init,
    rng = rng,
  }
end

--- From an observation to the features that both heads read. The user's cell and quantities go through all hidden
--- layers but the last. The present host joins them there, and that layer is the one with memory.
---@param env envs.Env
---@param options table
---@param rng Stream
---@return nn.Module
local function new_trunk(env, options, rng)
  local layout, size, widths = env.model.layout, options.embedding_size, { table.unpack(options.hidden) }
  local embedding = nn.Embedding { count = env.spaces.actions, size = size, rng = rng } -- of cells and hosts alike
  if options.init == "xavier" then
    embedding:load_state_dict { weight = rng:uniform(-0.05, 0.05, embedding.weight.shape) }
  end
  local function embedded(column)
    local index = nn.Select { columns = { column } }
    return nn.Sequential { index, embedding, nn.Flatten() }
  end

  local last, seen, count = table.remove(widths), quantities(env, options)
  ---@type nn.Module, integer
  local user, inputs = nn.Concat { embedded(layout.cell), seen }, size + count
  if widths[1] then
    user, inputs = nn.Sequential { user, rectified(inputs, widths, options, rng) }, widths[#widths]
  end
  local joined = nn.Concat { user, embedded(layout.host) }
  if options.memory == "none" then return nn.Sequential { joined, rectified(inputs + size, { last }, options, rng) } end
  local is_original = options.init == "xavier"
  local memory = (options.memory == "lstm" and nn.LSTM or nn.GRU) {
    inputs = inputs + size,
    hidden = last,
    init = options.init,
    hidden_init = is_original and "orthogonal" or nil,
    forget_bias = is_original and 1 or 0,
    rng = rng,
  }
  return nn.Sequential { joined, memory }
end

--- From the features to a number for each server: the actor's logits, or the critic's values.
---@param env envs.Env
---@param options table
---@param hidden integer[]
---@param rng Stream
---@return nn.Module
local function new_head(env, options, hidden, rng)
  return nn.MLP {
    inputs = options.hidden[#options.hidden],
    hidden = hidden,
    outputs = env.spaces.actions,
    activation = "relu",
    init = options.init,
    rng = rng,
  }
end

---@class DRACM
---@field options table
---@field policy rl.Policy
---@field critic nn.Module
---@field trunk nn.Module
---@field actor nn.Module
---@field optimizers optim.Optimizer[]
---@field shuffling Stream
---@field memory? table
local DRACM = {}
DRACM.__index = DRACM

---@param env envs.Env
---@param options table those of the migration experiment
---@param rng Stream
---@return DRACM
function DRACM.new(env, options, rng)
  local self = setmetatable({ options = options, shuffling = rng:split("minibatches") }, DRACM)
  self.trunk = new_trunk(env, options, rng:split("trunk"))
  self.actor = new_head(env, options, {}, rng:split("actor"))
  self.policy = rl.Policy { network = nn.Sequential { self.trunk, self.actor }, rng = rng:split("actions") }
  self.critic = new_head(env, options, options.critic_hidden, rng:split("critic"))

  local function adam(parameters)
    return optim.Adam { parameters = parameters, eps = 1e-7, max_grad_norm = options.max_grad_norm }
  end
  if options.separate_critic then
    self.critic = nn.Sequential { new_trunk(env, options, rng:split("critic's trunk")), self.critic }
    self.optimizers = { adam(self.policy), adam(self.critic) }
  else
    self.optimizers = { adam { self.policy, self.critic } }
  end
  return self
end

--- A state's value is the mean of its actions' values under the policy.
---@param observations Tensor one step's, or those of whole episodes
---@param memory? table
---@return nn.Categorical choice
---@return Tensor values
---@return table memory
function DRACM:forward(observations, memory)
  local options, after = self.options, {}
  local features, action_values
  features, after.trunk = self.trunk(observations, memory and memory.trunk)
  action_values, after.critic =
    self.critic(options.separate_critic and observations or features, memory and memory.critic)
  local choice = nn.Categorical((self.actor(features)))
  local chances = choice:probabilities()
  if options.separate_critic or not options.value_trains_policy then chances = chances:detach() end
  return choice, (chances * action_values):sum(-1), after
end

--- With `act`, makes this a policy for `rl.Collector`, which must collect whole episodes.
function DRACM:reset() self.memory = nil end

--- Keeps what the update needs of the old policy, which spares a second pass through the network.
---@param observation Tensor
---@return Tensor actions
---@return Tensor outputs [rows, 2]: each action's log-probability, and the value
function DRACM:act(observation)
  local choice, values, memory = tensor.no_grad(self.forward, self, observation, self.memory)
  local actions = choice:sample(self.policy.rng)
  self.memory = memory
  return actions, tensor.stack({ choice:log_prob(actions), values }, 2)
end

return DRACM
