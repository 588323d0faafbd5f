--- Observations in any units and with heavy tails, brought to a scale that is fixed before learning starts.
local Normalizer = require("sojourn.rl.normalizers").Normalizer
local fail = require "sojourn.core.fail"
local nn = require "sojourn.nn"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"
local text = require "sojourn.core.text"
local types = require "sojourn.core.types"

local resolve = require("sojourn.core.options").checker(...)

---@class sojourn.rl
local rl = {}

--- A number's unit is the size that this share of its samples, zeros aside, stay below.
local UNIT_QUANTILE = 0.1

local MAX_SAMPLES, MAX_CATEGORIES = 16384, 1024

local LOGARITHMS = [[
/* Each row of `out` is that of `in`, and then its signed logarithms. */
static void add_logarithms(real *out, const real *in, const real *per_unit, int count, int width, int units) {
    for (int i = 0; i < count; i++) {
        real *place = out + i / width * 2 * width + i % width;
        place[0] = in[i];
        place[width] = copysign$f(log1p$f(fabs$f(in[i]) * per_unit[i % units]), in[i]);
    }
}]]

---@class rl.Scaler.options
---@field shape Count[] The shape of the statistics: an observation's, or one row's if its rows are to share them.
---@field categories? { column: Count, first: integer, count: Count }[] Numbers of a vector that stand for one of
--- `count` things, from `first` on. Default: {}.

--- Gives each number twice: standardised, and as its standardised signed logarithm, which tells both small and huge
--- values apart. Then comes a 0 or 1 for each category. `rl.fit_scaler` makes one.
---@class rl.Scaler: nn.Module
---@field width integer The last dimension of its output.
---@field per_unit Tensor One over the size at which each logarithm starts to bend.
---@field normalizer rl.Normalizer Standardises the numbers and their logarithms.
---@field package columns? Tensor that of each category
---@field package values? Tensor
---@overload fun(options: rl.Scaler.options): rl.Scaler
local Scaler = nn.define "rl.Scaler"
rl.Scaler, Scaler.draws_nothing = Scaler, true

---@package
function Scaler:init(given)
  self.options = resolve("rl.Scaler", given)
  local shape, columns, values = tables.join(self.options.shape), {}, {}
  self.per_unit = tensor.ones(shape)
  shape[#shape] = 2 * shape[#shape]
  self.normalizer = Normalizer { shape = shape }
  for _, category in ipairs(self.options.categories) do
    if category.count > MAX_CATEGORIES then
      fail("observation %d has %d values, and a category at most %d", category.column, category.count, MAX_CATEGORIES)
    end
    for offset = 0, category.count - 1 do
      columns[#columns + 1], values[#values + 1] = category.column, category.first + offset
    end
  end
  rawset(self, "width", shape[#shape] + #columns)
  rawset(self, "columns", columns[1] and tensor.new(columns, "int64"))
  rawset(self, "values", columns[1] and tensor.new(values))
end

---@param scaler rl.Scaler
---@param input Tensor
---@return Tensor
local function with_logarithms(scaler, input)
  return tensor.cat({ input, (input:abs() * scaler.per_unit):log1p() * input:sign() }, -1)
end

---@package
function Scaler:forward(input)
  input = tensor.as_tensor(input, "float32")
  local scaled = self.normalizer(with_logarithms(self, input)) --[[@as Tensor]]
  if not self.columns then return scaled end
  return tensor.cat({ scaled, input:index_select(-1, self.columns):eq(self.values):to("float32") }, -1)
end

---@package
function Scaler:emit_c(program, input)
  local width = self.per_unit:size(-1)
  program:expect(input.width == width, input)
  local both = program:declare("with_logarithms", input.shape, 2 * width)
  program:use(LOGARITHMS)
  local per_unit, units = program:constant(self.per_unit), self.per_unit:numel()
  program:write("add_logarithms(%s, %s, %s, %d, %d, %d);", both.name, input.name, per_unit, input.count, width, units)
  local scaled = program:emit(self.normalizer, both)
  if not self.columns then return scaled end
  local output = program:declare("with_categories", input.shape, self.width)
  local columns, values = program:constant(self.columns - 1, "columns"), program:constant(self.values, "categories")
  program:call("place", output.name, scaled.name, 1, scaled.width, output.width)
  local format = "for (int i = 0; i < %d; i++)\n        %s[%d + i] = %s[%s[i]] == %s[i];"
  program:write(format, #self.columns, output.name, scaled.width, input.name, columns, values)
  return output
end

---@class rl.fit_scaler.options
---@field by_feature? boolean Whether the rows of a matrix share their statistics, so that there may later be more.
---@field categorical? Count[] The numbers of a vector that name things, such as a server. Default: {}.

--- The observations of a rollout that count, [samples, ...], thinned to a number that is quick to sort.
---@param rollout { observations: Tensor, active: Tensor? }
---@return Tensor
function rl.observed(rollout)
  local observations = types.check(rollout.observations, "Tensor", "the rollout's field observations")
  local samples = observations:reshape { -1, table.unpack(observations.shape, 3) }
  if rollout.active then samples = samples:index_select(1, rollout.active:flatten():nonzero():flatten()) end
  if #samples <= MAX_SAMPLES then return samples end
  -- An odd stride, as the rows are often a power of two.
  return samples:index_select(1, tensor.range(1, #samples, #samples // MAX_SAMPLES | 1))
end

--- A scaler that suits some observations. Take them under a good rule: those of a random policy may run away.
---@param samples Tensor [samples, ...], as `rl.observed` gives them
---@param given? rl.fit_scaler.options
---@return rl.Scaler
function rl.fit_scaler(samples, given)
  local options = resolve("rl.fit_scaler", given)
  local shape = { table.unpack(types.check(samples, "Tensor", "rl.fit_scaler: the samples").shape, 2) }
  if #samples == 0 or not shape[1] then
    fail("rl.fit_scaler: expected samples, got shape %s", text.show(samples.shape))
  end
  local categories = tables.map(options.categorical, function(column)
    if shape[2] or column > shape[1] then
      fail("categorical: there is no number %d in an observation of shape %s", column, text.show(shape))
    end
    local values = samples:select(2, column)
    if not values:equal(values:round()) then fail("categorical: observation %d is not always whole", column) end
    local first, last = math.tointeger(values:min():item()), math.tointeger(values:max():item())
    return { column = column, first = first, count = last - first + 1 }
  end)
  local scaler = Scaler { shape = options.by_feature and { shape[#shape] } or shape, categories = categories }
  local sizes = samples:abs():reshape(-1, scaler.per_unit:numel()):transpose()
  local per_unit = {}
  for column = 1, #sizes do
    local sorted = sizes[column]:sort()
    local zeros = sorted:eq(0):sum():item()
    per_unit[column] = zeros < #sorted
        and 1 / math.max(sorted[zeros + math.ceil(UNIT_QUANTILE * (#sorted - zeros))], 1e-30)
      or 1
  end
  scaler.per_unit:copy_(tensor.new(per_unit):reshape(scaler.per_unit.shape))
  scaler.normalizer:update(with_logarithms(scaler, samples:to("float32")))
  return scaler
end

return rl
