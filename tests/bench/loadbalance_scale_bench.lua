-- Long traces and many servers.
local measure = require "tests.bench.measure"
local sojourn = require "sojourn"
local support = require "tests.support"

local function row(what, outcome)
  measure.row(what, ("%.0f"):format(outcome.cpu_seconds), ("%.0f"):format(outcome.mebibytes))
end

measure.header("command", "CPU-seconds", "peak MiB")
for _, jobs in ipairs { 1000000, 10000000 } do
  local path, rng = support.folder() .. "/jobs.csv", sojourn.random.new(1)
  local file = assert(io.open(path, "w"))
  file:write("gap,size\n")
  for _ = 1, jobs do
    file:write(("%.3f,%.0f\n"):format(rng:exponential(1 / 55), rng:pareto(1.5, 100)))
  end
  file:close()
  local words = { "baselines", "loadbalance", "trace=" .. path, "threads=1" }
  row(("`baselines` on a trace of %d million jobs"):format(jobs // 1000000), measure.command(words))
  os.remove(path)
end

-- A hundred of each of park's servers, at park's load.
local rates = {}
for server = 0, 999 do
  rates[server + 1] = (15 + server % 10 * 10) / 100
end
local cluster = { "service_rates=[" .. table.concat(rates, ",") .. "]", "mean_gap=0.55", "integer_time=false" }
local outcome = measure.command {
  "run",
  "loadbalance",
  "threads=1",
  "iterations=20",
  "eval.episodes=100",
  table.unpack(cluster),
}
row("`run` on 1,000 servers: 20 iterations, 100 test inputs", outcome)
