-- Batched products, masks, and the functions that cut and reorder.
local check_gradients = require "tests.support.gradients"
local sojourn = require "sojourn"
local support = require "tests.support"
local tensor, near = sojourn.tensor, support.near

local rng = sojourn.random.new(1)
local function normal(...) return rng:normal({ ... }, "float64"):requires_grad_() end
local function matrix() return tensor.new { { 1, 5, 3 }, { 4, 2, 6 } } end

describe("matmul", function()
  it("broadcasts on both sides, as a sum of products does", function()
    for _, shapes in ipairs {
      { { 2, 3, 4 }, { 2, 4, 5 } },
      { { 3, 4 }, { 2, 4, 5 } },
      { { 2, 1, 3, 4 }, { 3, 4, 2 } },
      { { 2, 3, 1, 17 }, { 2, 1, 17, 1 } },
    } do
      local left, right = normal(table.unpack(shapes[1])), normal(table.unpack(shapes[2]))
      local expected = (left:unsqueeze(-1) * right:unsqueeze(-3)):sum(-2)
      near(expected, left:matmul(right), 1e-12)
      near(expected, left:to("float32"):matmul(right:transpose(-1, -2):to("float32"):transpose(-1, -2)), 1e-5)
      check_gradients(left.matmul, { left, right })
    end
  end)

  it("takes a vector beside a batch", function()
    local batch, vector = normal(2, 3, 3), normal(3)
    near((batch * vector):sum(3), batch:matmul(vector), 1e-12)
    near((batch * vector:unsqueeze(2)):sum(2), vector:matmul(batch), 1e-12)
  end)
end)

describe("softmax", function()
  it("leaves out what a mask that broadcasts forbids, in any dimension", function()
    local logits = normal(2, 3, 3)
    for dimension, mask in pairs { [2] = { { true }, { false }, { true } }, [3] = { true, false, true } } do
      mask = tensor.new(mask, "bool")
      local weights = logits:exp() * mask:to("float64")
      near(weights / weights:sum(dimension, true), logits:softmax(dimension, mask), 1e-12)
      near(logits:softmax(dimension, mask), logits:log_softmax(dimension, mask):exp(), 1e-12)
      check_gradients(function() return logits:softmax(dimension, mask) end, { logits })
      check_gradients(function() return logits:log_softmax(dimension, mask):masked_fill(~mask, 0) end, { logits })
    end
  end)
end)

describe("the value of", function()
  local CASES = {
    { "permute", { 2, 1 }, { { 1, 4 }, { 5, 2 }, { 3, 6 } } },
    { "flip", { -1 }, { { 3, 5, 1 }, { 6, 2, 4 } } },
    { "topk", { 2 }, { { 5, 3 }, { 6, 4 } } },
    { "topk", { 1, 1, false }, { { 1, 2, 3 } } },
    { "tril", {}, { { 1, 0, 0 }, { 4, 2, 0 } } },
    { "triu", { 1 }, { { 0, 5, 3 }, { 0, 0, 6 } } },
    { "diag", {}, { 1, 2 } },
    { "masked_fill", { { true, false, false }, -1 }, { { -1, 5, 3 }, { -1, 2, 6 } } },
    { "index", { matrix():gt(3) }, { 5, 4, 6 } },
    { "take_along_dim", { { { 3, 1 } }, 2 }, { { 3, 1 }, { 6, 4 } } },
    { "repeat_interleave", { 2, 2 }, { { 1, 1, 5, 5, 3, 3 }, { 4, 4, 2, 2, 6, 6 } } },
    { "unflatten", { -1, { -1, 1 } }, { { { 1 }, { 5 }, { 3 } }, { { 4 }, { 2 }, { 6 } } } },
    { "sum", { { 1, 2 }, true }, { { 21 } } },
    { "mean", { { -1, 1 } }, 3.5 },
    { "amax", { { 1, 2 } }, 6 },
    { "amin", { 2 }, { 1, 2 } },
  }
  for _, case in ipairs(CASES) do
    it(case[1], function() near(case[3], (tensor.methods[case[1]](matrix(), table.unpack(case[2]))), 0) end)
  end

  -- At -0.5 and 0.25; Φ is from tables.
  for name, expected in pairs {
    atanh = { math.log(1 / 3) / 2, math.log(5 / 3) / 2 },
    gelu = { -0.5 * 0.3085375, 0.25 * 0.5987063 },
    silu = { -0.5 / (1 + math.exp(0.5)), 0.25 / (1 + math.exp(-0.25)) },
    elu = { math.exp(-0.5) - 1, 0.25 },
    leaky_relu = { -0.005, 0.25 },
  } do
    it(name, function()
      local values = tensor.new { -0.5, 0.25 }
      near(expected, values[name](values), 1e-6)
    end)
  end
end)

describe("a tensor", function()
  it("is cut into parts that join up again", function()
    for _, parts in ipairs { matrix():split(2, 2), matrix():split({ 2, 1 }, -1), matrix():chunk(2, 2) } do
      assert.same({ 2, 2 }, parts[1].shape)
      near(matrix(), tensor.cat(parts, 2), 0)
    end
    near(matrix(), tensor.stack(matrix():unbind(2), 2), 0)
    support.fails("must add up to 3", matrix().split, matrix(), { 2, 2 }, 2)
  end)

  it("is read and written through a mask", function()
    local values = matrix()
    values[values:gt(4)] = 0
    near({ { 1, 0, 3 }, { 4, 2, 0 } }, values, 0)
    near({ { 4, 2, 0 } }, values[tensor.new({ false, true }, "bool")], 0)
  end)

  it("lends its shape and its type", function()
    local like = tensor.full_like(matrix():to("int64"), 7)
    assert.same({ "int64", { { 7, 7, 7 }, { 7, 7, 7 } } }, { like.dtype, like:totable() })
    near(tensor.zeros_like(like) + 1, tensor.ones_like(like), 0)
  end)

  it(
    "gives the diagonal matrix of its inverse roots",
    function() near({ { 0.5, 0 }, { 0, 2 } }, tensor.new({ 4, 0.25 }):rsqrt():diag(), 1e-7) end
  )

  it("may hold the chances of a cross-entropy", function()
    local logits, chances = tensor.new({ { 1, 3, 0 } }):log(), tensor.new { { 0.5, 0.5, 0 } }
    near(-(math.log(0.25) + math.log(0.75)) / 2, sojourn.nn.cross_entropy(logits, chances), 1e-6)
  end)
end)
