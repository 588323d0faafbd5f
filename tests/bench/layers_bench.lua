-- Attention and a convolution beside PyTorch's, back to back. Needs a quiet machine, and the Python of peers/README.md.
local measure = require "tests.bench.measure"
local sojourn = require "sojourn"
local nn, system = sojourn.nn, sojourn.system

local ROUNDS, REPEATS = 5, 15

local python = measure.peer("torch")
if not python then return print("PyTorch is not installed") end

--- The quickest of some passes, as the peer takes it.
local function milliseconds(layer, shape)
  local rng, least = sojourn.random.new(1), math.huge
  local input = rng:normal(shape):requires_grad_()
  local gradient = rng:normal(layer(input).shape)
  for _ = 1, REPEATS do
    layer:zero_grad()
    input.grad = nil
    local started = system.cpu_seconds()
    layer(input):backward(gradient)
    least = math.min(least, system.cpu_seconds() - started)
  end
  return 1000 * least
end

local threads, attention = system.threads(), nn.MultiheadAttention { inputs = 32, heads = 4, rng = 1 }
system.threads(1)
measure.header("layer", "input", "ms", "PyTorch's ms", "PyTorch ÷ Sojourn (range)")
for _, case in ipairs {
  { "attention", attention, { 256, 50, 32 } },
  { "attention", attention, { 2048, 10, 32 } },
  { "conv", nn.Conv2d { inputs = 16, outputs = 32, kernel = 3, padding = 1, rng = 1 }, { 256, 16, 13, 13 } },
} do
  local name, layer, shape = table.unpack(case)
  local ours, theirs, ratios = {}, {}, {}
  for round = 1, ROUNDS do
    theirs[round] = tonumber(python(("layers_torch.py %s %s"):format(name, table.concat(shape, " "))))
    ours[round] = milliseconds(layer, shape)
    ratios[round] = theirs[round] / ours[round]
  end
  local function median(times) return ("%.1f"):format(measure.median(times)) end
  measure.row(name, table.concat(shape, " × "), median(ours), median(theirs), measure.spread(ratios, "%.2f"))
end
system.threads(threads)
