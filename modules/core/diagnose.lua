--- Turns an error that Lua itself raised inside Sojourn, such as "attempt to index a nil value", into one about the
--- argument that caused it. The annotations are read only now, so a sound call pays nothing for them.
local annotations = require "sojourn.core.annotations"
local class = require "sojourn.core.class"
local sources = require "sojourn.core.sources"
local system = require "sojourn.system"
local text = require "sojourn.core.text"
local types = require "sojourn.core.types"

---@type table<string, annotations.Block[]>
local parsed = {}

--- The declaration of a function of ours that has a name in a module or a class.
---@param frame debuginfo
---@return annotations.Block?
local function declaration_of(frame)
  local module = frame.source:match("^=(sojourn/.*)%.lua$"):gsub("/init$", ""):gsub("/", ".")
  parsed[module] = parsed[module] or annotations.parse(sources[module] or "")
  for _, block in ipairs(parsed[module]) do
    if block.line == frame.linedefined and block.code:find("^function ") then return block end
  end
end

---@param parameter annotations.Item
---@param value any
---@return string? expected what it should have been, if it is not that
local function mismatch(parameter, value)
  local is_known, expected = pcall(types.get, parameter.type)
  if not is_known or value == nil and parameter.optional or parameter.type == "any" then return nil end
  -- A dotted name that is no class may be an alias of a tensor or a function.
  local is_alias = parameter.type:find("^[%w_]+%.[%w_.]+$") and not class.known[parameter.type]
  if is_alias and (type(value) == "userdata" or type(value) == "function") then return nil end
  return expected.accept(value) == nil and expected.description or nil
end

--- What is wrong with the call at a level of the caller's stack.
---@param level integer
---@return string?
local function fault_at(level)
  local frame = debug.getinfo(level + 1, "Sf")
  local block = declaration_of(frame)
  if not block then return nil end
  local owner, mark, member = block.code:match("^function ([%w_]+)([.:])([%w_]+)")
  local name, first = member == "init" and owner or owner .. mark .. member, mark == ":" and 1 or 0
  local _, self = debug.getlocal(level + 1, 1)
  if mark == ":" and not (type(self) == "table" and getmetatable(self)) then
    return ("%s is a method: call it with a colon, as in object:%s(...)"):format(name, member)
  end
  for position, parameter in ipairs(block.parameters) do
    local variable, value = debug.getlocal(level + 1, first + position)
    local expected = variable == parameter.name and mismatch(parameter, value)
    if expected then return ("%s: %s must be %s, got %s"):format(name, variable, expected, text.show(value)) end
  end
end

--- For a message handler, while the stack is still there. Any other problem comes back as it is.
---@param problem any
---@return any
return function(problem)
  if type(problem) ~= "string" or not problem:find("^sojourn/[%w_/]+%.lua:%d+: ") then return problem end
  local fault, is_inside = nil, false
  for level = 2, 200 do
    local frame = debug.getinfo(level, "Sl")
    local is_ours = frame and frame.source:find("^=sojourn/")
    if not frame or is_inside and not is_ours and frame.currentline > 0 then break end
    is_inside = is_inside or is_ours and problem:find(frame.short_src .. ":" .. frame.currentline, 1, true) == 1
    fault = is_inside and is_ours and fault_at(level) or fault -- the outermost is the nearest to the user's own call
  end
  return ("%s%s\n  (%s)"):format(system.user_position(), fault or "a value is not what this call expects", problem)
end
