local check_gradients = require "tests.support.gradients"
local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"
local tensor = sojourn.tensor

local rng = sojourn.random.new(1)

local function leaf(shape, low) return rng:uniform(low or -2, 2, shape, "float64"):requires_grad_() end

local INDEX = { { 2, 2 }, { 4, 1 }, { 3, 4 } }

--- Functions of a [3, 4] tensor of any sign and a positive [4] one, by the method that each tests.
local CASES = {
  clamp = function(x) return x:clamp(-1, 0.5) end,
  clone = function(x) return x:clone() end,
  to = function(x) return x:to("float64") end,
  reshape = function(x) return x:transpose():reshape(2, 6) end,
  flatten = function(x) return x:flatten() end,
  expand = function(_, y) return y:expand(2, 4) end,
  transpose = function(x) return x:transpose() end,
  narrow = function(x) return x:narrow(2, 2, 2) end,
  select = function(x) return x:select(2, 3) + x[2][1] end,
  unsqueeze = function(x) return x:unsqueeze(2) end,
  squeeze = function(x) return x:narrow(1, 1, 1):squeeze(1) end,
  logsumexp = function(x) return x:logsumexp(2) end,
  cumsum = function(x) return x:cumsum(1) + x:cumsum(2) end,
  sort = function(x) return (x:sort()) end,
  gather = function(x) return x:gather(2, INDEX) end,
  scatter = function(x) return x:scatter(2, { { 2 }, { 4 }, { 3 } }, x:narrow(2, 1, 1) * 3) end,
  scatter_add = function(x) return x:scatter_add(2, INDEX, x:narrow(2, 1, 2)) end,
  index_select = function(x) return x:index_select(2, INDEX) end,
  index_add = function(x, y) return x:index_add(1, { 3, 3 }, y) end,
  atanh = function(x) return (x / 3):atanh() end,
  permute = function(x) return x:permute(2, 1) end,
  flip = function(x) return x:flip(2) end,
  unflatten = function(x) return x:unflatten(2, { 2, 2 }) end,
  split = function(x) return x:split(3, 2)[1] end,
  chunk = function(x) return x:chunk(2, 2)[2] end,
  unbind = function(x) return x:unbind()[2] end,
  topk = function(x) return (x:topk(2)) end,
  index = function(x) return x[x:gt(0)] end,
  take_along_dim = function(x) return x:take_along_dim({ { 2, 2, 4 } }, 2) end,
  repeat_interleave = function(x) return x:repeat_interleave(2, 1) end,
  masked_fill = function(x, y) return x:masked_fill(y:gt(1), 3) end,
  diag = function(x, y) return y:diag():narrow(1, 1, 3) + x:diag():unsqueeze(2) end,
  matmul = function(x, y) return x:matmul(x:transpose()) + x:matmul(y) + y:matmul(x:transpose()) end,
  pow = function(x, y) return y ^ x + x ^ 2 + 2 ^ x end,
  where = function(x, y) return tensor.where(x:gt(0), x, y) end,
  cat = function(x, y) return tensor.cat({ tensor.cat { x, y:unsqueeze(1) }, y:unsqueeze(2) }, 2) end,
  stack = function(x, y) return tensor.stack { x[1], y } + tensor.stack({ y, x[2] }, 2):transpose() end,
}
for name in ("neg abs sign square exp expm1 sin cos tanh sigmoid relu softplus floor ceil round"):gmatch("%S+") do
  CASES[name] = function(x) return x[name](x) + x end
end
for name in ("gelu silu elu leaky_relu ndtr tril triu"):gmatch("%S+") do
  CASES[name] = function(x) return x[name](x) end
end
for name in ("softmax log_softmax amax amin"):gmatch("%S+") do
  CASES[name] = function(x) return x[name](x, 1) end
end
for name in ("sqrt rsqrt log log1p"):gmatch("%S+") do
  CASES[name] = function(_, y) return y[name](y) end
end
for name in ("add sub mul div remainder floor_divide minimum maximum"):gmatch("%S+") do
  CASES[name] = function(x, y) return x[name](x, y) + x end
end
for name in ("sum mean max min var std norm"):gmatch("%S+") do
  CASES[name] = function(x) return x[name](x, 1) + x[name](x, 2, true) + x[name](x) end
end

local WITHOUT_GRADIENT = [[size dim numel is_contiguous item totable tobytes get set backward detach eq ne lt le gt ge
  logical_and logical_or logical_not argmax argmin argsort nonzero any all isfinite isnan equal]]

describe("the gradient", function()
  for _, name in ipairs(tables.sorted_keys(CASES)) do
    it(
      "of " .. name .. " matches finite differences",
      function() check_gradients(CASES[name], { leaf { 3, 4 }, leaf({ 4 }, 0.3) }, name) end
    )
  end

  it("is checked for every method that has one", function()
    for name in pairs(tensor.methods) do
      assert(CASES[name] or name:find("_$") or WITHOUT_GRADIENT:find("%f[%w]" .. name .. "%f[%W]"), name)
    end
  end)

  it("adds up over uses and over calls", function()
    local x = tensor.new({ 1, 2 }):requires_grad_()
    for _ = 1, 2 do
      (x * x + x):sum():backward()
    end
    assert.same({ 6, 10 }, x.grad:totable())
  end)

  it("stops at detach, and under no_grad even if that fails", function()
    local x = tensor.new(3):requires_grad_()
    local product = x * x:detach() * tensor.no_grad(function() return x * 2 end)
    pcall(tensor.no_grad, error)
    product:backward()
    assert.equal(18, x.grad:item())
    assert.is_true(tensor.is_grad_enabled())
  end)

  it("is refused where it would be wrong", function()
    local x = tensor.new({ 1, 2 }):requires_grad_()
    local spent, stale = x:exp():sum(), (x * x):sum()
    spent:backward()
    support.fails("freed this graph", spent.backward, spent)
    x:detach():mul_(2)
    support.fails("changed in place", stale.backward, stale)
    support.fails("backward", x.backward, x * 2)
  end)

  it("flows along a tape too long for recursion", function()
    local x = tensor.new(1, "float64"):requires_grad_()
    local sum = x
    for _ = 1, 50000 do
      sum = sum + x
    end
    sum:backward()
    assert.equal(50001, x.grad:item())
  end)
end)
