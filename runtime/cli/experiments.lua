--- The commands that run experiments, or read their folders. Each is a function of `sojourn.run`.
local fail = require "sojourn.core.fail"
local help = require "sojourn.cli.help"
local is_sweep = require("sojourn.folder.sweep").is_sweep
local numbered = require "sojourn.folder.numbered"
local run = require "sojourn.run"
local sharing = require "sojourn.parallel.shared_training"
local take = require("sojourn.core.options").take
local words = require "sojourn.cli.words"

local commands = {}

local FAILED = 1

--- A command with from `least` to `most` plain words. `describe` answers `--help` once the first is there.
---@param name string
---@param least integer
---@param most integer
---@param act fun(plain: string[], options: table): any what to print
---@param describe? fun(first: string, options: table)
local function define(name, least, most, act, describe)
  commands[name] = function(given)
    local plain, options, wants_help = words.parse(given, most, help.usage(name))
    if wants_help and plain[1] and describe then return describe(plain[1], options) end
    if wants_help then return help.help { name } end
    if #plain < least then fail("usage: sojourn %s", help.usage(name)) end
    local result = act(plain, options)
    if not sharing.leads then return nil end
    local written, reason = io.stdout:write(tostring(result), "\n")
    if not written then fail("cannot write the output: %s", reason) end
    return name ~= "report" and getmetatable(result).__name == "run.Sweep" and result.failures[1] and FAILED or nil
  end
end

define("run", 1, 1, function(plain, options) return run.train(plain[1], options) end, help.experiment)
define("baselines", 1, 1, function(plain, options) return run.baselines(plain[1], options) end, help.experiment)
define("solve", 1, 1, function(plain, options) return run.solve(plain[1], options) end, help.solve)
define("resume", 0, 1, function(plain, options)
  local path = plain[1] or numbered.latest(true)
  return (is_sweep(path) and run.resume_sweep or run.resume)(path, options)
end)
define("eval", 1, 1, function(plain, options) return run.evaluate(plain[1], options) end)
define("task", 2, 2, function(plain, options) return run.task(plain[1], plain[2], options) end, help.tasks)
define("sweep", 1, 1, function(plain, options) return run.sweep(plain[1], options) end)

define("compare", 1, math.maxinteger, function(plain, options)
  local format = take(options, help.FORMAT, "compare").format
  local comparison = run.compare(plain, options)
  if not comparison.path then comparison:save() end
  if format == "text" then return comparison end
  io.stderr:write("comparison folder: ", comparison.path, "\n")
  return (comparison:table(format):gsub("\n$", ""))
end)

define("report", 1, 1, function(plain, options)
  if next(options) then fail("report takes no options, got %s", next(options)) end
  return run.report(plain[1])
end)

define("export", 1, 1, function(plain, options) return "wrote " .. run.export(plain[1], options) end)

return commands
