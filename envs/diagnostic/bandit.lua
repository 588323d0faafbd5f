--- One step, in which a cue names the arm that pays. A learner fails here if its gradient has the wrong sign, or if
--- it pairs an action with another row's observation or reward.
local Bandit = require("sojourn.envs").define {
  name = "bandit",
  description = "diagnostic: pull the arm that the cue names; the best return is 1",
  options = { { "arms", 4, "Count", "How many arms there are." } },
}

---@return envs.Spaces.options
function Bandit:spaces() return { observation = self.options.arms, actions = self.options.arms } end

function Bandit:reset() self.cue = self.rng:integer(self.options.arms) end

---@return boolean[]
function Bandit:observe()
  local cue = {}
  for arm = 1, self.options.arms do
    cue[arm] = arm == self.cue
  end
  return cue
end

---@param arm integer
---@return number reward
---@return boolean terminated
function Bandit:step(arm) return arm == self.cue and 1 or 0, true end

Bandit.baselines.optimal = { role = "bound", act = function(self) return self.cue end }

return Bandit
