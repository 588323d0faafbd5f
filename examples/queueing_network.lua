-- How much better than the classical rules can a small workshop be scheduled? This solves it exactly.
-- To learn a policy for it, put the list in a file that returns it, and run `sojourn run queueing network=FILE`.
local queueing = require "sojourn.envs.queueing"

local network = queueing.Network {
  network = {
    { class = "cut", station = "saw", arrival_rate = 0.5, service_rate = 2, to_drill = 1 },
    { class = "drill", station = "press", service_rate = 1, holding_cost = 2, to_cut = 0.1 },
    { class = "trim", station = "saw", arrival_rate = 0.5, service_rate = 1.5 },
  },
}
print(network)

local exact = queueing.Exact(network)
for _, name in ipairs { "fbfs", "lbfs", "cmu", "maxpressure" } do
  print(("%-12s %.4f"):format(name, exact:cost(queueing.rule(network, name))))
end
print(("%-12s %.4f"):format("optimal", exact:optimum()))
