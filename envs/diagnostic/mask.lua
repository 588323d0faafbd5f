--- The first step picks one of two rooms. Room 1 pays 1 for action 1. In room 2 every action but
--- 2 is masked, and that pays 0.5. A third action, which pays 4, is legal only in a room 3 that some episodes start
--- in, and which looks like room 2. A learner that leaves the mask out of its targets walks into room 2.
local Mask = require("sojourn.envs").define {
  name = "mask",
  description = "diagnostic: the tempting action is masked; the best return is 1.75",
}

local HALL = 0
local PAYS = { { 1, 0, 0 }, { 0, 0.5, 0 }, { 0, 0.5, 4 } }
local LEGAL = { [HALL] = { true, true, false }, { true, true, false }, { false, true, false }, { false, true, true } }

---@return envs.Spaces.options
function Mask.spaces() return { observation = 2, actions = 3 } end

function Mask:reset() self.room = self.rng:bernoulli(0.25) and 3 or HALL end

---@return boolean[]
function Mask:observe() return { self.room == 1, self.room >= 2 } end

---@return boolean[]
function Mask:mask() return LEGAL[self.room] end

---@param action integer
---@return number reward
---@return boolean terminated
function Mask:step(action)
  if self.room ~= HALL then return PAYS[self.room][action], true end
  self.room = action
  return 0, false
end

Mask.baselines.optimal = { role = "bound", act = function(self) return math.max(1, self.room) end }

return Mask
