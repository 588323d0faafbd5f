local json = require "sojourn.core.json"
local sojourn = require "sojourn"
local support = require "tests.support"
local store, tensor = sojourn.store, sojourn.tensor

local function safetensors(header, data) return support.file("x.safetensors", ("<s8"):pack(header) .. (data or "")) end
local function npy(header, data) return support.file("x", "\x93NUMPY\2\0" .. ("<s4"):pack(header) .. (data or "")) end

local HUGE = safetensors('{"w":{"dtype":"F64","shape":[2000000000],"data_offsets":[0,16000000000]}}', "12345678")
local HUGE_NPY = npy("{'descr': '<f8', 'shape': (2000000000,)}", "12345678")

describe("a header", function()
  it("is refused past its limit of size", function()
    support.fails("over the limit of 100000000", store.load, support.file("x", ("<i8"):pack(100000001) .. "{}"))
    support.fails("over the limit of 65536", store.load_npy, npy((" "):rep(65537)))
    support.fails("too large", store.load_npy, npy("{'descr': '<f8', 'shape': (1,1,1,1,1,1,1,1,1)}", "12345678"))
  end)

  it("is refused past 100 levels, as any JSON is", function()
    local function nested(depth) return ("["):rep(depth) .. "1" .. ("]"):rep(depth) end
    assert.equal(nested(100), json.encode(json.decode(nested(100))))
    for _, depth in ipairs { 101, 100000 } do
      assert.same({ nil, "nested more than 100 deep" }, { json.decode(nested(depth)) })
      support.fails("nested more than 100 deep", store.load, safetensors('{"a":' .. nested(depth) .. "}"))
    end
    support.fails("a key must be valid UTF-8", json.encode, { ["\xFF"] = 1 })
    local cycle = {}
    cycle[1] = cycle
    support.fails("nested more than 100 deep", json.encode, cycle)
  end)

  it("gets no memory for a tensor that the file lacks", function()
    local before = sojourn.system.peak_bytes()
    support.fails('it ends within tensor "w"', store.load, HUGE)
    support.fails("takes 16000000000 bytes, but there are 8", store.load_npy, HUGE_NPY)
    assert.is_true(sojourn.system.peak_bytes() - before < 1e7)
  end)
end)

describe("under ulimit -v", function()
  local function load(path, call)
    local line = 'ulimit -v 60000; sojourn -e \'require("sojourn").store.%s("%s")\''
    return support.shell(line:format(call or "load", path)).stderr
  end

  it("a file that is too large is named, and not called damaged", function()
    if support.shell("ulimit -v 60000; sojourn -v || false").status ~= 0 then return end -- a sanitizer needs more
    local large, fitting = support.folder() .. "/large", support.folder() .. "/fitting"
    store.save(large, { w = tensor.zeros(2e7) })
    store.save(fitting, { w = tensor.zeros(8e6) })
    assert.matches("cannot read .*/large: .*out of memory", load(large))
    assert.equal("", load(fitting))
    assert.matches("cannot read .*: .*out of memory", load(safetensors('{"a":[' .. ("[],"):rep(1e6) .. "[]]}")))
    local encoding = [[ulimit -v 60000; sojourn -e 'local texts = { ("x"):rep(1e6) }
      for index = 2, 99 do texts[index] = texts[1] end
      require("sojourn.core.json").encode(texts)']]
    assert.matches(" memory\n", support.shell(encoding).stderr) -- Lua has words of its own, if none is left for ours
    assert.matches("it ends within tensor", load(HUGE))
    assert.matches("but there are 8", load(HUGE_NPY, "load_npy"))
  end)
end)

describe("a small integer type", function()
  it("is widened with its sign, across the pieces in which it is read", function()
    for name, format in pairs { i1 = "i1", i2 = "i2", i4 = "i4", u1 = "I1", u2 = "I2", u4 = "I4" } do
      local bits = 8 * tonumber(name:sub(2))
      local low = name:find("i") and -(1 << bits - 1) or 0
      local ends, repeats = { low, low + (1 << bits) - 1, 1 }, name == "i2" and 100000 or 1
      local data = (">" .. format:rep(3)):pack(table.unpack(ends)):rep(repeats)
      local values = store.load_npy(npy(("{'descr': '>%s', 'shape': (%d, 3)}"):format(name, repeats), data))
      assert.is_true(values:eq(tensor.new(ends, "int64")):all():item(), name)
    end
  end)
end)

describe("a snapshot's damaged state", function()
  it("is refused in our own words, and nothing changes", function()
    local root = { count = 1 }
    local snapshot = store.Snapshot(root)
    for state, words in pairs {
      ["[1]"] = "no list of objects",
      ['[{"kind":"table"'] = "line 1",
      ['[{"kind":"list"}]'] = 'unknown kind "list"',
      ['[{"kind":"table","origin":""}]'] = "object 1's entries",
      ['[{"kind":"table","origin":1,"entries":[]}]'] = "object 1's origin",
      ['[{"kind":"table","origin":"","entries":["a"]}]'] = "a value is missing",
      ['[{"kind":"table","origin":"","entries":["a",[2]]}]'] = "refers to no object",
      ['[{"kind":"table","origin":"","entries":["a",{"bytes":"zz"}]}]'] = "a value is missing",
      ['[{"kind":"table","origin":"","entries":[{"number":"nan"},1]}]'] = "a key is nan",
      ['[{"kind":"table","origin":"","entries":[],"metatable":5}]'] = "a metatable is no table",
      ['[{"kind":"table","origin":"","entries":[],"rebuilt":true}]'] = "no `__load`",
    } do
      support.fails(words, snapshot.restore, snapshot, {}, { state = state })
      assert.same({ count = 1 }, root)
    end
  end)
end)
