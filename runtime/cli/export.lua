--- `sojourn export`: the policy alone, to use elsewhere.
local fail = require "sojourn.core.fail"
local help = require "sojourn.cli.help"
local run = require "sojourn.run"
local words = require "sojourn.cli.words"

local commands = {}

---@param given string[]
function commands.export(given)
  local plain, options, wants_help = words.parse(given, 1, help.usage("export"))
  if wants_help then return help.help { "export" } end
  if not plain[1] then fail("usage: sojourn %s", help.usage("export")) end
  print("wrote " .. run.export(plain[1], options))
end

return commands
