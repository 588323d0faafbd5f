-- One episode of service migration.
local envs = require "sojourn.envs"
local fuzz = require "tests.fuzz"
local system_info = require "sojourn.envs.migration.system_info"

return {
  seeds = {
    "t,x,y,data_mb,cycles_g,image_mb,move_coef,action,w1,w2\n1,2419.5,1571,15.6,26.5,17.8,1.25,2,741.8,502\n"
      .. "2,6000,921,19.4,7.8,84.6,1.85,1,1177,1401\n",
  },
  run = function(bytes)
    local options = { system_info = fuzz.file("episode.csv", bytes), cols = 2, rows = 1 }
    system_info.read(options, 2) -- which refuses most inputs sooner than an env would
    fuzz.play(envs.make("migration", options))
  end,
}
