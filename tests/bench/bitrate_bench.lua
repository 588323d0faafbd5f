-- `auto` on Pensieve's traces, in about four CPU-minutes. BITRATE_DATA must name a folder with the folders training,
-- hsdpa and oboe, and video.csv; docs/bitrate.md says where they come from.
local measure = require "tests.bench.measure"
local support = require "tests.support"
local tables = require "sojourn.core.tables"

local folder = os.getenv("BITRATE_DATA")
if not folder then return print("Left out, as BITRATE_DATA is not set.") end

local function qoe(run, policy) return ("%.4f"):format(support.result(run, policy, "qoe").value) end

local words = { "run", "bitrate", "threads=1", "env.traces=" .. folder .. "/training" }
words = tables.join(words, { "env.video=" .. folder .. "/video.csv", "eval.traces=" .. folder .. "/hsdpa" })

measure.header("policy", "hsdpa", "oboe", "CPU-seconds")
for seed = 1, 3 do
  local trained =
    measure.command(tables.join(words, { "seed=" .. seed, "effort=" .. (os.getenv("EFFORT") or "normal") }))
  local oboe = measure.command({ "eval", trained.run.path, "eval.traces=" .. folder .. "/oboe", "threads=1" }).run
  for _, rule in ipairs(seed == 1 and { "buffer", "rate", "robust_mpc" } or {}) do
    measure.row("`" .. rule .. "`", qoe(trained.run, rule), qoe(oboe, rule), "")
  end
  local seconds = ("%.0f"):format(trained.cpu_seconds)
  measure.row("learned, seed " .. seed, qoe(trained.run, "learned"), qoe(oboe, "learned"), seconds)
end
