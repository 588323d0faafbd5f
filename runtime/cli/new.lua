--- `sojourn new`: a working file to start from.
local fail = require "sojourn.core.fail"
local files = require "sojourn.core.files"
local help = require "sojourn.cli.help"
local options = require "sojourn.core.options"
local scripts = require "sojourn.core.scripts"
local sources = require "sojourn.core.sources"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"
local words = require "sojourn.cli.words"

local commands = {}

local KINDS = {
  env = { shipped = "^sojourn%.envs%.diagnostic%.([%w_]+)$", try = "sojourn run ppo env=%s" },
  experiment = { shipped = "^sojourn%.experiments%.([%w_]+)$", try = "sojourn run %s" },
}

---@param given string[]
function commands.new(given)
  local plain, settings, wants_help = words.parse(given, 2, help.usage("new"))
  if wants_help then return help.help { "new" } end
  local kind = KINDS[plain[1] or false]
  if not (kind and plain[2]) then fail("usage: sojourn %s", help.usage("new")) end
  local from = options.resolve(options.declare({ { "from", nil, "string" } }, "new"), settings, "new").from
  local shipped = scripts.shipped(kind.shipped)
  if from and not shipped[from] then
    fail("no %s in Lua named %s ships; %s", plain[1], from, text.suggest(from, tables.sorted_keys(shipped)))
  end

  local path = plain[2]:gsub("%.lua$", "") .. ".lua"
  local name = select(2, files.split(path)):gsub("%.lua$", "")
  if not name:find("^[%w_][%w_.-]*$") then
    fail("the name must be letters, digits, _ . or -, got %s", text.show(name))
  end
  if files.kind(path) then fail("%s exists already", path) end
  local source = sources[shipped[from or false] or ("sojourn.templates." .. plain[1])]
  files.write(path, (source:gsub('(define {%s*name = )"[^"]*"', '%1"' .. name .. '"', 1)))
  print(("wrote %s; try: " .. kind.try):format(path, path))
end

return commands
