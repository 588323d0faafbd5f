local tables = require "sojourn.core.tables"

--- Load balancing: fast episodes for training, the scores of a policy beside every rule, and their pictures.
---
---     local loadbalance = require "sojourn.envs.loadbalance"
---     local scores = sojourn.run.Scoreboard { name = "time_in_system", direction = "lower" }
---     local findings = loadbalance.score(scores, { env = sojourn.envs.make "loadbalance", episodes = 2 })
---     print(loadbalance.distribution_chart(findings), loadbalance.routing_chart(findings))
---@class sojourn.envs.loadbalance
local loadbalance = tables.gather("sojourn.envs.loadbalance", { "rollouts", "scoring", "charts" })

return loadbalance
