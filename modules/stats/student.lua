--- Student's t distribution.
local log_gamma = require("sojourn.stats.native").log_gamma

local student = {}

--- The regularised incomplete beta function, by its continued fraction (Abramowitz and Stegun, 26.5.8).
---@param x number
---@param rest number 1 - x, given apart so that it keeps its digits
---@param a number
---@param b number
---@param log_beta number
---@return number
local function incomplete_beta(x, rest, a, b, log_beta)
  if x > (a + 1) / (a + b + 2) then return 1 - incomplete_beta(rest, x, b, a, log_beta) end
  local fraction, above, below = 1, 1, 0 -- Lentz's way, from the top down
  for index = 1, 10000 do
    local m = index // 2
    local term = (index % 2 == 0 and m * (b - m) or -(a + m) * (a + b + m)) * x / ((a + index - 1) * (a + index))
    above, below = 1 + term / above, 1 / (1 + term * below)
    fraction = fraction * above * below
    if math.abs(above * below - 1) < 1e-15 then break end
  end
  return math.exp(a * math.log(x) + b * math.log(rest) - log_beta) / (a * fraction)
end

---@type table<number, table<number, number>>
local known = {}

--- The t for which P(|T| ≤ t) = confidence.
---@param confidence number
---@param freedom number need not be whole
---@return number
function student.critical(confidence, freedom)
  known[confidence] = known[confidence] or {}
  if known[confidence][freedom] then return known[confidence][freedom] end
  local log_beta = log_gamma(freedom / 2) + log_gamma(0.5) - log_gamma(freedom / 2 + 0.5)
  local low, high = 0, math.pi / 2 -- t is √freedom times the tangent of this angle
  for _ = 1, 60 do
    local middle = (low + high) / 2
    if incomplete_beta(math.sin(middle) ^ 2, math.cos(middle) ^ 2, 0.5, freedom / 2, log_beta) < confidence then
      low = middle
    else
      high = middle
    end
  end
  local critical = math.sqrt(freedom) * math.tan(high)
  known[confidence][freedom] = freedom % 1 == 0 and critical or nil
  return critical
end

return student
