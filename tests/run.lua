-- Runs the tests with busted, inside the host: `sojourn tests/run.lua [FOLDER or FILE ...]`. Each file gets a process
-- of its own, as many at a time as there are cores.
package.path = "./?.lua;./?/init.lua;" .. package.path
local files = require "sojourn.core.files"
local support = require "tests.support"
local system = require "sojourn.system"

support.executable = files.absolute(arg[-1])

if #arg == 1 and files.kind(arg[1]) == "file" then
  arg = { [0] = arg[0], "--output=tests/support/output.lua", "--no-auto-insulate", arg[1] }
  return require "busted.runner" { standalone = false }
end

local places = {}
for index, place in ipairs(arg[1] and arg or { "tests" }) do
  places[index] = support.quoted(assert(files.kind(place) and place, place .. " does not exist"))
end
local command = "find %s -name '*_spec.lua' | sort -r | xargs -r -n 1 -P %d %s tests/run.lua"
local children = assert(
  io.popen(command:format(table.concat(places, " "), system.available_cores(), support.quoted(support.executable)))
)

local passed, failed = 0, 0
for line in children:lines() do
  local more_passed, more_failed = line:match("^(%d+) passed, (%d+) failed$")
  passed, failed = passed + (more_passed or 0), failed + (more_failed or 0)
  if not more_passed and line ~= "" then io.stdout:write(line, "\n"):flush() end
end
-- A process that crashed, or that a sanitizer stopped, has counted nothing.
if not children:close() or passed == 0 then failed = math.max(failed, 1) end
print(("\n%d passed, %d failed"):format(passed, failed))
os.exit(failed == 0)
