--- The usual shapes of actors, critics and Q-networks.
local fail = require "sojourn.core.fail"
local from_seed = require "sojourn.random.from_seed"
local nn = require "sojourn.nn"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"

local resolve = require("sojourn.core.options").checker(...)

---@class sojourn.rl
local rl = {}

---@class rl.network.options
---@field observation Count[] The shape of an observation, as in `env.spaces`.
---@field outputs Count The numbers in one row of the output.
---@field rng Seed Draws the starting weights.
---@field kind? "mlp"|"shared"|"attention"|"conv" `shared` is a `nn.SharedScorer`, and `attention` a
--- `nn.SetTransformer` as wide as the first hidden layer. In both, each row of the observation has as many outputs as
--- there are for all, and any that are left over come last. `conv` puts convolutions before the MLP. Default: "mlp".
---@field picture? Count[] For `conv`, as in `env.spaces`. Without it a matrix is a picture, and a vector a line.
---@field channels? Count[] The channels of each convolution. All after the first halve the sides. Default: { 16, 16 }.
---@field heads? Count The number of heads of the attention. Default: 4.
---@field blocks? Count The number of layers of attention. Default: 1.
---@field hidden? Count[] The width of each hidden layer. Default: { 64, 64 }.
---@field activation? string The function after each hidden layer, as in `nn.MLP`. Default: "tanh".
---@field memory? "none"|"lstm"|"gru" Makes the last hidden layer recurrent. Default: "none".
---@field output_gain? number Multiplies the last layer's starting weights. Default: 1.
---@field dueling? boolean Whether it ends in `nn.Dueling`. Default: false.
---@field ordered? Count[] Makes it end in `nn.Ordered`, with these groups.
---@field head? nn.Module A last layer in place of that, such as `nn.Peaked`. It has the field `inputs`.
---@field shared? boolean Another way to ask for the kind `shared`. Default: false.

---@param options rl.network.options
---@return nn.Module
local function network_for_sets(options)
  local rows, features = table.unpack(options.observation)
  local is_shared = options.kind ~= "attention"
  if is_shared and (not features or options.outputs < rows) then
    local format =
      "a shared network needs a matrix observation with an action for each row, got shape %s and %d actions"
    fail(format, text.show(options.observation), options.outputs)
  elseif not features then
    fail(
      "attention needs a matrix observation, with a row for each thing, got shape %s",
      text.show(options.observation)
    )
  elseif options.memory ~= "none" or options.dueling or options.ordered or options.head then
    fail("%s can have no memory, dueling head or ordered actions", is_shared and "a shared network" or "attention")
  end
  local common = { inputs = features, outputs = options.outputs // rows, others = options.outputs % rows }
  common.output_gain, common.rng = options.output_gain, options.rng
  if is_shared then
    return nn.SharedScorer(tables.merge(common, { hidden = options.hidden, activation = options.activation }))
  end
  return nn.SetTransformer(
    tables.merge(common, { size = options.hidden[1], heads = options.heads, blocks = options.blocks })
  )
end

--- The layers that take an observation to a vector of features.
---@param options rl.network.options
---@param rng Stream
---@return nn.Module[] layers
---@return integer features
local function convolutions(options, rng)
  local shape = options.picture or options.observation
  shape = shape[3] and shape or { 1, table.unpack(shape) }
  local layers = { nn.Reshape { inputs = options.observation, outputs = shape } } ---@type nn.Module[]
  for index, channels in ipairs(options.channels) do
    local sizes = { inputs = shape[1], outputs = channels, kernel = 3, padding = 1, stride = index == 1 and 1 or 2 }
    local layer = (shape[3] and nn.Conv2d or nn.Conv1d)(
      tables.merge(sizes, { init = "orthogonal", gain = math.sqrt(2), rng = rng })
    )
    layers, shape = tables.join(layers, { layer, nn.Activation { name = "relu" } }), layer:output_shape(shape)
  end
  local features = shape[1] * shape[2] * (shape[3] or 1)
  return tables.join(layers, { nn.Reshape { inputs = shape, outputs = { features } } }), features
end

--- A network with orthogonal starting weights, with or without memory.
---@param given rl.network.options
---@return nn.Module
function rl.network(given)
  local options = resolve("rl.network", given)
  if options.shared or options.kind == "shared" or options.kind == "attention" then return network_for_sets(options) end
  local rng, hidden, shape = from_seed(options.rng), options.hidden, options.observation
  ---@type nn.Module[], integer
  local parts, inputs = { shape[2] and nn.Flatten() or nil }, shape[1] * (shape[2] or 1)
  if options.kind == "conv" then
    parts, inputs = convolutions(options, rng)
  end
  local function add_layers(widths, outputs, last)
    parts[#parts + 1] = nn.MLP {
      inputs = inputs,
      hidden = widths,
      outputs = outputs,
      activation = options.activation,
      output_activation = not last and options.activation or nil,
      init = "orthogonal",
      gain = math.sqrt(2),
      output_gain = last and options.output_gain or nil,
      rng = rng,
    }
    inputs = outputs
  end

  if options.memory ~= "none" then
    local size, before = table.remove(hidden) or 64, table.remove(hidden)
    if before then add_layers(hidden, before, false) end
    parts[#parts + 1] = (options.memory == "lstm" and nn.LSTM or nn.GRU) { inputs = inputs, hidden = size, rng = rng }
    hidden, inputs = {}, size
  end
  local head = options.head or options.ordered and nn.Ordered { groups = options.ordered }
  add_layers(hidden, (head and head.inputs or options.outputs) + (options.dueling and 1 or 0), true)
  if options.dueling then parts[#parts + 1] = nn.Dueling() end
  parts[#parts + 1] = head
  return #parts == 1 and parts[1] or nn.Sequential(parts)
end

return rl
