--- A short job (1) pays 1 and takes one unit of time. A long one (2) pays 2 and takes four. A learner that counts
--- steps and not time takes the long one, and earns half as much.
local Duration = require("sojourn.envs").define {
  name = "duration",
  description = "diagnostic: the larger reward takes too long; the best reward rate is 1",
  objective = "average",
}

---@return envs.Spaces.options
function Duration.spaces() return { observation = 1, actions = 2, max_time = 40 } end

---@return number[]
function Duration.observe() return { 1 } end

---@param job integer
---@return number reward
---@return boolean terminated
---@return number duration
function Duration.step(_, job) return job, false, job == 1 and 1 or 4 end

Duration.baselines.optimal = { role = "bound", act = function() return 1 end }

return Duration
