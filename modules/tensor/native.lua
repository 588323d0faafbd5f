---@meta

---@alias DType "float32"|"float64"|"int64"|"bool"
---@alias Dimensions integer|integer[] one dimension, or several
---@alias Operand Tensor|number|boolean|any[] a tensor, or what `tensor.new` takes

--- An array of up to 8 dimensions and 2^31 elements. Indices and dimensions count from 1, and a negative dimension
--- from the end. `t[i]` is a view of row i, or a number if `t` is a vector with no gradient to track; `t[i] = x`
--- writes it. With a tensor as `i`, see `index`. `+ - * / ^ % //` work on elements and broadcast, as do `& | ~` on
--- bools. Methods that end in `_` write in place.
---@class Tensor
---@field shape integer[] The size of each dimension.
---@field dtype DType The type of its elements.
---@field requires_grad boolean Whether `backward` gives it a gradient.
---@field is_leaf boolean Whether it is no result of a tracked operation.
---@field grad Tensor? What `backward` has added up.
---@field [integer] any A row, or an element of a vector.
---@operator add(any): Tensor
---@operator sub(any): Tensor
---@operator mul(any): Tensor
---@operator div(any): Tensor
---@operator pow(any): Tensor
---@operator mod(any): Tensor
---@operator idiv(any): Tensor
---@operator band(any): Tensor
---@operator bor(any): Tensor
---@operator unm: Tensor
---@operator bnot: Tensor
---@operator len: integer
local Tensor = {}

--- The size of one dimension, or the whole shape.
---@param dimension? integer
---@return any
function Tensor:size(dimension) end

--- The number of dimensions.
---@return integer
function Tensor:dim() end

--- The number of elements.
---@return integer
function Tensor:numel() end

--- Whether its elements lie one after another in memory, in row-major order.
---@return boolean
function Tensor:is_contiguous() end

--- The only element.
---@return any
function Tensor:item() end

--- Nested lists of the elements.
---@return any
function Tensor:totable() end

--- The elements in row-major order, as in memory.
---@return string
function Tensor:tobytes() end

--- One element, by an index for each dimension.
---@param ... integer
---@return any
function Tensor:get(...) end

--- Writes one element: the indices, then the value.
---@param ... number|boolean
---@return Tensor
function Tensor:set(...) end

--- Overwrites its elements with those of `source`, which broadcasts.
---@param source Operand
---@return Tensor
function Tensor:copy_(source) end

--- Sets every element to one value.
---@param value number|boolean
---@return Tensor
function Tensor:fill_(value) end

--- Sets every element to 0.
---@return Tensor
function Tensor:zero_() end

--- Adds `other` in place, multiplied by `alpha` if that is given.
---@param other Operand
---@param alpha? number
---@return Tensor
function Tensor:add_(other, alpha) end

--- Subtracts `other` in place, multiplied by `alpha` if that is given.
---@param other Operand
---@param alpha? number
---@return Tensor
function Tensor:sub_(other, alpha) end

--- Multiplies it by `other` in place, element by element.
---@param other Operand
---@return Tensor
function Tensor:mul_(other) end

--- Divides it by `other` in place, element by element.
---@param other Operand
---@return Tensor
function Tensor:div_(other) end

--- Moves the share `weight` of the way to `target`.
---@param target Operand
---@param weight number
---@return Tensor
function Tensor:lerp_(target, weight) end

--- Has gradients recorded for this tensor from now on, or no longer, and returns it.
---@param flag? boolean true unless given
---@return Tensor
function Tensor:requires_grad_(flag) end

--- Adds this tensor's gradient to the `grad` of each leaf that it came from, and frees the tape.
---@param gradient? Operand needed unless this is one number
---@param retain_graph? boolean
function Tensor:backward(gradient, retain_graph) end

--- A view of the same elements through which no gradient passes.
---@return Tensor
function Tensor:detach() end

--- A copy with memory of its own. Gradients pass through it.
---@return Tensor
function Tensor:clone() end

--- Its elements as another dtype.
---@param dtype DType
---@return Tensor
function Tensor:to(dtype) end

--- The sum, element by element, as `+` gives it.
---@param other Operand
---@return Tensor
function Tensor:add(other) end

--- The difference, element by element, as `-` gives it.
---@param other Operand
---@return Tensor
function Tensor:sub(other) end

--- The product, element by element, as `*` gives it. For the product of matrices, see `matmul`.
---@param other Operand
---@return Tensor
function Tensor:mul(other) end

--- The quotient, element by element, as `/` gives it.
---@param other Operand
---@return Tensor
function Tensor:div(other) end

--- Each element to the power of `other`, as `^` gives it.
---@param other Operand
---@return Tensor
function Tensor:pow(other) end

--- The remainder of each element, as `%` gives it. It has the sign of `other`.
---@param other Operand
---@return Tensor
function Tensor:remainder(other) end

--- Each quotient rounded down, as `//` gives it.
---@param other Operand
---@return Tensor
function Tensor:floor_divide(other) end

--- The smaller of each element and `other`.
---@param other Operand
---@return Tensor
function Tensor:minimum(other) end

--- The larger of each element and `other`.
---@param other Operand
---@return Tensor
function Tensor:maximum(other) end

--- Whether each element equals `other`.
---@param other Operand
---@return Tensor
function Tensor:eq(other) end

--- Whether each element differs from `other`.
---@param other Operand
---@return Tensor
function Tensor:ne(other) end

--- Whether each element is less than `other`.
---@param other Operand
---@return Tensor
function Tensor:lt(other) end

--- Whether each element is at most `other`.
---@param other Operand
---@return Tensor
function Tensor:le(other) end

--- Whether each element is greater than `other`.
---@param other Operand
---@return Tensor
function Tensor:gt(other) end

--- Whether each element is at least `other`.
---@param other Operand
---@return Tensor
function Tensor:ge(other) end

--- Whether both are true, element by element, as `&` gives it.
---@param other Operand
---@return Tensor
function Tensor:logical_and(other) end

--- Whether either is true, element by element, as `|` gives it.
---@param other Operand
---@return Tensor
function Tensor:logical_or(other) end

--- Whether each element is false, as `~` gives it.
---@return Tensor
function Tensor:logical_not() end

--- Each element with its sign changed.
---@return Tensor
function Tensor:neg() end

--- The absolute value of each element.
---@return Tensor
function Tensor:abs() end

--- The sign of each element: -1, 0 or 1.
---@return Tensor
function Tensor:sign() end

--- The square of each element.
---@return Tensor
function Tensor:square() end

--- The square root of each element.
---@return Tensor
function Tensor:sqrt() end

--- The exponential of each element.
---@return Tensor
function Tensor:exp() end

--- exp(x) - 1 for each element x, which stays accurate near 0.
---@return Tensor
function Tensor:expm1() end

--- The natural logarithm of each element.
---@return Tensor
function Tensor:log() end

--- ln(1 + x) for each element x, which stays accurate near 0.
---@return Tensor
function Tensor:log1p() end

--- The sine of each element, which is in radians.
---@return Tensor
function Tensor:sin() end

--- The cosine of each element, which is in radians.
---@return Tensor
function Tensor:cos() end

--- The hyperbolic tangent of each element.
---@return Tensor
function Tensor:tanh() end

--- The inverse hyperbolic tangent of each element.
---@return Tensor
function Tensor:atanh() end

--- The chance that a standard normal number is below each element.
---@return Tensor
function Tensor:ndtr() end

--- 1 / (1 + exp(-x)) for each element x.
---@return Tensor
function Tensor:sigmoid() end

--- Each element, or 0 where it is negative.
---@return Tensor
function Tensor:relu() end

--- ln(1 + exp(x)) for each element x, which is a smooth `relu`.
---@return Tensor
function Tensor:softplus() end

--- Each element rounded down.
---@return Tensor
function Tensor:floor() end

--- Each element rounded up.
---@return Tensor
function Tensor:ceil() end

--- Each element rounded to the nearest whole number.
---@return Tensor
function Tensor:round() end

--- Each element, kept from `low` to `high`. Either bound may be nil.
---@param low? number
---@param high? number
---@return Tensor
function Tensor:clamp(low, high) end

--- The product of matrices and vectors. The dimensions before the last two broadcast, on both sides.
---@param other Operand
---@return Tensor
function Tensor:matmul(other) end

--- The same elements in another shape, as a view if that is possible. One size may be -1, and is then worked out.
---@param ... integer|integer[]
---@return Tensor
function Tensor:reshape(...) end

--- A view that repeats dimensions of size 1.
---@param ... integer|integer[]
---@return Tensor
function Tensor:expand(...) end

--- A view with two dimensions swapped. A matrix needs no arguments.
---@param first? integer
---@param second? integer
---@return Tensor
function Tensor:transpose(first, second) end

--- A view of `length` slices, from `start` on.
---@param dimension integer
---@param start integer
---@param length integer
---@return Tensor
function Tensor:narrow(dimension, start, length) end

--- A view of one slice, without that dimension.
---@param dimension integer
---@param index integer
---@return Tensor
function Tensor:select(dimension, index) end

--- A view with a new dimension of size 1 at that place.
---@param dimension integer
---@return Tensor
function Tensor:unsqueeze(dimension) end

--- A view without one dimension of size 1, or by default without any.
---@param dimension? integer
---@return Tensor
function Tensor:squeeze(dimension) end

--- The sum over one dimension, over several, or by default over everything. With `keepdim`, those dimensions stay with
--- a size of 1.
---@param dimension? Dimensions
---@param keepdim? boolean
---@return Tensor
function Tensor:sum(dimension, keepdim) end

--- The mean over one dimension, over several, or by default over everything.
---@param dimension? Dimensions
---@param keepdim? boolean
---@return Tensor
function Tensor:mean(dimension, keepdim) end

--- The largest element, or the largest along one dimension.
---@param dimension? integer
---@param keepdim? boolean
---@return Tensor values
---@return Tensor indices if a dimension is given
function Tensor:max(dimension, keepdim) end

--- The smallest element, or the smallest along one dimension.
---@param dimension? integer
---@param keepdim? boolean
---@return Tensor values
---@return Tensor indices if a dimension is given
function Tensor:min(dimension, keepdim) end

--- The position of the largest element, or of the largest along one dimension. Ties go to the lowest index.
---@param dimension? integer
---@param keepdim? boolean
---@return Tensor
function Tensor:argmax(dimension, keepdim) end

--- The position of the smallest element, or of the smallest along one dimension. Ties go to the lowest index.
---@param dimension? integer
---@param keepdim? boolean
---@return Tensor
function Tensor:argmin(dimension, keepdim) end

--- Chances along a dimension. Where the mask, which broadcasts, is false they are 0, and so they all are where nothing
--- is left.
---@param dimension integer
---@param mask? Operand
---@return Tensor
function Tensor:softmax(dimension, mask) end

--- The logarithms of what `softmax` gives. They are minus infinity where the mask is false.
---@param dimension integer
---@param mask? Operand
---@return Tensor
function Tensor:log_softmax(dimension, mask) end

--- The running sums along a dimension.
---@param dimension integer
---@return Tensor
function Tensor:cumsum(dimension) end

--- The positions that would sort the last dimension. Equal elements keep their order.
---@param descending? boolean
---@return Tensor
function Tensor:argsort(descending) end

--- Picks elements along a dimension. For dimension 2, `result[i][j]` is `self[i][index[i][j]]`.
---@param dimension integer
---@param index Operand
---@return Tensor
function Tensor:gather(dimension, index) end

--- A copy in which `result[i][index[i][j]] = source[i][j]`, for dimension 2.
---@param dimension integer
---@param index Operand
---@param source Operand
---@return Tensor
function Tensor:scatter(dimension, index, source) end

--- A copy as `scatter` makes it, but with the elements of `source` added and not written.
---@param dimension integer
---@param index Operand
---@param source Operand
---@return Tensor
function Tensor:scatter_add(dimension, index, source) end

--- The slices that `index` names. Its shape takes the place of the dimension.
---@param dimension integer
---@param index Operand
---@return Tensor
function Tensor:index_select(dimension, index) end

--- A copy with each slice of `source` added to the slice that `index` names.
---@param dimension integer
---@param index Operand
---@param source Operand
---@return Tensor
function Tensor:index_add(dimension, index, source) end

--- The positions in a vector of the elements that are not 0 or false.
---@return Tensor
function Tensor:nonzero() end

--- Arrays, with gradients that are recorded as the code runs.
---
---     local x = sojourn.tensor.new { { 1, 2 }, { 3, 4 } }:requires_grad_()
---     x:square():mean():backward()
---     print(x.grad)
---@class sojourn.tensor
---@field methods any
---@field metatable table
local tensor = {}

--- A copy of a number, nested lists or a tensor. Numbers become float32 unless told otherwise.
---@param data Operand
---@param dtype? DType
---@return Tensor
function tensor.new(data, dtype) end

--- A new tensor that is 0 everywhere.
---@param shape integer[]|integer
---@param dtype? DType
---@return Tensor
function tensor.zeros(shape, dtype) end

--- A new tensor that is 1 everywhere.
---@param shape integer[]|integer
---@param dtype? DType
---@return Tensor
function tensor.ones(shape, dtype) end

--- A new tensor with one value everywhere.
---@param shape integer[]|integer
---@param value number|boolean
---@param dtype? DType
---@return Tensor
function tensor.full(shape, value, dtype) end

--- From `first` to `last`, both included, as Lua's `for` counts. Whole numbers become int64.
---@param first number
---@param last number
---@param step? number
---@param dtype? DType
---@return Tensor
function tensor.range(first, last, step, dtype) end

--- A new tensor from its elements as they lie in memory, which is what `tobytes` gives.
---@param bytes string
---@param shape integer[]|integer
---@param dtype? DType
---@return Tensor
function tensor.frombytes(bytes, shape, dtype) end

--- Takes each element from `chosen` where the condition is true, and from `otherwise` where it is not.
---@param condition Operand
---@param chosen Operand
---@param otherwise Operand
---@return Tensor
function tensor.where(condition, chosen, otherwise) end

--- Joins tensors along a dimension, by default the first.
---@param tensors Tensor[]
---@param dimension? integer
---@return Tensor
function tensor.cat(tensors, dimension) end

--- Joins tensors along a new dimension, by default the first.
---@param tensors Tensor[]
---@param dimension? integer
---@return Tensor
function tensor.stack(tensors, dimension) end

--- Whether a value is a tensor.
---@param value any
---@return boolean
function tensor.is_tensor(value) end

--- Whether operations are being recorded for their gradients.
---@return boolean
function tensor.is_grad_enabled() end

--- Turns the recording of gradients on or off, and returns whether it was on.
---@param flag boolean
---@return boolean before
function tensor.set_grad_enabled(flag) end

--- Chooses a set of float32 kernels if asked. The fastest that the CPU has is the default.
---@param name? string
---@return string chosen
---@return string[] available
function tensor.kernels(name) end

--- The threads of OpenBLAS, which Sojourn keeps at 1.
---@return integer
function tensor.blas_threads() end

--- The memory that tensors and other C objects hold.
---@return integer
function tensor.allocated_bytes() end

return tensor
