--- What all the copies of an env have in common: its file's functions and variables, its options and its inputs. Each
--- share gets a copy of that, which is good for as long as nobody changes any of it.
local Watch = require "sojourn.envs.sharing.watch"
local class = require "sojourn.core.class"
local graph = require "sojourn.store.graph"
local isolation = require "sojourn.envs.sharing.isolation"
local message = require "sojourn.parallel.message"
local native = require "sojourn.envs.sharing.native"
local scripted = require "sojourn.envs.scripted"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"

--- The entries that are looked at after every step. The others wait until the copies come back.
local QUICK_LOOK = 96

--- More would take each share too long to read, and too much memory.
local MOST_ENTRIES = 1 << 21

--- `Common(env, shares, count)` installs it in the shares, or fails with the reason why it cannot.
---@class sharing.Common
---@field size integer Its entries.
---@field known table<any, integer> Its objects.
---@field by_share table<lightuserdata, any>[] For each share, those by their addresses there.
---@field private watch sharing.Watch
---@field private globals table<string, any> The user's global variables that it may read.
---@overload fun(env: envs.Env, shares: any, count: integer): sharing.Common
local Common = class.define "sharing.Common"

--- What the copies hold that cannot go with one of them: code, constants, and what several of them hold.
---@param instances envs.Definition[]
---@return any[]
local function held_in_common(instances)
  local owners, found = {}, {}
  for _, instance in ipairs(instances) do
    for _, object in ipairs((graph.walk(instance))) do
      local is_shared = (owners[object] or instance) ~= instance
        or graph.kind(object) == "fixed" and type(object) ~= "thread"
      if is_shared and owners[object] ~= found then found[#found + 1] = object end
      owners[object] = is_shared and found or instance
    end
  end
  return found
end

---@param object any
---@return integer
local function size_of(object)
  if type(object) == "function" then return debug.getinfo(object, "u").nups end
  if type(object) ~= "table" then return tensor.is_tensor(object) and 4 + object:numel() // 8 or 1 end
  local size = 1
  for _ in next, object do
    size = size + 1
  end
  return size
end

---@param object any
---@param place string
---@return string
local function name_of(object, place)
  if type(object) ~= "function" then return place end
  local source = debug.getinfo(object, "S")
  return ("a variable of the function at %s:%d"):format(source.short_src, source.linedefined)
end

--- The objects that could change, the likeliest and smallest first.
---@param encoder parallel.Encoder
---@param declaration table
---@return { number: integer, size: integer, rank: number }[]
local function changeable(encoder, declaration)
  local _, declared = graph.walk(declaration)
  local listed = {}
  for number, object in ipairs(encoder.objects) do
    if not message.is_named(object) then
      local size = size_of(object)
      local source = type(object) == "function" and debug.getinfo(object, "S").source or ""
      local is_unlikely = declared[object]
        or source:find("^=sojourn/")
        or type(object) == "table" and rawget(object, "__index")
      listed[#listed + 1] = { number = number, size = size, rank = is_unlikely and math.huge or size }
    end
  end
  table.sort(listed, function(first, second)
    if first.rank ~= second.rank then return first.rank < second.rank end
    return first.number < second.number
  end)
  return listed
end

function Common:init(env, shares, count)
  local instances = tables.join(env.script)
  local roots = { options = env.options, inputs = env.inputs, held = held_in_common(instances), globals = {} }
  local bytes, tensors, encoder = isolation.encode(roots)
  for _, instance in ipairs(instances) do
    if encoder.numbers[instance] then error("a function or a variable outside a copy refers to that copy", 0) end
  end
  local parcel = {
    bytes = bytes,
    tensors = tables.map(tensors, function(values) return values:detach():clone() end),
    addresses = tables.map(encoder.objects, function(object) return native.address(object) end),
    simulator = scripted.address(env.script),
    watched = {},
    often = {},
    names = {},
  }
  local watched, size = {}, 0
  for position, each in ipairs(changeable(encoder, env.definition.declaration)) do
    watched[position], size = encoder.objects[each.number], size + each.size
    parcel.watched[position], parcel.names[position] =
      each.number, name_of(watched[position], encoder.places[each.number])
    parcel.often[position] = size <= QUICK_LOOK and each.rank < math.huge and position or nil
  end
  if size > MOST_ENTRIES then error("its copies share too much data to give each core a copy", 0) end
  self.size, self.watch, self.globals = size, Watch(watched, parcel.often), roots.globals
  self.known, self.by_share = encoder.numbers, {}

  shares:run("forget")
  for share = 1, count do
    shares:send(share, parcel)
  end
  shares:run("install")
  for share = 1, count do
    self.by_share[share] = {}
    for number, address in ipairs((shares:receive(share, {}))) do
      self.by_share[share][address] = encoder.objects[number]
    end
  end
end

--- Whether the shares' copies are still like what is at home.
---@param is_quick boolean
---@return boolean
function Common:is_current(is_quick)
  for name, value in next, self.globals do
    if _G[name] ~= value then return false end
  end
  return not self.watch:changed(is_quick)
end

return Common
