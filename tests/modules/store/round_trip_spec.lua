-- Seeded properties: whatever is saved comes back the same.
local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"
local random, store, tensor = sojourn.random, sojourn.store, sojourn.tensor

local BYTES = { float32 = 4, float64 = 8, int64 = 8, bool = 1 }
local NUMBERS =
  { 0, -0.0, 2.0, 0.1 + 0.2, 5e-324, 1e308, 2 ^ 63, 1 / 0, -1 / 0, math.maxinteger, math.mininteger, 0 / 0 }
local NAMES =
  { "", "a", "1", "a.b", "?", "#2", "#3", "(metatable)", "__metadata__", 'é"\\\n', "bytes", ("x"):rep(300) }
local KEYS = tables.join(NAMES, { 1, 2, 3, -1, 2.5, 1 / 0, true, false, "\0", "\xFF", math.maxinteger })

local function any(rng, list) return list[rng:integer(#list)] end

local function some_bytes(rng, count)
  return (("."):rep(count):gsub(".", function() return string.char(rng:integer(0, 255)) end))
end

--- Any bits, NaNs among them, in any shape, and often a view that is not contiguous.
local function some_tensor(rng)
  local dtype, shape, count = any(rng, tables.sorted_keys(BYTES)), {}, 1
  for dimension = 1, rng:integer(0, 4) do
    shape[dimension] = any(rng, { 0, 1, 1, 2, 2, 3, 3, 4 })
    count = count * shape[dimension]
  end
  local values = tensor.frombytes(some_bytes(rng, count * BYTES[dtype]), shape, dtype)
  if #shape > 1 and rng:bernoulli(0.5) then values = values:transpose(1, -1) end
  return count > 0 and #shape > 0 and rng:bernoulli(0.3) and values:select(-1, 1) or values
end

local function contents_of(values) return { values.dtype, values.shape, values:tobytes() } end

--- Changes and extends a graph. `objects` lists all that is in it, or once was.
local function grow(rng, objects, steps)
  local function made(object)
    objects[#objects + 1] = object
    return object
  end
  local VALUES = {
    function() return any(rng, NUMBERS) end,
    function() return any(rng, KEYS) end,
    function() return some_bytes(rng, rng:integer(0, 9)) end,
    function() return any(rng, objects) end,
    function() return made {} end,
    function() return made {} end,
    function() return made(some_tensor(rng)) end,
    function() return made(random.new(rng:integer(1000))) end,
    function() return nil end,
  }
  for _ = 1, steps do
    local object = rng:bernoulli(0.2) and objects[1] or any(rng, objects)
    if random.is_stream(object) then
      object:normal()
    elseif tensor.is_tensor(object) then
      object:fill_(rng:integer(0, 1))
    elseif rng:bernoulli(0.05) then
      setmetatable(object, made {})
    else
      -- One key at most is an object, which lets `assert_alike` tell which is which.
      local key = any(rng, KEYS)
      if rng:bernoulli(0.1) and not object.has_object_key then
        key, object.has_object_key = rng:bernoulli(0.5) and made {} or any(rng, objects), true
      end
      object[key] = any(rng, VALUES)()
    end
  end
  return objects
end

local function is_object(value) return type(value) == "table" or type(value) == "userdata" end

--- As `assert.equal`, which is too slow to call for every value.
local function check_equal(expected, actual)
  if expected ~= actual then assert.equal(expected, actual) end
end

--- Asserts the same contents, and the same sharing. `matched` pairs the objects met so far, both ways.
local function assert_alike(ours, theirs, matched)
  if not is_object(ours) then return check_equal(("%q"):format(ours), ("%q"):format(theirs)) end
  if matched.ours[ours] or matched.theirs[theirs] then
    return check_equal(true, rawequal(matched.ours[ours], theirs))
  end
  matched.ours[ours], matched.theirs[theirs] = theirs, ours
  if random.is_stream(ours) then return assert.equal(ours:clone():normal(), theirs:clone():normal()) end
  if tensor.is_tensor(ours) then return assert.same(contents_of(ours), contents_of(theirs)) end
  local our_keys, their_keys = tables.sorted_keys(ours), tables.sorted_keys(theirs)
  check_equal(#our_keys, #their_keys)
  for index, key in ipairs(our_keys) do
    assert_alike(key, their_keys[index], matched)
    assert_alike(ours[key], theirs[their_keys[index]], matched)
  end
  if matched.shares_metatables then return assert.equal(getmetatable(ours), getmetatable(theirs)) end
  assert_alike(getmetatable(ours), getmetatable(theirs), matched)
end

describe("a random graph of objects", function()
  it("comes back from a snapshot's file, in another graph that was set up alike", function()
    local path = support.folder() .. "/state.safetensors"
    for seed = 1, 100 do
      local ours, theirs = grow(random.new(seed), { {} }, seed % 60), grow(random.new(seed), { {} }, seed % 60)
      local snapshot, other = store.Snapshot(ours[1]), store.Snapshot(theirs[1])
      grow(random.new(seed, "later"), ours, 80)
      snapshot:save(path)
      other:load(path)
      assert_alike(ours[1], theirs[1], { ours = {}, theirs = {} })
    end
  end)

  it("is copied whole, and shares only its metatables with the copy", function()
    for seed = 1, 50 do
      local root, matched = grow(random.new(seed), { {} }, 100)[1], { ours = {}, theirs = {}, shares_metatables = true }
      assert_alike(root, store.copy(root), matched)
      assert.is_nil(matched.ours[matched.ours[root]])
    end
  end)
end)

describe("views that were there at the start", function()
  it("are restored with the tensor that they show, whichever comes first", function()
    local function set_up()
      local base = tensor.zeros { 2, 2 }
      local root = { a = base[1]:expand { 3, 2 }, b = base:transpose(), z = base[2]:expand { 3, 2 } }
      return root, store.Snapshot(root)
    end
    local before, snapshot = set_up()
    before.b:copy_(tensor.new { { 1, 2 }, { 3, 4 } })
    local after, other = set_up()
    other:restore(snapshot:capture())
    after.b:set(1, 1, 9)
    assert.same({ { 9, 3 }, { 2, 4 } }, { after.a[3]:totable(), after.z[3]:totable() })
  end)
end)

describe("random tensors", function()
  it("come back from safetensors and .npy files with the same bits", function()
    local path = support.folder() .. "/file"
    for seed = 1, 100 do
      local rng, tensors, metadata = random.new(seed), {}, {}
      for _ = 1, rng:integer(0, 5) do
        tensors[any(rng, NAMES) .. "w"], metadata[any(rng, NAMES)] = some_tensor(rng), any(rng, NAMES)
      end
      store.save(path, tensors, metadata)
      local loaded, loaded_metadata = store.load(path)
      assert.same({ tables.sorted_keys(tensors), metadata }, { tables.sorted_keys(loaded), loaded_metadata })
      for name, values in pairs(tensors) do
        store.save_npy(path, values)
        assert.same(contents_of(values), contents_of(loaded[name]))
        assert.same(contents_of(values), contents_of(store.load_npy(path)))
      end
    end
  end)
end)
