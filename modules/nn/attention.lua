--- Attention, whose input is [..., rows, features].
local define = require("sojourn.nn.module").define
local fail = require "sojourn.core.fail"
local from_seed = require "sojourn.random.from_seed"
local initial = require "sojourn.nn.initial"
local layers = require "sojourn.nn.layers"
local native = require "sojourn.nn.native"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"
local text = require "sojourn.core.text"

local resolve = require("sojourn.core.options").checker(...)

---@class sojourn.nn
local nn = {}

---@class nn.MultiheadAttention.options
---@field inputs Count The features of a row, of the input and of the output. PyTorch calls it `embed_dim`.
---@field heads Count The number of heads. Each takes its own part of the features.
---@field rng Seed Draws the starting weights.
---@field dropout? Fraction The chance that a weight is dropped in training. Default: 0.
---@field bias? boolean Whether it adds a bias. Default: true.
---@field dtype? "float32"|"float64" The type of its parameters. Default: "float32".

--- What a call of attention may be told. In a mask, true leaves a key out, and a number is added to its score.
---@public
---@class nn.attend.options
---@field key_padding_mask? Operand The keys that every query leaves out, as [..., keys].
---@field attn_mask? Operand [queries, keys], or what broadcasts to [..., heads, queries, keys].
---@field is_causal? boolean Whether a query leaves out the keys after its own place.
---@field need_weights? boolean Whether the weights, [..., queries, keys] as a mean over the heads, are returned too.

--- Attention with several heads (Vaswani and others, 2017), as PyTorch has it with `batch_first`. Call it as
--- `attention(rows, options)` or `attention(queries, keys, values, options)`, where the options are
--- `nn.attend.options` and may be left out. A query that has no key left gets zeros from the heads, where PyTorch may
--- give NaN.
---@class nn.MultiheadAttention: nn.Module
---@field in_proj_weight Tensor [3 inputs, inputs], for the queries, the keys and the values
---@field in_proj_bias? Tensor The bias of that projection.
---@field out_proj nn.Linear The layer that joins the heads.
---@field package dropout nn.Dropout
---@overload fun(options: nn.MultiheadAttention.options): nn.MultiheadAttention
local Attention = define "nn.MultiheadAttention"
nn.MultiheadAttention = Attention

---@package
function Attention:init(given)
  local options = resolve("nn.MultiheadAttention", given)
  local size, rng = options.inputs, from_seed(options.rng)
  if size % options.heads ~= 0 then
    fail("nn.MultiheadAttention: inputs must be a multiple of heads, got %d and %d", size, options.heads)
  end
  self.options = options
  self.in_proj_weight = initial.parameter(initial.weights.xavier(rng, 3 * size, size), options.dtype)
  self.in_proj_bias = options.bias and initial.parameter(tensor.zeros(3 * size), options.dtype) or nil
  self.out_proj = layers.Linear { inputs = size, outputs = size, bias = options.bias, rng = rng, dtype = options.dtype }
  if options.bias then self.out_proj.bias:detach():zero_() end
  self.dropout = layers.Dropout { probability = options.dropout, rng = rng }
end

--- What the masks add to the scores, [batch or 1, heads or 1, queries or 1, keys], if there are any.
---@param options nn.attend.options
---@param shape integer[] of the scores, with the input's leading dimensions
---@param dtype DType
---@return Tensor?
local function bias_of(options, shape, dtype)
  local bias, leading, queries, keys = nil, { table.unpack(shape, 1, #shape - 3) }, shape[#shape - 1], shape[#shape]
  local function add(mask)
    local term = mask.dtype == "bool" and tensor.where(mask, tensor.new(-math.huge, dtype), 0) or mask:to(dtype)
    bias = bias and bias + term or term
  end
  local function as_mask(given) -- a list of booleans is a bool mask
    local first = given
    while type(first) == "table" do
      first = first[1]
    end
    return tensor.as_tensor(given, type(first) == "boolean" and "bool" or dtype)
  end
  if options.key_padding_mask then
    local padding, expected = as_mask(options.key_padding_mask), tables.join(leading, { keys })
    if not tables.equal(padding.shape, expected) then
      fail("key_padding_mask must have shape %s, got %s", text.show(expected), text.show(padding.shape))
    end
    add(padding:reshape(-1, 1, 1, keys))
  end
  if options.attn_mask then
    local mask = as_mask(options.attn_mask)
    add(mask:dim() <= 2 and mask or mask:expand(shape):reshape(-1, shape[#shape - 2], queries, keys))
  end
  if options.is_causal then add(tensor.ones({ queries, keys }, "bool"):triu(1)) end
  return bias
end

--- The same as the fused operation, in steps that can be seen and dropped out.
---@param attention nn.MultiheadAttention
---@param parts Tensor[] the queries, the keys and the values, each [batch, rows, features]
---@param bias? Tensor
---@return Tensor mixed
---@return Tensor weights [batch, heads, queries, keys]
local function attend_in_steps(attention, parts, bias)
  local heads = attention.options.heads
  local size = attention.options.inputs // heads
  local function by_head(rows) return rows:reshape(#rows, rows:size(2), heads, size):transpose(2, 3) end
  local scores = by_head(parts[1]):matmul(by_head(parts[2]):transpose(3, 4)) / math.sqrt(size)
  local weights = attention.dropout((bias and scores + bias or scores):softmax(-1)) --[[@as Tensor]]
  return weights:matmul(by_head(parts[3])):transpose(2, 3):flatten(3), weights
end

---@package
function Attention:forward(queries, keys, values, given)
  local size, dtype, heads = self.options.inputs, self.options.dtype, self.options.heads
  if not tensor.is_tensor(keys) then
    keys, values, given = nil, nil, keys
  end
  local options = resolve("nn.attend", tensor.is_tensor(given) and { key_padding_mask = given } or given)
  queries = tensor.as_tensor(queries, dtype)
  local function batched(rows)
    local is_alike = tables.equal(
      { table.unpack(rows.shape, 1, rows:dim() - 2) },
      { table.unpack(queries.shape, 1, queries:dim() - 2) }
    )
    if rows:dim() < 2 or rows:size(-1) ~= size or rows:size(-2) == 0 or not is_alike then
      fail(
        "nn.MultiheadAttention: expected shapes [..., rows, %d] that start alike, got %s",
        size,
        text.show(rows.shape)
      )
    end
    return rows:reshape(-1, rows:size(-2), size)
  end

  local parts
  if not keys or keys == queries and (values or keys) == queries then
    parts = { native.dense(batched(queries), { { weight = self.in_proj_weight, bias = self.in_proj_bias } }) }
  else
    local weights, biases = self.in_proj_weight:split(size), self.in_proj_bias and self.in_proj_bias:split(size) or {}
    parts = tables.map(
      { queries, keys, tensor.as_tensor(values or keys, dtype) },
      function(rows, part) return native.dense(batched(rows), { { weight = weights[part], bias = biases[part] } }) end
    )
  end
  local leading, sizes =
    { table.unpack(queries.shape, 1, queries:dim() - 2) }, { queries:size(-2), (keys or queries):size(-2) }
  local bias = bias_of(options, tables.join(leading, { heads }, sizes), dtype)

  local mixed, weights
  if options.need_weights or self.dropout:is_active() or bias and bias.requires_grad then
    mixed, weights = attend_in_steps(self, parts[2] and parts or parts[1]:split(size, 3), bias)
  else
    mixed = native.attention(parts[1], parts[2], parts[3], heads, bias)
  end
  local output = self.out_proj(mixed:reshape(queries.shape))
  return output, options.need_weights and weights:mean(2):reshape(tables.join(leading, sizes)) or nil
end

--- Self-attention. `padding` has a number for each row, which is not 0 if the row is left out.
---@package
function Attention:emit_c(program, input, padding)
  program:expect(#input.shape == 2, input)
  local projected = program:linear(input, self.in_proj_weight, self.in_proj_bias)
  local mixed, weights = program:declare("attended", input.shape), program:declare("weights", { input.rows })
  local left_out = padding and padding.name or "NULL"
  program:call(
    "attend",
    mixed.name,
    projected.name,
    left_out,
    weights.name,
    input.rows,
    input.width,
    self.options.heads
  )
  return program:emit(self.out_proj, mixed)
end

---@class nn.TransformerEncoderLayer.options: nn.MultiheadAttention.options
---@field hidden? Count The width of the layer between `linear1` and `linear2`. It is twice `inputs` unless given.
---@field activation? "relu"|"gelu"|"silu" The function between those two layers. Default: "relu".
---@field norm_first? boolean Whether each half normalises its input, and not its output. Default: false.

--- Self-attention and then a small MLP on each row, each added to its input and normalised. It is PyTorch's, but has no
--- dropout unless asked. Call it as `block(rows, options)`, with `nn.attend.options` or none.
---@class nn.TransformerEncoderLayer: nn.Module
---@field self_attn nn.MultiheadAttention The attention.
---@field linear1 nn.Linear The first layer of the MLP.
---@field linear2 nn.Linear Its second layer.
---@field norm1 nn.LayerNorm Normalises the half with the attention.
---@field norm2 nn.LayerNorm Normalises the half with the MLP.
---@field package activation nn.Activation
---@field package dropout nn.Dropout
---@overload fun(options: nn.TransformerEncoderLayer.options): nn.TransformerEncoderLayer
local Block = define "nn.TransformerEncoderLayer"
nn.TransformerEncoderLayer = Block

---@package
function Block:init(given)
  local options = resolve("nn.TransformerEncoderLayer", given)
  local size, hidden, rng = options.inputs, options.hidden or (2 * options.inputs), from_seed(options.rng)
  local common = { rng = rng, dtype = options.dtype, bias = options.bias }
  self.options = options
  self.self_attn = Attention(tables.merge(common, { inputs = size, heads = options.heads, dropout = options.dropout }))
  self.linear1 = layers.Linear(tables.merge(common, { inputs = size, outputs = hidden }))
  self.linear2 = layers.Linear(tables.merge(common, { inputs = hidden, outputs = size }))
  self.norm1 = layers.LayerNorm { size = size, dtype = options.dtype }
  self.norm2 = layers.LayerNorm { size = size, dtype = options.dtype }
  self.activation = layers.Activation { name = options.activation }
  self.dropout = layers.Dropout { probability = options.dropout, rng = rng }
end

--- The block's shape, for tensors and for arrays in C alike.
---@param block nn.TransformerEncoderLayer
---@param rows any
---@param steps { apply: function, add: function, attend: function, transform: function }
---@return any
local function pass_through(block, rows, steps)
  for _, half in ipairs { { steps.attend, block.norm1 }, { steps.transform, block.norm2 } } do
    if block.options.norm_first then
      rows = steps.add(rows, half[1](steps.apply(half[2], rows)))
    else
      rows = steps.apply(half[2], steps.add(rows, half[1](rows)))
    end
  end
  return rows
end

---@package
function Block:forward(input, given)
  local is_fused = self.options.activation == "relu" and not self.dropout:is_active()
  local function transform(rows)
    if is_fused then return native.dense(rows, { self.linear1, self.linear2 }, "relu") end
    return (self.linear2((self.dropout((self.activation((self.linear1(rows))))))))
  end
  return pass_through(self, tensor.as_tensor(input, self.options.dtype), {
    apply = function(module, rows) return (module(rows)) end,
    add = function(rows, change) return rows + self.dropout(change) end,
    attend = function(rows)
      return (self.self_attn(rows, tensor.is_tensor(given) and { key_padding_mask = given } or given))
    end,
    transform = transform,
  })
end

---@package
function Block:emit_c(program, input, padding)
  local function apply(module, rows) return program:emit(module, rows) end
  return pass_through(self, input, {
    apply = apply,
    add = function(rows, change)
      program:call("add", change.name, rows.name, change.count, 1)
      return change
    end,
    attend = function(rows) return program:emit(self.self_attn, rows, padding) end,
    transform = function(rows) return apply(self.linear2, apply(self.activation, apply(self.linear1, rows))) end,
  })
end

return nn
