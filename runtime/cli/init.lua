--- The command line: picks a command or a script, and turns the outcome into an exit status.
local system = require "sojourn.system"

local cli = {}

--- The modules that hold the commands. Each has a function of the command's name, which takes the words after it.
local COMMANDS = {
  list = "sojourn.cli.help",
  help = "sojourn.cli.help",
  run = "sojourn.cli.experiments",
  baselines = "sojourn.cli.experiments",
  solve = "sojourn.cli.experiments",
  resume = "sojourn.cli.experiments",
  eval = "sojourn.cli.experiments",
  task = "sojourn.cli.experiments",
  sweep = "sojourn.cli.experiments",
  compare = "sojourn.cli.experiments",
  report = "sojourn.cli.experiments",
  export = "sojourn.cli.experiments",
  new = "sojourn.cli.new",
}

local FAILED, BAD_USAGE, INTERRUPTED = 1, 2, 130

--- An error as its message, and under it the calls in the user's own code that led there.
---@param problem any
---@return string
function cli.explain(problem)
  if problem == "interrupted" then return problem end
  problem = require "sojourn.core.diagnose"(problem)
  local printable = type(problem) ~= "table" or (getmetatable(problem) or {}).__tostring
  local lines, message = {}, printable and tostring(problem) or "an error that is a table"
  for level = 2, 200 do
    local frame = debug.getinfo(level, "Sl")
    if not frame or #lines == 12 then break end
    local place = ("%s:%d"):format(frame.source:match("^@(.*)") or frame.short_src, frame.currentline)
    local own = frame.currentline > 0 and not frame.source:find("^=sojourn/")
    if own and not message:find(("%s:%d:"):format(frame.short_src:gsub("^%.%.%.", ""), frame.currentline), 1, true) then
      lines[#lines + 1] = "\n  called from " .. place
    end
  end
  return message .. table.concat(lines)
end

---@param arguments table<integer, string> from 0, as C has them
---@return integer status
function cli.main(arguments)
  local first = (arguments[1] == "--help" or arguments[1] == "-h") and "help" or arguments[1]
  local module = COMMANDS[first or false]
  local ranks = os.getenv("OMPI_COMM_WORLD_SIZE") and require "sojourn.cli.ranks"
  local function perform()
    if module then return require(module)[first](table.move(arguments, 2, #arguments, 1, {})) end
    return require("sojourn.cli.script").main(arguments, COMMANDS)
  end
  local finished, outcome = xpcall(ranks and ranks.perform or perform, cli.explain, module and first, perform)
  local flushed, reason = io.stdout:flush()
  if finished and not flushed then
    finished, outcome = false, "cannot write the output: " .. reason
  end
  if finished then return math.tointeger(outcome) or 0 end

  system.settle_interrupt()
  local interrupted = system.received_signal() or outcome == "interrupted"
  local session = package.loaded["sojourn.experiment.instance"]
  local status = interrupted and INTERRUPTED or module and not (session and session.accepted) and BAD_USAGE or FAILED
  local message = interrupted and "interrupted" or tostring(outcome)
  if not (ranks and ranks.give_up(message, status, status ~= FAILED)) then
    io.stderr:write("sojourn: ", message, "\n")
  end
  return status
end

return cli
