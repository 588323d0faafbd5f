-- The graph of objects in a checkpoint, behind its checksum.
local sojourn = require "sojourn"
local envs, nn, random, store, tensor = sojourn.envs, sojourn.nn, sojourn.random, sojourn.store, sojourn.tensor

local function set_up()
  local root = { weight = tensor.ones(2):requires_grad_(), rng = random.new(1), env = envs.make("cartpole"), f = print }
  return root, store.Snapshot(root)
end

local root, snapshot = set_up()
root.env:reset()
root.weight:sum():backward()
root.data = { 1, math.huge, "\xFF", [root] = random.new(2), layer = nn.Linear { inputs = 1, outputs = 1, rng = 1 } }
root.later = envs.make("pendulum")
root.later:reset()
local tensors, metadata = snapshot:capture()

return {
  seeds = { metadata.state },
  run = function(bytes)
    local _, other = set_up()
    other:restore(tensors, { state = bytes })
  end,
}
