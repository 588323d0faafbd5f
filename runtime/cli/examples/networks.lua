--- Examples of networks and optimizers.
return {
  {
    owner = "nn",
    [[
print(sojourn.nn.LayerNorm { size = 3 } { { 1, 2, 3 } })
print(sojourn.nn.GRU { inputs = 3, hidden = 8, rng = 1 })
print(sojourn.nn.cross_entropy(sojourn.tensor.new { { 2, 0 }, { 0, 2 } }, { 1, 2 }))
print(sojourn.nn.Gaussian(sojourn.tensor.zeros { 1, 2 }, sojourn.tensor.zeros(2)):sample(sojourn.random.new(1)))
print(sojourn.nn.Activation { name = "relu" } { -1, 2 })
print(sojourn.nn.Sum { sojourn.nn.Activation { name = "relu" }, sojourn.nn.Activation { name = "tanh" } } { -1, 2 })
print(sojourn.nn.build { module = "nn.Linear", options = { inputs = 2, outputs = 1 } })
print(sojourn.nn.map_state({ sojourn.tensor.ones(2) }, function(values) return values:detach() end))]],
  },
  {
    owner = "nn.Module",
    setup = "local layer = sojourn.nn.Linear { inputs = 2, outputs = 1, rng = 1 }",
    [[
print(layer:state_dict().weight)
layer:set_flat_parameters(sojourn.tensor.zeros(3))
print(layer:describe())
print(layer:get_flat_gradients())]],
  },
  { owner = "nn.Categorical", "print(sojourn.nn.Categorical(sojourn.tensor.new { { 0, 2, 1 } }):mode())" },
  { owner = "nn.Gaussian", "print(sojourn.nn.Gaussian(sojourn.tensor.ones { 1, 2 }, sojourn.tensor.zeros(2)):mode())" },
  {
    owner = "optim",
    [[
local optimizer = sojourn.optim.AdamW { parameters = sojourn.nn.LayerNorm { size = 3 }, weight_decay = 0.01 }
print(sojourn.optim.times_due(10, 8, 32))]],
  },
  {
    owner = "nn.Module",
    setup = [[
local layer = sojourn.nn.Linear { inputs = 2, outputs = 1, rng = 1 }]],
    [[
print(layer:parameters()[1])
layer:load_state_dict { weight = sojourn.tensor.ones { 1, 2 }, bias = sojourn.tensor.zeros(1) }
local target = layer:clone()
layer:clone():copy_from(layer, 0.01)
print(#layer:requires_grad_(false):parameters())
print(layer:train().training)
print(layer:eval().training)
layer:zero_grad()
print(layer:parameter_count())
print(layer:get_flat_parameters())
layer:set_flat_gradients { 0.1, 0.2, 0.3 }
print(layer:is_recurrent())]],
  },
  {
    owner = "nn nn.Dropout nn.Convolution",
    setup = [[
local nn, ones = sojourn.nn, sojourn.tensor.ones]],
    [[
print(nn.Embedding { count = 5, size = 3, rng = 1 } { 1, 4 })
print(nn.Dropout { rng = 1 }(ones(8)))
print(nn.Dropout({ rng = 1 }):eval():is_active())
print(nn.Conv1d { inputs = 1, outputs = 2, kernel = 3, rng = 1 }(ones { 1, 5 }))
print(nn.Conv2d { inputs = 1, outputs = 2, kernel = 3, rng = 1 }(ones { 1, 4, 4 }))
print(table.unpack(nn.Conv2d({ inputs = 1, outputs = 2, kernel = 3, rng = 1 }):output_shape { 1, 9, 9 }))
print(nn.MultiheadAttention { inputs = 4, heads = 2, rng = 1 }(ones { 3, 4 }))
print(nn.TransformerEncoderLayer { inputs = 4, heads = 2, rng = 1 }(ones { 3, 4 }))
print(nn.SetPool { kind = "sum" }(ones { 3, 4 }))
print(nn.SetTransformer { inputs = 4, outputs = 1, rng = 1 }(ones { 1, 3, 4 }))
local output, state = nn.LSTM { inputs = 3, hidden = 8, rng = 1 }(ones { 1, 3 })
print((nn.Window { inputs = 2, steps = 3 }(ones { 1, 2 })))
print(nn.Sequential { nn.Linear { inputs = 2, outputs = 3, rng = 1 }, nn.Activation { name = "relu" } })
print(nn.Concat { nn.Activation { name = "relu" }, nn.Activation { name = "tanh" } } { -1, 2 })
print(nn.Select { columns = { 3, 1 } } { 10, 20, 30 })
print(nn.Flatten()(ones { 2, 3 }))
print(nn.Reshape { inputs = { 6 }, outputs = { 2, 3 } }(ones(6)))
print(nn.Dueling()(sojourn.tensor.new { { 5, 1, -1 } }))
print(nn.Ordered { groups = { 3 } }(ones { 1, 5 }))
print(nn.Peaked { groups = { 5 }, centres = { 3 }, scales = { 1 } }(ones { 1, 1 }))
print(nn.SharedScorer { inputs = 4, outputs = 1, rng = 1 }(ones { 1, 3, 4 }))
print(nn.weighted_mean({ 1, 2, 9 }, { true, true, false }))
print(nn.mse_loss({ 1, 2 }, { 1, 4 }))
print(nn.huber_loss({ 1, 2 }, { 1, 4 }))]],
  },
  {
    owner = "nn.Categorical",
    setup = [[
local choice = sojourn.nn.Categorical(sojourn.tensor.new { { 0, 2, 1 } })]],
    [[
print(choice:log_prob { 2 })
print(choice:entropy())
print(choice:kl(sojourn.nn.Categorical(sojourn.tensor.zeros { 1, 3 })))]],
  },
  {
    owner = "nn.Gaussian",
    setup = [[
local zeros = sojourn.tensor.zeros { 1, 2 }
local spread = sojourn.nn.Gaussian(zeros, zeros)]],
    [[
print(spread:rsample(sojourn.random.new(1)))
print(spread:log_prob { { 0.5, 0 } })
print(spread:entropy())
print(spread:kl(sojourn.nn.Gaussian(zeros + 1, zeros)))]],
  },
  {
    owner = "nn nn.SquashedGaussian",
    setup = [[
local zeros = sojourn.tensor.zeros { 1, 2 }]],
    [[
print(sojourn.nn.SquashedGaussian(zeros, zeros):sample(sojourn.random.new(1)))
print(sojourn.nn.SquashedGaussian(zeros, zeros):rsample(sojourn.random.new(1)))
print(sojourn.nn.SquashedGaussian(zeros + 1, zeros):mode())
print(sojourn.nn.SquashedGaussian(zeros, zeros):log_prob { { 0.5, 0 } })
print(sojourn.nn.SquashedGaussian(zeros, zeros):entropy())
print(sojourn.nn.SquashedGaussian(zeros, zeros):kl(sojourn.nn.SquashedGaussian(zeros + 1, zeros)))]],
  },
  {
    owner = "nn.Program",
    setup = [[
local layer = sojourn.nn.Linear { inputs = 2, outputs = 3, rng = 1 }
local program = sojourn.nn.Program(layer)
local input = program:declare("input", { 2 })]],
    [[
print(sojourn.nn.Program.array(input.name, { 2, 1 }).rows)
program:expect(input.width == 2, input)
print(program:literal(0.1))
print(program:constant(layer.weight, "weight"))
program:use "static real twice(real x) { return 2 * x; }"
program:write("%s[0] += 1;", input.name)
program:call("linear", program:declare("y", { 3 }).name, input.name, program:constant(layer.weight), "NULL", 1, 2, 3)
print(program:remember("last_input", 2).name)
print(program:linear(input, layer.weight, layer.bias).name)
print(program:activate(input, "tanh").name)]],
  },
  {
    owner = "optim optim.Optimizer",
    setup = [[
local weight = sojourn.tensor.ones(2):requires_grad_()
weight:square():sum():backward()]],
    [[
print(sojourn.optim.clip_grad_norm({ weight }, 1), weight.grad)
sojourn.optim.SGD({ parameters = { weight }, lr = 0.1 }):step()
sojourn.optim.RMSProp({ parameters = { weight } }):step()
sojourn.optim.SGD({ parameters = { weight } }):zero_grad()]],
  },
  {
    owner = "optim",
    [[
print(sojourn.optim.constant(0.1)(50))
print(sojourn.optim.linear { from = 1, to = 0, steps = 100 }(25))
print(sojourn.optim.geometric { from = 1, factor = 0.5 }(3))
print(sojourn.optim.piecewise { points = { { 0, 1 }, { 10, 0.5 }, { 100, 0 } } }(5))
print(sojourn.optim.schedule { from = 1, to = 0, steps = 100, shape = "root" }(75))]],
  },
}
