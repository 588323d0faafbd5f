-- Drives `sojourn` through a pseudo-terminal, which util-linux's `script` provides.
local files = require "sojourn.core.files"
local process = require "sojourn.system.process"
local support = require "tests.support"
local system = require "sojourn.system"

local PATIENCE_SECONDS = 30

local Terminal = {}
Terminal.__index = Terminal

--- What has been shown since the last match, without escape sequences and carriage returns.
function Terminal:unread()
  local shown = files.kind(self.screen) and files.read(self.screen) or ""
  return shown:gsub("\27%[[%d;]*%a", ""):gsub("\r", ""):sub(self.seen + 1)
end

--- Waits for some text, and returns all up to its end.
function Terminal:expect(wanted)
  local deadline = system.wall_seconds() + PATIENCE_SECONDS
  while true do
    local unread = self:unread()
    local _, last = unread:find(wanted, 1, true)
    if last then
      self.seen = self.seen + last
      return unread:sub(1, last)
    end
    if system.wall_seconds() > deadline then
      error(("expected %q, but the terminal shows:\n%s"):format(wanted, unread), 2)
    end
    process.sleep(0.004)
  end
end

function Terminal:send(keys) assert(assert(self.keyboard:write(keys)):flush()) end

--- Types some keys and Enter, and returns what is printed before the next prompt.
function Terminal:enter(keys)
  self:send(keys .. "\r")
  self:expect("\n")
  self.seen = self.seen - 1
  return self:expect("\n> "):sub(2, -4)
end

--- Ends the input, and returns the exit status.
function Terminal:close()
  if io.type(self.keyboard) == "file" then self.status = select(3, self.keyboard:close()) end
  return self.status
end

function Terminal:__close(failure)
  if self:close() ~= 0 and not failure then error("the prompt ended with status " .. self.status) end
end

--- Starts `sojourn WORDS` in a folder, which also keeps its history, and waits for the prompt.
return function(words, folder)
  local terminal = setmetatable({ folder = folder or support.folder(), seen = 0 }, Terminal)
  terminal.screen = support.folder() .. "/screen"
  local inner = ("stty cols 120 rows 40; exec '%s' %s"):format(support.executable, words or "")
  local command = table.concat({
    ("cd '%s'"):format(terminal.folder),
    "export TERM=xterm SHELL=/bin/sh EDITRC=/dev/null SOJOURN_HISTORY=history NO_COLOR=",
    ("exec timeout 120 script -qfec \"%s\" /dev/null >'%s' 2>&1"):format(inner, terminal.screen),
  }, " && ")
  terminal.keyboard = assert(io.popen(command, "w"))
  terminal.greeting = terminal:expect("\n> ")
  return terminal
end
