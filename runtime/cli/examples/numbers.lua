--- Examples of tensors, random numbers and statistics.
return {
  {
    owner = "Tensor",
    setup = "local t = sojourn.tensor.new { { 1, 2 }, { 3, 4 } }",
    [[
print(t:dim())
print(t:is_contiguous())
t:set(1, 2, 9)
t:sub_({ 1, 1 }, 0.5)
print(t:div(2))
print(t:pow(2))
print(t:remainder(3))
print(t:floor_divide(3))
print(t:ne(2))
print(t:lt(3))
print(t:gt(1):logical_and(t:lt(4)))
print(t:lt(2):logical_or(t:gt(3)))
print(t:gt(2):logical_not())
print(t:neg())
print((t - 2):sign())
print(t:expm1())
print(t:log1p())
print(t:sin())
print(t:cos())
print(t:tanh())
print(t:sigmoid())
print(t:softplus())
print((t / 3):floor())
print((t / 3):ceil())
print((t / 3):round())
print(t:argmin(2))
print(t:gather(2, { { 2 }, { 1 } }))
print(t:scatter(2, { { 2 }, { 1 } }, { { 0 }, { 0 } }))
print(t:scatter_add(2, { { 2 }, { 1 } }, { { 10 }, { 10 } }))
print(t:index_add(1, { 2 }, { { 10, 10 } }))
print(t:var(1))
print(t:logsumexp(2))
print(t:sort(true))
print(t:gt(0):all())
print((t / 0):isfinite())
print(t:equal { { 1, 2 }, { 3, 4 } })]],
  },
  {
    owner = "tensor",
    [[
print(sojourn.tensor.full({ 2, 3 }, 0.5))
print(sojourn.tensor.frombytes(string.pack("ff", 1, 2), { 2 }))
print(sojourn.tensor.is_tensor { 1, 2 })
sojourn.tensor.no_grad(function() print(sojourn.tensor.is_grad_enabled()) end)
sojourn.tensor.set_grad_enabled(true)
print(sojourn.tensor.kernels())
print(sojourn.tensor.blas_threads())
print(sojourn.tensor.allocated_bytes() / 2 ^ 20, "MiB")]],
  },
  {
    owner = "Stream",
    setup = "local rng = sojourn.random.new(1)",
    [[
rng:set_state(rng:get_state())
print(rng:gumbel { 3 })
print(rng:pareto(1.5, 100))
print(rng:bernoulli(0.3))
print(rng:poisson(4, { 10 }))
print(rng:geometric(0.25))
print(rng:permutation(5))]],
  },
  {
    owner = "linalg",
    setup = "local matrix = sojourn.tensor.new { { 2, 1 }, { 1, 2 } }",
    [[
local values, vectors = sojourn.linalg.eigh(matrix)
print(sojourn.linalg.solve(matrix, sojourn.tensor.new { 3, 3 }))]],
  },
  {
    owner = "stats",
    setup = "local a, b = { 12.1, 9.4, 15.8, 11.0, 10.2, 8.7 }, { 10.0, 9.9, 13.1, 11.0, 8.4, 7.2 }",
    [[
print(sojourn.stats.mean(a))
print(sojourn.stats.welch(a, b))
print(sojourn.stats.paired(a, b))
print(sojourn.stats.ratio(a, b))
print(sojourn.stats.regenerative(a, b))
print(sojourn.stats.batch_means(a, 3))
print(sojourn.stats.quantile(a, 0.9))
print(sojourn.stats.median(a))
print(sojourn.stats.iqm(a))
print(sojourn.stats.trimmed_mean(a, 0.2))
print(sojourn.stats.probability_of_improvement(a, b))
print(sojourn.stats.bootstrap(a, { statistic = sojourn.stats.iqm }))]],
  },
  { owner = "random", "print(sojourn.random.is_stream(sojourn.random.new(1)))" },
  {
    owner = "Tensor",
    setup = [[
local t = sojourn.tensor.new { { 1, 2 }, { 3, 4 } }]],
    [[
print(t:permute(2, 1))
print(t:split(1)[2])
print(t:chunk(2, 2)[1])
print(t:unbind()[1])
print(t:flatten())
print(t:unflatten(2, { 1, 2 }))
print(t:take_along_dim({ { 2 } }, 2))
print(t:repeat_interleave(2, 1))
print(t:diag())
print(t:topk(1))
print(t:flip(2))
print(t:masked_fill(t:gt(2), 0))
print(t:tril())
print(t:triu())
print(t:index(t:gt(2)))
print(t:index_put_(t:gt(2), 0))
print(t:size(2))
print(t:numel())
print(t:sum(1))
print(t:sum():item())
print(t:totable()[2][1])
print(#t:tobytes())
print(t:get(2, 1))
print(t:copy_ { 5, 6 })
print(t:fill_(7))
print(t:zero_())
print(t:add_(1))
print(t:mul_(2))
print(t:div_(2))
print(t:lerp_(10, 0.5))
print(t:requires_grad_():detach().requires_grad)
print(t:clone())
print(t:to "int64")
print(t:add { 10, 20 })
print(t:sub(1))
print(t:mul(t))
print(t:minimum(2))
print(t:maximum(2))
print(t:eq(2))
print(t:le(2))
print(t:ge(2))
print((t - 3):abs())
print(t:sqrt())
print(t:exp())
print(t:log())
print((t / 5):atanh())
print(t:ndtr())
print((t - 2):relu())
print(t:clamp(2, 3))
print(t:matmul(t))
print(t:reshape(-1, 1))
print(t:expand(3, 2, 2))
print(t:transpose())
print(t:narrow(2, 2, 1))
print(t:select(2, 1))
print(t:unsqueeze(1).shape[1])
print(t:sum(1, true):squeeze(1))
print(t:max(2))
print(t:min(2))
print(t:argmax(2))
print(t:softmax(2))
print(t:log_softmax(2))
print(t:cumsum(2))
print(t:argsort(true))
print(t:index_select(1, { 2, 2, 1 }))
print(t:flatten():gt(2):nonzero())
print(t:std())
print(t:norm(2))
print(t:amax(1))
print(t:amin(1))
print((t - 2):gelu())
print((t - 2):silu())
print((t - 2):leaky_relu(0.1))
print((t - 2):elu())
print(t:rsqrt())
print((t - 2):sqrt():isnan())
print(t:gt(3):any(2))]],
  },
  {
    owner = "tensor",
    [[
print(sojourn.tensor.zeros { 2, 3 })
print(sojourn.tensor.ones(3, "int64"))
print(sojourn.tensor.range(1, 9, 2))
print(sojourn.tensor.where({ true, false }, { 1, 2 }, 0))
print(sojourn.tensor.cat { sojourn.tensor.zeros(2), sojourn.tensor.ones(1) })
print(sojourn.tensor.stack { sojourn.tensor.zeros(2), sojourn.tensor.ones(2) })
print(sojourn.tensor.as_tensor { 1, 2 })
print(sojourn.tensor.eye(3))
print(sojourn.tensor.full_like(sojourn.tensor.eye(2), 7))
print(sojourn.tensor.zeros_like(sojourn.tensor.eye(2)))
print(sojourn.tensor.ones_like(sojourn.tensor.eye(2)))
print(sojourn.tensor.linspace(0, 1, 5))
print(sojourn.tensor.one_hot({ 1, 3 }, 3))]],
  },
  {
    owner = "Stream",
    setup = [[
local rng = sojourn.random.new(1)]],
    [[
print(rng:uniform(), rng:uniform(2, 5, { 3 }))
print(rng:clone():uniform(), rng:uniform())
print(rng:lognormal(0, 0.5))
print(rng:gamma(2, 1.5))
print(rng:weibull(0.7))
print(rng:triangular(1, 2, 6))
print(rng:empirical { 3.1, 4.5, 12 })
print(rng:binomial(10, 0.3))
print(rng:integer(6))
print(rng:choice { 1, 2, 7 })]],
  },
  {
    owner = "linalg",
    [[
print(sojourn.linalg.svd { { 3, 0 }, { 4, 5 } })]],
  },
}
