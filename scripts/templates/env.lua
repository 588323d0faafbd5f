--- A queue that may turn jobs away. Change it into your own problem, and let `sojourn.envs.check` look for slips.
local sojourn = require "sojourn"

local Admission = sojourn.envs.define {
  name = "admission",
  description = "admit a job for a fee, or turn it away",
  options = {
    { "capacity", 10, "Count", "The most jobs that the queue can hold." },
    { "fee", 3, "number", "What admitting a job earns. Holding one costs 1 for each step." },
  },
}

local TURN_AWAY, ADMIT = 1, 2

---@return envs.Spaces.options
function Admission.spaces()
  return {
    observation = 1,
    observation_names = { "jobs" }, -- the names are for the prompt and for files, and may be left out
    actions = 2,
    action_names = { "turn away", "admit" },
    max_steps = 200,
  }
end

--- The plain data on `self` is the state.
function Admission:reset()
  self.jobs, self.offered, self.admitted = 0, 0, 0
end

---@return number[]
function Admission:observe() return { self.jobs } end

---@return boolean[]
function Admission:mask() return { true, self.jobs < self.options.capacity } end

---@param action integer
---@return number reward
---@return boolean terminated
function Admission:step(action)
  local admitted = action == ADMIT and 1 or 0
  self.jobs, self.offered, self.admitted = self.jobs + admitted, self.offered + 1, self.admitted + admitted
  local served = self.rng:uniform() < 0.6 -- drawn on every step, so that all policies meet the same luck
  if served and self.jobs > 0 then self.jobs = self.jobs - 1 end
  return admitted * self.options.fee - self.jobs, false
end

---@return table<string, number>
function Admission:metrics() return { share_admitted = self.admitted / self.offered } end

--- A rule to beat. Its level is tuned on validation inputs.
Admission.baselines.threshold = {
  grid = { level = { 1, 2, 3, 4, 5 } },
  act = function(self, parameters)
    return self.jobs < math.min(parameters.level, self.options.capacity) and ADMIT or TURN_AWAY
  end,
}

return Admission
