local tables = require "sojourn.core.tables"

--- Optimizers, with PyTorch's update rules and defaults, and schedules.
---
---     local weight = sojourn.tensor.zeros(2):requires_grad_()
---     local optimizer = sojourn.optim.Adam { parameters = { weight }, lr = 0.1 }
---     for _ = 1, 100 do optimizer:minimize((weight - { 1, 2 }):square():sum()) end
---@class sojourn.optim
local optim = tables.gather("sojourn.optim", { "optimizers", "schedules" })

return optim
