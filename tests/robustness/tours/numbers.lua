local sojourn = require "sojourn"
local tensor, stats = sojourn.tensor, sojourn.stats

local function visit_tensors(dtype)
  local function matrix() return tensor.new({ { 1, 2, 3 }, { 4, 0, 6 } }, dtype) end
  local values, index = matrix(), tensor.new({ { 2 }, { 1 } }, "int64")
  if dtype == "float64" then values:requires_grad_():square():sum():backward(nil, true) end
  for _, name in ipairs { "sum", "mean", "max", "min", "argmax", "argmin", "var", "std", "norm", "any", "all" } do
    values[name](values, 2, true)
    values[name](values)
  end
  for _, name in ipairs { "add_", "sub_", "mul_", "copy_", "fill_", "add", "pow", "minimum", "eq", "equal" } do
    values[name](matrix(), matrix())
  end
  local shown = { values + 1, values - values, 2 * values, values / 2, values ^ 2, values % 2, values // 2, -values }
  tostring(shown[1][#values] & ~values[1] | values[2])
  matrix():set(1, 2, 3):get(1, 2)
  matrix()[1] = { 1, 2, 3 }
  values:sum():item()
  values:to("float32"):detach():clone():div_(2)
  values
    :clamp(1, 2)
    :reshape(3, -1)
    :expand({ 2, 3, 2 })
    :transpose(1, 3)
    :narrow(2, 2, 2)
    :select(1, 2)
    :unsqueeze(1)
    :squeeze(1)
  values:matmul(values:transpose()):cumsum(1):logsumexp(2):flatten(1):size(1)
  values:gather(2, index)
  values:scatter(2, index, index):scatter_add(2, index, index):index_select(2, index)
  values:index_add(1, { 2 }, { { 1, 2, 3 } }):sort(true)
  values[1]:nonzero()
  values:permute(2, 1):flip(1):tril(1):triu(-1):unflatten(2, { 1, 2 }):repeat_interleave(2, 1):unbind(2)
  values:masked_fill(values:gt(1), 0):take_along_dim(index, 2):topk(1, 1, false)
  values:split({ 1, 2 }, 2)[2]:chunk(2, 2)[1]:diag():amax({ 1 }, true):amin({ 1 }, true)
  values:index(values:gt(1))
  matrix():index_put_({ 2 }, 1)
  tensor.full_like(tensor.ones_like(tensor.zeros_like(values, dtype), dtype), 2, dtype)
  if dtype ~= "int64" then
    matrix():lerp_(matrix(), 0.5):softmax(2, values:gt(0)):log_softmax(1, values:gt(0)):leaky_relu(0.1)
    values:expand(2, 2, 3):matmul(tensor.linspace(0, 1, 12, dtype):reshape(2, 3, 2)):sum { 1, 3 }
  end
  tensor.where(values:gt(1), values, 0)
  tensor.cat({ values, values }, 2)
  tensor.stack({ values, values }, 2)
  tensor.frombytes(values:tobytes(), values.shape, dtype)
  tensor.no_grad(tensor.eye, 2, dtype)
  return tensor.full({ 2 }, 1, dtype), tensor.range(1, 5, 2, dtype), tensor.one_hot({ 1, 2 }, 3, dtype)
end

local function visit_streams()
  local rng = sojourn.random.new(1, "tour"):split("child", 2)
  rng:set_state(rng:get_state())
  for name, parameters in pairs {
    uniform = { 0, 2 },
    normal = { 0, 2 },
    exponential = { 2 },
    lognormal = { 0, 2 },
    gamma = { 0.5, 2 },
    weibull = { 2, 1 },
    triangular = { 0, 1, 3 },
    empirical = { { 1, 2, 3 } },
    gumbel = {},
    pareto = { 2, 1 },
    bernoulli = { 0.5 },
    poisson = { 30 },
    binomial = { 30, 0.4 },
    geometric = { 0.5 },
    integer = { 2, 5 },
  } do
    rng[name](rng, table.unpack(parameters))
    parameters[#parameters + 1], parameters[#parameters + 2] = { 2, 3 }, "float64"
    rng[name](rng, table.unpack(parameters))
  end
  return rng:choice { 1, 2 }, rng:permutation(4)
end

local function visit_events()
  local calendar, rng, owner = sojourn.events.Calendar(), sojourn.random.new(1), { happen = function() end }
  local rates = sojourn.events.Rates { times = { 0, 1 }, rates = { 2, 0 }, period = 3, scale = 2 }
  local tally = calendar:tally(1)
  calendar:cancel(calendar:at(2, "happen", 1))
  calendar:after(rates:next_arrival(rates:at(0), rng), "happen")
  calendar:run(owner, function() return not calendar:peek() end)
  calendar:cancel(calendar:arrivals(rates, rng, "happen"))
  calendar:step(owner)
  tally:set(tally:total())
  tally:add(tally:mean())
  tally:clear()
end

local function visit_statistics(a, b)
  for _, name in ipairs { "welch", "paired", "ratio", "regenerative", "probability_of_improvement" } do
    stats[name](a, b, 0.9)
  end
  tostring(stats.student(a, 0.9))
  stats.median(a, 0.9)
  stats.quantile(a, 0.3)
  stats.trimmed_mean(a, 0.2, 0.9)
  stats.batch_means(a, 3, 0.9)
  stats.bootstrap(a, { statistic = stats.iqm, resamples = 10 })
end

return {
  modules = { "tensor", "random", "linalg", "stats", "events" },
  attacks = { 60 },
  visit = function()
    for _, dtype in ipairs { "float32", "float64", "int64" } do
      visit_tensors(dtype)
    end
    visit_streams()
    visit_events()
    visit_statistics({ 12, 9, 15, 11, 10, 8 }, tensor.new { 10, 9, 13, 11, 8, 7 })
    local matrix = tensor.new { { 2, 1 }, { 1, 2 } }
    return sojourn.linalg.eigh(matrix), sojourn.linalg.svd(matrix), sojourn.linalg.solve(matrix, tensor.ones(2))
  end,
}
