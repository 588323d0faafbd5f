--- A cue is shown at the first step and asked for at the last. Without memory the best return is 0. A learner fails
--- here if it loses or mixes up recurrent states.
local Memory = require("sojourn.envs").define {
  name = "memory",
  description = "diagnostic: repeat a cue after a delay; the best return is 1",
  options = { { "delay", 4, "Count", "How many steps pass between the cue and the question." } },
  needs_memory = true,
}

---@return envs.Spaces.options
function Memory.spaces() return { observation = 2, actions = 2 } end

function Memory:reset()
  self.cue, self.waited = self.rng:integer(2), 0
end

---@return (number|boolean)[]
function Memory:observe() return { self.waited == 0 and 2 * self.cue - 3 or 0, self.waited == self.options.delay } end

---@param answer integer
---@return number reward
---@return boolean terminated
function Memory:step(answer)
  if self.waited == self.options.delay then return answer == self.cue and 1 or -1, true end
  self.waited = self.waited + 1
  return 0, false
end

Memory.baselines.optimal = { role = "bound", act = function(self) return self.cue end }

return Memory
