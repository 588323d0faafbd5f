local tables = require "sojourn.core.tables"

--- Experiments and their run folders. Each command is a function here, with its `key=value` pairs as a table.
---
---     local finished = sojourn.run.train("ppo", { env = "bandit", iterations = 5, quiet = true })
---     print(finished:verdict())
---     local policy = sojourn.run.open(finished.path):policy()
---@class sojourn.run
local run = tables.gather(
  "sojourn.run",
  { "definition", "folder", "scoreboard", "progress", "training", "scoring", "sweep", "compare", "export" }
)

return run
