--- Staying (1) pays 1 a step and could go on for ever. Leaving (2) pays 3 and ends the episode. Episodes are cut after
--- two steps, so staying is right only for a learner that looks past the cut. One that takes the cut for an ending
--- leaves, and though its return is then higher, it has solved another problem: `stayed` is the figure to read.
local TimeLimit = require("sojourn.envs").define {
  name = "time_limit",
  description = "diagnostic: a time limit is no ending; the right policy has stayed = 1",
  metric = { name = "stayed", direction = "higher" },
}

---@return envs.Spaces.options
function TimeLimit.spaces() return { observation = 1, actions = 2, max_steps = 2 } end

function TimeLimit:reset() self.left = false end

---@return number[]
function TimeLimit.observe() return { 1 } end

---@param action integer
---@return number reward
---@return boolean terminated
function TimeLimit:step(action)
  self.left = action == 2
  return self.left and 3 or 1, self.left
end

---@return table<string, number>
function TimeLimit:metrics() return { stayed = self.left and 0 or 1 } end

TimeLimit.baselines.optimal = { role = "bound", act = function() return 1 end }

return TimeLimit
