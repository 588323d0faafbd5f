-- One machine works through a set of jobs, each with a length and a weight. Smith's rule, `wspt`, is optimal.
local Jobs = require("sojourn").envs.define { name = "job_set", options = { slots = 8 } }

function Jobs:spaces()
  local slots = self.options.slots
  return { observation = { slots, 3 }, actions = slots, max_steps = 50 }
end

function Jobs:reset()
  self.jobs = {}
  for slot = 1, self.rng:integer(2, self.options.slots) do
    self.jobs[slot] = { length = self.rng:uniform(0.1, 2), weight = self.rng:uniform(0.1, 2) }
  end
end

function Jobs:observe()
  local rows = {}
  for slot = 1, self.options.slots do
    local job = self.jobs[slot]
    rows[slot] = job and { 1, job.length, job.weight } or { 0, 0, 0 }
  end
  return rows
end

function Jobs:mask() return #self.jobs end

function Jobs:step(slot)
  local waiting = 0
  for _, job in ipairs(self.jobs) do
    waiting = waiting + job.weight
  end
  return -waiting * table.remove(self.jobs, slot).length, #self.jobs == 0
end

local function least(jobs, score)
  local best = 1
  for slot, job in ipairs(jobs) do
    if score(job) < score(jobs[best]) then best = slot end
  end
  return best
end

function Jobs.baselines:sjf()
  return least(self.jobs, function(job) return job.length end)
end

Jobs.baselines.wspt = {
  role = "bound",
  act = function(self)
    return least(self.jobs, function(job) return job.length / job.weight end)
  end,
}

return Jobs
