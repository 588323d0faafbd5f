--- The usual shapes of actors, critics and Q-networks.
local from_seed = require "sojourn.random.from_seed"
local nn = require "sojourn.nn"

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

--- An MLP with orthogonal starting weights, with or without memory.
---@param given rl.network.options
---@return nn.Module
function rl.network(given)
  local options = resolve("rl.network", given)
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
  add_layers(hidden, options.outputs + (options.dueling and 1 or 0), true)
  if options.dueling then parts[#parts + 1] = nn.Dueling() end
  return #parts == 1 and parts[1] or nn.Sequential(parts)
end

return rl
