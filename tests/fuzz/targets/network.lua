-- A queueing network.
local description = require "sojourn.envs.queueing.description"
local envs = require "sojourn.envs"
local fuzz = require "tests.fuzz"

return {
  seeds = {
    "class,station,arrival_rate,service_rate,holding_cost,to_b\na,1,0.6,2,1,1\nb,2,,1.5,1,\nc,1,0.6,2,3,0\n",
    "Station;Class;Service rate;Arrival rate;to_1;to_2\nlathe;1;4,5;0,5;0,1;0,4\nmill;2;3;0;0,25;0\n",
  },
  run = function(bytes)
    local path = fuzz.file("network.csv", bytes)
    description.read(path, {}) -- which refuses most inputs sooner than an env would
    fuzz.play(envs.make("queueing", { network = path }))
  end,
}
