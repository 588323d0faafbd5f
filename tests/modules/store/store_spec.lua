local crc32c = require("sojourn.core.checksum").crc32c
local files = require "sojourn.core.files"
local sojourn = require "sojourn"
local support = require "tests.support"
local store, tensor = sojourn.store, sojourn.tensor

local SAMPLES = {
  single = tensor.new { { 1.5, 2 }, { 3, 4 } }:transpose(),
  double = tensor.new(0.1, "float64"),
  whole = tensor.new({ (1 << 53) + 1 }, "int64"),
  flags = tensor.new { true, false, true },
  empty = tensor.zeros { 0, 3 },
}

local function same(expected, actual)
  assert.same({ expected.dtype, expected.shape, expected:tobytes() }, { actual.dtype, actual.shape, actual:tobytes() })
end

describe("a safetensors file", function()
  local function load(header, data)
    return store.load(support.file("x.safetensors", ("<s8"):pack(header) .. (data or "")))
  end

  it("holds every dtype and its metadata", function()
    local path = support.folder() .. "/all.safetensors"
    store.save(path, SAMPLES, { note = 'é"' })
    local tensors, metadata = store.load(path)
    for name, values in pairs(SAMPLES) do
      same(values, tensors[name])
    end
    assert.same({ note = 'é"' }, metadata)
  end)

  it("is written as the format says", function()
    local path = support.folder() .. "/one.safetensors"
    store.save(path, { w = tensor.new { 1 } })
    local rest = '},"w":{"dtype":"F32","shape":[1],"data_offsets":[0,4]}}     '
    local opening = ('{"__metadata__":{"sojourn_crc32c":"%08x"'):format(crc32c(rest .. ("<f"):pack(1)))
    assert.equal(("<s8f"):pack(opening .. rest, 1), files.read(path))
    assert.same({ -2 }, load('{"w":{"dtype":"I32","shape":[1],"data_offsets":[0,4]}}', ("<i4"):pack(-2)).w:totable())
  end)

  it("is refused if it is cut off or inconsistent", function()
    local entry = '{"w":{"dtype":"%s","shape":[%s],"data_offsets":[%d,%d]}}'
    support.fails('it ends within tensor "w"', load, entry:format("F32", 2, 0, 8), "1234")
    support.fails("bytes follow", load, entry:format("F32", 1, 0, 4), "12345")
    support.fails("takes 8 bytes", load, entry:format("F32", 2, 0, 4), "1234")
    support.fails("starts at byte 4", load, entry:format("F32", 1, 4, 8), "12345678")
    support.fails("has the shape", load, entry:format("F32", "1.0", 0, 4), "1234")
    support.fails("has the shape", load, entry:format("F32", "4294967296,4294967296", 0, 0))
    support.fails("no JSON object", load, "[1,2]")
    support.fails("header is missing", store.load, support.file("x.safetensors", "abc"))
  end)

  it(
    "has the CRC-32C of RFC 3720, in one piece or in several",
    function()
      assert.same({ 0xE3069283, 0x8A9136AA, 0x62A8AB43 }, {
        crc32c("123456789"),
        crc32c(("\0"):rep(32)),
        crc32c(("\xFF"):rep(21), crc32c(("\xFF"):rep(11))),
      })
    end
  )

  it("never loads as something else once a bit has flipped", function()
    local path = support.folder() .. "/x.safetensors"
    store.save(path, SAMPLES, { note = "first" })
    local bytes = files.read(path)
    local first, last = bytes:find("sojourn_crc32c")
    for at = 1, #bytes do
      files.write(path, bytes:sub(1, at - 1) .. string.char(bytes:byte(at) ~ 1 << at % 8) .. bytes:sub(at + 1))
      assert.is_true(at >= first and at <= last or not pcall(store.load, path), "byte " .. at)
    end
    support.fails("is damaged: it does not match its checksum", store.load, path)
  end)

  it("stays whole if writing the next one fails", function()
    local outcome = support.shell [[
      sojourn -e 'local s = require "sojourn"; s.store.save("w", { w = s.tensor.ones(2) })'
      ulimit -f 8
      sojourn -e 'local s = require "sojourn"; s.store.save("w", { w = s.tensor.zeros(1e5) })']]
    assert.matches("cannot write w: File too large", outcome.stderr)
    assert.same({ 1, 1 }, store.load(outcome.folder .. "/w").w:totable())
    assert.same({ "w" }, files.list(outcome.folder))
  end)
end)

describe("a .npy file", function()
  local function load(header, data)
    return store.load_npy(support.file("x.npy", "\x93NUMPY\1\0" .. ("<s2"):pack(header) .. data))
  end

  it("holds every dtype, with its data aligned", function()
    local path = support.folder() .. "/x.npy"
    for _, values in pairs(SAMPLES) do
      store.save_npy(path, values)
      same(values, store.load_npy(path))
      assert.equal(0, (#files.read(path) - #values:tobytes()) % 64)
    end
    store.save_npy(path, tensor.zeros(6))
    assert.truthy(files.read(path):find("{'descr': '<f4', 'fortran_order': False, 'shape': (6,), }", 1, true))
  end)

  it("is read in any order of keys, bytes and elements", function()
    local values =
      load("{'shape': (2, 3), 'fortran_order': True, 'descr': '>i4'}", (">i4i4i4i4i4i4"):pack(1, 4, 2, 5, 3, 6))
    assert.same({ { 1, 2, 3 }, { 4, 5, 6 } }, values:totable())
    support.fails('of type "O"', load, "{'descr': '|O', 'fortran_order': False, 'shape': (1,)}", "")
    support.fails(
      "takes 8 bytes, but there are 4",
      load,
      "{'descr': '<f4', 'fortran_order': False, 'shape': (2,)}",
      "1234"
    )
  end)
end)

describe("a snapshot", function()
  local Queue = {}
  Queue.__index = Queue

  local function set_up()
    local root = { weight = tensor.zeros(2), rng = sojourn.random.new(1), queue = setmetatable({}, Queue), gone = 1 }
    local weight = root.weight
    function root.total() return weight:sum():item() end
    return root, store.Snapshot(root)
  end

  local function carried_over(change)
    local path, before, snapshot = support.folder() .. "/state.safetensors", set_up()
    change(before)
    snapshot:save(path)
    local after, other = set_up()
    other:load(path)
    return after, before
  end

  it("restores in place what was there, so that closures see it", function()
    local after, before = carried_over(function(root)
      root.weight:fill_(3)
      root.rng:uniform()
      root.gone = nil
    end)
    assert.same({ 6, before.rng:uniform() }, { after.total(), after.rng:uniform(), after.gone })
  end)

  it("keeps any plain data exactly", function()
    local data = { (1 << 53) + 1, 0.1 + 0.2, 2.0, math.huge, -math.huge, false, "é\0\xFF", [2.5] = {}, [true] = "yes" }
    local after = carried_over(function(root)
      root.data, root.missing = data, 0 / 0
    end)
    assert.same(data, after.data)
    assert.same({ "integer", "float" }, { math.type(after.data[1]), math.type(after.data[3]) })
    assert.is_true(after.missing ~= after.missing)
  end)

  it("keeps shared references, cycles, classes and long chains", function()
    local after = carried_over(function(root)
      local job = { size = tensor.ones(1) }
      root.queue[1], root.waiting, job.owner = job, setmetatable({ [job] = true }, Queue), root
      for _ = 1, 3000 do
        root.chain = { root.chain }
      end
    end)
    assert.is_true(
      after.waiting[after.queue[1]] and after.queue[1].owner == after and getmetatable(after.waiting) == Queue
    )
    local length, link = 0, after.chain
    while link do
      length, link = length + 1, link[1]
    end
    assert.equal(3000, length)
  end)

  it("refuses a later format", function()
    local _, snapshot = set_up()
    local tensors, metadata = snapshot:capture()
    assert.equal("1", metadata.format_version)
    metadata.format_version = "2"
    support.fails("it has format 2, and this Sojourn reads up to 1", snapshot.restore, snapshot, tensors, metadata)
  end)

  it("names what it cannot save", function()
    support.fails("queue.later is a function that was not there after setup", carried_over, function(root)
      root.queue.later = function() end
    end)
  end)

  it("changes nothing if a tensor does not fit", function()
    local path, before, snapshot = support.folder() .. "/state.safetensors", set_up()
    before.gone = 2
    snapshot:save(path)
    local after = set_up()
    after.weight = tensor.zeros(3)
    local other = store.Snapshot(after)
    support.fails("tensor weight must be float32 [3], got float32 [2]", other.load, other, path)
    assert.equal(1, after.gone)
  end)
end)

describe("types that tensors lack", function()
  local function safetensors(dtype, count, data)
    local header = ('{"w":{"dtype":"%s","shape":[%d],"data_offsets":[0,%d]}}'):format(dtype, count, #data)
    return store.load(support.file("x", ("<s8"):pack(header) .. data)).w:totable()
  end
  local function npy(name, count, data)
    local header = ("{'descr': '%s', 'shape': (%d,)}"):format(name, count)
    return store.load_npy(support.file("x", "\x93NUMPY\1\0" .. ("<s2"):pack(header) .. data)):totable()
  end

  it("are widened without loss", function()
    local halves = { 0x3E00, 0xC000, 0x3400, 0x7BFF, 0x0400, 0x0001, 0xFC00, 0x000A }
    local values = { 1.5, -2, 0.25, 65504, 2 ^ -14, 2 ^ -24, -math.huge, 10 * 2 ^ -24 }
    assert.same(values, safetensors("F16", 8, ("<HHHHHHHH"):pack(table.unpack(halves))))
    assert.same(values, npy(">f2", 8, (">HHHHHHHH"):pack(table.unpack(halves))))
    local not_a_number = npy("<f2", 1, "\0\x7E")[1]
    assert.is_true(not_a_number ~= not_a_number)
    assert.same({ 1.5, -2, 0.25 }, safetensors("BF16", 3, ("<HHH"):pack(0x3FC0, 0xC000, 0x3E80)))
    assert.same({ 1, math.maxinteger }, npy("<u8", 2, ("<I8I8"):pack(1, math.maxinteger)))
  end)

  it("are refused where that cannot be done", function()
    support.fails("a uint64 of 2^63 or more", safetensors, "U64", 1, ("\xFF"):rep(8))
    support.fails('x: tensor "w" has the dtype "F8_E4M3"', safetensors, "F8_E4M3", 1, "1")
  end)
end)

describe("an .npz file", function()
  local STORED, COMPRESSED = support.fixture "tensors/stored.npz", support.fixture "tensors/compressed.npz"

  it("gives its arrays by name, compressed or not", function()
    local arrays = store.load(COMPRESSED)
    assert.same({ { 1.5, -2, 0.25 }, 7 * 20000 }, { arrays.results:totable(), arrays.steps:sum():item() })
    assert.same({ 1.5, -2, 0.25 }, store.load_npy(STORED):totable())
    support.fails('holds the arrays ["results", "steps"]', store.load_npy, COMPRESSED)
  end)

  it("is refused if it is damaged, or an archive of something else", function()
    local whole = files.read(STORED)
    support.fails("damaged or cut off", store.load, support.file("x", whole:sub(1, -30)))
    support.fails("damaged or cut off", store.load, support.file("x", (whole:gsub("\xF8%?", "\xF9?"))))
    local single = support.folder() .. "/a.npy"
    store.save_npy(single, tensor.ones(2))
    support.fails("store.load_npy reads it", store.load, single)
    support.fails("no .npz file", store.load, support.file("x", (whole:gsub("%.npy", ".pkl"))))
  end)
end)
