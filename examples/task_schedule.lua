-- A schedule of tasks. The call centre is quiet, then busy, then quiet again. Both tasks are scored throughout, which
-- shows what the policy carries over and what it forgets: see tasks.csv and plots/tasks.svg in the run folder.
--
--     sojourn run examples/task_schedule.lua
local sojourn = require "sojourn"

require "call_centre" -- the file beside this one

return sojourn.run.schedule {
  name = "rush_hour",
  options = { env = "call_centre" },
  stages = {
    { task = "quiet", iterations = 20, options = { call_rate = 0.6 } },
    { task = "busy", iterations = 20, options = { call_rate = 1.1 } },
    { task = "quiet", iterations = 10 },
  },
}
