-- Fuzzes each target in turn: `sojourn tests/fuzz/run.lua FOLDER SECONDS [NAME ...]`. FOLDER holds the harness, and
-- gets a folder for each target: the corpus, which the next search starts from, the findings and libFuzzer's log.
package.path = "./?.lua;./?/init.lua;" .. package.path
local files = require "sojourn.core.files"
local fuzz = require "tests.fuzz"
local quoted = require("tests.support").quoted
local tables = require "sojourn.core.tables"
local types = require "sojourn.core.types"

-- Leaks are looked for once, at the end: Lua's collector makes every input look like one.
local FLAGS = "-max_len=8192 -timeout=20 -rss_limit_mb=2048 -malloc_limit_mb=512 -detect_leaks=0 -print_final_stats=1"
local ROW = "%-14s %11s %11s %8s"

local seconds = types.parse(arg[2], "Count", "SECONDS")

--- Returns whether the search found nothing.
local function search(name)
  local folder = arg[1] .. "/" .. types.check(name, fuzz.targets(), "ONLY")
  os.execute(("rm -rf %s/findings %s/scratch"):format(quoted(folder), quoted(folder)))
  for _, part in ipairs { "corpus", "findings", "scratch" } do
    files.make_folder(folder .. "/" .. part)
  end
  for index, seed in ipairs(fuzz.load(name, folder .. "/scratch").seeds) do
    files.write(("%s/corpus/seed-%d"):format(folder, index), seed)
  end

  local line = 'export SOJOURN_FUZZ=%s; exec >"$SOJOURN_FUZZ/log" 2>&1; %s/fuzzer %s -max_total_time=%d'
    .. ' -artifact_prefix="$SOJOURN_FUZZ/findings/" "$SOJOURN_FUZZ/corpus"; status=$?; times; exit $status'
  local finished = os.execute(line:format(quoted(folder), quoted(arg[1]), FLAGS, seconds))
  local log, cpu_seconds = files.read(folder .. "/log"), 0
  for minutes, rest in log:match("[^\n]*\n$"):gmatch("(%d+)m([%d.]+)s") do
    cpu_seconds = cpu_seconds + 60 * minutes + rest
  end
  local findings = tables.filter(files.list(folder .. "/findings"), function(file) return not file:find("%.txt$") end)
  print(ROW:format(name, math.floor(cpu_seconds), log:match("number_of_executed_units: (%d+)") or "?", #findings))
  for _, file in ipairs(findings) do
    local report = ("%s/findings/%s.txt"):format(folder, file)
    print(("  %s/findings/%s %s"):format(folder, file, files.kind(report) and files.read(report):match("[^\n]*") or ""))
  end
  if not finished then print(("  %s/log %s"):format(folder, log:match("SUMMARY: [^\n]*") or "")) end
  return io.stdout:flush() and finished and #findings == 0
end

print(ROW:format("target", "CPU seconds", "inputs", "findings"))
local names = arg[3] and { table.unpack(arg, 3) } or fuzz.targets()
os.exit(#tables.filter(names, search) == #names)
