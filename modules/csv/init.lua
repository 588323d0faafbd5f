local tables = require "sojourn.core.tables"

--- CSV files, read as people save them and written so that nothing is lost.
---
---     sojourn.csv.write("costs.csv", { { load = 0.5, cost = 1 }, { load = 0.9, cost = 9 } })
---     for _, row in ipairs(sojourn.csv.read "costs.csv") do print(row.load, row.cost) end
---@class sojourn.csv
local csv = tables.gather("sojourn.csv", { "reading", "writing" })

return csv
