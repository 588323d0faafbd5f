-- A schedule of one's own, with a task switch. Half-way through, the call centre gets busier. The learning rate, which
-- has been falling, starts afresh, so that the policy can follow. Scoring is on the second task.
--
--     sojourn run examples/task_switch.lua
local sojourn = require "sojourn"
local PPO = sojourn.run.find "ppo"

require "call_centre" -- the file beside this one

local Switching = sojourn.run.define {
  name = "switching",
  extends = PPO,
  options = { env = "call_centre", iterations = 40, later_call_rate = 1.1 },
}

function Switching:setup()
  PPO.setup(self)
  local half = math.ceil(self.options.iterations / 2)
  local falling = sojourn.optim.geometric { from = self.options.lr, to = self.options.lr / 10, steps = half }
  self.switch_after = half
  self.lr = function(done) return falling(done < half and done or done - half) end -- any function is a schedule
end

function Switching:iterate(iteration)
  if iteration == self.switch_after + 1 then
    self:switch_env(self.env:remake { call_rate = self.options.later_call_rate }) -- which goes on to fresh inputs
  end
  local row = PPO.iterate(self, iteration)
  row.call_rate = self.env.options.call_rate
  return row
end

return Switching
