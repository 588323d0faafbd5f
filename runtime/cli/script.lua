--- Running scripts, with the arguments and options that lua5.4 takes.
local script = {}

local BAD_USAGE = 2

---@param format string
---@param ... any
---@return integer status
local function refuse(format, ...)
  io.stderr:write("sojourn: ", format:format(...), "\n")
  return BAD_USAGE
end

---@param chunk? function
---@param problem? string
---@return function
local function compiled(chunk, problem) return chunk or error(problem, 0) end

--- What each option does with its argument.
---@type table<string, fun(argument: string)>
local WITH_ARGUMENT = {
  e = function(code) compiled(load(code, "=(command line)"))() end,
  l = function(request)
    local name, module = request:match("^(.-)=(.*)$")
    _G[name or request] = require(module or request)
  end,
}

---@param arguments string[]
---@param commands table<string, any> to suggest one of
---@return integer? status
function script.main(arguments, commands)
  local position, steps, interactive, told_version = 1, {}, false, false
  while arguments[position] and arguments[position]:find("^%-.") do
    local word = arguments[position]
    local letter, attached = word:match("^%-([el])(.*)")
    position = position + 1
    if word == "--" then break end
    if letter then
      local argument = attached ~= "" and attached or arguments[position]
      if not argument then return refuse("-%s needs an argument", letter) end
      position, steps[#steps + 1] =
        position + (attached == "" and 1 or 0), function() WITH_ARGUMENT[letter](argument) end
    elseif word == "-v" or word == "--version" then
      told_version = true
      print(("Sojourn %s (%s)"):format(require("sojourn").version, _VERSION))
    elseif word == "-W" then
      warn("@on")
    elseif word == "-i" then
      interactive = true
    else
      return refuse("unknown option %s; see sojourn --help", word)
    end
  end

  local path = arguments[position] ---@type string?
  if path and path ~= "-" and not require("sojourn.core.files").kind(path) then
    if path:find("[./]") then return refuse("cannot open %s: no such file", path) end
    local known = require("sojourn.core.tables").sorted_keys(commands)
    return refuse("%s is no command and no file; %s", path, require("sojourn.core.text").suggest(path, known))
  end
  _G.arg = table.move(arguments, 0, #arguments, path and -position or 0, {})
  if not (path or steps[1] or told_version or interactive) then
    interactive = require("sojourn.system").terminal_width(0) ~= nil
    path = not interactive and "-" or nil
  end
  if interactive and path ~= "-" then
    return require("sojourn.cli.prompt").main(steps, path, table.unpack(arguments, position + 1))
  end
  steps[#steps + 1] = path
    and function() compiled(loadfile(path ~= "-" and path or nil))(table.unpack(arguments, position + 1)) end
  if interactive then return require("sojourn.cli.prompt").main(steps) end
  for _, step in ipairs(steps) do
    step()
  end
end

return script
