--- The network and the policy of deep Q-learning for spectrum access (Naparstek and Cohen, 2019).
local sojourn = require "sojourn"
local nn, rl, tensor = sojourn.nn, sojourn.rl, sojourn.tensor

local dqsa = {}

--- An LSTM, over any further hidden layers, under a value head and an advantage head, with Glorot's starting weights.
---@param shape { inputs: integer, actions: integer, hidden: integer[], head_hidden: integer[], dtype: string? }
---@param rng Stream
---@return nn.Module
function dqsa.network(shape, rng)
  local widths, dtype = { table.unpack(shape.hidden) }, shape.dtype
  local hidden = table.remove(widths)
  local inputs = widths[#widths] or shape.inputs
  local memory =
    nn.LSTM { inputs = inputs, hidden = hidden, init = "xavier", forget_bias = 1, dtype = dtype, rng = rng }
  memory.bias_hh_l0:requires_grad_(false) -- a second bias that learned would double the bias's learning rate

  local function layers(size, between, outputs, output_activation)
    return nn.MLP {
      inputs = size,
      hidden = between,
      outputs = outputs,
      output_activation = output_activation,
      init = "xavier",
      dtype = dtype,
      rng = rng,
    }
  end
  local heads = nn.Concat { layers(hidden, shape.head_hidden, 1), layers(hidden, shape.head_hidden, shape.actions) }
  local last = table.remove(widths)
  local trunk = last and nn.Sequential { layers(shape.inputs, widths, last, "tanh"), memory } or memory
  return nn.Sequential { trunk, heads, nn.Dueling() }
end

--- A layer that multiplies each input by a factor, and learns nothing.
---@param factors Tensor
---@return nn.Linear
function dqsa.scaling(factors)
  local layer = nn.Linear { inputs = #factors, outputs = #factors, bias = false, rng = 0 }
  layer.weight:requires_grad_(false):copy_(tensor.eye(#factors) * factors)
  return layer
end

--- A policy that draws each action with a chance in proportion to exp(inverse temperature × value). It must draw: users
--- that all took the best action would stay alike, and never get a packet through. What all actions share cancels in
--- the softmax, so the policy does without the value head.
---@param network nn.Module from `dqsa.network`, whose weights the policy shares
---@param spaces envs.Spaces
---@param normalizer? nn.Module
---@param rng Stream
---@return rl.Policy
function dqsa.policy(network, spaces, normalizer, rng)
  local trunk, advantages = network["0"], network["1"]["1"]
  local logits = nn.Sequential { trunk, advantages, dqsa.scaling(tensor.ones(spaces.actions)) }
  return rl.Policy { network = logits, normalizer = normalizer, spaces = spaces, rng = rng }
end

---@param policy rl.Policy from `dqsa.policy`, or its checkpoint
---@param inverse_temperature number
function dqsa.set_inverse_temperature(policy, inverse_temperature)
  local weight = policy.network["2"].weight
  weight:detach():copy_(tensor.eye(#weight) * inverse_temperature)
end

--- The users' distinct experiences, and how many users had each. Once users have settled, most share theirs with others
--- in the batch, and the network need only run over it once. Absent users count for nothing.
---@param history Tensor [slots + 1, rows, inputs], which holds the actions too
---@param rewards Tensor [slots, rows]
---@param present? Tensor [rows]
---@return integer[] rows
---@return integer[] counts
function dqsa.distinct_rows(history, rewards, present)
  local seen, paid, total = history:transpose(1, 2):tobytes(), rewards:transpose(1, 2):tobytes(), rewards:size(2)
  local function part(bytes, row) return bytes:sub((row - 1) * #bytes // total + 1, row * #bytes // total) end
  local rows, counts, places = {}, {}, {}
  for _, row in ipairs((present and present:nonzero():flatten() or tensor.range(1, total)):totable()) do
    local experience = part(seen, row) .. part(paid, row)
    local place = places[experience] or #rows + 1
    places[experience], rows[place], counts[place] = place, row, (counts[place] or 0) + 1
  end
  return rows, counts
end

return dqsa
