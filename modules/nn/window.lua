--- Memory with nothing to learn.
local define = require("sojourn.nn.module").define
local fail = require "sojourn.core.fail"
local tensor = require "sojourn.tensor"
local text = require "sojourn.core.text"
local types = require "sojourn.core.types"

local resolve = require("sojourn.core.options").checker(...)

---@class sojourn.nn
local nn = {}

---@class nn.Window.options
---@field inputs Count The numbers in one row of the input.
---@field steps Count How many steps it shows.

--- The inputs of the last steps side by side, the latest first, with zeros for those before the episode's start. A
--- plain network after it sees exactly what happened some steps ago, which an LSTM is slow to learn. It is called as an
--- LSTM is, and its state has `inputs`, [rows, outputs].
---@class nn.Window: nn.Module
---@field outputs integer `inputs` times `steps`.
---@overload fun(options: nn.Window.options): nn.Window
local Window = define "nn.Window"
nn.Window, Window.draws_nothing = Window, true

---@package
function Window:init(given)
  self.options = resolve("nn.Window", given)
  rawset(self, "outputs", self.options.inputs * self.options.steps)
end

---@package
function Window.is_recurrent() return true end

---@package
function Window:forward(input, state, episode_start)
  local width = self.options.inputs
  input = tensor.as_tensor(input, "float32")
  if input:dim() < 2 or input:dim() > 3 or input:size(-1) ~= width then
    local format = "nn.Window: the input must have shape [steps, rows, %d] or [rows, %d], got %s"
    fail(format, width, width, text.show(input.shape))
  end
  local seen = state and types.check(types.check(state, "table", "the state").inputs, "Tensor", "the state's inputs")
    or tensor.zeros { input:size(-2), self.outputs }
  local function advance(latest, starts)
    local earlier = seen:narrow(2, 1, self.outputs - width)
    seen = tensor.cat({ latest, starts and tensor.where(starts:unsqueeze(2), 0, earlier) or earlier }, 2)
    return seen
  end
  episode_start = episode_start and tensor.as_tensor(episode_start, "bool")
  if input:dim() == 2 then return advance(input, episode_start), { inputs = seen } end
  local windows = {}
  for step = 1, #input do
    windows[step] = advance(input[step], episode_start and episode_start[step])
  end
  return tensor.stack(windows), { inputs = seen }
end

---@package
function Window:emit_c(program, input)
  program:expect(#input.shape == 1 and input.count == self.options.inputs, input)
  local seen = program:remember("inputs", self.outputs)
  local format = "for (int i = %d; i >= 0; i--)\n        %s[i] = i < %d ? %s[i] : %s[i - %d];"
  program:write(format, self.outputs - 1, seen.name, input.count, input.name, seen.name, input.count)
  return seen
end

return nn
