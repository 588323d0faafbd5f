local tables = require "sojourn.core.tables"

--- Spectrum access: how a policy shares the channels, slot by slot.
---
---     local spectrum, env = require "sojourn.envs.spectrum", sojourn.envs.make("spectrum", { slots = 10 })
---     print(spectrum.throughput_chart(env, nil, 4), spectrum.episode_chart(env, env:baseline "win_stay"))
---@class sojourn.envs.spectrum
local spectrum = tables.gather("sojourn.envs.spectrum", { "charts" })

return spectrum
