local tables = require "sojourn.core.tables"

--- Multiclass queueing networks: their chains, rules, exact solutions and simulated costs.
---
---     local queueing = require "sojourn.envs.queueing"
---     local network = queueing.Network { preset = "crisscross_IL" }
---     local exact = queueing.Exact(network)
---     print(exact:cost(queueing.rule(network, "lbfs")), exact:optimum())
---@class sojourn.envs.queueing
local queueing = tables.gather(
  "sojourn.envs.queueing",
  { "network", "runs", "approximators", "rules", "exact", "estimates", "scoring", "charts" }
)

return queueing
