--- What an env in Lua reaches, and what it may not do anywhere but at home.
local message = require "sojourn.parallel.message"
local tables = require "sojourn.core.tables"

local isolation = {}

--- What must happen at home and in order.
local FUNCTIONS = {
  _G = { "print", "warn", "dofile", "loadfile" },
  io = { "open", "close", "read", "write", "lines", "input", "output", "popen", "tmpfile", "flush" },
  math = { "random", "randomseed" },
  os = { "execute", "exit", "remove", "rename", "setlocale" },
}
local FILES = { "stdin", "stdout", "stderr" }

--- The last such thing that the env has tried. An error would not be enough, as the env may catch it.
---@type string?
isolation.misdeed = nil

--- A function that refuses. As a metamethod, it puts the key into the text.
---@param what string
---@return function
function isolation.trap(what)
  return function(_, name)
    isolation.misdeed = what:format(name)
    error(isolation.misdeed, 0)
  end
end

--- Shuts all that off in this Lua state, for good.
---@return table<any, true> # the functions and files that it has taken away
function isolation.enter()
  local removed = {}
  for library, names in pairs(FUNCTIONS) do
    for _, name in ipairs(names) do
      removed[_G[library][name]] = true
      _G[library][name] = isolation.trap(("it calls %s%s"):format(library == "_G" and "" or library .. ".", name))
    end
  end
  for _, name in ipairs(FILES) do
    removed[io[name]] = true
    rawset(io, name, setmetatable({}, { __index = isolation.trap("it uses io." .. name) }))
  end
  package.searchers[2] = function(name) isolation.trap("it requires %s while it runs")(nil, name) end
  return removed
end

--- Encodes some values with the global variables that their code names.
---@param roots table with `globals`, which gets those
---@param is_ordered? boolean as for `message.encode`
---@return string bytes
---@return Tensor[] tensors
---@return parallel.Encoder
function isolation.encode(roots, is_ordered)
  local code, count = {}, #tables.sorted_keys(roots.globals)
  local bytes, tensors, encoder = message.encode(roots, "the env", is_ordered)
  for _, object in ipairs(encoder.objects) do
    if type(object) == "function" and debug.getinfo(object, "S").source:find("^[^=]") then
      code[#code + 1] = string.dump(object, true)
    end
  end
  local words = table.concat(code)
  for name, value in next, _G do
    -- In compiled code, a short name comes after its length.
    local is_named = type(name) == "string" and #name < 40 and words:find(string.char(0x81 + #name) .. name, 1, true)
    if is_named and not message.is_named(value) then roots.globals[name] = value end
  end
  if #tables.sorted_keys(roots.globals) == count then return bytes, tensors, encoder end
  return isolation.encode(roots, is_ordered)
end

return isolation
