-- One file of a run's or a sweep's folder, named by the input's first line, and the commands that read it.
local files = require "sojourn.core.files"
local fuzz = require "tests.fuzz"
local json = require "sojourn.core.json"
local run = require "sojourn.run"
local tables = require "sojourn.core.tables"

local folder = fuzz.scratch .. "/runs/1"
local TINY = { env = "bandit", iterations = 2, copies = 2, rollout_steps = 4, hidden = { 2 }, ["eval.episodes"] = 4 }
if not files.kind(folder) then
  run.train("ppo", tables.merge(TINY, { out = folder, quiet = true, threads = 1, validation_episodes = 2 }))
  local plan = { format_version = 1, name = "ppo", experiment = "ppo", runs = { TINY }, judging = { fresh_seeds = 0 } }
  fuzz.file("sweep.json", json.encode(plan))
end

local NAMES =
  { "runs/1/config.json", "runs/1/metrics.csv", "runs/1/results.csv", "runs/1/comparison.csv", "sweep.json" }
local originals = {}
for _, name in ipairs(NAMES) do
  originals[name] = files.read(fuzz.scratch .. "/" .. name)
end

return {
  seeds = tables.map(NAMES, function(name) return name .. "\n" .. originals[name] end),
  run = function(bytes)
    local name, contents = bytes:match("^([^\n]*)\n?(.*)")
    if not originals[name] then return end
    local _ <close> = setmetatable({}, { __close = function() fuzz.file(name, originals[name]) end })
    fuzz.file(name, contents)
    if name == "sweep.json" then return tostring(run.open_sweep(fuzz.scratch)) end
    local opened = run.open(folder)
    run.report(folder)
    tostring(opened)
    tostring(run.compare { folder })
  end,
}
