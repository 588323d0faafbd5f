local tables = require "sojourn.core.tables"

--- Service migration: a policy's episodes, as files and as pictures.
---
---     local migration, env = require "sojourn.envs.migration", sojourn.envs.make("migration", { slots = 10 })
---     print(migration.hosts(env, env:baseline "optimal", 1), migration.episode_chart(env), migration.load_chart(env))
---@class sojourn.envs.migration
local migration = tables.gather("sojourn.envs.migration", { "episodes", "charts" })

return migration
