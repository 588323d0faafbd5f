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

local SUFFIXES = { { 1e12, "T" }, { 1e9, "G" }, { 1e6, "M" }, { 1e3, "k" } }

---@param value number
---@param largest number on the axis
---@return string
local function label_of(value, largest)
  for _, suffix in ipairs(value ~= 0 and largest >= 1e4 and largest < 1e15 and SUFFIXES or {}) do
    if largest >= suffix[1] then return text.rounded(value / suffix[1], 10) .. suffix[2] end
  end
  return text.rounded(value + 0.0, 10)
end

--- The multiples of a round step that lie from `low` to `high`.
---@return number[]
local function round_values(low, high, wanted)
  local rough = (high - low) / wanted
  local power = 10 ^ math.floor(math.log(rough, 10))
  local step = power * (rough / power > 7 and 10 or rough / power > 3 and 5 or rough / power > 1.4 and 2 or 1)
  local values = {}
  for multiple = math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) do
    values[#values + 1] = multiple * step
  end
  return values
end

--- An axis that holds `low` to `high`, and `margin` of its length more at each end.
---@param low number
---@param high number
---@param settings { log: boolean?, margin: number?, ticks: integer? }
---@return plot.Scale
function scale.new(low, high, settings)
  local warp = settings.log and function(value) return math.log(value, 10) end or function(value) return value end
  if low > high then
    low, high = 1, 1
  end -- nothing to show
  local first, last = warp(low), warp(high)
  local flat = last - first <= 1e-9 * math.abs(last)
  local margin = flat and (last == 0 and 1 or math.abs(last) / 10) or (last - first) * (settings.margin or 0)
  first, last = first - margin, last + margin

  local ticks, wanted = {}, settings.ticks or 6
  local function add(value, largest) ticks[#ticks + 1] = { value = value, label = label_of(value, largest) } end
  if settings.log and last - first > 1 then
    for power = math.floor(first), math.ceil(last), math.ceil((last - first) / (wanted + 2)) do
      for _, multiple in ipairs(last - first < 3 and { 1, 2, 5 } or { 1 }) do
        local value = multiple * 10 ^ power
        if warp(value) >= first and warp(value) <= last then add(value, value) end
      end
    end
  else
    low, high = settings.log and 10 ^ first or first, settings.log and 10 ^ last or last
    for _, value in ipairs(round_values(low, high, wanted)) do
      add(value, math.max(math.abs(low), math.abs(high)))
    end
  end
  return { ticks = ticks, share = function(value) return (warp(value) - first) / (last - first) end }
end

return scale
