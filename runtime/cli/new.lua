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
  env = { shipped = "^sojourn%.envs%.diagnostic%.([%w_]+)$", try = "sojourn run %s" },
  experiment = { shipped = "^sojourn%.experiments%.([%w_]+)$", try = "sojourn run %s" },
}

---@param given string[]
function commands.new(given)
  local plain, settings, wants_help = words.parse(given, 2, help.usage("new"))
  if wants_help then return help.help { "new" } end
  local kind = KINDS[plain[1] or false]
  if not (kind and plain[2]) then fail("usage: sojourn %s", help.usage("new")) end
  local from = options.resolve(help.options("new"), settings, "new").from
  local shipped = scripts.shipped(kind.shipped)
  if from and not shipped[from] then
    fail("no %s in Lua named %s ships; %s", plain[1], from, text.suggest(from, tables.sorted_keys(shipped)))
  end

  local path = plain[2]:gsub("%.lua$", "") .. ".lua"
  local name = select(2, files.split(path)):gsub("%.lua$", "")
  if not name:find("^[%w_][%w_.-]*$") then
    fail("the name must be letters, digits, _ . or -, got %s", text.show(name))
  end
  local source = sources.text(shipped[from or false] or ("sojourn.templates." .. plain[1]))
  local folder = name:gsub("%.", "_") .. "_agent" -- `require` would take a dot for a slash
  local agent = source:match('"sojourn%.agents%.([%w_]+)')
  local learner = agent and scripts.shipped("^sojourn%.agents%." .. agent .. "%.(.*)") or {}
  local beside = path:sub(1, -#name - #".lua" - 1) .. folder
  for _, taken in ipairs { path, next(learner) and beside } do
    if files.kind(taken) then fail("%s exists already", taken) end
  end

  -- The copy has a learner and module names of its own, so it can be edited, and no later release changes it.
  local function renamed(original)
    if not next(learner) then return original end
    return (original:gsub('"sojourn%.agents%.' .. agent, '"' .. folder):gsub('(nn%.define ")' .. agent, "%1" .. name))
  end
  for part, module in pairs(learner) do
    files.make_folder(beside)
    files.write(("%s/%s.lua"):format(beside, part), renamed(sources.text(module)))
  end
  files.write(path, (renamed(source):gsub('(define {%s*name = )"[^"]*"', '%1"' .. name .. '"', 1)))
  print(("wrote %s%s; try: " .. kind.try):format(path, next(learner) and ", and its learner in " .. beside or "", path))
end

return commands
