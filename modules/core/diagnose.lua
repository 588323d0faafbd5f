--- Turns an error that Lua itself raised inside Sojourn, such as "attempt to index a nil value", into one about the
--- argument that caused it. The annotations are read only now, so a sound call pays nothing for them.
local annotations = require "sojourn.core.annotations"
local class = require "sojourn.core.class"
local sources = require "sojourn.core.sources"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"
local types = require "sojourn.core.types"
local user_position = require "sojourn.core.position"

local MAX_LEVELS = 200

---@type table<string, annotations.Block[]>
local parsed = {}

--- The declaration of a function of ours that has a name in a module or a class.
---@param frame debuginfo
---@return annotations.Block?
local function declaration_of(frame)
  local module = frame.source:match("^=(sojourn/.*)%.lua$"):gsub("/init$", ""):gsub("/", ".")
  parsed[module] = parsed[module] or annotations.parse(sources.text(module) or "")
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
  -- A dotted name that is no class may be an alias of a tensor, a function or some words.
  local is_alias = parameter.type:find("^[%w_]+%.[%w_.]+$") and not class.known[parameter.type]
  if is_alias and tables.find({ "userdata", "function", "string" }, type(value)) then return nil end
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
  if type(problem) ~= "string" then return problem end
  -- Within `ipairs` and its like an error gets no position.
  local position = problem:match("^sojourn/[%w_/]+%.lua:%d+") or problem:find("^attempt to") and "[C]:-1"
  local fault, is_raised, is_ours = nil, false, false
  for level = 2, position and MAX_LEVELS or 0 do
    local frame = debug.getinfo(level, "Sl")
    if not frame then break end
    is_raised = is_raised or frame.short_src .. ":" .. frame.currentline == position
    if is_raised and frame.what ~= "C" then
      if not frame.source:find("^=sojourn/") then break end
      fault, is_ours = fault_at(level) or fault, true -- the outermost is the nearest to the user's own call
    end
  end
  if not is_ours then return problem end
  fault = problem:find("stack overflow") and "a value holds itself, or is nested too deeply" or fault
  return ("%s%s\n  (%s)"):format(user_position(), fault or "a value is not what this call expects", problem)
end
