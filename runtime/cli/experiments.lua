--- The commands that run experiments. Each is a function of `sojourn.run`.
local fail = require "sojourn.core.fail"
local help = require "sojourn.cli.help"
local run = require "sojourn.run"
local words = require "sojourn.cli.words"

local commands = {}

--- A command with from `least` to `most` plain words. `describe` answers `--help` once the first is there.
---@param name string
---@param least integer
---@param most integer
---@param act fun(plain: string[], options: table): run.Run
---@param describe? fun(first: string, options: table)
local function define(name, least, most, act, describe)
  commands[name] = function(given)
    local plain, options, wants_help = words.parse(given, most, help.usage(name))
    if wants_help and plain[1] and describe then return describe(plain[1], options) end
    if wants_help then return help.help { name } end
    if #plain < least then fail("usage: sojourn %s", help.usage(name)) end
    print(act(plain, options))
  end
end

define("run", 1, 1, function(plain, options) return run.train(plain[1], options) end, help.experiment)
define("baselines", 1, 1, function(plain, options) return run.baselines(plain[1], options) end, help.experiment)
define("resume", 0, 1, function(plain, options) return run.resume(plain[1], options) end)
define("eval", 1, 1, function(plain, options) return run.evaluate(plain[1], options) end)
define("task", 2, 2, function(plain, options) return run.task(plain[1], plain[2], options) end, help.tasks)
define("report", 1, 1, function(plain, options)
  if next(options) then fail("report takes no options, got %s", next(options)) end
  local opened = run.open(plain[1])
  opened:report()
  return opened
end)

return commands
