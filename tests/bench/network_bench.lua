-- A training step of a small MLP against the core's peak rate, and the time that the host takes to start.
local measure = require "tests.bench.measure"
local sojourn = require "sojourn"
local support = require "tests.support"
local nn, system = sojourn.nn, sojourn.system

local ROWS, STEPS, ROUNDS = 2048, 200, 9

-- Forward, the weights' gradients, and the gradients of all inputs but the network's own.
local MULTIPLY_ADDS = 3 * (4 * 64 + 64 * 64 + 64 * 2) - 4 * 64

local function training_rate()
  local rng = sojourn.random.new(1)
  local network = nn.MLP { inputs = 4, hidden = { 64, 64 }, outputs = 2, rng = rng }
  local optimizer = sojourn.optim.Adam { parameters = network }
  local inputs, targets = rng:normal { ROWS, 4 }, rng:normal { ROWS, 2 }
  local started = system.cpu_seconds()
  for _ = 1, STEPS do
    optimizer:minimize((network(inputs) - targets):square():mean())
  end
  return 2 * MULTIPLY_ADDS * ROWS * STEPS / (system.cpu_seconds() - started) / 1e9
end

local threads, peaks, rates, shares, starts = system.threads(), {}, {}, {}, {}
system.threads(1)
for round = 1, ROUNDS do
  peaks[round], rates[round] = tonumber(support.shell("peak").stdout), training_rate()
  shares[round] = rates[round] / peaks[round] -- within a round, as the machine's speed drifts
  local started = system.wall_seconds()
  support.shell [[for _ in $(seq 50); do sojourn -e 'require "sojourn"'; done]]
  starts[round] = (system.wall_seconds() - started) / 50
end
system.threads(threads)

measure.header("figure", "value")
measure.row("the core's peak", ("%.1f GFLOP/s"):format(measure.median(peaks)))
measure.row(
  "4-64-64-2 tanh, 2048 rows: forward, backward, Adam",
  ("%.1f GFLOP/s, %.0f%% of the peak"):format(measure.median(rates), 100 * measure.median(shares))
)
measure.row([[`sojourn -e 'require "sojourn"'`]], ("%.1f ms"):format(1000 * measure.median(starts)))
