--- Student's t distribution.
local student = {}

--- P(|T| ≤ √freedom × tan(angle)), by the finite series for whole degrees of freedom (Abramowitz and Stegun, 26.7.3-4).
---@param angle number
---@param freedom integer
---@return number
local function central_probability(angle, freedom)
  local cosine, odd = math.cos(angle), freedom % 2
  local term, sum = cosine ^ odd, 0
  for power = odd, freedom - 2, 2 do
    sum, term = sum + term, term * cosine ^ 2 * (power + 1) / (power + 2)
  end
  return odd == 1 and (angle + math.sin(angle) * sum) * 2 / math.pi or math.sin(angle) * sum
end

local LONGEST_SERIES = 2000
local known = {}

--- The t for which P(|T| ≤ t) = confidence.
---@param confidence number
---@param freedom integer
---@return number
function student.critical(confidence, freedom)
  if freedom > LONGEST_SERIES then -- out here it is linear in 1/freedom, to 1e-5
    local near, far = student.critical(confidence, LONGEST_SERIES // 2), student.critical(confidence, LONGEST_SERIES)
    return far + (far - near) * (1 - LONGEST_SERIES / freedom)
  end
  local key = confidence .. " " .. freedom
  if not known[key] then
    local low, high = 0, math.pi / 2
    for _ = 1, 52 do
      local middle = (low + high) / 2
      if central_probability(middle, freedom) < confidence then
        low = middle
      else
        high = middle
      end
    end
    known[key] = math.sqrt(freedom) * math.tan(high)
  end
  return known[key]
end

return student
