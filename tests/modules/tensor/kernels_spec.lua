local sojourn = require "sojourn"
local support = require "tests.support"
local nn, system, tensor = sojourn.nn, sojourn.system, sojourn.tensor

local fastest, available = tensor.kernels()

--- A network's output and all its gradients, in one vector.
local function outcome(network, input)
  network:zero_grad()
  input.grad = nil
  local output = network(input)
  output:backward(sojourn.random.new(3):normal(output.shape))
  return tensor.cat { output:detach():flatten(), input.grad:flatten(), network:get_flat_gradients() }
end

describe("the kernels", function()
  local threads = system.threads()
  after_each(function()
    tensor.kernels(fastest)
    system.threads(threads)
  end)

  it("agree with the plain ones on awkward shapes", function()
    local rng = sojourn.random.new(1)
    local sizes = { 1, 2, 3, 5, 7, 8, 9, 15, 16, 17, 31, 33, 47, 64, 65, 67, 130 }
    local activations = { "tanh", "sigmoid", "squared_relu", "leaky_relu", "relu", "none" }
    local function size() return sizes[rng:integer(#sizes)] end
    for round = 1, 60 do
      local options =
        { inputs = size(), hidden = { size(), size() }, outputs = size(), bias = round % 5 > 0, rng = rng }
      options.activation, options.output_activation = activations[round % 6 + 1], activations[round // 6 % 6 + 1]
      local network, input =
        nn.MLP(options), rng:normal({ round == 1 and 300 or size(), options.inputs }):requires_grad_()
      tensor.kernels("plain")
      local expected = outcome(network, input)
      for _, name in ipairs(available) do
        tensor.kernels(name)
        support.near(expected, outcome(network, input), 1e-4, ("%s, round %d"):format(name, round))
      end
    end
  end)

  it("compute tanh, sigmoid, exp and log to float32's precision", function()
    local x = tensor.range(-30, 30, 0.003, "float32")
    local special = tensor.new { math.huge, -math.huge, 1e30, 0 / 0 }
    for _, name in ipairs(available) do
      tensor.kernels(name)
      for method, input in pairs { tanh = x, sigmoid = x, exp = x, log = x:exp() } do
        local exact = input[method](input:to("float64"))
        support.near(exact, input[method](input), 4e-7, name .. " " .. method)
      end
      assert.is_true(x:tanh():abs():le(1):all():item())
      assert.same({ 1, -1, 1 }, special:tanh():narrow(1, 1, 3):totable())
      assert.is_false(special:tanh():isfinite()[4])
    end
  end)

  it("hand large products to OpenBLAS, which stays at one thread", function()
    local rng = sojourn.random.new(2)
    local left, right = rng:normal { 70, 600 }, rng:normal { 600, 520 }
    local product = left:matmul(right)
    for _, cell in ipairs { { 1, 1 }, { 70, 520 }, { 33, 257 } } do
      support.near((left[cell[1]] * right:select(2, cell[2])):sum(), product:get(cell[1], cell[2]), 1e-4)
    end
    assert.equal(1, tensor.blas_threads())
  end)

  it(
    "keep every caller of an OpenMP build of OpenBLAS to one thread, and let in no more than it has room for",
    function()
      local path = support.file(
        "products.lua",
        [[
      local sojourn = require "sojourn"
      sojourn.parallel.run(8, function(worker)
        local ones = sojourn.tensor.ones { 400, 400 }
        worker:barrier()
        ones:matmul(ones)
      end)]]
      )
      local library = support.library("mocks/openmp_blas.c", "libopenblas.so.0")
      local ended = support.shell(("LD_LIBRARY_PATH=%s sojourn %s"):format(library, path))
      assert.equal(0, ended.status, ended.stderr)
      assert.matches("^a product\n", ended.stdout)
    end
  )

  it("give the same bits with any number of threads", function()
    local rng = sojourn.random.new(3)
    for _, case in ipairs {
      { nn.MLP { inputs = 5, outputs = 3, rng = rng }, { 1500, 5 } },
      { nn.MLP { inputs = 400, hidden = { 400 }, outputs = 3, rng = rng }, { 520, 400 } },
      { nn.LSTM { inputs = 5, hidden = 32, rng = rng }, { 12, 50, 5 } },
      { nn.GRU { inputs = 5, hidden = 32, rng = rng }, { 12, 50, 5 } },
    } do
      local input, results = rng:normal(case[2]):requires_grad_(), {}
      for index, count in ipairs { 1, 2, 5 } do
        system.threads(count)
        results[index] = outcome(case[1], input):tobytes()
      end
      assert.is_true(results[1] == results[2] and results[1] == results[3])
    end
  end)
end)
