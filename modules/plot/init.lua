local tables = require "sojourn.core.tables"

--- Charts as SVG, PDF or PNG, each with the CSV of what it shows, or as text for a terminal.
---
---     local chart = sojourn.plot.lines { x_label = "load", y_label = "jobs", series = {
---       { name = "M/M/1", x = { 0.5, 0.8, 0.9 }, y = { 1, 4, 9 } },
---     } }
---     chart:save "jobs.svg"  -- and jobs.csv
---@class sojourn.plot
local plot = tables.gather("sojourn.plot", { "lines", "bars", "histogram", "maps", "trees", "convert" })

return plot
