local tables = require "sojourn.core.tables"

--- Environments. They come in batches of copies, each of which starts its next episode by itself.
---
---     local env = sojourn.envs.make("cartpole", { copies = 2, seed = 1 })
---     local observation, info = env:reset()
---     local next_observation, reward, terminated, truncated = env:step { 1, 2 }
---@class sojourn.envs
local envs = tables.gather("sojourn.envs", { "definition", "env", "check" })

return envs
