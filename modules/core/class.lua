--- Classes: calling one makes an object and passes the arguments to its `init`.
local class = {}

--- Every class by name, so that a file can name one without holding code.
---@type table<string, table>
class.known = {}

--- For the classes that one of Sojourn's modules defines as it loads, that module.
---@type table<table, string>
class.modules = {}

---@param name string
---@param parent? any
---@return any
function class.define(name, parent)
  local defined = {}
  for key, value in pairs(parent or {}) do
    if key:find("^__") then defined[key] = value end -- Lua does not look for metamethods in a parent
  end
  defined.__name, defined.__index = name, defined
  class.known[name] = defined
  local caller = debug.getinfo(2, "S")
  local file = caller and caller.what == "main" and caller.source:match("^=(sojourn/.*)%.lua$")
  if file then class.modules[defined] = file:gsub("/init$", ""):gsub("/", ".") end
  return setmetatable(defined, {
    __index = parent,
    __tostring = function() return "class " .. name end,
    __call = function(_, ...)
      local object = setmetatable({}, defined)
      object:init(...)
      return object
    end,
  })
end

--- Whether a class is `ancestor` or descends from it.
---@param candidate any
---@param ancestor any
---@return boolean
function class.extends(candidate, ancestor)
  while type(candidate) == "table" and candidate ~= ancestor do
    local metatable = getmetatable(candidate)
    candidate = metatable and metatable.__index
  end
  return candidate == ancestor
end

---@param value any
---@param ancestor any
---@return boolean
function class.is_instance(value, ancestor) return class.extends(getmetatable(value), ancestor) end

return class
