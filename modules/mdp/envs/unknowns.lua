--- Continuous draws, kept as unknown numbers. Sums and multiples of them have exact means, and a comparison narrows a
--- draw to one side, with the chance of that side.
local fail = require "sojourn.core.fail"

--- A standard draw. A `uniform` or `exponential` one lies from `low` to `high`. Any other has only a mean.
---@class mdp.Variable
---@field kind string
---@field low number
---@field high number
---@field mean? number
---@field position? string of the user's line that drew it
---@field equals? mdp.Unknown what it has turned out to be, in a race
---@field sample? number

--- `constant` plus some multiples of variables, which the list holds in pairs: a variable, and then its factor. One
--- that is not linear has the `operation` that made it, and may go into a tally and nowhere else.
---@class mdp.Unknown
---@field constant number
---@field operation? fun(first: number, second: number): number
---@field operands? any[]
---@field luck mdp.Luck
---@field [integer] any
local Unknown = { __name = "continuous draw", __unknown = true }

local unknowns = {}

---@param value any
---@return boolean
local function is_unknown(value) return getmetatable(value) == Unknown end
unknowns.is_unknown = is_unknown

--- `offset` plus `scale` times a new variable.
---@param luck mdp.Luck
---@param variable mdp.Variable
---@param offset number
---@param scale number
---@return mdp.Unknown
function unknowns.new(luck, variable, offset, scale)
  return setmetatable({ variable, scale, constant = offset, luck = luck }, Unknown)
end

--- Adds a multiple of a number, known or not, to a sum.
---@param sum mdp.Unknown
---@param value mdp.Unknown|number
---@param factor number
local function add_to(sum, value, factor)
  if type(value) ~= "table" then
    sum.constant = sum.constant + factor * value
    return
  end
  sum.constant = sum.constant + factor * value.constant
  for term = 1, #value, 2 do
    local variable, place = value[term], 1
    if variable.equals then
      add_to(sum, variable.equals, factor * value[term + 1])
    else
      while sum[place] and sum[place] ~= variable do
        place = place + 2
      end
      local earlier, added = sum[place + 1] or 0, factor * value[term + 1]
      if math.abs(earlier + added) > 1e-14 * math.abs(added) then
        sum[place], sum[place + 1] = variable, earlier + added
      elseif sum[place] and added ~= 0 then
        table.remove(sum, place)
        table.remove(sum, place)
      end
    end
  end
end

---@return mdp.Unknown|number
local function combine(luck, first, first_factor, second, second_factor)
  local sum = { constant = 0.0, luck = luck }
  add_to(sum, first, first_factor)
  add_to(sum, second, second_factor)
  return sum[1] and setmetatable(sum, Unknown) or sum.constant
end

---@param value any
---@return boolean
local function is_linear(value) return type(value) == "number" or is_unknown(value) and not value.operation end

--- Defines an operator. `linear` gives the result where that is a sum of multiples.
---@param name string
---@param operation function
---@param linear? fun(luck: mdp.Luck, first: any, second: any): any
local function define(name, operation, linear)
  rawset(Unknown, name, function(first, second)
    local luck = (is_unknown(first) and first or second).luck
    return linear and is_linear(first) and is_linear(second) and linear(luck, first, second)
      or setmetatable({ operation = operation, operands = { first, second }, luck = luck }, Unknown)
  end)
end

define("__add", function(a, b) return a + b end, function(luck, a, b) return combine(luck, a, 1, b, 1) end)
define("__sub", function(a, b) return a - b end, function(luck, a, b) return combine(luck, a, 1, b, -1) end)
define("__unm", function(a) return -a end, function(luck, a) return combine(luck, a, -1, 0, 0) end)
define("__mul", function(a, b) return a * b end, function(luck, a, b)
  if type(a) == "number" then return combine(luck, b, a, 0, 0) end
  return type(b) == "number" and combine(luck, a, b, 0, 0)
end)
define(
  "__div",
  function(a, b) return a / b end,
  function(luck, a, b) return type(b) == "number" and combine(luck, a, 1 / b, 0, 0) end
)
define("__pow", function(a, b) return a ^ b end)
define("__mod", function(a, b) return a % b end)
define("__idiv", function(a, b) return a // b end)

--- Whether `variable` is below `limit`, as the luck has it.
---@param luck mdp.Luck
---@param variable mdp.Variable
---@param limit number within its range
---@return boolean
local function split(luck, variable, limit)
  local part, whole = limit - variable.low, variable.high - variable.low
  if variable.kind == "exponential" then
    part, whole = 1 - math.exp(-part), 1 - math.exp(-whole)
  end
  local is_below = luck.flip(math.min(part / whole, 1))
  variable[is_below and "high" or "low"] = limit
  return is_below
end

---@param variable mdp.Variable
---@return boolean
local function is_fresh_exponential(variable)
  return variable.kind == "exponential" and variable.low == 0 and variable.high == math.huge
end

---@param position? string
---@return mdp.Variable
function unknowns.exponential(position)
  local variable = { kind = "exponential", low = 0, high = math.huge }
  variable.position = position
  return variable
end

--- Whether the first of two exponential times is the shorter. The shorter is exponential at the sum of their rates, and
--- the other lasts as much longer as a new one would.
---@return boolean
local function race(luck, first, first_mean, second, second_mean)
  local total = first_mean + second_mean
  local first_wins = luck.flip(second_mean / total)
  local shorter = unknowns.exponential(first.position)
  first.equals, second.equals =
    { shorter, second_mean / total, constant = 0 }, { shorter, first_mean / total, constant = 0 }
  local loser = first_wins and second or first
  loser.equals[3], loser.equals[4] = unknowns.exponential(loser.position), 1
  return first_wins
end

--- The line that drew some part of an unknown number, if that was noted.
---@param value any
---@return string?
function unknowns.position(value)
  if not is_unknown(value) then return nil end
  if value.operation then return unknowns.position(value.operands[1]) or unknowns.position(value.operands[2]) end
  return value[1].position
end

---@param gap mdp.Unknown
---@return boolean
local function is_negative(gap)
  local least, most = gap.constant, gap.constant
  for term = 1, #gap, 2 do
    local one_end, other_end = gap[term].low * gap[term + 1], gap[term].high * gap[term + 1]
    least, most = least + math.min(one_end, other_end), most + math.max(one_end, other_end)
  end
  if most <= 0 or least >= 0 or math.abs(gap.constant) == math.huge then
    return most <= 0 or gap.constant == -math.huge
  end
  local first, factor, second, second_factor = table.unpack(gap, 1, 4)
  if not second and not first.mean then return split(gap.luck, first, -gap.constant / factor) == (factor > 0) end
  if #gap == 4 and gap.constant == 0 and is_fresh_exponential(first) and is_fresh_exponential(second) then
    return race(gap.luck, first, math.abs(factor), second, math.abs(second_factor)) == (factor > 0)
  end
  if not second then
    fail("a continuous draw (%s) is compared, which only uniform and exponential may be", first.kind)
  end
  return fail("this compares several continuous draws, whose outcomes cannot be listed")
end

---@param or_equal boolean
---@return function
local function comparison(or_equal)
  return function(first, second)
    if not (is_linear(first) and is_linear(second)) then
      fail("this compares a curved function of a continuous draw, whose outcomes cannot be listed")
    end
    local gap = combine((is_unknown(first) and first or second).luck, first, 1, second, -1)
    if type(gap) == "number" then return gap < 0 or or_equal and gap == 0 end
    return is_negative(gap)
  end
end
Unknown.__lt, Unknown.__le = comparison(false), comparison(true)

---@param variable mdp.Variable
---@return number
local function mean_of(variable)
  if variable.equals then
    return unknowns.mean(variable.equals) --[[@as number]]
  end
  local width = variable.high - variable.low
  if variable.kind ~= "exponential" then return variable.mean or variable.low + width / 2 end
  if width < 1e-5 then return variable.low + width / 2 - width ^ 2 / 12 end
  return variable.low + 1 - (width < 700 and width / (math.exp(width) - 1) or 0)
end

--- The mean, given all comparisons so far. One that is not linear has none.
---@param value mdp.Unknown
---@return number?
function unknowns.mean(value)
  local sum = value.constant
  for term = 1, #value, 2 do
    sum = sum + mean_of(value[term]) * value[term + 1]
  end
  return sum
end

--- A number that it might have been. A state holds that and not the mean, so that any effect of it can be noticed.
---@param value any
---@param rng Stream
---@return any
function unknowns.sample(value, rng)
  if type(value) ~= "table" then return value end
  if value.operation then
    return value.operation(unknowns.sample(value.operands[1], rng), unknowns.sample(value.operands[2], rng))
  end
  local sum = value.constant
  for term = 1, #value, 2 do
    local variable = value[term]
    if variable.equals then
      variable.sample = unknowns.sample(variable.equals, rng)
    elseif not variable.sample then
      variable.sample = variable.low + rng:uniform() * math.min(variable.high - variable.low, 3)
    end
    sum = sum + variable.sample * value[term + 1]
  end
  return sum
end

return unknowns
