---@meta

--- Random numbers come from streams that you make and pass on. There is no global generator.
---
---     local rng = sojourn.random.new(1)
---     local gap, noise = rng:exponential(0.9), rng:split("noise"):normal { 3, 4 }
---@class sojourn.random
local random = {}

--- A new stream. Labels name a child of it, as in `split`.
---@param seed integer
---@param ... string|integer
---@return Stream
function random.new(seed, ...) end

--- Whether a value is a stream.
---@param value any
---@return boolean
function random.is_stream(value) end

--- A generator. Each distribution returns one number, or a tensor if a shape (and then a dtype) follows its
--- parameters. Parameters that have defaults may be left out before the shape.
---@class Stream
local Stream = {}

--- An independent child. It depends on the seed and the labels alone, not on what has been drawn.
---@param ... string|integer
---@return Stream
function Stream:split(...) end

--- A copy that will draw the same numbers.
---@return Stream
function Stream:clone() end

--- Its state, from which `set_state` can go on with the same numbers.
---@return Tensor
function Stream:get_state() end

--- Puts it into a state that `get_state` gave.
---@param state Tensor
function Stream:set_state(state) end

--- A uniform draw between `low` and `high`, by default strictly between 0 and 1.
---@param low? number|integer[]
---@param high? number|DType
---@param ... any
---@return any
function Stream:uniform(low, high, ...) end

--- A draw from a normal distribution.
---@param mean? number|integer[] 0 unless given
---@param std? number|DType 1 unless given
---@param ... any
---@return any
function Stream:normal(mean, std, ...) end

--- A draw from an exponential distribution, such as the gap between two Poisson arrivals.
---@param rate? number|integer[] 1 over the mean; 1 unless given
---@param ... any
---@return any
function Stream:exponential(rate, ...) end

--- The exponential of a normal draw. For a mean m and a coefficient of variation c, take `std` as √ln(1 + c²) and
--- `mean` as ln m − std² / 2.
---@param mean? number|integer[] of the logarithm; 0 unless given
---@param std? number|DType of the logarithm; 1 unless given
---@param ... any
---@return any
function Stream:lognormal(mean, std, ...) end

--- A draw from a gamma distribution, whose mean is `shape` × `scale`.
---@param shape number
---@param scale? number|integer[] 1 unless given
---@param ... any
---@return any
function Stream:gamma(shape, scale, ...) end

--- A draw from a Weibull distribution. With a `shape` of 1 it is exponential.
---@param shape number
---@param scale? number|integer[] 1 unless given
---@param ... any
---@return any
function Stream:weibull(shape, scale, ...) end

--- A draw from `low` to `high` that is likeliest at `mode`.
---@param low number
---@param mode number
---@param high number
---@param ... any
---@return any
function Stream:triangular(low, mode, high, ...) end

--- One of some values, such as recorded service times, each as likely as the others.
---@param values any[]|Tensor
---@param ... any
---@return any
function Stream:empirical(values, ...) end

--- A draw from the standard Gumbel distribution.
---@param ... any
---@return any
function Stream:gumbel(...) end

--- A draw from a Pareto distribution, whose tail is the heavier the lower `tail_index` is.
---@param tail_index number
---@param scale? number|integer[] the least value; 1 unless given
---@param ... any
---@return any
function Stream:pareto(tail_index, scale, ...) end

--- True with that probability, and otherwise false.
---@param probability number
---@param ... any
---@return any
function Stream:bernoulli(probability, ...) end

--- A count from a Poisson distribution with that mean.
---@param mean number
---@param ... any
---@return any
function Stream:poisson(mean, ...) end

--- The number of successes in so many trials.
---@param trials integer
---@param probability number
---@param ... any
---@return any
function Stream:binomial(trials, probability, ...) end

--- The number of trials up to and including the first success.
---@param probability number
---@param ... any
---@return any
function Stream:geometric(probability, ...) end

--- A whole number from `low` to `high`, both included. One bound alone is the upper one, and the lower is then 1.
---@param low integer
---@param high? integer|integer[]
---@param ... any
---@return any
function Stream:integer(low, high, ...) end

--- A position, with a chance in proportion to its weight.
---@param weights number[]|Tensor
---@return integer
function Stream:choice(weights) end

--- The numbers from 1 to `count`, shuffled.
---@param count integer
---@return Tensor
function Stream:permutation(count) end

return random
