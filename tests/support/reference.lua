-- The cases in fixtures/nn, which PyTorch computed in float64. Their actions count from 0.
local sojourn = require "sojourn"
local support = require "tests.support"

local reference = { TOLERANCES = { float64 = 1e-10, float32 = 1e-4 } }

--- A case's tensors by prefix and name: `case.param["0.weight"]`. Settings are plain numbers.
function reference.load(name, dtype)
  local case = {}
  for key, values in pairs((sojourn.store.load(support.fixture("nn/" .. name .. ".safetensors")))) do
    local prefix, rest = key:match("^(%a+)%.(.*)$")
    case[prefix] = case[prefix] or {}
    case[prefix][rest] = prefix == "config" and values:item() or values:to(prefix == "in" and dtype or "float64")
  end
  return case
end

return reference
