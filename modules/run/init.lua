local tables = require "sojourn.core.tables"

--- Experiments and their run folders. Each command is a function here, with its `key=value` pairs as a table.
---
---     local finished = sojourn.run.train("ppo", { env = "bandit", iterations = 5, quiet = true })
---     print(finished:verdict())
---     local policy = sojourn.run.open(finished.path):policy()
---@class sojourn.run
local run = tables.gather("sojourn", {
  "experiment.definition",
  "experiment.trainee",
  "folder.run",
  "scoring.scoreboard",
  "scoring.progress",
  "sweep.what_if",
  "sweep.evaluate",
  "experiment.commands.train",
  "experiment.commands.resume",
  "experiment.commands.score",
  "experiment.commands.solve",
})

-- These parts are loaded at their first call, since most commands need none of them.
for part, names in pairs {
  ["sojourn.sweep.commands"] = { "sweep", "open_sweep", "resume_sweep" },
  ["sojourn.compare.commands"] = { "compare" },
  ["sojourn.experiment.schedule"] = { "schedule" },
  ["sojourn.run.report"] = { "report" },
  ["sojourn.experiment.commands.export"] = { "export" },
} do
  for _, name in ipairs(names) do
    run[name] = function(...) return require(part)[name](...) end
  end
end

return run
