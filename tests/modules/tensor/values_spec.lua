local sojourn = require "sojourn"
local support = require "tests.support"
local tensor, near, fails = sojourn.tensor, support.near, support.fails

describe("a tensor", function()
  local matrix
  before_each(function() matrix = tensor.new { { 1, 2, 3 }, { 4, 5, 6 } } end)

  it("goes to and from lists in every dtype", function()
    assert.same({ { 1, 2, 3 }, { 4, 5, 6 } }, matrix:totable())
    assert.same({ 2, 3 }, matrix.shape)
    assert.equal("float32", matrix.dtype)
    assert.equal((1 << 53) + 1, tensor.new((1 << 53) + 1, "int64"):item())
    assert.equal(0.1, tensor.new(0.1, "float64"):item())
    assert.same({ true, false }, tensor.new({ true, false }):totable())
    assert.same({ 2, 0 }, tensor.zeros({ 2, 0 }).shape)
  end)

  it("counts from 1", function()
    assert.equal(6, matrix[2][3])
    assert.equal(2, tensor.new({ 5, 9, 7 }):argmax():item())
    assert.same({ 3, 3 }, matrix:argmax(2):totable())
    assert.same({ 1, 3 }, tensor.new({ true, false, true }):nonzero():totable())
    fails("from 1 to 2", function() return matrix[0] end)
    fails("from 1 to 2", function() return matrix[3] end)
  end)

  it("shares its elements with its views, and not with its clones", function()
    local column, copy = matrix:select(2, 2), matrix:clone()
    column:fill_(0)
    matrix:transpose()[3][1] = 9
    matrix:narrow(1, 2, 1):mul_(10)
    assert.same({ { 1, 0, 9 }, { 40, 0, 60 } }, matrix:totable())
    assert.same({ { 1, 2, 3 }, { 4, 5, 6 } }, copy:totable())
  end)

  it("copies rightly between views that overlap", function()
    local values = tensor.range(1, 5)
    values:narrow(1, 2, 4):copy_(values:narrow(1, 1, 4))
    assert.same({ 1, 1, 2, 3, 4 }, values:totable())
  end)

  it("broadcasts, and promotes as PyTorch does", function()
    assert.same({ { 11, 22, 33 }, { 14, 25, 36 } }, (matrix + { 10, 20, 30 }):totable())
    assert.same({ { 0, -1, -2 }, { -2, -3, -4 } }, (tensor.new { { 1 }, { 2 } } - matrix):totable())
    assert.same({ 0.5, 1 }, (tensor.range(1, 2) / 2):totable())
    assert.equal("int64", (tensor.range(1, 2) * 2).dtype)
    assert.equal("float64", (matrix + tensor.ones(3, "float64")).dtype)
    assert.equal("float32", (matrix * tensor.new(2, "float64")).dtype)
  end)

  it("agrees with Lua on each function of numbers", function()
    local rng = sojourn.random.new(1)
    local xs, ys = rng:uniform(-3, 3, { 37 }, "float64"), rng:uniform(0.1, 2, { 37 }, "float64")
    local cases = {
      function(x, y) return x % y end,
      function(x, y) return x // y end,
      function(x, y) return y ^ x end,
      function(x, y) return -x / y + x * y - 1 end,
    }
    for _, case in ipairs(cases) do
      local expected = {}
      for index = 1, #xs do
        expected[index] = case(xs[index], ys[index])
      end
      near(expected, case(xs, ys), 1e-12)
    end
    for _, name in ipairs { "exp", "log", "sqrt", "sin", "cos", "floor", "ceil", "abs" } do
      near(math[name](ys[5]), ys[name](ys)[5], 1e-12, name)
    end
  end)

  it("reduces", function()
    assert.equal(21, matrix:sum():item())
    assert.same({ { 2 }, { 5 } }, matrix:mean(2, true):totable())
    assert.same({ { 4, 5, 6 }, { 2, 2, 2 } }, { matrix:max(1):totable(), (select(2, matrix:max(1))):totable() })
    assert.same({ { 1, 3, 6 }, { 4, 9, 15 } }, matrix:cumsum(-1):totable())
    near(3.5, matrix:var(), 1e-6)
    near(1000 + math.log(2), tensor.new({ 1000, 1000 }, "float64"):logsumexp(1))
    assert.same({ 3, 1, 2 }, tensor.new({ 2, 2, 1 }):argsort():totable())
    near(1677721.6, tensor.full(1 << 24, 0.1):sum(), 1e-6) -- a float32 running sum would be far off
  end)

  it("gathers, scatters and joins", function()
    assert.same({ { 3 }, { 4 } }, matrix:gather(2, { { 3 }, { 1 } }):totable())
    assert.same({ { 1, 2, 0 }, { 0, 5, 6 } }, matrix:scatter(2, { { 3 }, { 1 } }, 0):totable())
    assert.same({ 4, 0, 2 }, tensor.zeros(3):scatter_add(1, { 1, 3, 1 }, { 1, 2, 3 }):totable())
    assert.same({ { 3, 3, 1 }, { 6, 6, 4 } }, matrix:index_select(2, { 3, 3, 1 }):totable())
    assert.same({ { 1, 2, 3, 1 }, { 4, 5, 6, 4 } }, tensor.cat({ matrix, matrix:narrow(2, 1, 1) }, 2):totable())
    assert.same({ { 1, 4 }, { 3, 6 } }, tensor.stack({ matrix:select(2, 1), matrix:select(2, 3) }):totable())
    assert.same({ { 1, 3 }, { 4, 6 } }, tensor.stack({ matrix:select(2, 1), matrix:select(2, 3) }, 2):totable())
    assert.same({ { 14, 32 }, { 32, 77 } }, matrix:matmul(matrix:transpose()):totable())
  end)

  it("prints, cut short if it is large", function()
    assert.equal("{{1, 2, 3},\n {4, 5, 6}}\nfloat32 [2, 3]", tostring(matrix))
    assert.is_true(#tostring(tensor.zeros { 1000, 1000 }) < 300)
    assert.is_true(#tostring(tensor.zeros(1):expand(8, 8, 8, 8, 8, 8, 8, 8)) < 10000)
    assert.is_true(#tostring(tensor.zeros { 8, 8, 8, 8, 8, 8, 8, 0 }) < 10000)
  end)

  it("refuses bad shapes, at the caller's line", function()
    local message = fails("shapes [2, 3] and [2] do not broadcast", function() return matrix + { 1, 2 } end)
    assert.matches("^tests/modules/tensor/values_spec.lua:%d+: ", message)
    fails("too large", tensor.zeros, { 1 << 32, 1 << 32 })
    fails("new", tensor.new, { { 1, 2 }, { 3 } })
    fails("reshape", matrix.reshape, matrix, 4, 2)
    fails("from 1 to 3, got 1.5", matrix.index_select, matrix, 2, { 1.5 })
    assert.same({ 1000000 }, tensor.zeros(1e6).shape)
  end)
end)
