--- What one option of a sweep ranges over: listed values, or a way to draw one.
local fail = require "sojourn.core.fail"
local files = require "sojourn.core.files"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"

---@class sweep.Axis
---@field values? any[]
---@field draw? fun(rng: Stream): any

local axes = {}

axes.MOST_RUNS = 100000

--- Reads "LOW..HIGH", and whatever follows a colon.
---@param source string
---@return number? low
---@return number high
---@return string rest
local function ends_of(source)
  local low, high, rest = source:match("^(.-)%.%.([^:]*):?(.*)$")
  low, high = low and text.to_number(low), high and text.to_number(high)
  if not (low and high and (high - low) * 0 == 0) then return nil, 0, "" end
  return low, high, rest
end

--- The values of "1..10", "0..1:0.25" or "1e-4..1e-2:x10"; or the text itself, if it is no range.
---@param source string
---@param place string
---@return any[]
local function expand(source, place)
  local low, high, rest = ends_of(source)
  if not low then return { source } end
  local factor = text.to_number(rest:match("^x(.*)") or "")
  local step = rest == "" and low % 1 == 0 and high % 1 == 0 and 1 or text.to_number(rest)
  local steps = factor and factor > 1 and low > 0 and math.log(high / low, factor)
    or step and step > 0 and (high - low) / step
  if not (steps and steps >= 0) then
    fail("%s: a range goes upwards, as 1..10, 0..1:0.25 and 1e-4..1e-2:x10 do, got %s", place, source)
  end
  if steps >= axes.MOST_RUNS then fail("%s: %s has more than %d values", place, source, axes.MOST_RUNS) end
  local values = {}
  for index = 0, math.floor(steps + 1e-9) do
    local value = factor and low * factor ^ index or low + step * index
    local rounding = not factor and math.abs(value) < step * 1e-9 -- -0.3 + 3 * 0.1 is not quite 0
    values[index + 1] = math.type(value) == "integer" and tostring(value) or ("%.12g"):format(rounding and 0 or value)
  end
  return values
end

---@param source string
---@param place string
---@return any[]
local function listed(source, place)
  local values = {}
  for _, part in ipairs(text.split_at_commas(source)) do
    values = tables.join(values, expand(part, place))
  end
  return values
end

--- Draws from "uniform:LOW..HIGH" or "log_uniform:LOW..HIGH", to as few digits as tell the draws apart.
---@param kind string
---@param range string
---@param accepts fun(value: any): boolean
---@param place string
---@return fun(rng: Stream): number
local function drawing(kind, range, accepts, place)
  local low, high, rest = ends_of(range)
  if not (low and rest == "" and low < high and (low > 0 or kind == "uniform")) then
    fail("%s: expected %s:LOW..HIGH with %sLOW < HIGH, got %s", place, kind, kind == "uniform" and "" or "0 < ", range)
  end
  ---@cast low number
  local whole = accepts(low) and not accepts(low + math.min(0.5, (high - low) / 2))
  local top = whole and high + 1 or high
  local digits = 4 + math.max(0, math.floor(math.log(math.max(math.abs(low), math.abs(high)) / (high - low), 10)))
  return function(rng)
    local share = rng:uniform()
    local value = kind == "uniform" and low + (top - low) * share or low * (top / low) ^ share
    local rounded = whole and math.floor(value) or tonumber(("%." .. math.min(17, digits) .. "g"):format(value))
    return math.min(high, math.max(low, rounded or value))
  end
end

--- Reads an option as it was given. A list that the option can take as it is stands for one value.
---@param given any
---@param accepts fun(value: any): boolean
---@param place string
---@return sweep.Axis
function axes.read(given, accepts, place)
  if tables.is_list(given) and given[1] ~= nil and not accepts(given) then return { values = given } end
  if type(given) ~= "string" or given:find("[./]") and files.kind(given) then return { values = { given } } end
  local kind, rest = given:match("^([%l_]+):(.*)$")
  if kind == "uniform" or kind == "log_uniform" then return { draw = drawing(kind, rest, accepts, place) } end
  if kind ~= "choice" then return { values = listed(given, place) } end
  local choices = listed(rest, place)
  return { draw = function(rng) return choices[rng:integer(#choices)] end }
end

return axes
