--- Routes to the functions and classes of a user's scripts, which are the same in every process. A route starts at the
--- name of a class, such as an env's definition, and goes on through fields and upvalues.
local class = require "sojourn.core.class"
local tables = require "sojourn.core.tables"

local landmarks = {}

---@param value any
---@return boolean
local function is_users_function(value)
  local info = type(value) == "function" and debug.getinfo(value, "S")
  return info and info.what == "Lua" and not info.source:find("^=sojourn/")
end

--- What a route may end with, to tell a landmark from another that has taken its place. Nothing else is one, so that a
--- file cannot name a function such as `os.execute`.
---@param value any
---@return string?
local function signature_of(value)
  if is_users_function(value) then return "function at line " .. debug.getinfo(value, "S").linedefined end
  if type(value) == "table" and rawget(value, "__index") ~= nil then return "class" end
  return nil
end

--- The tables and the user's functions that are one step away, by the name of the step.
---@param object table|function
---@return table<string|integer, any>
local function steps_from(object)
  local steps = {}
  local function add(name, value)
    local is_named = math.type(name) == "integer" or type(name) == "string" and name:find("^[%g ]*$")
    if is_named and (type(value) == "table" or is_users_function(value)) then steps[name] = value end
  end
  if type(object) == "table" then
    for key, value in next, object do
      add(key, value)
    end
  else
    for index = 1, debug.getinfo(object, "u").nups do
      add(debug.getupvalue(object, index))
    end
  end
  return steps
end

--- Constants that have a name of their own, such as recorded inputs, both ways round.
local names, named = setmetatable({}, { __mode = "k" }), setmetatable({}, { __mode = "v" })

local BY_NAME = "by name"

--- Makes a constant a landmark. Another process must give the same name to its own before it can follow the route.
---@param constant table
---@param name string
function landmarks.name(constant, name)
  names[constant], named[name] = name, constant
end

--- The shortest route to a function or a class, or nil if there is none, as for a closure that was made in a step.
---@param wanted any
---@return (string|integer)[]?
function landmarks.route_to(wanted)
  if names[wanted] then return { names[wanted], BY_NAME } end
  if not signature_of(wanted) then return nil end
  local reached, came_by = { class.known }, { [class.known] = {} }
  for _, object in ipairs(reached) do
    local steps = steps_from(object)
    for _, name in ipairs(tables.sorted_keys(steps)) do
      if not came_by[steps[name]] then
        reached[#reached + 1], came_by[steps[name]] = steps[name], { from = object, name = name }
      end
    end
    if came_by[wanted] then break end
  end
  local route, step = { signature_of(wanted) }, came_by[wanted]
  while step and step.from do
    table.insert(route, 1, step.name)
    step = came_by[step.from]
  end
  return step and route
end

--- What is at the end of a route, or nil if that is not what it was.
---@param route any[]
---@return any
function landmarks.follow(route)
  if route[2] == BY_NAME then return named[route[1]] end
  local object = class.known
  for index = 1, #route - 1 do
    object = steps_from(object)[route[index]]
    if not object then return nil end
  end
  return route[1] and signature_of(object) == route[#route] and object or nil
end

return landmarks
