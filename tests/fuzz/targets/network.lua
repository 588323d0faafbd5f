-- A queueing network.
local envs = require "sojourn.envs"
local fuzz = require "tests.fuzz"

return {
  seeds = {
    "class,station,arrival_rate,service_rate,holding_cost,to_b\na,1,0.6,2,1,1\nb,2,,1.5,1,\nc,1,0.6,2,3,0\n",
    "Station;Class;Service rate;Arrival rate;to_1;to_2\nlathe;1;4,5;0,5;0,1;0,4\nmill;2;3;0;0,25;0\n",
  },
  run = function(bytes) fuzz.play(envs.make("queueing", { network = fuzz.file("network.csv", bytes) })) end,
}
