--- The checks of arguments that the pieces of `rl` share.
local fail = require "sojourn.core.fail"
local tensor = require "sojourn.tensor"
local text = require "sojourn.core.text"
local types = require "sojourn.core.types"

local checks = {}

--- Any table with the protocol's methods will do.
---@generic T
---@param policy T
---@param place string
---@return T policy
function checks.policy(policy, place)
  local given = policy --[[@as any]]
  if type(given) ~= "table" or not (given.act and given.reset) then
    fail("%s: the policy must have act() and reset(), as rl.Policy and rl.Rule do, got %s", place, text.show(given))
  end
  return policy
end

--- Fails unless a rollout has these tensors.
---@param rollout any
---@param place string
---@param ... string
function checks.rollout(rollout, place, ...)
  types.check(rollout, "table", place .. ": the rollout")
  for _, field in ipairs { ... } do
    types.check(rollout[field], "Tensor", ("%s: the rollout's field %s"):format(place, field))
  end
end

--- The steps and the rows that all the tensors of a table begin with.
---@param batch table<string, any>
---@param place string
---@return integer steps
---@return integer rows
function checks.steps_and_rows(batch, place)
  local first, steps, rows
  for name, values in pairs(batch) do
    local shape = tensor.is_tensor(values) and values.shape
    if shape and not first then
      first, steps, rows = name, shape[1], shape[2]
    end
    if shape and not (shape[2] and shape[1] == steps and shape[2] == rows) then
      local other = name == first and "" or (", and %s has %s"):format(first, text.show(batch[first].shape))
      fail(
        "%s: every tensor must begin with the same [steps, rows], but %s has %s%s",
        place,
        name,
        text.show(shape),
        other
      )
    end
  end
  if not first then fail("%s: expected tensors of [steps, rows, ...] by name, got none", place) end
  return steps, rows
end

return checks
