local files = require "sojourn.core.files"
local sojourn = require "sojourn"
local support = require "tests.support"
local tensor = sojourn.tensor

local function collect()
  collectgarbage()
  collectgarbage()
end

describe("tensor memory", function()
  it("is freed without being asked, whether tensors die young or old", function()
    collect()
    local before, most, kept = tensor.allocated_bytes(), 0, {}
    for round = 1, 600 do
      kept[round % 12] = tensor.zeros(1 << 18)
      most = math.max(most, tensor.allocated_bytes() - before)
    end
    assert.is_true(most < (30 << 20) + 8192 * collectgarbage("count") + before)
    assert.equal(1 << 18, #kept[1])
  end)

  it("outlives a view's parent", function()
    local view = tensor.range(1, 1000):narrow(1, 500, 2)
    collect()
    tensor.zeros(1000, "int64")
    assert.same({ 500, 501 }, view:totable())
  end)

  it("is refused, not read, once it is closed", function()
    local values = tensor.ones(3)
    getmetatable(values).__gc(values)
    support.fails("closed", values.sum, values)
  end)

  it("does not leak from failing calls, and nor do files", function()
    local broken, matrix = support.file("broken.csv", 'a,b\n1,"2\n'), tensor.ones { 50, 50 }
    local function descriptors() return #files.list("/proc/self/fd") end
    collect()
    local bytes, open = tensor.allocated_bytes(), descriptors()
    collectgarbage("stop")
    for round = 1, 10000 do
      assert.is_false(pcall(matrix.matmul, matrix, { { 1, 2 }, { 3, 4 } }))
      assert.is_false(round <= 200 and pcall(sojourn.csv.read, broken))
    end
    local still_open = descriptors()
    collectgarbage("restart")
    collect()
    matrix:dim() -- the next call clears what the last error left
    assert.equal(open, still_open)
    assert.is_true(tensor.allocated_bytes() <= bytes)
  end)
end)
