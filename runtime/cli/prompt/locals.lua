--- Locals that last from one chunk to the next. They stay real locals: a later chunk is compiled with locals of the
--- same names around it, and those are then joined to the earlier ones, which any closure shares too.
local tables = require "sojourn.core.tables"

local locals = {}

--- Each variable, as an upvalue of some function.
---@type table<string, { holder: function, index: integer }>
local kept = {}

--- What a chunk returns first, ahead of a function that holds its locals.
local MARK = "\0locals"

---@param holder function
---@return fun(): integer?, string?
local function upvalues(holder)
  local index = 0
  return function()
    index = index + 1
    local name = debug.getupvalue(holder, index)
    return name and index, name
  end
end

---@param name string
---@return any
function locals.get(name)
  local variable = kept[name]
  if variable then return (select(2, debug.getupvalue(variable.holder, variable.index))) end
  return _G[name]
end

--- Sets the local of that name, or else the global.
---@param name string
---@param value any
function locals.set(name, value)
  if kept[name] then
    debug.setupvalue(kept[name].holder, kept[name].index, value)
  else
    rawset(_G, name, value)
  end
end

--- Makes locals of the standard globals whose names are natural for variables. After `load = 0.9`, Sojourn still has
--- Lua's `load`.
function locals.shield_globals()
  for _, name in ipairs { "error", "load", "next", "select", "string", "table", "type" } do
    local value = _G[name]
    kept[name] = kept[name] or { holder = function() return value end, index = 1 }
  end
end

--- Of the locals and the globals.
---@return string[]
function locals.names() return tables.sorted_keys(tables.merge(_G, kept)) end

--- The words of a source text that could be variables.
---@param source string
---@return string[]
local function names_in(source)
  local found = {}
  for name in source:gmatch("[%a_][%w_]*") do
    found[name] = true
  end
  found._ENV = nil
  return tables.filter(tables.sorted_keys(found), function(name) return load("local " .. name) end)
end

--- Compiles a chunk that sees the locals so far. Run it with `locals.keep(chunk(...))`.
---@param source string
---@param chunk_name string
---@return function? chunk
---@return string? problem
function locals.compile(source, chunk_name)
  local alone, problem = load(source, chunk_name, "t")
  if not alone then return nil, problem end
  local names = names_in(source)
  local seen = tables.filter(names, function(name) return kept[name] end)
  -- A constant is folded away, and would leave no variable to keep.
  local body =
    source:gsub("^(%s*local%s+[%w_]+)%s*<%s*const%s*>", "%1"):gsub("(\nlocal%s+[%w_]+)%s*<%s*const%s*>", "%1")
  local start = ("%sreturn function(...) %s\n"):format(
    seen[1] and "local " .. table.concat(seen, ",") .. " " or "",
    body
  )
  local holding = table.concat(tables.map(names, function(name) return ("if %s then end "):format(name) end))
  local outer = load(("%s;return %q, function() %s end end"):format(start, MARK, holding), chunk_name)
    or load(start .. "end", chunk_name) -- it ends in a return of its own
  if not outer then return alone end
  local chunk = outer()
  for index, name in upvalues(chunk) do
    if kept[name] then debug.upvaluejoin(chunk, index, kept[name].holder, kept[name].index) end
  end
  return chunk
end

--- Takes the locals out of what a chunk returned, and returns the rest.
---@param ... any
---@return any ...
function locals.keep(...)
  local mark, holder = ...
  if not rawequal(mark, MARK) then return ... end
  for index, name in upvalues(holder) do
    kept[name] = name ~= "_ENV" and { holder = holder, index = index } or nil
  end
end

--- In a message handler: keeps the locals that a failing chunk had made, unless that would hide a variable.
---@param chunk function
function locals.rescue(chunk)
  local level = 2
  while level < 300 and (debug.getinfo(level, "f") or { func = chunk }).func ~= chunk do
    level = level + 1
  end
  for index = 1, level < 300 and debug.getinfo(level, "f") and 255 or 0 do
    local name, value = debug.getlocal(level, index)
    if name and name:find("^[%a_]") and locals.get(name) == nil then
      kept[name] = { holder = function() return value end, index = 1 }
    end
  end
end

return locals
