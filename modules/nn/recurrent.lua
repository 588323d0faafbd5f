--- Layers with memory.
local define = require("sojourn.nn.module").define
local fail = require "sojourn.core.fail"
local from_seed = require "sojourn.random.from_seed"
local initial = require "sojourn.nn.initial"
local native = require "sojourn.nn.native"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"
local text = require "sojourn.core.text"
local types = require "sojourn.core.types"

local resolve = require("sojourn.core.options").checker(...)

---@class sojourn.nn
local nn = {}

---@class nn.Recurrent.options
---@field inputs Count The numbers in one row of the input.
---@field hidden Count The size of the state and of the output.
---@field rng Seed Draws the starting weights.
---@field init? "uniform"|"normal"|"xavier"|"orthogonal" As for `nn.Linear`, but `uniform` is within ±1/√hidden.
--- Default: "uniform".
---@field hidden_init? "uniform"|"normal"|"xavier"|"orthogonal" Takes the place of `init` for `weight_hh_l0`.
---@field forget_bias? number Is added to an LSTM's forget gate at the start; 1 opens it. Default: 0.
---@field dtype? "float32"|"float64" The type of its parameters. Default: "float32".

--- One layer, with PyTorch's names and order of gates. The input is [steps, rows, inputs], or [rows, inputs] for one
--- step. The state has `hidden`, and for an LSTM `cell`, each [rows, hidden]; nil stands for zeros. Where
--- `episode_start` [steps, rows] is true, that row's state is zeroed before the step.
---@class nn.Recurrent: nn.Module
---@field package gates integer
---@field weight_ih_l0 Tensor The weights from the input to the gates.
---@field weight_hh_l0 Tensor The weights from the hidden state to the gates.
---@field bias_ih_l0 Tensor The bias that goes with the first of those.
---@field bias_hh_l0 Tensor The bias that goes with the second.
local Recurrent = define "nn.Recurrent"

---@package
function Recurrent:init(given)
  local options = resolve("nn.Recurrent", given, getmetatable(self).__name)
  local rng, rows = from_seed(options.rng), self.gates * options.hidden
  local hidden, dtype = options.hidden, options.dtype
  local function weight(init, inputs)
    return init == "uniform" and initial.uniform(rng, { rows, inputs }, hidden)
      or initial.weights[init](rng, rows, inputs)
  end
  local function bias()
    return options.init == "uniform" and initial.uniform(rng, { rows }, hidden) or tensor.zeros(rows)
  end
  self.options = options
  self.weight_ih_l0 = initial.parameter(weight(options.init, options.inputs), dtype)
  self.weight_hh_l0 = initial.parameter(weight(options.hidden_init or options.init, hidden), dtype)
  self.bias_ih_l0 = initial.parameter(bias(), dtype)
  self.bias_hh_l0 = initial.parameter(bias(), dtype)
  if self.gates == 4 then self.bias_ih_l0:detach():narrow(1, hidden + 1, hidden):add_(options.forget_bias) end
end

---@package
function Recurrent.is_recurrent() return true end

---@package
function Recurrent:forward(input, state, episode_start)
  local options, has_cell = self.options, self.gates == 4
  input = tensor.as_tensor(input, options.dtype)
  local single = input:dim() == 2
  if not single and input:dim() ~= 3 or input:size(-1) ~= options.inputs then
    fail(
      "%s: the input must have shape [steps, rows, %d] or [rows, %d], got %s",
      getmetatable(self).__name,
      options.inputs,
      options.inputs,
      text.show(input.shape)
    )
  end
  if single then
    input, episode_start = input:unsqueeze(1), episode_start and tensor.as_tensor(episode_start, "bool"):unsqueeze(1)
  end
  if state == nil then
    local zeros = tensor.zeros({ input:size(2), options.hidden }, options.dtype)
    state = { hidden = zeros, cell = zeros }
  end
  types.check(state, "table", "the state")
  local cell = has_cell and types.check(state.cell, "Tensor", "the state's cell")
  local projected = native.dense(input, { { weight = self.weight_ih_l0, bias = self.bias_ih_l0 } })
  local result =
    native.recurrent(projected, self.weight_hh_l0, self.bias_hh_l0, state.hidden, cell or nil, episode_start)

  -- An LSTM's result has one more slice, the last cell.
  local steps = input:size(1)
  local next_state = { hidden = result:select(1, steps), cell = has_cell and result:select(1, steps + 1) or nil }
  return single and next_state.hidden or has_cell and result:narrow(1, 1, steps) or result, next_state
end

---@package
function Recurrent:emit_c(program, input)
  program:expect(#input.shape == 1, input)
  local hidden = program:remember("hidden", self.options.hidden)
  local from_input = program:linear(input, self.weight_ih_l0, self.bias_ih_l0).name
  local from_hidden = program:linear(hidden, self.weight_hh_l0, self.bias_hh_l0).name
  if self.gates == 4 then
    program:call(
      "lstm",
      hidden.name,
      program:remember("cell", hidden.width).name,
      from_input,
      from_hidden,
      hidden.width
    )
  else
    program:call("gru", hidden.name, from_input, from_hidden, hidden.width)
  end
  return hidden
end

--- Long short-term memory (Hochreiter and Schmidhuber, 1997).
---@class nn.LSTM: nn.Recurrent
---@overload fun(options: nn.Recurrent.options): nn.LSTM
local LSTM = define("nn.LSTM", Recurrent)
nn.LSTM, LSTM.gates = LSTM, 4

--- The gated recurrent unit (Cho and others, 2014).
---@class nn.GRU: nn.Recurrent
---@overload fun(options: nn.Recurrent.options): nn.GRU
local GRU = define("nn.GRU", Recurrent)
nn.GRU, GRU.gates = GRU, 3

--- A state of the same structure, with `transform` applied to each of its tensors.
---@param state? table
---@param transform fun(values: Tensor): Tensor
---@return table?
function nn.map_state(state, transform)
  if state == nil then return nil end
  local function map(part) return tensor.is_tensor(part) and transform(part) or nn.map_state(part, transform) end
  return tables.map_values(types.check(state, "table", "nn.map_state: the state"), map)
end

return nn
