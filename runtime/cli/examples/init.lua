--- Examples for the functions whose annotations have none. `help` and the reference show them, and the tests run them.
---
--- Each set has the modules or classes that it is about, the lines that come first, and then a line for each function.
--- A line goes to each member of those owners which it calls and which has no example yet. Each runs by itself in
--- an empty folder.
local tables = require "sojourn.core.tables"

local TOPICS = { "numbers", "networks", "learning", "envs", "systems", "runs" }

return tables.join(
  table.unpack(tables.map(TOPICS, function(topic) return (require("sojourn.cli.examples." .. topic)) end))
)
