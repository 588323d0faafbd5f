-- The description of a policy in a checkpoint, which is built and then exported.
local c_source = require "sojourn.export.source"
local checkpoints = require "sojourn.folder.checkpoints"
local fuzz = require "tests.fuzz"
local json = require "sojourn.core.json"
local sojourn = require "sojourn"
local tables = require "sojourn.core.tables"
local nn, rl = sojourn.nn, sojourn.rl

local function mlp() return nn.MLP { inputs = 2, hidden = { 3 }, outputs = 4, rng = 1 } end
local POLICIES = {
  rl.Policy { network = mlp(), normalizer = rl.Normalizer { shape = { 2 } }, spaces = { groups = { 1, 3 } }, rng = 1 },
  rl.Policy { network = mlp(), spaces = { low = { -1, -1, 0, 0 }, high = { 1, 1, 2, 2 } }, rng = 1 },
  rl.Policy { network = nn.Sequential { nn.LSTM { inputs = 2, hidden = 2, rng = 1 }, mlp() }, rng = 1 },
}

local weights = {}
for _, policy in ipairs(POLICIES) do
  for name, values in pairs((policy:state_dict())) do
    weights["policy." .. name] = values
  end
end

return {
  seeds = tables.map(POLICIES, function(policy) return json.encode(policy:describe()) end),
  run = function(bytes)
    local path = fuzz.scratch .. "/policy.safetensors"
    sojourn.store.save(path, weights, { policy = bytes })
    c_source(checkpoints.policy(path), { 2 }, "policy", {})
  end,
}
