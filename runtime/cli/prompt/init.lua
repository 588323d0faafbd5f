--- The interactive prompt.
local explain = require("sojourn.cli").explain
local locals = require "sojourn.cli.prompt.locals"
local open_input = require "sojourn.cli.prompt.input"
local sojourn = require "sojourn"
local system = require "sojourn.system"
local text = require "sojourn.core.text"

local prompt = {}

local CHUNK_NAME, SIGINT = "=prompt", 2

local MOST_CALLS_SHOWN = 12

--- For a function whose caller has left no frame, as `return f()` does.
---@param action function
---@return string
local function name_of(action)
  for _, name in ipairs(locals.names()) do
    if rawequal(locals.get(name), action) and name ~= "_" then return name end
  end
  return "a function"
end

--- In a message handler: a line for each call of the user's functions that has led to the error, from the innermost.
---@param chunk function the statement, which is left out
---@return string
local function calls_within(chunk)
  local lines = {}
  for level = 3, 200 do
    local frame = debug.getinfo(level, "Slnf")
    if not frame or frame.func == chunk then break end
    if frame.currentline > 0 and not frame.source:find("^=sojourn/") then
      local place = ("%s:%d"):format(frame.source:match("^@(.*)") or frame.short_src, frame.currentline)
      local name = frame.name ~= "?" and frame.name or name_of(frame.func)
      lines[#lines + 1] = #lines < MOST_CALLS_SHOWN and ("\n  in %s, at %s"):format(name, place) or "\n  ..."
    end
    if #lines > MOST_CALLS_SHOWN then break end
  end
  return table.concat(lines)
end

--- Runs a chunk, and prints its results or its error.
---@param chunk function
---@param manner { shown: boolean?, timed: boolean? } whether to print the results, and the time that it took
---@param ... any its arguments
local function attempt(chunk, manner, ...)
  local timing = ""
  local function act(...)
    local wall, cpu = system.wall_seconds(), system.cpu_seconds()
    local results = table.pack(locals.keep(chunk(...)))
    wall, cpu = system.wall_seconds() - wall, system.cpu_seconds() - cpu
    if manner.timed then
      timing = ("%s s by the clock, %s CPU-s\n"):format(text.rounded(wall, 3), text.rounded(cpu, 3))
    end
    if results.n == 0 or not manner.shown then return end
    locals.set("_", results[1])
    io.stdout:write(require("sojourn.cli.prompt.display").results(results), "\n")
  end
  local finished, problem = xpcall(act, function(failure)
    locals.rescue(chunk)
    if debug.getinfo(chunk, "S").source ~= CHUNK_NAME then return explain(failure) end
    return explain(failure):gsub("\n  called from [^\n]*", "") .. calls_within(chunk)
  end, ...)
  system.settle_interrupt()
  io.stdout:write(timing):flush()
  if not finished then io.stderr:write(system.received_signal() and "\ninterrupted" or tostring(problem), "\n") end
end

---@param thing any
local function help(thing) io.stdout:write(require "sojourn.cli.prompt.help"(thing), "\n") end

--- What `?topic` does. The topic is a variable's value if it has one, and else a name in the manual.
---@param topic string
---@return function
local function asking(topic)
  return function()
    local is_chain = topic:find("^[%a_][%w_.:]*$")
    local value = is_chain and require("sojourn.cli.prompt.completion").look_up(topic)
    local chunk = not is_chain and topic ~= "" and locals.compile("return " .. topic, CHUNK_NAME)
    if chunk then return help((chunk())) end
    if value ~= nil and is_chain then return help(value) end
    help(topic ~= "" and topic or nil)
  end
end

--- An expression, or else a statement.
---@param source string
---@return function? chunk nil if more lines may complete it
local function compile(source)
  local topic = source:match("^%s*%?%s*(.-)%s*$")
  if topic then return asking(topic) end
  local expression, expression_problem = locals.compile("return " .. source:gsub("^=", ""), CHUNK_NAME)
  if expression then return expression end
  local statement, problem = locals.compile(source, CHUNK_NAME)
  if statement or tostring(problem):find("<eof>$") or tostring(expression_problem):find("<eof>$") then
    return statement
  end
  return function() error(problem, 0) end
end

--- Whether the next line of a paste goes on with a statement that looks complete, as `:sum()` or `and x` does.
---@param waiting string
---@return boolean
local function goes_on(waiting)
  local line = waiting:match("^%s*([^\r\n]*)[\r\n]") or ""
  local word = line:match("^[%w_]*")
  return word == "and" or word == "or" or line:find("^[:.+*/%%^,<>&|]") ~= nil or line:find("^%- ") ~= nil
end

--- Reads lines until they make an expression or a statement, and runs it.
---@param input prompt.Input
---@return boolean ended whether the input has
local function read_and_run(input)
  local source = ""
  local function complete(before)
    return require("sojourn.cli.prompt.completion").complete(source .. before, system.terminal_width(1) or 80)
  end
  while true do
    local line = input.read(source == "" and "> " or ">> ", complete)
    if not line or system.received_signal() then
      io.stdout:write("\n"):flush()
      input.remember((source:gsub("\n$", "")))
      if source ~= "" and not system.received_signal() then io.stderr:write("the statement is unfinished\n") end
      return not system.received_signal()
    end
    source = source .. line
    local timed = source:match("^%s*%%?time%s+([%a_].*)") -- which is never Lua, unless an operator follows
    timed = timed and not (timed:find("^and%f[%W]") or timed:find("^or%f[%W]")) and timed
    local chunk = not goes_on(input.waiting()) and compile(timed or source)
    if chunk then
      input.remember(source)
      attempt(chunk, { shown = not source:find(";%s*$"), timed = timed and true })
      return false
    end
    source = source .. "\n"
  end
end

--- Runs a script so that its top-level locals stay, even if it fails.
---@param path string
---@param ... string its arguments
local function run_script(path, ...)
  local source = require("sojourn.core.files").read(path):gsub("^\xEF\xBB\xBF", ""):gsub("^#[^\n]*", "")
  local chunk, problem = locals.compile(source, "@" .. path)
  attempt(chunk or function() error(problem, 0) end, {}, ...)
end

---@param steps function[] to run first; an error in one leaves the user at the prompt
---@param path? string a script to run after them
---@param ... string its arguments
function prompt.main(steps, path, ...)
  _G.sojourn, _G.help = sojourn, help
  if system.terminal_width(0) then
    print(("Sojourn %s (%s). Type ? for help, and Ctrl-D to leave."):format(sojourn.version, _VERSION))
  end
  for _, step in ipairs(steps) do
    attempt(step, {})
  end
  if path then attempt(run_script, {}, path, ...) end
  locals.shield_globals()
  local input, ended = nil, false
  while not ended do
    -- All is in one protected call, as Ctrl-C can raise its error between any two instructions.
    local finished, problem = pcall(function()
      local signal = system.received_signal()
      ended = signal ~= nil and signal ~= SIGINT
      if ended then return end
      system.clear_interrupt()
      input = input or open_input()
      if signal then input.discard() end
      ended = read_and_run(input)
    end)
    if not finished and problem ~= "interrupted" then error(problem, 0) end
    if not finished then io.stdout:write("\n") end
  end
  if system.received_signal() then error("interrupted", 0) end
end

return prompt
