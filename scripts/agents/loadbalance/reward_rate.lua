--- The reward per unit of time over the latest steps, for differential returns.
local tensor = require("sojourn").tensor

---@class loadbalance.RewardRate
---@field window integer
---@field steps Tensor [steps, 2]: the reward and the duration of each.
local RewardRate = {}
RewardRate.__index = RewardRate

---@param window integer how many steps it remembers
---@return loadbalance.RewardRate
function RewardRate.new(window)
  return setmetatable({ window = window, steps = tensor.zeros({ 0, 2 }, "float64") }, RewardRate)
end

--- Takes in the steps that took any time, and returns the rate with them.
---@param rewards Tensor
---@param durations Tensor
---@return number
function RewardRate:update(rewards, durations)
  local timed = durations:flatten():gt(0):nonzero():flatten()
  local latest = tensor.stack({ rewards:flatten(), durations:flatten() }, 2):index_select(1, timed)
  local steps = tensor.cat { self.steps, latest }
  if #steps == 0 then return 0 end
  local kept = math.min(#steps, self.window)
  self.steps = steps:narrow(1, #steps - kept + 1, kept):clone()
  local sums = self.steps:sum(1)
  return sums[1] / sums[2]
end

return RewardRate
