-- Makes one thing wrong in a sound call. No text that it makes can name a place outside the working folder.
local sojourn = require "sojourn"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"
local tensor = sojourn.tensor

local spoil = {}

local random = math.random -- envs.check takes the global one away for a while
local function pick(list) return list[random(#list)] end
spoil.pick = pick

-- Sizes are small, or past every limit: one in between would only be slow. 2^32 + 1 wraps to a plausible 1.
local NUMBERS = { 0, 1, 2, 3, 7, -1, -2, 0.5, 1.5, 2.0, -0.0, 5e-324, 1e-30, 1e30, 1e308, -1e308, 0 / 0, 1 / 0, -1 / 0 }
NUMBERS = tables.join(NUMBERS, { (1 << 31) + 1, (1 << 32) + 1, 1 << 53, 1 << 62, math.maxinteger, math.mininteger })
spoil.NUMBERS = NUMBERS
local TEXTS =
  { "x", "1", "nan", "%s%d", "a\0b", "\xFF\xFE", "float64", "bool", "none.lua", "none.so", ("long"):rep(500) }
-- Billions of these are no error, only hours of simulation within one call to C.
local LONG_WAITS = { cycles = true, arrivals = true, steps = true, max_steps = true }
local DTYPES = { "bool", "int64", "float32", "float64" }

local function closed(object)
  getmetatable(object).__gc(object)
  return object
end

local function nested(depth)
  local inner = { 1 }
  for _ = 2, depth do
    inner = { inner }
  end
  return inner
end

local function cycle()
  local looped = {}
  looped[1], looped.self = looped, looped
  return looped
end

local function any_tensor()
  local shape =
    pick { {}, { 0 }, { 1 }, { 3 }, { 0, 3 }, { 2, 0 }, { 1, 1 }, { 2, 3 }, { 3, 2, 2 }, { 1, 1, 1, 1, 1, 1, 1, 2 } }
  return tensor.full(shape, pick { 0, 1, 2, pick(NUMBERS) } + 0.0, "float64"):to(pick(DTYPES))
end

local MAKERS = {
  function() return nil end,
  function() return random(2) == 1 end,
  function() return pick(NUMBERS) end,
  function() return pick(TEXTS) end,
  function() return pick { {}, { {} }, { 1, "x" }, { { 1, 2 }, { 3 } }, { [2] = 1 }, { x = 1 }, { true } } end,
  function() return { pick(NUMBERS), random(2) == 1 and pick(NUMBERS) or nil } end,
  function() return pick { cycle(), nested(9), nested(300) } end,
  function() return pick { io.stderr, coroutine.create(print), sojourn.random.new(1), math.abs } end,
  function() return closed(pick { tensor.ones(2), sojourn.random.new(1) }) end,
  any_tensor,
}

--- A value of any kind.
function spoil.anything() return pick(MAKERS)() end

local function with_size(values, change)
  local shape = values.shape
  local dimension = random(math.max(1, #shape))
  shape[dimension] = math.max(0, (shape[dimension] or 1) + change)
  return tensor.ones(shape, values.dtype)
end

local TENSOR_CHANGES = {
  function(values) return values:to(pick(DTYPES)) end,
  function(values) return values:transpose(1, -1) end,
  function(values) return values:transpose(1, -1):clone():transpose(1, -1) end, -- the same, but not contiguous
  function(values) return values:narrow(1, 1, 1):expand(values.shape) end,
  function(values) return values:narrow(random(values:dim()), 1, random(0, 1)) end,
  function(values) return values:unsqueeze(pick { 1, -1 }) end,
  function(values) return values:select(pick { 1, -1 }, 1) end,
  function(values) return values:flatten() end,
  function(values) return values:totable() end,
  function(values) return with_size(values, pick { -1, 1, 9 }) end,
  function(values) return values:to("float32"):clone():requires_grad_() end,
  function(values) return closed(values:clone()) end,
  function(values) return tensor.full(values.shape, pick(NUMBERS) + 0.0, "float64"):to(values.dtype) end,
  function(values)
    local copy = values:clone()
    copy:flatten():narrow(1, random(copy:numel()), 1):copy_(tensor.new(pick(NUMBERS) + 0.0, "float64"))
    return copy
  end,
}

--- A callback that fails, yields, collects garbage, calls the function under test again or spoils its own results.
local function misbehaving(callback, again)
  local manner, is_inside = random(6), false
  return function(...)
    if manner == 1 then error(spoil.anything(), 0) end
    if manner == 2 then coroutine.yield() end
    if manner == 3 then collectgarbage("step") end
    if manner == 4 and not is_inside then
      is_inside = true
      again()
    end
    local results = table.pack(callback(...))
    local position = random(math.max(1, results.n))
    if manner >= 5 then results[position] = spoil.changed(results[position], {}, again) end
    return table.unpack(results, 1, math.max(position, results.n))
  end
end

--- Something else in place of a value: mostly a near miss, which gets past the first checks. `others` are the call's
--- arguments; a view of one of them makes memory overlap.
function spoil.changed(value, others, again)
  local manner = random(10)
  if manner <= 2 or value == nil then return spoil.anything() end
  if manner == 3 then
    local other = others[random(math.max(1, others.n or 0))]
    if not tensor.is_tensor(other) then return other ~= "" and other or nil end
    value = other
  end
  if tensor.is_tensor(value) then
    local fits, changed = pcall(pick(TENSOR_CHANGES), value:detach())
    return fits and changed or any_tensor()
  end
  if type(value) == "number" then return random(3) == 1 and pick { value + 1, value - 1, -value } or pick(NUMBERS) end
  if type(value) == "string" then return random(3) == 1 and value .. "x" or pick(TEXTS) end
  if type(value) == "boolean" then return not value end
  if type(value) == "function" then return misbehaving(value, again) end
  if not (tables.is_list(value) and #value > 0 and not getmetatable(value)) then return spoil.anything() end
  local list, position = tables.join(value), random(#value)
  if manner <= 5 then table.remove(list, position) end
  if manner == 6 then table.insert(list, list[position]) end
  if manner >= 7 then list[position] = spoil.changed(list[position], others, again) end
  return list
end

--- Without metamethods, which may read files or fail.
local function own_keys(holder)
  local keys = {}
  for key in next, holder do
    keys[key] = (type(key) == "string" or math.type(key)) and true or nil
  end
  return tables.sorted_keys(keys)
end

--- Changes one argument, or one field at any depth within one, in place. `names[position]` lists further fields that
--- an argument may have. Returns words for the change, whether it was to an object's own field, and how to undo it.
function spoil.call(arguments, first, names, again)
  local holder, key = arguments, random(first, math.max(first, arguments.n + (random(8) == 1 and 1 or 0)))
  local place, is_in_object, further = "argument " .. key, false, names[key]
  if further and holder[key] == nil then holder[key] = {} end
  arguments.n = math.max(arguments.n, key)
  while type(rawget(holder, key)) == "table" and random(4) > 1 and #place < 80 do
    local inner = rawget(holder, key)
    local keys = tables.join(own_keys(inner), further or {})
    if #keys == 0 or rawget(inner, "__index") or random(3) == 1 and getmetatable(inner) then break end
    holder, key, further, is_in_object = inner, pick(keys), nil, is_in_object or getmetatable(inner) ~= nil
    place = place .. "." .. key
  end
  local before = rawget(holder, key)
  local is_unset_option = before == nil and random(2) == 1
  local after = spoil.changed(is_unset_option and 1 or before, arguments, again)
  if LONG_WAITS[key] and math.type(after) and after > 1e6 and after < 1e15 then after = 1 << 62 end
  rawset(holder, key, after)
  local shown, shape = pcall(function() return tensor.is_tensor(after) and after.dtype .. text.show(after.shape) end)
  return ("%s = %s"):format(place, shown and shape or text.show(after)),
    is_in_object,
    function() rawset(holder, key, before) end
end

return spoil
