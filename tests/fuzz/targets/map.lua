-- A grid world's map.
local envs = require "sojourn.envs"
local fuzz = require "tests.fuzz"

return {
  seeds = { "4,5\nXXXXX\nXS..X\nX.XGX\nXXXXX\nA note.\n", "\xEF\xBB\xBF S.X\r\n ..G\r\n" },
  run = function(bytes) fuzz.play(envs.make("gridworld", { map = fuzz.file("grid.map", bytes) })) end,
}
