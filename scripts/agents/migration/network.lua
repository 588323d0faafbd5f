--- DRACM's network, made of `sojourn.nn` modules alone, so that a checkpoint can describe it.
local sojourn = require "sojourn"
local nn, rl = sojourn.nn, sojourn.rl

local network = {}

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
function network.trunk(env, options, rng)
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
function network.head(env, options, hidden, rng)
  return nn.MLP {
    inputs = options.hidden[#options.hidden],
    hidden = hidden,
    outputs = env.spaces.actions,
    activation = "relu",
    init = options.init,
    rng = rng,
  }
end

return network
