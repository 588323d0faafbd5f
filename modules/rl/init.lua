local tables = require "sojourn.core.tables"

--- The pieces of learning algorithms. A tensor over time is [steps, rows, ...].
---
---     local env = sojourn.envs.make("cartpole", { copies = 8 })
---     local episodes = sojourn.rl.evaluate(env, env:baseline "random", { episodes = 100 })
---     print(sojourn.stats.student(sojourn.rl.figures(episodes)["return"]))
---@class sojourn.rl
local rl = tables.gather("sojourn.rl", {
  "policy",
  "rules",
  "networks",
  "normalizers",
  "scaler",
  "rollout",
  "twins",
  "imitation",
  "leaning",
  "limits",
  "price",
  "updates",
  "replay",
  "returns",
  "losses",
  "episodes",
  "advantage_baselines",
  "evaluation",
})

return rl
