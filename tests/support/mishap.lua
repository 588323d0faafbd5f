-- `sojourn mishap.lua MOMENT COMMAND ...` is `sojourn COMMAND ...` with a mishap at a moment that no clock decides.
-- MOMENT is JSON:
--   mishap       "KILL" or "TERM", which the process sends itself, or "full", from when on no file can grow
--   experiment   its name
--   iteration    the moment is not before this one has begun
--   method       it is within this method of the experiment, after `instructions` of Lua or else at its end
--   file         or it is within the `nth` write whose path matches this pattern, after a `share` of the bytes
local json = require "sojourn.core.json"
local native = require "sojourn.core.files.native"
local sojourn = require "sojourn"

local moment, iteration, writes, happened = json.decode((...)), 0, 0, false
local process = sojourn.system.process_id()

local function is_due() return not happened and iteration >= (moment.iteration or 0) end

local function signal()
  if happened then return end
  happened = true
  debug.sethook()
  os.execute(("kill -%s %d"):format(moment.mishap, process))
end

local function during_write(action, path, contents)
  local part = contents:sub(1, math.floor(#contents * (moment.share or 0.5)))
  if moment.mishap == "full" then
    happened = true
    assert(
      os.execute(
        ("prlimit --pid %d --fsize=%d"):format(process, (action == "append" and native.stamp(path) or 0) + #part)
      )
    )
    return
  end
  if moment.mishap == "KILL" and action ~= "make_folder" then -- what the write would have left
    assert(io.open(action == "append" and path or ("%s.%d.partial"):format(path, process), "ab")):write(part):close()
  end
  signal()
end

for _, action in ipairs { "replace", "append", "make_folder" } do
  local original = native[action]
  native[action] = function(path, contents, ...)
    if moment.file and is_due() and path:find(moment.file) then
      writes = writes + 1
      if writes == (moment.nth or 1) then during_write(action, path, contents or "") end
    end
    return original(path, contents, ...)
  end
end

local definition = sojourn.run.find(moment.experiment)
for _, method in ipairs { "setup", "iterate", "score" } do
  local original = definition[method]
  definition[method] = function(self, first, ...)
    iteration = method == "iterate" and first or iteration
    local is_chosen = method == moment.method and is_due()
    if is_chosen then debug.sethook(signal, "", moment.instructions or 100) end
    local result = original(self, first, ...)
    if is_chosen then signal() end
    return result
  end
end

-- However slow the machine, an iteration is to finish within its grace.
local set_grace = sojourn.system.set_interrupt_grace
function sojourn.system.set_interrupt_grace(seconds) set_grace(seconds * 600) end

os.exit(require("sojourn.cli").main { [0] = "sojourn", select(2, ...) }, true)
