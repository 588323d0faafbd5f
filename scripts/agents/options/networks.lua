--- The networks that turn an observation into a row of heads. Every head starts at 0.
local sojourn = require "sojourn"
local nn, optim, tensor = sojourn.nn, sojourn.optim, sojourn.tensor

local networks = {}

--- One policy, termination and mixed value for all the options, which takes an option's potential as an input. They
--- meet in a hidden layer: added before a linear head, a potential would shift every state's logits alike.
local EmbeddingHead = nn.define "options.EmbeddingHead"
networks.EmbeddingHead = EmbeddingHead

---@param given { inputs: integer, states: integer, layout: options.Heads, rng: Stream }
function EmbeddingHead:init(given)
  local size, rng, moves = given.inputs, given.rng, given.layout.moves or 4 -- the first release stored no count
  self.values = nn.Linear { inputs = size, outputs = given.layout.choices, gain = 0, rng = rng }
  self.from_state = nn.Linear { inputs = size, outputs = size, init = "xavier", rng = rng }
  self.from_potential = nn.Linear { inputs = given.states, outputs = size, init = "xavier", bias = false, rng = rng }
  self.shared = nn.Linear { inputs = size, outputs = moves + 2, gain = 0, rng = rng }
  self.potentials = tensor.zeros { given.layout.options, given.states }
end

--- From each option's logits, termination and mixed value, to those parts one after another.
---@param each Tensor [..., options, moves + 2]
---@return Tensor
local function by_part(each)
  local moves = each:size(-1) - 2
  return tensor.cat(
    { each:narrow(-1, 1, moves):flatten(-2), each:select(-1, moves + 1), each:select(-1, moves + 2) },
    -1
  )
end

--- What each option's potential adds to the hidden layer.
---@return Tensor
function EmbeddingHead:directions()
  return self.from_potential(self.potentials * math.sqrt(self.options.states)) --[[@as Tensor]]
end

---@param input Tensor
---@return Tensor
function EmbeddingHead:forward(input)
  local features = self.from_state(input) --[[@as Tensor]]
  local each = self.shared((features:unsqueeze(-2) + self:directions()):relu()) --[[@as Tensor]]
  local values = self.values(input) --[[@as Tensor]]
  return tensor.cat({ values, by_part(each) }, -1)
end

--- The directions are constants here, so the potentials are left behind.
---@param program nn.Program
---@param input nn.Array
---@return nn.Array
function EmbeddingHead:emit_c(program, input)
  local values, features = program:emit(self.values, input), program:emit(self.from_state, input)
  local hidden = program:declare("layer", { #self.potentials, features.width })
  program:call("add", hidden.name, program:constant(self:directions(), "directions"), hidden.count, 1)
  program:write(
    "for (int i = 0; i < %d; i++)\n        %s[i] += %s[i %% %d];",
    hidden.count,
    hidden.name,
    features.name,
    features.width
  )
  local each = program:emit(self.shared, program:activate(hidden, "relu"))
  local order = program:constant(by_part(tensor.range(0, each.count - 1):reshape(each.shape)), "order")
  local joined = program:declare("joined", { values.count + each.count })
  program:call("place", joined.name, values.name, 1, values.count, joined.count)
  program:call("pick", joined.name .. " + " .. values.count, each.name, order, 1, each.count, each.count)
  return joined
end

---@param first integer
---@param count integer
---@return nn.Module
function networks.columns(first, count)
  local positions = tensor.range(first, first + count - 1)
  return nn.Select { columns = positions:totable() }
end

--- With the `lstm` trunk, the input has the previous action after the observation, one-hot. The previous reward would
--- always be 0, since a reward ends the episode.
---@param settings table
---@param layout options.Heads
---@param world gridworld.World
---@param rng Stream
---@return nn.Sequential
function networks.new(settings, layout, world, rng)
  local inputs, hidden = #world:observation(1, world.goals[1]), settings.hidden
  if settings.trunk == "table" then
    return nn.Sequential {
      nn.Linear { inputs = inputs, outputs = layout.width, bias = false, gain = 0, dtype = "float64", rng = rng },
    }
  end
  local size = hidden[#hidden]
  ---@type nn.Module[]
  local modules = {
    nn.MLP {
      inputs = inputs,
      hidden = { table.unpack(hidden, 1, #hidden - 1) },
      outputs = size,
      activation = "relu",
      output_activation = "relu",
      init = "xavier",
      rng = rng,
    },
  }
  if settings.trunk == "conv" then
    local features = sojourn.rl.network {
      kind = "conv",
      observation = { inputs },
      picture = { world.map.rows, world.map.columns },
      channels = settings.conv_channels,
      hidden = { table.unpack(hidden, 1, #hidden - 1) },
      activation = "relu",
      outputs = size,
      rng = rng,
    }
    modules = { features, nn.Activation { name = "relu" } }
  elseif settings.trunk == "lstm" then
    local lstm = nn.LSTM { inputs = size + layout.moves, hidden = size, init = "xavier", forget_bias = 1, rng = rng }
    local features = nn.Sequential { networks.columns(1, inputs), modules[1] }
    modules = { nn.Concat { features, networks.columns(inputs + 1, layout.moves) }, lstm }
  end
  if settings.head == "embedding" then
    table.insert(modules, EmbeddingHead { inputs = size, states = world.map.states, layout = layout, rng = rng })
  else
    table.insert(modules, nn.Linear { inputs = size, outputs = layout.width, gain = 0, rng = rng })
  end
  return nn.Sequential(modules)
end

--- The potentials that an embedding head reads, if the network has one.
---@param network nn.Sequential
---@return Tensor?
function networks.potentials(network) return network.options[#network.options].potentials end

---@param settings table
---@param network nn.Module
---@return optim.Optimizer
function networks.optimizer(settings, network)
  local given = { parameters = network, lr = settings.lr }
  given.max_grad_norm = not settings.clip_each_tensor and settings.max_grad_norm or nil
  if settings.optimizer == "adam" then return optim.Adam(given) end
  if settings.optimizer == "rmsprop" then
    given.eps, given.eps_in_root, given.initial_mean_square = 0.1, true, 1
    return optim.RMSProp(given)
  end
  given.momentum = settings.optimizer == "momentum" and 0.9 or 0
  return optim.SGD(given)
end

--- What a network with memory reads after the observation: row 1 at an episode's start, and row a + 1 after move a.
---@param moves integer
---@return Tensor
function networks.move_codes(moves) return tensor.cat { tensor.zeros { 1, moves }, tensor.eye(moves) } end

--- The row of each state, on the present goal. A network with memory sees each as the first of an episode.
---@param agent options.Agent
---@return number[][]
function networks.rows(agent)
  local world, network, rows = agent.world, agent.network, {} ---@type gridworld.World, any, number[][]
  local goal = world.goals[world:goal_index(math.max(1, agent.episodes))]
  for state = 1, world.map.states do
    local input = world:observation(state, goal)
    if agent.settings.trunk == "lstm" then input = tensor.cat { input, tensor.zeros(agent.layout.moves) } end
    rows[state] = tensor.no_grad(network.forward, network, input:unsqueeze(1)):totable()[1]
  end
  return rows
end

return networks
