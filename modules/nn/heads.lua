--- Last layers that know how the actions are related.
local MLP = require("sojourn.nn.layers").MLP
local define = require("sojourn.nn.module").define
local fail = require "sojourn.core.fail"
local from_seed = require "sojourn.random.from_seed"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"
local text = require "sojourn.core.text"

local resolve = require("sojourn.core.options").checker(...)

---@class sojourn.nn
local nn = {}

---@class nn.Ordered.options
---@field groups Count[] The number of actions, or that of each group.

--- Logits for actions that have an order, such as amounts. Its input has a logit for each action, and then a slope and
--- a curvature for each group, so what is learned of one amount carries over to its neighbours.
---@class nn.Ordered: nn.Module
---@field inputs integer The width that its input must have.
---@field package basis Tensor [inputs, actions]
---@overload fun(options: nn.Ordered.options): nn.Ordered
local Ordered = define "nn.Ordered"
nn.Ordered, Ordered.draws_nothing = Ordered, true

---@package
function Ordered:init(given)
  self.options = resolve("nn.Ordered", given)
  local groups, first = self.options.groups, 1
  local actions = math.floor(tensor.new(groups, "int64"):sum():item())
  local shapes = tensor.zeros { 2 * #groups, actions }
  for group, size in ipairs(groups) do
    local positions = (tensor.range(1, size):to("float32") - (size + 1) / 2) * 0.5
    shapes[2 * group - 1]:narrow(1, first, size):copy_(positions)
    shapes[2 * group]:narrow(1, first, size):copy_(positions:square() * (2 / size))
    first = first + size
  end
  rawset(self, "inputs", actions + 2 * #groups)
  rawset(self, "basis", tensor.cat { tensor.eye(actions), shapes })
end

---@package
function Ordered:forward(input) return tensor.as_tensor(input):matmul(self.basis) end

---@package
function Ordered:emit_c(program, input) return program:linear(input, self.basis:transpose()) end

---@class nn.Peaked.options
---@field groups Count[] The number of actions, or that of each group.
---@field centres number[] For each group, the action at which an input of 0 puts the peak.
---@field scales Positive[] For each group, the number of actions by which an input of 1 moves the peak.

--- Logits that fall away on both sides of one best amount, as those of a rounded Gaussian do. Its input has one number
--- for each group, the place of the peak. So it learns as quickly among a hundred amounts as among five, but cannot
--- favour two that are far apart.
---@class nn.Peaked: nn.Module
---@field inputs integer The width that its input must have.
---@field deviation Tensor The Gaussian's, as a share of each group's scale. It starts at 1, and is set, not learned.
---@field package slopes Tensor [groups, actions]
---@field package bends Tensor [actions]
---@overload fun(options: nn.Peaked.options): nn.Peaked
local Peaked = define "nn.Peaked"
nn.Peaked, Peaked.draws_nothing = Peaked, true

---@package
function Peaked:init(given)
  self.options = resolve("nn.Peaked", given)
  local groups, centres, scales, first = self.options.groups, self.options.centres, self.options.scales, 1
  if #centres ~= #groups or #scales ~= #groups then
    fail("nn.Peaked: each of the %d groups needs a centre and a scale, got %d and %d", #groups, #centres, #scales)
  end
  local slopes = tensor.zeros { #groups, math.floor(tensor.new(groups, "int64"):sum():item()) }
  for group, size in ipairs(groups) do
    slopes[group]:narrow(1, first, size):copy_((tensor.range(1, size):to("float32") - centres[group]) / scales[group])
    first = first + size
  end
  self.deviation = tensor.ones(1)
  rawset(self, "inputs", #groups)
  rawset(self, "slopes", slopes)
  rawset(self, "bends", slopes:square():sum(1) / -2)
end

--- Of -(action - peak)² / 2 deviation², the square of the peak is the same for every action. The rest is linear in it.
---@param peaked nn.Peaked
---@return Tensor weight [groups, actions]
---@return Tensor bias
local function linear_form(peaked)
  local variance = peaked.deviation:square()
  return peaked.slopes / variance, peaked.bends / variance
end

---@package
function Peaked:forward(input)
  local weight, bias = linear_form(self)
  return tensor.as_tensor(input):matmul(weight) + bias
end

---@package
function Peaked:emit_c(program, input)
  local weight, bias = linear_form(self)
  return program:linear(input, weight:transpose(), bias)
end

---@class nn.SharedScorer.options
---@field inputs Count The numbers in one row of the input.
---@field outputs Count The outputs for each row.
---@field rng Seed Draws the starting weights.
---@field others? Natural Further outputs that belong to no row, such as that of waiting. Default: 0.
---@field hidden? Count[] The width of each hidden layer. Default: { 64, 64 }.
---@field activation? string The function after each hidden layer, as in `nn.MLP`. Default: "tanh".
---@field output_gain? number Multiplies the last layer's starting weights, which are orthogonal. Default: 1.

--- One MLP scores every row of a matrix, from that row and the mean of all rows (Zaheer and others, 2017). The order
--- of the rows does not matter to it, and there may be any number.
---@class nn.SharedScorer: nn.Module
---@field scorer nn.MLP Gives the outputs of each row.
---@field others? nn.MLP Gives the outputs that belong to no row.
---@overload fun(options: nn.SharedScorer.options): nn.SharedScorer
local SharedScorer = define "nn.SharedScorer"
nn.SharedScorer = SharedScorer

---@package
function SharedScorer:init(given)
  self.options = resolve("nn.SharedScorer", given)
  local layers =
    tables.merge(self.options, { rng = from_seed(self.options.rng), init = "orthogonal", gain = math.sqrt(2) })
  layers.others = nil
  self.scorer = MLP(tables.merge(layers, { inputs = 2 * layers.inputs }))
  if self.options.others > 0 then self.others = MLP(tables.merge(layers, { outputs = self.options.others })) end
end

---@package
function SharedScorer:forward(input)
  input = tensor.as_tensor(input)
  if input:dim() < 2 then fail("nn.SharedScorer: expected rows, got shape %s", text.show(input.shape)) end
  local mean = input:mean(-2, true)
  local scores = self.scorer(tensor.cat({ input, mean:expand(input.shape) }, -1)) --[[@as Tensor]]
  if not self.others then return scores:flatten(-2) end
  local others = self.others(mean:squeeze(-2)) --[[@as Tensor]]
  return tensor.cat({ scores:flatten(-2), others }, -1)
end

---@package
function SharedScorer:emit_c(program, input)
  program:expect(#input.shape == 2, input)
  local rows, width = input.rows, input.width
  local mean, both = program:declare("mean", { width }), program:declare("with_mean", input.shape, 2 * width)
  local each = ("for (int i = 0; i < %d; i++)\n        "):format(input.count)
  program:write("%s%s[i %% %d] += %s[i] / %d;", each, mean.name, width, input.name, rows)
  program:call("place", both.name, input.name, rows, width, both.width)
  program:write("%s%s[i + (i / %d + 1) * %d] = %s[i %% %d];", each, both.name, width, width, mean.name, width)
  local scores = program:emit(self.scorer, both)
  local output = program:declare("scores", { scores.count + self.options.others })
  program:call("place", output.name, scores.name, 1, scores.count, output.count)
  if self.others then
    local others = program:emit(self.others, mean)
    program:call("place", output.name .. " + " .. scores.count, others.name, 1, others.count, output.count)
  end
  return output
end

return nn
