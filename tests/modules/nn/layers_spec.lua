local check_gradients = require "tests.support.gradients"
local reference = require "tests.support.reference"
local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"
local nn, tensor, near = sojourn.nn, sojourn.tensor, support.near

local function match_gradients(case, network, inputs, tolerance)
  for name, values in pairs(tables.merge(network:state_dict(), inputs)) do
    near(case.grad[name], values.grad, tolerance, name)
  end
end

for dtype, tolerance in pairs(reference.TOLERANCES) do
  describe("in " .. dtype .. ", PyTorch's", function()
    for _, activation in ipairs { "tanh", "relu" } do
      it(activation .. " MLP is matched", function()
        local case, sizes = reference.load("mlp_" .. activation, dtype), {}
        while case.param[2 * #sizes .. ".bias"] do
          sizes[#sizes + 1] = #case.param[2 * #sizes .. ".bias"]
        end
        local x, outputs = case["in"].x:requires_grad_(), table.remove(sizes)
        local network = nn.MLP {
          inputs = x:size(2),
          hidden = sizes,
          outputs = outputs,
          activation = activation,
          dtype = dtype,
          rng = 1,
        }
        local y = network:load_state_dict(case.param)(x)
        y:backward(case.dout.y)
        near(case.out.y, y, tolerance)
        match_gradients(case, network, { x = x }, tolerance)
      end)
    end

    for _, name in ipairs { "lstm", "gru", "lstm_reset", "gru_reset" } do
      it(name .. " is matched", function()
        local case = reference.load(name, dtype)
        local given = case["in"]
        local inputs =
          { x = given.x:requires_grad_(), h0 = given.h0:requires_grad_(), c0 = given.c0 and given.c0:requires_grad_() }
        local network = (given.c0 and nn.LSTM or nn.GRU) { inputs = 3, hidden = 4, dtype = dtype, rng = 1 }
        network:load_state_dict(case.param)
        local y, state =
          network(given.x, { hidden = given.h0[1], cell = given.c0 and given.c0[1] }, given.episode_start)
        local total = 0
        local outputs = { y = y, hn = state.hidden:unsqueeze(1), cn = state.cell and state.cell:unsqueeze(1) }
        for key, output in pairs(outputs) do
          near(case.out[key], output, tolerance, key)
          total = total + (output * case.dout[key]):sum()
        end
        total:backward()
        match_gradients(case, network, inputs, tolerance)
      end)
    end
  end)
end

describe("a layer", function()
  local rng = sojourn.random.new(1)
  local function options(given) return tables.merge({ dtype = "float64", rng = rng }, given) end
  local layers = {
    LayerNorm = nn.LayerNorm { size = 3, dtype = "float64" },
    LSTM = nn.LSTM(options { inputs = 3, hidden = 2 }),
    GRU = nn.GRU(options { inputs = 3, hidden = 2 }),
    containers = nn.Sequential {
      nn.Concat { nn.Select { columns = { 3, 1 } }, nn.Activation { name = "leaky_relu" } },
      nn.Sum { nn.Linear(options { inputs = 5, outputs = 3 }), nn.GRU(options { inputs = 5, hidden = 3 }) },
      nn.Dueling(),
      nn.Flatten(),
    },
  }
  for _, name in ipairs { "sigmoid", "leaky_relu", "squared_relu" } do
    layers[name] =
      nn.MLP(options { inputs = 3, hidden = { 4 }, outputs = 2, activation = name, output_activation = name })
  end
  for _, name in ipairs(tables.sorted_keys(layers)) do
    it("has the gradients of finite differences: " .. name, function()
      local input, starts =
        rng:normal({ 3, 2, 3 }, "float64"):requires_grad_(), { { false, false }, { true, false }, { false, false } }
      check_gradients(
        function() return (layers[name](input, nil, starts)) end,
        tables.join({ input }, (layers[name]:parameters()))
      )
    end)
  end

  it("looks up embeddings from 1, and sums their gradients", function()
    local embedding = nn.Embedding { count = 3, size = 2, rng = 1 }
    local found = embedding { 3, 1, 3 }
    found:sum():backward()
    assert.is_true(found[1]:equal(embedding.weight[3]))
    assert.same({ { 1, 1 }, { 0, 0 }, { 2, 2 } }, embedding.weight.grad:totable())
    support.fails("from 1 to 3", embedding, { 0 })
  end)

  it(
    "normalises each row",
    function() near({ { -math.sqrt(1.5), 0, math.sqrt(1.5) } }, nn.LayerNorm { size = 3 } { { 10, 20, 30 } }, 1e-5) end
  )

  it("starts orthogonal if asked", function()
    local tall = nn.Linear({ inputs = 5, outputs = 9, init = "orthogonal", gain = 2, rng = 1 }).weight
    near(tensor.eye(5) * 4, tall:transpose():matmul(tall), 1e-5)
  end)

  it("starts a memory with the weights and the forget gate that are asked for", function()
    local layer =
      nn.LSTM { inputs = 20, hidden = 25, init = "xavier", hidden_init = "orthogonal", forget_bias = 2, rng = 1 }
    near(math.sqrt(6 / 120), layer.weight_ih_l0:abs():max(), 0.002)
    near(tensor.eye(25), layer.weight_hh_l0:transpose():matmul(layer.weight_hh_l0), 1e-5)
    assert.same({ 0, 50, 0, 0 }, (layer.bias_ih_l0 + layer.bias_hh_l0):reshape(4, 25):sum(2):totable())
  end)

  it("forgets at an episode's start, in that row alone, and lets no gradient across", function()
    for _, Layer in ipairs { nn.LSTM, nn.GRU } do
      local layer, input = Layer { inputs = 2, hidden = 3, rng = 1 }, rng:normal({ 2, 2, 2 }):requires_grad_()
      local output = layer(input, nil, { { false, false }, { true, false } })
      near(layer(input[2])[1], output[2][1], 1e-6)
      near(layer(input)[2][2], output[2][2], 1e-6)
      output[2]:sum():backward()
      assert.same({ 0, 0 }, input.grad[1][1]:totable())
      assert.is_true(input.grad[1][2]:ne(0):all():item())
    end
  end)

  it("gives the same a step at a time as over a sequence", function()
    local input, state = rng:normal({ 4, 2, 3 }, "float64"), nil
    local whole = layers.LSTM(input)
    for step = 1, 4 do
      local output
      output, state = layers.LSTM(input[step], state)
      near(whole[step], output)
    end
  end)

  it("names what is wrong with its options and its input", function()
    support.fails(
      'nn.MLP: unknown option "hiden"; did you mean hidden?',
      nn.MLP,
      { inputs = 1, outputs = 1, hiden = {}, rng = 1 }
    )
    support.fails(
      "nn.Linear: inputs must be an integer of at least 1, got 0",
      nn.Linear,
      { inputs = 0, outputs = 1, rng = 1 }
    )
    support.fails("the option rng is missing", nn.LSTM, { inputs = 1, hidden = 1 })
    support.fails("must have shape [..., 3], got [1, 2]", layers.sigmoid, { { 1, 2 } })
    support.fails("nn.GRU: the input must have shape", layers.GRU, { 1, 2, 3 })
  end)
end)
