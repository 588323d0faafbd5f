-- A service system: its network, and after lines of "--" its arrivals, its staffing and a trace.
local envs = require "sojourn.envs"
local fuzz = require "tests.fuzz"

local NETWORK = "class,station,servers,arrival_rate,service_time,service_cv,patience,room,to_b\n"
  .. "a,s,2,0.5,1,1.5,4,,0.5\na,t,1,,2,,,,\nb,t,,0.1,1,0,,3,\n"

return {
  seeds = {
    NETWORK,
    NETWORK .. "--\ntime,a,b\n0,1,0\n10,0,2\n--\ntime,s\n0,1\n10,3\n",
    NETWORK .. "--\n--\n--\narrival,class,service_time,patience\n0,a,2,\n1,b,1,3\n1,a,0,\n",
  },
  run = function(bytes)
    local options, names = { max_time = 50, max_jobs = 200 }, { "network", "arrivals", "staffing", "trace" }
    for part in (bytes .. "--\n"):gmatch("(.-)%-%-\n") do
      local name = table.remove(names, 1)
      if name and part ~= "" then options[name] = fuzz.file(name .. ".csv", part) end
    end
    options.trace_part = options.trace and "whole"
    local env = envs.make("service", options)
    if env.model.scales.event_rate < 1e4 then fuzz.play(env) end -- a step may have any number of events
  end,
}
