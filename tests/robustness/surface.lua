-- Every function that a script can reach: those of the reference, all else on their classes and in the systems' own
-- modules, and the native functions and objects underneath. Nothing is listed by hand, so a new one joins by itself.
local class = require "sojourn.core.class"
local manual = require "sojourn.cli.manual"
local sources = require "sojourn.core.sources"
local tables = require "sojourn.core.tables"

local surface = {}

-- Lua calls these itself, with arguments that no script chooses.
local NOT_CALLED = { init = true, __gc = true, __close = true, __save = true, __load = true }

local function is_class(value) return type(value) == "table" and rawget(value, "__index") == value end

--- A list of { name, module, holder, member, declaration?, is_public }. A constructor is a metatable's `__call`.
function surface.list()
  local listed, seen = {}, {}
  local function add(name, module, holder, member, is_public)
    seen[holder] = seen[holder] or {}
    if member == "__newindex" and is_class(holder) then return end -- changed fields are another kind of wrong call
    if type(rawget(holder, member)) ~= "function" or NOT_CALLED[member] or seen[holder][member] then return end
    seen[holder][member] = true
    listed[#listed + 1] = {
      name = name,
      module = module,
      holder = holder,
      member = member,
      is_public = is_public,
      declaration = manual.find(name),
    }
  end
  local function add_all(name, module, holder, is_public)
    for _, member in ipairs(tables.sorted_keys(holder)) do
      local value = rawget(holder, member)
      add(("%s%s%s"):format(name, is_class(holder) and ":" or ".", member), module, holder, member, is_public)
      if is_class(value) and value ~= holder and not is_class(holder) then
        add(value.__name, module, getmetatable(value), "__call", is_public)
        add_all(value.__name, module, value, false)
      end
    end
  end

  local natives, systems = {}, {}
  for _, name in ipairs(tables.sorted_keys(package.preload)) do
    local is_system = name:find("^sojourn%.envs%.[%w_]+$")
      and (sources.text(name) or ""):find("@class " .. name .. "\n")
    local is_native = name:find("^sojourn.*%.native$") and not name:find("^sojourn%.core%.")
    if is_system or is_native or manual.find(name) then require(name) end
    table.insert(is_system and systems or is_native and natives or {}, name)
  end
  require "sojourn.parallel.worker"
  require "sojourn.envs.gridworld.world"

  for _, entry in ipairs(manual.entries()) do
    local module, holder = entry.module:match("^[^.]*"), manual.holder(entry.owner or entry.name, entry.module)
    if entry.kind == "function" then
      add(entry.name, module, assert(holder, entry.name), entry.member, true)
    elseif entry.overload and is_class(holder) and entry.overload:find(entry.name, 1, true) then
      add(entry.name, module, getmetatable(holder), "__call", true)
    end
  end
  for _, name in ipairs(systems) do
    add_all(name:match("[^.]*$"), "envs", require(name), true)
  end
  for _, name in ipairs(tables.sorted_keys(class.known)) do
    local entry = manual.find(name)
    if entry then add_all(name, entry.module:match("^[^.]*"), class.known[name], false) end
  end
  for _, name in ipairs(natives) do
    add_all(name, name:match("^sojourn%.(%w+)"), require(name), false)
  end
  add_all("Tensor", "tensor", require("sojourn.tensor").metatable, false)

  local types = {}
  for _, value in pairs(debug.getregistry()) do
    local name = type(value) == "table" and rawget(value, "__name")
    types[tostring(name):match("^sojourn%.(.*)") or ""] = value
  end
  for _, name in ipairs(tables.sorted_keys(types)) do
    local is_of_envs = name == "Batch" or name:find(".", 1, true)
    if is_of_envs then add_all(name, "envs", types[name].__index, false) end
  end
  return listed
end

--- Calls `action`, and tells `heard(target, arguments)` of each call to a target that succeeds meanwhile.
function surface.overhear(targets, heard, action)
  local originals, is_listening = {}, true
  for index, target in ipairs(targets) do
    local original = rawget(target.holder, target.member)
    originals[index] = original
    rawset(target.holder, target.member, function(...)
      local results = table.pack(original(...))
      if is_listening then heard(target, table.pack(...)) end
      return table.unpack(results, 1, results.n)
    end)
  end
  action()
  is_listening = false
  for index, target in ipairs(targets) do
    rawset(target.holder, target.member, originals[index])
  end
end

return surface
