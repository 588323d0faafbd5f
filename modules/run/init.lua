local tables = require "sojourn.core.tables"

--- Experiments and their run folders. Each command is a function here, with its `key=value` pairs as a table.
---
---     local finished = sojourn.run.train("ppo", { env = "bandit", iterations = 5, quiet = true })
---     print(finished:verdict())
---     local policy = sojourn.run.open(finished.path):policy()
---@class sojourn.run
local run =
  tables.gather("sojourn.run", { "definition", "folder", "scoreboard", "progress", "training", "resuming", "scoring" })

-- These parts are loaded at their first call, since most commands need none of them.
for part, names in pairs {
  sweep = { "sweep", "open_sweep", "resume_sweep" },
  compare = { "compare", "report" },
  export = { "export" },
} do
  for _, name in ipairs(names) do
    run[name] = function(...) return require("sojourn.run." .. part)[name](...) end
  end
end

return run
