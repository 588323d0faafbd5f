--- The interactive prompt.
local explain = require("sojourn.cli").explain
local system = require "sojourn.system"

local prompt = {}

--- Runs a function, and prints its results or its error.
---@param action function
local function attempt(action)
  local results = table.pack(xpcall(action, explain))
  system.clear_interrupt()
  if not results[1] then
    io.stderr:write(results[2], "\n")
  elseif results.n > 1 then
    print(table.unpack(results, 2, results.n))
  end
end

--- Reads lines until they make an expression or a statement, and runs it.
---@return boolean ended whether the input has
local function read_and_run()
  local source = ""
  while true do
    io.stdout:write(source == "" and "> " or ">> "):flush()
    local line = io.read("L")
    if not line then return not system.received_signal() end
    source = source .. line
    local chunk, problem = load("return " .. source, "=stdin")
    if not chunk then
      chunk, problem = load(source, "=stdin")
    end
    if chunk or not tostring(problem):find("<eof>$") then
      attempt(chunk or function() error(problem, 0) end)
      return false
    end
  end
end

---@param steps function[] to run first; an error in one leaves the user at the prompt
function prompt.main(steps)
  _G.sojourn = require "sojourn"
  for _, step in ipairs(steps) do
    attempt(step)
  end
  repeat
    local finished, ended = pcall(read_and_run)
    system.clear_interrupt()
    if ended then print() end
  until finished and ended
end

return prompt
