--- Axes: where a value falls, and where the ticks go.
local text = require "sojourn.core.text"

---@class plot.Scale
---@field ticks { value: number, label: string }[]
---@field share fun(value: number): number 0 at one end of the axis and 1 at the other

local scale = {}

--- Whether a value has a place on an axis.
---@param value any
---@param logarithmic? boolean
---@return boolean
function scale.shows(value, logarithmic)
  return type(value) == "number" and value - value == 0 and (value > 0 or not logarithmic)
end

--- The least and greatest of the values that an axis can show. With none, `low` is above `high`.
---@param lists number[][]
---@param logarithmic? boolean
---@return number low
---@return number high
---@return boolean whole whether all are integers
function scale.extent(lists, logarithmic)
  local low, high, whole = math.huge, -math.huge, true
  for _, values in ipairs(lists) do
    for _, value in ipairs(values) do
      if value - value == 0 and (value > 0 or not logarithmic) then
        low, high, whole = value < low and value or low, value > high and value or high, whole and value % 1 == 0
      end
    end
  end
  return low, high, whole
end

local SUFFIXES = { { 1e12, "T" }, { 1e9, "G" }, { 1e6, "M" }, { 1e3, "k" } }

---@param value number
---@param largest number on the axis
---@param each_alone? boolean whether each value gets the suffix that suits it, or all the same one
---@return string
local function label_of(value, largest, each_alone)
  for _, suffix in ipairs(value ~= 0 and largest >= 1e4 and largest < 1e15 and SUFFIXES or {}) do
    if (each_alone and value or largest) >= suffix[1] then return text.rounded(value / suffix[1], 11) .. suffix[2] end
  end
  return (text.rounded(value + 0.0, 11):gsub("e%+?(%-?)0*", "e%1"))
end

--- The multiples of a round step that lie from `low` to `high`.
---@param whole? boolean whether to keep to integers
---@return number[]
local function round_values(low, high, wanted, whole)
  local rough = math.max(high / wanted - low / wanted, whole and 1 or 1e-300)
  local power = 10 ^ math.floor(math.log(rough, 10))
  local step = power * (rough / power > 7 and 10 or rough / power > 3 and 5 or rough / power > 1.4 and 2 or 1)
  local values = {}
  for multiple = math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) do
    values[#values + 1] = multiple * step
  end
  return values
end

--- Powers of ten, with 2 and 5 times each if they are few.
---@param first number the logarithm of the lower end
---@return number[]
local function powers(first, last, wanted)
  local values, stride = {}, math.ceil((last - first) / (wanted + 2))
  for power = math.floor(first) // stride * stride, math.ceil(last), stride do
    for _, multiple in ipairs(last - first < wanted / 2 and { 1, 2, 5 } or { 1 }) do
      local position = power + math.log(multiple, 10)
      local value, inside = multiple * 10 ^ power, position >= first - 1e-9 and position <= last + 1e-9
      values[#values + 1] = inside and scale.shows(value, true) and value or nil
    end
  end
  return values
end

--- An axis that holds `low` to `high`, and `margin` of its length more at each end. Given the `length` of the axis
--- and a way to `measure` labels, it has no more ticks than fit.
---@param low number
---@param high number
---@param settings { log: boolean?, whole: boolean?, margin: number?, ticks: integer?, length: number?, measure: any }
---@return plot.Scale
function scale.new(low, high, settings)
  local warp = settings.log and function(value) return math.log(value, 10) end or function(value) return value end
  if low > high then -- nothing to show
    low = scale.shows(low) and low or scale.shows(high) and high or 1
    high = low
  end
  local first, last = warp(low), warp(high)
  local flat = last - first <= 1e-9 * math.abs(last)
  local margin = flat and ((last == 0 or settings.log) and 1 or math.abs(last) / 10)
    or (last / 2 - first / 2) * 2 * (settings.margin or 0)
  if scale.shows(first - margin) and scale.shows(last + margin) then
    first, last = first - margin, last + margin
  end
  local function share(value) return (warp(value) / 2 - first / 2) / (last / 2 - first / 2) end -- halves never overflow

  low, high = settings.log and 10 ^ first or first, settings.log and 10 ^ last or last
  local ticks, by_powers = {}, settings.log and last - first > 1
  for wanted = settings.ticks or 6, 1, -1 do
    local fits, values =
      true, by_powers and powers(first, last, wanted) or round_values(low, high, wanted, settings.whole)
    ticks = {}
    for index, value in ipairs(values) do
      local label = label_of(value, math.max(math.abs(low), math.abs(high)), by_powers)
      local before = settings.measure and ticks[index - 1]
      local room = before and (share(value) - share(before.value)) * settings.length
      fits = fits and not (before and room < 1.2 * settings.measure { label, before.label })
      ticks[index] = { value = value, label = label }
    end
    if fits then break end
  end
  return { ticks = ticks, share = share }
end

return scale
