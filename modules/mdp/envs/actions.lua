--- An env's actions as numbers from 1. With groups there is one for each combination, the first group counting slowest.
local class = require "sojourn.core.class"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"

--- A state's key is its observation as float32, then its mask as bytes, and then what the env adds.
---@class mdp.Actions
---@field count integer
---@field sizes integer[] of the groups; one for a plain choice
---@field grouped boolean
---@field mask_start integer in a key
---@field mask_width integer 0 if there is no mask
---@field private by_mask table<string, mdp.Legal>
---@overload fun(spaces: envs.Spaces): mdp.Actions
local Actions = class.define "mdp.Actions"

--- The numbers of the legal actions in order, and under `given` what `step` gets for each.
---@alias mdp.Legal { [integer]: integer, given: table<integer, integer|integer[]> }

function Actions:init(spaces)
  self.sizes, self.grouped, self.by_mask = spaces.groups or { spaces.actions }, spaces.groups ~= nil, {}
  self.count = 1
  for _, size in ipairs(self.sizes) do
    self.count = math.min(self.count * size, 1 << 31)
  end
  self.mask_start = 4 * spaces.observation[1] * (spaces.observation[2] or 1) + 1
  self.mask_width = spaces.masked and spaces.actions or 0
end

--- The number of an action. An empty group's 0 counts as 1.
---@param action any
---@return integer? # nil if it is no action
function Actions:number_of(action)
  local choices, number = tensor.is_tensor(action) and action:totable() or action, 0
  if not self.grouped then return type(choices) == "number" and math.tointeger(choices) or nil end
  for group, size in ipairs(self.sizes) do
    local choice = type(choices) == "table" and type(choices[group]) == "number" and math.tointeger(choices[group])
    if not choice or choice < 0 or choice > size then return nil end
    number = number * size + math.max(choice, 1) - 1
  end
  return number + 1
end

---@param key string
---@return mdp.Legal
function Actions:legal(key)
  local mask = key:sub(self.mask_start, self.mask_start + self.mask_width - 1)
  if self.by_mask[mask] then return self.by_mask[mask] end
  local combinations, before = { {} }, 0
  for _, size in ipairs(self.sizes) do
    local choices, longer = {}, {}
    for choice = 1, size do
      if mask:byte(before + choice) ~= 0 then choices[#choices + 1] = choice end
    end
    for _, combination in ipairs(combinations) do
      for _, choice in ipairs(not choices[1] and self.grouped and { 0 } or choices) do
        longer[#longer + 1] = tables.join(combination, { choice })
      end
    end
    combinations, before = longer, before + size
  end
  local legal = { given = {} }
  for index, combination in ipairs(combinations) do
    local action = self.grouped and combination or combination[1]
    legal[index] = self:number_of(action)
    legal.given[legal[index]] = action
  end
  self.by_mask[mask] = legal
  return legal
end

--- The chance of each number, from a policy's probabilities, which hold the groups one after another.
---@param probabilities Tensor [rows, choices]
---@return Tensor # [rows, count]
function Actions:combine(probabilities)
  local rows, before = #probabilities, 0
  local joint = tensor.ones({ rows, 1 }, "float64")
  for _, size in ipairs(self.sizes) do
    local part = probabilities:narrow(2, before + 1, size):to("float64")
    local total = part:sum(2, true)
    part = tensor.where(total:gt(0), part / total, tensor.one_hot({ 1 }, size):to("float64"))
    joint, before = (joint:unsqueeze(3) * part:unsqueeze(2)):reshape(rows, -1), before + size
  end
  return joint
end

--- The observations and the masks in some keys.
---@param keys string[]
---@param shape integer[] of an observation
---@return Tensor observations
---@return Tensor? masks
function Actions:unpack(keys, shape)
  local function joined(first, count)
    return table.concat(tables.map(keys, function(key) return key:sub(first, first + count - 1) end))
  end
  local observations = tensor.frombytes(joined(1, self.mask_start - 1), tables.join({ #keys }, shape), "float32")
  if self.mask_width == 0 then return observations end
  return observations, tensor.frombytes(joined(self.mask_start, self.mask_width), { #keys, self.mask_width }, "bool")
end

return Actions
