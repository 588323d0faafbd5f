-- Runs a tour's assault in a process and a folder of its own, with a ceiling on its memory.
local files = require "sojourn.core.files"
local support = require "tests.support"

local robustness = {}

robustness.TOURS = { "numbers", "learning", "envs", "files", "exact" }

--- AddressSanitizer reserves terabytes of addresses, so it cannot run under `ulimit -v`.
robustness.is_sanitized = files.read("/proc/self/maps"):find("libasan", 1, true) ~= nil

function robustness.assault(tour)
  local ceiling = robustness.is_sanitized
      and "export ASAN_OPTIONS=allocator_may_return_null=1:max_allocation_size_mb=256"
    or "ulimit -v 1500000"
  local seconds = 120 * tonumber(os.getenv("ROUNDS") or 1) -- of CPU time, which turns a hang into a failure
  ceiling = ("ulimit -t %d; %s"):format(seconds, ceiling)
  local root = support.quoted(support.root)
  local outcome = support.shell(("%s; sojourn %s/tests/robustness/assault.lua %s %s"):format(ceiling, root, root, tour))
  local last_call = files.kind(outcome.folder .. "/call") and files.read(outcome.folder .. "/call")
  if outcome.status ~= 0 then
    error(("status %d; the last call was %s\n%s"):format(outcome.status, last_call, outcome.stderr:sub(-6000)), 0)
  end
  if outcome.stdout:find("FAULT") or os.getenv("MESSAGES") then error(outcome.stdout, 0) end
  return tonumber(outcome.stdout:match("(%d+) wrong calls"))
end

return robustness
