-- The default recipe on ten random networks of 3 and 4 classes that it was not tuned on. About 4 CPU-minutes.
local measure = require "tests.bench.measure"
local queueing = require "sojourn.envs.queueing"
local sojourn = require "sojourn"
local support = require "tests.support"

--- Two stations with loads from 0.6 to 0.8, random routes that may lead back, and holding costs from 1 to 3.
local function random_network(seed)
  local rng, rows, classes = sojourn.random.new(seed, "network"), {}, 3 + seed % 2
  for class = 1, classes do
    rows[class] = {
      class = class,
      station = class <= 2 and class or rng:integer(2),
      arrival_rate = (class == 1 or rng:bernoulli(0.5)) and rng:uniform(0.2, 1) or 0,
      service_rate = rng:uniform(0.5, 2),
      holding_cost = rng:uniform(1, 3),
    }
    rows[class]["to_" .. class % classes + 1] = class < classes and rng:uniform(0.3, 0.8) or nil
    local other = "to_" .. rng:integer(classes)
    rows[class][other] = (rows[class][other] or 0) + rng:uniform(0, 0.2)
  end
  local loads, wanted = queueing.Network({ network = rows }).loads, { rng:uniform(0.6, 0.8), rng:uniform(0.6, 0.8) }
  for _, row in ipairs(rows) do
    row.service_rate = row.service_rate * loads[row.station] / wanted[row.station]
  end
  return rows, wanted
end

measure.header("network", "classes", "loads", "optimal", "best rule", "learned", "CPU-seconds")
for seed = 1, 10 do
  local rows, loads = random_network(seed)
  local path = support.file("network.csv", sojourn.csv.encode(rows))
  local used = measure.command { "run", "queueing", "network=" .. path, "threads=1" }
  local optimal, best = support.result(used.run, "optimal", "exact_cost").value, math.huge
  for _, row in ipairs(used.run:results()) do
    if row.role == "baseline" and row.metric == "exact_cost" then best = math.min(best, row.value or best) end
  end
  local function gap(cost) return cost and ("%+.2f%%"):format(100 * (cost / optimal - 1)) or "unstable" end
  measure.row(
    seed,
    #rows,
    ("%.2f, %.2f"):format(table.unpack(loads)),
    ("%.4g"):format(optimal),
    gap(best),
    gap(support.result(used.run, "learned", "exact_cost").value),
    ("%.0f"):format(used.cpu_seconds)
  )
end
