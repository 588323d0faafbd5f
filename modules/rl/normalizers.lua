--- Running statistics that bring observations and rewards to unit scale. They change only in `update`.
local Collector = require("sojourn.rl.rollout").Collector
local native = require "sojourn.rl.native"
local nn = require "sojourn.nn"
local parallel = require "sojourn.parallel.ranks"
local random_policy = require("sojourn.rl.rules").random_policy
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"
local types = require "sojourn.core.types"

local resolve = require("sojourn.core.options").checker(...)

---@class sojourn.rl
local rl = {}

---@class rl.Normalizer.options
---@field shape Count[] The shape of one sample.
---@field clip? Positive The most deviations that an output may be from 0. Default: 10.

--- Subtracts the mean of all that it has been shown, and divides by the deviation. At first it changes nothing.
---@class rl.Normalizer: nn.Module
---@field count Tensor How many samples it has been shown.
---@field mean Tensor Their mean.
---@field variance Tensor Their variance.
---@field shift Tensor The mean, in float32.
---@field scale Tensor One over the deviation, in float32.
---@overload fun(options: rl.Normalizer.options): rl.Normalizer
local Normalizer = nn.define "rl.Normalizer"
rl.Normalizer, Normalizer.draws_nothing = Normalizer, true

---@package
function Normalizer:init(given)
  self.options = resolve("rl.Normalizer", given)
  local shape = self.options.shape
  self.count = tensor.zeros({}, "float64")
  self.mean = tensor.zeros(shape, "float64")
  self.variance = tensor.zeros(shape, "float64")
  self.shift = tensor.zeros(shape)
  self.scale = tensor.ones(shape)
end

--- Sets `shift` and `scale` from the statistics.
---@param normalizer rl.Normalizer
local function refresh(normalizer)
  -- What has not varied beyond rounding is measured against its own size.
  local size, deviation = normalizer.mean:abs(), normalizer.variance:sqrt()
  normalizer.shift:copy_(normalizer.mean)
  normalizer.scale:copy_(1 / tensor.where(deviation:gt(size * 1e-6 + 1e-30), deviation, size:maximum(1)))
end

--- Merges a batch into the statistics (Chan, Golub and LeVeque, 1979).
---@param samples Operand with any leading dimensions
---@param kept? Tensor booleans over those dimensions: the samples that count
function Normalizer:update(samples, kept)
  local rows = tensor.as_tensor(samples, "float64"):detach():reshape(tables.join({ -1 }, self.options.shape))
  if kept then rows = rows:index_select(1, kept:flatten():nonzero():flatten()) end
  if #rows == 0 then return end
  local columns = rows:reshape(#rows, -1):transpose():to("float64"):clone() -- long rows sum faster than short ones
  local mean = columns:mean(2, true)
  local variance = (columns - mean):square():mean(2):reshape(self.options.shape)
  local share, gap = #rows / (self.count:item() + #rows), mean:reshape(self.options.shape) - self.mean
  self.variance:copy_(self.variance * (1 - share) + variance * share + gap:square() * (share * (1 - share)))
  self.mean:add_(gap, share)
  self.count:add_(#rows)
  refresh(self)
end

--- Pools the statistics over the MPI ranks, which must have been the same before each rank's latest `update`.
function Normalizer:synchronize()
  if parallel.size() == 1 then return end
  local count = parallel.all_reduce(self.count, "mean")
  local weight = count:item() > 0 and self.count / count or 1
  local mean = parallel.all_reduce(self.mean * weight, "mean")
  self.variance:copy_(parallel.all_reduce((self.variance + (self.mean - mean):square()) * weight, "mean"))
  self.mean:copy_(mean)
  self.count:copy_(count)
  refresh(self)
end

---@package
function Normalizer:forward(input)
  local clip = self.options.clip
  if tensor.is_tensor(input) and input.requires_grad then
    return ((input - self.shift) * self.scale):clamp(-clip, clip)
  end
  return native.normalize(input, self.shift, self.scale, clip)
end

---@package
function Normalizer:emit_c(program, input)
  local shape = self.options.shape
  program:expect(tables.equal(shape, { table.unpack(input.shape, #input.shape - #shape + 1) }), input)
  local output, clip = program:declare("normalized", input.shape), program:literal(self.options.clip)
  local shift, scale = program:constant(self.shift), program:constant(self.scale)
  program:call("normalize", output.name, input.name, shift, scale, input.count, self.shift:numel(), clip)
  return output
end

---@class rl.Padded.options
---@field normalizer nn.Module The normalizer for one row.

--- Normalises the rows of a set that has rows of zeros for padding. Those stay zeros, and count in no statistic. Each
--- other row gets a 1 at its end, so that none can be taken for padding.
---@class rl.Padded: nn.Module
---@field normalizer rl.Normalizer The normalizer for one row.
---@overload fun(options: rl.Padded.options): rl.Padded
local Padded = nn.define "rl.Padded"
rl.Padded, Padded.draws_nothing = Padded, true

---@package
function Padded:init(given)
  self.options = resolve("rl.Padded", given)
  self.normalizer = self.options.normalizer
end

--- As `Normalizer:update`, with `kept` over the sets.
---@param samples Operand
---@param kept? Tensor
function Padded:update(samples, kept)
  local is_present = tensor.as_tensor(samples):any(-1)
  self.normalizer:update(samples, kept and is_present & kept:unsqueeze(-1) or is_present)
end

--- Pools the statistics over the MPI ranks.
function Padded:synchronize() self.normalizer:synchronize() end

---@package
function Padded:forward(input)
  local present = tensor.as_tensor(input):any(-1, true):to("float32")
  return tensor.cat({ self.normalizer(input) * present, present }, -1)
end

---@package
function Padded:emit_c(program, input)
  local padding, rows = program:declare("padding", { input.rows + 1 }), program:emit(self.normalizer, input)
  program:call("find_padding", padding.name, input.name, input.rows, input.width)
  local output = program:declare("present", rows.shape, rows.width + 1)
  local format =
    "for (int i = 0; i < %d; i++)\n        %s[i] = %s[i / %d] != 0 ? 0 : i %% %d == %d ? 1 : %s[i - i / %d];"
  local width = output.width
  program:write(format, output.count, output.name, padding.name, width, width, rows.width, rows.name, width)
  return output
end

--- A normalizer that suits a kind of `rl.network`. The rows of a set share their statistics, and so do the pixels of a
--- picture with one channel.
---@param kind "mlp"|"shared"|"attention"|"conv"
---@param spaces envs.Spaces
---@return rl.Normalizer|rl.Padded normalizer
---@return integer[] shape of an observation after it
function rl.normalizer_for(kind, spaces)
  types.check(kind, { "mlp", "shared", "attention", "conv" }, "rl.normalizer_for: the kind")
  local shape = types.check(types.check(spaces, "table", "the spaces").observation, "Count[]", "their observation")
  local of_a_row = Normalizer { shape = { shape[#shape] } }
  if kind == "attention" and shape[2] then return Padded { normalizer = of_a_row }, { shape[1], shape[2] + 1 } end
  if kind == "shared" then return of_a_row, shape end
  local has_one_channel = kind == "conv" and not (spaces.picture or {})[3]
  return Normalizer { shape = has_one_channel and {} or shape }, shape
end

--- Shows a normalizer some steps under random actions, so that a policy's very first inputs have unit scale.
---@param normalizer rl.Normalizer|rl.Padded
---@param env envs.Env
---@param steps Count
function rl.calibrate(normalizer, env, steps)
  local rollout = Collector(env, random_policy(env.spaces, env.options.seed)):collect(steps)
  normalizer:update(rollout.observations, rollout.active)
end

---@class rl.RewardScaler.options
---@field center? boolean Whether it takes the offset off too. Default: true.

--- `scaler(rewards, discounts)` gives rewards whose values have about unit scale. It divides by the deviation of the
--- running discounted return. It also takes `offset × (1 - discount)` from each reward, which lowers every value by
--- `offset` and so changes no policy's rank; `offset` is the constant that fits the values best.
---@class rl.RewardScaler: nn.Module
---@field returns rl.Normalizer The statistics of the running returns.
---@field package sums Tensor of the rewards, and of 1 - discount
---@field package carried? Tensor each row's running return
---@overload fun(options?: rl.RewardScaler.options): rl.RewardScaler
local RewardScaler = nn.define "rl.RewardScaler"
rl.RewardScaler, RewardScaler.draws_nothing = RewardScaler, true

---@package
function RewardScaler:init(given)
  self.options = resolve("rl.RewardScaler", given)
  self.returns = Normalizer { shape = {} }
  self.sums = tensor.zeros(2, "float64")
end

---@param scaler rl.RewardScaler
---@return Tensor
local function centered(scaler, rewards, discounts)
  local offset = scaler.options.center and scaler.sums[2] > 0 and scaler.sums[1] / scaler.sums[2] or 0
  return rewards - (1 - discounts) * offset
end

--- Takes in the next steps of every row.
---@param rewards Tensor [steps, rows]
---@param discounts Tensor as `rl.discounts` gives them
---@param ended Tensor where the running return starts afresh
---@return Tensor returns the running ones
function RewardScaler:update(rewards, discounts, ended)
  self.sums:add_ { rewards:sum():item(), discounts:numel() - discounts:sum():item() }
  local steps, factors = #rewards, tensor.where(ended, 0, discounts)
  local terms = centered(self, rewards, discounts):to("float64"):clone()
  if self.carried then terms:select(1, 1):add_(self.carried) end

  -- The sum runs forwards in time, and each step takes the factor of the one before.
  local backwards = tensor.range(steps, 1, -1)
  local earlier = factors:index_select(1, (backwards - 1):maximum(1))
  local returns = native.discounted_sums(terms:index_select(1, backwards), earlier):index_select(1, backwards)
  self.carried = returns:select(1, steps) * factors:select(1, steps)
  self.returns:update(returns)
  return returns
end

--- Pools the statistics over the MPI ranks.
function RewardScaler:synchronize()
  self.sums:copy_(parallel.all_reduce(self.sums, "mean"))
  self.returns:synchronize()
end

---@package
function RewardScaler:forward(rewards, discounts)
  return (centered(self, rewards, discounts) * self.returns.scale:item()):to("float32")
end

return rl
