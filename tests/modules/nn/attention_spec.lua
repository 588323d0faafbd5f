-- Attention, convolutions and the layers for sets.
local check_gradients = require "tests.support.gradients"
local reference = require "tests.support.reference"
local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"
local nn, system, tensor, near = sojourn.nn, sojourn.system, sojourn.tensor, support.near

local function attend(layer, given, need_weights)
  local options = { key_padding_mask = given.padding:gt(0), attn_mask = given.bias, need_weights = need_weights }
  return layer(given.x, given.keys or given.x, given.values or given.x, options)
end

local function with_weights(layer, given) return attend(layer, given, true) end
local function padded(layer, given) return layer(given.x, { key_padding_mask = given.padding:gt(0) }) end
local function plainly(layer, given) return layer(given.x) end

local BLOCK = { inputs = 8, heads = 2, hidden = 12 }
local CASES = {
  { "attention", nn.MultiheadAttention, { inputs = 12, heads = 3 }, attend },
  { "attention", nn.MultiheadAttention, { inputs = 12, heads = 3 }, with_weights },
  { "attention_across", nn.MultiheadAttention, { inputs = 8, heads = 2 }, attend },
  { "attention_across", nn.MultiheadAttention, { inputs = 8, heads = 2 }, with_weights },
  { "block", nn.TransformerEncoderLayer, BLOCK, padded },
  {
    "block_norm_first",
    nn.TransformerEncoderLayer,
    tables.merge(BLOCK, { norm_first = true, activation = "gelu" }),
    padded,
  },
  { "conv1d", nn.Conv1d, { inputs = 3, outputs = 5, kernel = 4, stride = 2, padding = 3 }, plainly },
  { "conv2d", nn.Conv2d, { inputs = 2, outputs = 3, kernel = 3 }, plainly },
  { "conv2d_strided", nn.Conv2d, { inputs = 3, outputs = 2, kernel = { 3, 2 }, stride = 2, padding = 1 }, plainly },
}

for dtype, tolerance in pairs(reference.TOLERANCES) do
  describe("in " .. dtype .. ", the values and gradients are PyTorch's for", function()
    for _, each in ipairs(CASES) do
      local name, class, options, call = table.unpack(each)
      it(name .. (call == with_weights and " with its weights" or ""), function()
        local case, layer = reference.load(name, dtype), class(tables.merge(options, { dtype = dtype, rng = 1 }))
        local given = case["in"]
        for key, values in pairs(given) do
          values:requires_grad_(case.grad[key] ~= nil)
        end
        local output, weights = call(layer:load_state_dict(case.param), given)
        output:backward(case.dout.y)
        near(case.out.y, output, tolerance)
        if call == with_weights then near(case.out.weights, weights, tolerance) end
        for key, expected in pairs(case.grad) do
          near(expected, (given[key] or layer:state_dict()[key]).grad, tolerance, key)
        end
      end)
    end
  end)
end

describe("on awkward shapes", function()
  local threads, fastest, available = system.threads(), tensor.kernels()
  after_each(function()
    tensor.kernels(fastest)
    system.threads(threads)
  end)

  local function outcome(layer, input, options)
    layer:zero_grad()
    input.grad = nil
    local output = layer(input, options)
    output:backward(sojourn.random.new(3):normal(output.shape))
    return tensor.cat { output:detach():flatten(), input.grad:flatten(), layer:get_flat_gradients() }
  end

  it("every set of kernels agrees with the plain one, and threads change no bit", function()
    local rng = sojourn.random.new(1)
    for round = 1, 24 do
      local layer, shape, options
      local batch = round <= 2 and 200 or rng:integer(4)
      if round % 2 == 0 then
        local heads = rng:integer(4)
        shape = { batch, rng:integer(35), heads * rng:integer(19) }
        layer = nn.TransformerEncoderLayer { inputs = shape[3], heads = heads, activation = "silu", rng = rng }
        options = { key_padding_mask = rng:uniform({ batch, shape[2] }):lt(0.3), is_causal = round % 4 == 0 }
      else
        shape = { batch, rng:integer(20), 3 + rng:integer(9), 3 + rng:integer(9) }
        local function sides(most) return { rng:integer(most), rng:integer(most) } end
        layer = nn.Conv2d {
          inputs = shape[2],
          outputs = rng:integer(40),
          kernel = sides(4),
          stride = round % 4 == 1 and 1 or sides(3),
          padding = rng:integer(0, 2),
          rng = rng,
        }
      end
      local input = rng:normal(shape):requires_grad_()
      tensor.kernels("plain")
      local expected = outcome(layer, input, options)
      for _, name in ipairs(available) do
        tensor.kernels(name)
        system.threads(1)
        local alone = outcome(layer, input, options)
        near(expected, alone, 1e-3, ("%s, round %d"):format(name, round))
        system.threads(2)
        assert.is_true(alone:equal(outcome(layer, input, options)))
      end
    end
  end)

  it("a convolution has the gradients of finite differences", function()
    local sizes = { inputs = 2, outputs = 3, kernel = { 2, 3 }, stride = { 3, 1 }, padding = { 2, 0 } }
    local layer = nn.Conv2d(tables.merge(sizes, { rng = 1, dtype = "float64" }))
    local input = sojourn.random.new(2):normal({ 2, 2, 5, 4 }, "float64"):requires_grad_()
    check_gradients(function() return layer(input) end, { input, layer.weight, layer.bias })
  end)
end)

describe("a set", function()
  it("is pooled without its padding, and gives zeros if it is empty", function()
    local rows = { { { 1, -4 }, { 3, -2 }, { 9, 9 } }, { { 5, 5 }, { 6, 6 }, { 7, 7 } } }
    local padding = { { false, false, true }, { true, true, true } }
    for kind, expected in pairs { mean = { 2, -3 }, sum = { 4, -6 }, max = { 3, -2 } } do
      near({ expected, { 0, 0 } }, nn.SetPool { kind = kind }(rows, padding), 0, kind)
    end
  end)

  it("gets the same scores in any order, and with any padding", function()
    local network = nn.SetTransformer { inputs = 3, outputs = 1, others = 2, size = 8, blocks = 2, rng = 1 }
    local rows = sojourn.random.new(2):normal { 3, 3 }
    local moved = network(tensor.cat { tensor.zeros { 2, 3 }, rows:flip(1) })
    near(network(rows), moved:index_select(1, { 5, 4, 3, 6, 7 }), 1e-5)
  end)

  it("keeps finite gradients where every key is left out", function()
    local layer, rows = nn.MultiheadAttention { inputs = 4, heads = 2, rng = 1 }, tensor.ones { 1, 2, 4 }
    for _, need_weights in ipairs { false, true } do
      layer(rows, { key_padding_mask = { { true, true } }, need_weights = need_weights }):sum():backward()
      assert.is_true(layer:get_flat_gradients():isfinite():all():item())
    end
  end)
end)

describe("dropout", function()
  it("drops its share and keeps the mean in training, and changes nothing after eval", function()
    local network, ones = nn.Sequential { nn.Dropout { probability = 0.25, rng = 1 } }, tensor.ones(40000)
    local output = network(ones)
    near(0.25, output:eq(0):to("float32"):mean(), 0.01)
    near(4 / 3, output:max(), 1e-6)
    assert.is_true(ones:equal(network:eval()(ones)))
  end)
end)

describe("a frozen module", function()
  it("passes gradients on and stays as it is, until it is thawed", function()
    local first, second = nn.Linear { inputs = 2, outputs = 2, rng = 1 }, nn.Linear { inputs = 2, outputs = 1, rng = 2 }
    local network = nn.Sequential { first, second }
    local optimizer = sojourn.optim.AdamW { parameters = network, lr = 0.1 }
    local function moved()
      local before = { first.weight:detach():clone(), second.weight:detach():clone() }
      optimizer:minimize(network({ 1, 2 }):sum())
      return { not before[1]:equal(first.weight), not before[2]:equal(second.weight) }
    end
    assert.same({ true, true }, moved())
    second:requires_grad_(false)
    assert.same({ true, false }, moved())
    assert.equal(2, #sojourn.store.copy(network):parameters())
    assert.equal(4, #sojourn.store.copy(network):requires_grad_():parameters())
    second:requires_grad_()
    assert.same({ true, true }, moved())
  end)
end)
