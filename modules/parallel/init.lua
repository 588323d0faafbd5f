local tables = require "sojourn.core.tables"

--- Worker threads, each with a Lua state of its own. They share tensors, and so networks and optimizers. And the ranks
--- of an MPI job, which exchange tensors.
---
---     local squares = sojourn.tensor.zeros(4)
---     sojourn.parallel.run(4, function(worker) squares[worker.index] = worker.index ^ 2 end)
---@class sojourn.parallel
local parallel = tables.gather("sojourn.parallel", { "workers", "ranks" })

return parallel
