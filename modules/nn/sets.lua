--- Layers for sets, whose input is [..., rows, features] in any order of the rows.
local Block = require("sojourn.nn.attention").TransformerEncoderLayer
local define = require("sojourn.nn.module").define
local fail = require "sojourn.core.fail"
local from_seed = require "sojourn.random.from_seed"
local layers = require "sojourn.nn.layers"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"
local text = require "sojourn.core.text"

local resolve = require("sojourn.core.options").checker(...)

---@class sojourn.nn
local nn = {}

---@class nn.SetPool.options
---@field kind? "mean"|"sum"|"max" How the rows are combined. Default: "mean".

--- One row from all the rows of a set, whatever their order. Call it as `pool(rows, padding)`, where the padding is
--- true for each row that is left out, as a `key_padding_mask` is, or nil. An empty set gives zeros.
---@class nn.SetPool: nn.Module
---@overload fun(options?: nn.SetPool.options): nn.SetPool
local Pool = define "nn.SetPool"
nn.SetPool, Pool.draws_nothing = Pool, true

---@package
function Pool:init(given) self.options = resolve("nn.SetPool", given) end

---@package
function Pool:forward(input, padding)
  local rows, kind = tensor.as_tensor(input), self.options.kind
  if rows:dim() < 2 then fail("nn.SetPool: expected rows, got shape %s", text.show(rows.shape)) end
  if not padding then return (rows[kind](rows, -2)) end
  local is_out, expected = tensor.as_tensor(padding, "bool"), { table.unpack(rows.shape, 1, rows:dim() - 1) }
  if not tables.equal(is_out.shape, expected) then
    fail("nn.SetPool: the padding must have shape %s, got %s", text.show(expected), text.show(is_out.shape))
  end
  is_out = is_out:unsqueeze(-1)
  if kind == "max" then return rows:masked_fill(is_out, -math.huge):max(-2):masked_fill(is_out:all(-2), 0) end
  local sums = rows:masked_fill(is_out, 0):sum(-2)
  return kind == "sum" and sums or sums / (~is_out):sum(-2):maximum(1):to(sums.dtype)
end

---@package
function Pool:emit_c(program, input, padding)
  program:expect(#input.shape == 2, input)
  local output, kind = program:declare("pooled", { input.width }), self.options.kind
  local flags = ("%s, %s"):format(tostring(kind == "max"), tostring(kind == "mean"))
  program:call("pool", output.name, input.name, padding and padding.name or "NULL", input.rows, input.width, flags)
  return output
end

---@class nn.SetTransformer.options
---@field inputs Count The numbers in one row of the input.
---@field outputs Natural The outputs for each row.
---@field rng Seed Draws the starting weights.
---@field others? Natural Further outputs that belong to the whole set. Default: 0.
---@field size? Count The features that stand for a row. Default: 32.
---@field heads? Count The number of heads of the attention. Default: 4.
---@field blocks? Count The number of layers of attention. Default: 1.
---@field output_gain? number Multiplies the last layers' starting weights, which are orthogonal. Default: 1.

--- A whole network for a set. Each row is embedded, the rows attend to each other, and one MLP scores them all. The
--- further outputs come last, from the rows' mean and their number. A row of zeros is padding, which no other row sees.
--- The order of the rows does not matter to it, and there may be any number.
---@class nn.SetTransformer: nn.Module
---@field embedding nn.MLP Turns a row into its features.
---@field blocks nn.TransformerEncoderLayer[] The layers of attention.
---@field scorer? nn.MLP Gives the outputs of each row.
---@field others? nn.MLP Gives the outputs of the whole set.
---@field package pool nn.SetPool
---@overload fun(options: nn.SetTransformer.options): nn.SetTransformer
local SetTransformer = define "nn.SetTransformer"
nn.SetTransformer = SetTransformer

---@package
function SetTransformer:init(given)
  local options = resolve("nn.SetTransformer", given)
  local size, rng, blocks = options.size, from_seed(options.rng), {}
  if options.outputs + options.others == 0 then fail("nn.SetTransformer: outputs and others cannot both be 0") end
  local function network(inputs, outputs, gain)
    local sizes = { inputs = inputs, hidden = { size }, outputs = outputs, output_gain = gain, rng = rng }
    return layers.MLP(tables.merge(sizes, { activation = "relu", init = "orthogonal", gain = math.sqrt(2) }))
  end
  self.options, self.embedding = options, network(options.inputs, size, 1)
  for index = 1, options.blocks do
    blocks[index] = Block { inputs = size, heads = options.heads, norm_first = true, rng = rng }
  end
  self.blocks = blocks
  self.scorer = options.outputs > 0 and network(size, options.outputs, options.output_gain) or nil
  self.others = options.others > 0 and network(size + 1, options.others, options.output_gain) or nil
  self.pool = Pool()
end

---@package
function SetTransformer:forward(input)
  input = tensor.as_tensor(input)
  if input:dim() < 2 then fail("nn.SetTransformer: expected rows, got shape %s", text.show(input.shape)) end
  local padding, parts = ~input:any(-1), {}
  local rows = self.embedding(input) --[[@as Tensor]]
  for _, block in ipairs(self.blocks) do
    rows = block(rows, { key_padding_mask = padding }) --[[@as Tensor]]
  end
  if self.scorer then
    parts[1] = (self.scorer(rows) --[[@as Tensor]]):flatten(-2)
  end
  if self.others then
    local count = (~padding):sum(-1, true):to("float32"):log1p()
    parts[#parts + 1] = self.others(tensor.cat({ self.pool:forward(rows, padding), count }, -1))
  end
  return parts[2] and tensor.cat(parts, -1) or parts[1]
end

---@package
function SetTransformer:emit_c(program, input)
  program:expect(#input.shape == 2, input)
  local padding, options = program:declare("padding", { input.rows + 1 }), self.options
  program:call("find_padding", padding.name, input.name, input.rows, input.width)
  local rows, scored = program:emit(self.embedding, input), input.rows * options.outputs
  for _, block in ipairs(self.blocks) do
    rows = program:emit(block, rows, padding)
  end
  local output = program:declare("scores", { scored + options.others })
  if self.scorer then program:call("place", output.name, program:emit(self.scorer, rows).name, 1, scored, scored) end
  if not self.others then return output end
  local summary = program:declare("summary", { options.size + 1 })
  program:call("place", summary.name, program:emit(self.pool, rows, padding).name, 1, options.size, options.size)
  program:write("%s[%d] = log1p$f(%s[%d]);", summary.name, options.size, padding.name, input.rows)
  local others = program:emit(self.others, summary)
  program:call("place", output.name .. " + " .. scored, others.name, 1, others.count, others.count)
  return output
end

return nn
