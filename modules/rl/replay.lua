--- A memory of past steps.
local checks = require "sojourn.rl.checks"
local class = require "sojourn.core.class"
local fail = require "sojourn.core.fail"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"
local types = require "sojourn.core.types"

---@class sojourn.rl
local rl = {}

--- `rl.Replay(capacity)` keeps about that many of the latest transitions, each row's in their order. It takes memory
--- as it fills.
---@class rl.Replay
---@field capacity integer About how many transitions it keeps.
---@field steps integer How many steps have been added to each row so far.
---@field package rows? integer
---@field package depth? integer the steps that it keeps of each row
---@field package fields table<string, Tensor> each [steps × rows, ...], with room for up to `depth` steps
---@overload fun(capacity: Count): rl.Replay
local Replay = class.define "rl.Replay"
rl.Replay, Replay.__grows = Replay, true

---@package
function Replay:init(capacity)
  self.capacity, self.steps, self.fields = types.check(capacity, "Count", "rl.Replay: the capacity"), 0, {}
end

--- A field with room for that many steps. It grows by half at least, so that little time goes to copying.
---@param replay rl.Replay
---@param name string
---@param values Tensor [steps, rows, ...]
---@param needed integer
---@return Tensor # [steps, rows, ...]
local function ring_for(replay, name, values, needed)
  local element, field = { table.unpack(values.shape, 3) }, replay.fields[name]
  local room = field and #field // replay.rows or 0
  if room < needed or not field then
    room = math.min(math.max(needed, room * 3 // 2), replay.depth)
    local larger = tensor.zeros(tables.join({ room * replay.rows }, element), (field or values).dtype)
    if field then larger:narrow(1, 1, #field):copy_(field) end
    field, replay.fields[name] = larger, larger
  end
  return field:reshape(tables.join({ room, replay.rows }, element))
end

--- Stores every tensor of a rollout, over the oldest steps once it is full.
---@param rollout table<string, any> with tensors of [steps, rows, ...]
function Replay:add(rollout)
  local steps, rows = checks.steps_and_rows(types.check(rollout, "table", "Replay:add: the rollout"), "Replay:add")
  if rows == 0 or rows ~= (self.rows or rows) then
    fail("Replay:add: expected %s rows, got %d", self.rows or "some", rows)
  end
  self.rows, self.depth = rows, math.max(1, self.capacity // rows)
  local needed = math.min(self.steps + steps, self.depth)
  for name, field in pairs(self.fields) do -- also those that this rollout lacks
    ring_for(self, name, field:unsqueeze(1), needed)
  end
  for name, values in pairs(rollout) do
    if tensor.is_tensor(values) then
      local ring, done = ring_for(self, name, values, needed), 0
      while done < steps do
        local position = (self.steps + done) % self.depth
        local length = math.min(steps - done, self.depth - position)
        ring:narrow(1, position + 1, length):copy_(values:detach():narrow(1, done + 1, length))
        done = done + length
      end
    end
  end
  self.steps = self.steps + steps
end

--- The steps that it holds of each row.
---@return integer
function Replay:length() return math.min(self.steps, self.depth or 0) end

--- Random windows of consecutive steps, as a rollout with a row for each. A window may span the end of an episode.
---@param count Count
---@param length Count
---@param rng Stream
---@return rl.Rollout
function Replay:sample(count, length, rng)
  if length > self:length() then
    fail("Replay:sample: windows of %d steps need as many in each row, but it holds %d", length, self:length())
  end
  local firsts = rng:integer(self.steps - self:length(), self.steps - length, { count })
  local positions = (tensor.range(0, length - 1):unsqueeze(2) + firsts) % self.depth * self.rows
    + rng:integer(1, self.rows, { count })
  local windows = {}
  for name, values in pairs(self.fields) do
    windows[name] = values:index_select(1, positions)
  end
  return windows
end

return rl
