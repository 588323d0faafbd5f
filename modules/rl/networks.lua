--- The usual shapes of actors, critics and Q-networks.
local fail = require "sojourn.core.fail"
local from_seed = require "sojourn.random.from_seed"
local nn = require "sojourn.nn"
local text = require "sojourn.core.text"

local resolve = require("sojourn.core.options").checker(...)

---@class sojourn.rl
local rl = {}

---@class rl.network.options
---@field observation Count[] Its shape, as in `env.spaces`.
---@field outputs Count
---@field rng Seed
---@field hidden? Count[] Default: { 64, 64 }.
---@field activation? string Default: "tanh".
---@field memory? "none"|"lstm"|"gru" Makes the last hidden layer recurrent. Default: "none".
---@field output_gain? number Default: 1.
---@field dueling? boolean Whether it ends in `nn.Dueling`. Default: false.
---@field ordered? Count[] Makes it end in `nn.Ordered`, with these groups.
---@field head? nn.Module A last layer in place of that, such as `nn.Peaked`. It has the field `inputs`.
---@field shared? boolean Whether it is a `nn.SharedScorer`. Each row of the observation then has as many outputs as
--- there are for all, and any that are left over come last. Default: false.

---@param options rl.network.options
---@return nn.Module
local function shared_scorer(options)
  local rows, features = table.unpack(options.observation)
  if not features or options.outputs < rows then
    local format =
      "a shared network needs a matrix observation with an action for each row, got shape %s and %d actions"
    fail(format, text.show(options.observation), options.outputs)
  elseif options.memory ~= "none" or options.dueling or options.ordered or options.head then
    fail("a shared network can have no memory, dueling head or ordered actions")
  end
  return nn.SharedScorer {
    inputs = features,
    hidden = options.hidden,
    outputs = options.outputs // rows,
    others = options.outputs % rows,
    activation = options.activation,
    output_gain = options.output_gain,
    rng = options.rng,
  }
end

--- An MLP with orthogonal starting weights, with or without memory.
---@param given rl.network.options
---@return nn.Module
function rl.network(given)
  local options = resolve("rl.network", given)
  if options.shared then return shared_scorer(options) end
  local rng, hidden, shape = from_seed(options.rng), options.hidden, options.observation
  ---@type nn.Module[], integer
  local parts, inputs = { shape[2] and nn.Flatten() or nil }, shape[1] * (shape[2] or 1)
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
