-- Comparing 1,000 runs, and drawing a million points.
local files = require "sojourn.core.files"
local json = require "sojourn.core.json"
local measure = require "tests.bench.measure"
local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"

local rng = sojourn.random.new(1)
local model = support.train("ppo", { env = "cartpole", iterations = 100, copies = 4, rollout_steps = 64 })

--- Copies of one real run, each with other options and another score.
local function write_runs(groups, seeds)
  local home, log, results = support.folder(), files.read(model:file("metrics.csv")), model:results()
  local columns = { "policy", "role", "metric", "value", "low", "high", "n", "status" }
  for number = 0, groups * seeds - 1 do
    local path, config = home .. "/" .. number, tables.merge(model.config)
    local own = { lr = (number % groups + 1) / 1e4, seed = number // groups + 1 }
    config.options, config.given = tables.merge(config.options, own), tables.merge(config.given, own)
    results[1].value = rng:normal(400, 30)
    files.make_folder(path)
    files.write(path .. "/config.json", json.encode(config, true))
    files.write(path .. "/metrics.csv", log)
    sojourn.csv.write(path .. "/results.csv", results, { columns = columns })
  end
  return home
end

local MEASURED = [[
assert(require("sojourn.cli").main { [0] = "sojourn", "compare", ... } == 0)
io.stderr:write(require("sojourn.system").cpu_seconds())
]]

measure.header("`sojourn compare` on 1,000 runs of 100 iterations", "CPU-seconds", "seconds")
for _, shape in ipairs { { 4, 250 }, { 100, 10 }, { 1000, 1 } } do
  local home, script = write_runs(table.unpack(shape)), support.file("measured.lua", MEASURED)
  local started = sojourn.system.wall_seconds()
  local outcome = support.command { script, home }
  local seconds = sojourn.system.wall_seconds() - started
  assert(outcome.status == 0, outcome.stderr)
  measure.row(
    ("%d groups of %d"):format(table.unpack(shape)),
    ("%.2f"):format(outcome.stderr),
    ("%.2f"):format(seconds)
  )
end

print()
measure.header("a million points", "SVG, kB", "CPU-seconds")
for _, case in ipairs {
  { "a line", "lines", { y = rng:normal { 1e6 } } },
  { "a scatter plot", "lines", { series = { { style = "points", x = rng:normal { 1e6 }, y = rng:normal { 1e6 } } } } },
  { "a heat map", "heatmap", { values = rng:normal { 1000, 1000 } } },
} do
  local started = sojourn.system.cpu_seconds()
  local picture = sojourn.plot[case[2]](case[3]):svg()
  measure.row(case[1], #picture // 1000, ("%.2f"):format(sojourn.system.cpu_seconds() - started))
end
