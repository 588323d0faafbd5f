local tables = require "sojourn.core.tables"

--- Exact solutions of finite decision problems: a model that is given as numbers, or an env whose states can be listed.
---@class sojourn.mdp
local mdp = tables.gather("sojourn.mdp", { "model", "table_policy", "envs.solved" })

return mdp
