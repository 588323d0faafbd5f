--- Where the prompt's lines come from: the line editor with its history, or else plain standard input.
local editor = require "sojourn.host.editor"
local files = require "sojourn.core.files"
local system = require "sojourn.system"

---@class prompt.Input
---@field read fun(prompt: string, complete: function): string? a line without its end
---@field remember fun(source: string) adds a whole statement to the history
---@field waiting fun(): string what has been pasted beyond it
---@field discard fun()

local HISTORY_LINES = 10000

---@return string? # nil if there is to be none
local function history_path()
  local home = os.getenv("HOME")
  local state = os.getenv("XDG_STATE_HOME") or home and home .. "/.local/state"
  local path = os.getenv("SOJOURN_HISTORY") or state and state .. "/sojourn/history"
  return path ~= "" and path or nil
end

---@param path string
local function load_history(path)
  files.make_folder((files.split(path)))
  local lines = {}
  for line in (files.kind(path) and files.read(path) or ""):gmatch("[^\n]+") do
    lines[#lines + 1] = line
  end
  local first = math.max(1, #lines - HISTORY_LINES + 1)
  for index = first, #lines do
    editor.remember((lines[index]:gsub("\r", "\n")))
  end
  if first > HISTORY_LINES then files.write(path, table.concat(lines, "\n", first) .. "\n") end
end

--- Each statement goes into the file at once, so that a crash loses none and several prompts can share it. It is one
--- line there, with carriage returns between its own.
---@return prompt.Input
local function edited()
  local path = history_path()
  local function with_file(action, ...)
    local done, problem = pcall(path and action or tostring, path, ...)
    if done or problem == "interrupted" then return end
    io.stderr:write("the history is not kept: ", tostring(problem), "\n")
    path = nil
  end
  with_file(load_history)
  return {
    waiting = editor.waiting,
    discard = editor.discard,
    read = function(prompt, complete)
      local line = editor.read(prompt, complete)
      return line and (line:gsub("\n$", ""))
    end,
    remember = function(source)
      if not source:find("%S") then return end
      editor.remember(source)
      with_file(files.append, source:gsub("\n", "\r") .. "\n")
    end,
  }
end

--- Lines that come from a file or a pipe are shown, so that the output reads as a transcript.
---@param is_typed boolean
---@return prompt.Input
local function plain(is_typed)
  return {
    waiting = function() return "" end,
    discard = function() end,
    remember = function() end,
    read = function(prompt)
      io.stdout:write(prompt):flush()
      local line = io.stdin:read("l")
      if line and not is_typed then io.stdout:write(line, "\n"):flush() end
      return line
    end,
  }
end

---@return prompt.Input
return function()
  local is_typed = system.terminal_width(0) ~= nil
  if not (is_typed and system.terminal_width(1)) then return plain(is_typed) end
  local opened, problem = editor.open()
  if not opened then io.stderr:write("no line editing, as libedit did not load: ", tostring(problem), "\n") end
  return opened and edited() or plain(true)
end
