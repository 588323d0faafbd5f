--- Progress on stderr: a bar on a terminal, and plain lines elsewhere.
local class = require "sojourn.core.class"
local system = require "sojourn.system"
local text = require "sojourn.core.text"
local types = require "sojourn.core.types"

---@class sojourn.run
local run = {}

local BAR_CELLS, SECONDS_BETWEEN_BARS, SECONDS_BETWEEN_LINES = 20, 0.1, 5

--- `run.Progress(total, done)` shows how much of some work is done, its rate and the time left. `done` is 0 unless
--- given. Close it, or declare it `<close>`.
---@class run.Progress
---@field package total integer
---@field package first integer
---@field package started number
---@field package shown number
---@overload fun(total: Natural, done?: Natural): run.Progress
local Progress = class.define "run.Progress"
run.Progress, Progress.__constant = Progress, true

---@package
function Progress:init(total, done)
  self.total, self.first = types.check(total, "Natural", "run.Progress: the total"), done or 0
  self.started = system.wall_seconds()
  self.shown = self.started
end

---@param seconds number
---@return string
local function clock(seconds)
  if seconds < 3600 then return ("%d:%02d"):format(seconds // 60, seconds % 60 // 1) end
  return ("%d:%02d:%02d"):format(seconds // 3600, seconds % 3600 // 60, seconds % 60 // 1)
end

--- Shows how much is done now, with a remark if one is given.
---@param done Natural
---@param remark? string
function Progress:update(done, remark)
  local now, width = system.wall_seconds(), system.terminal_width(2)
  if done < self.total and now - self.shown < (width and SECONDS_BETWEEN_BARS or SECONDS_BETWEEN_LINES) then return end
  local elapsed, made = math.max(now - self.started, 1e-9), math.max(done - self.first, 1)
  local time = done < self.total and clock(elapsed / made * (self.total - done)) .. " left" or "in " .. clock(elapsed)
  local line = ("%d/%d  %s/s  %s%s"):format(
    done,
    self.total,
    text.rounded(made / elapsed, 3),
    time,
    remark and "  " .. remark or ""
  )
  if width then
    local filled = math.min(BAR_CELLS, BAR_CELLS * done // math.max(1, self.total))
    line = ("\r\27[K[%s%s] %s"):format(
      ("#"):rep(filled),
      ("."):rep(BAR_CELLS - filled),
      line:sub(1, math.max(0, width - BAR_CELLS - 4))
    )
  end
  io.stderr:write(line, width and "" or "\n")
  self.shown, self.open_line = now, width ~= nil
end

--- Ends the bar's line.
function Progress:close()
  if self.open_line then io.stderr:write("\n") end
  self.open_line = false
end

Progress.__close = Progress.close

return run
