-- A trace of jobs to balance.
local Trace = require "sojourn.envs.loadbalance.trace"
local envs = require "sojourn.envs"
local fuzz = require "tests.fuzz"

return {
  seeds = {
    "arrival,size\n0,100\n5.5,20\n9,300\n9,41\n30,7\n",
    "size;gap\n1,5;0\n2;3\n8;0,25\n",
    "arrival,size\n2024-01-01 00:00:00,3\n2024-01-01 00:00:09,4\n",
  },
  run = function(bytes)
    local path = fuzz.file("jobs.csv", bytes)
    Trace.load(path, {}) -- which refuses most inputs sooner than an env would
    fuzz.play(envs.make("loadbalance", { trace = path, trace_part = "whole" }))
  end,
}
