local tables = require "sojourn.core.tables"

--- Maps, their successor matrices and their eigenoptions.
---
---     local map = require("sojourn.envs.gridworld").Map "two_rooms"
---     print(map:draw(map:eigenoptions(1)[1].policy), map:diffusion_time(4))
---@class sojourn.envs.gridworld
local gridworld = tables.gather("sojourn.envs.gridworld", { "spectra" })

--- A built-in map by its name, or one from a file.
---@type gridworld.Map|fun(name: string): gridworld.Map
gridworld.Map = require "sojourn.envs.gridworld.map"

return gridworld
