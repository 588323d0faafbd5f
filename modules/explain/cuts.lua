--- Finding the question that best divides some decisions: is a sum or difference of observations at most so much?
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"

local cuts = {}

--- Another term makes a question harder to read, so it must add this share to the gain.
local TERM_WORTH = 0.04

--- A sum grows to at most so many terms, from among so many of the observations, and from so many starts.
local MOST_TERMS, MOST_CONSIDERED, STARTS = 4, 16, 2

--- The sum of all the observations is tried too, if they are so few. It is often what there is in a system.
local MOST_SUMMED = 12

--- Whether a sum of observations is at most a threshold.
---@class explain.Cut
---@field terms integer[] The columns; a negative one is subtracted.
---@field threshold number
---@field gain number What the best change on each side of it gains.

---@param terms integer[]
---@param observations Tensor [rows, numbers], float64
---@return Tensor
function cuts.sum_of(terms, observations)
  local sum = observations:select(2, terms[1])
  for index = 2, #terms do
    local values = observations:select(2, math.abs(terms[index]))
    sum = terms[index] > 0 and sum + values or sum - values
  end
  return sum
end

--- The roundest number from `low` up to, and not including, `high`.
---@param low number
---@param high number
---@return number
local function round_between(low, high)
  if low % 1 == 0 and high % 1 == 0 then return (low + high - 1) // 2 end
  local margin = (high - low) / 8 -- so that an observation is on the same side before it is rounded to float32
  for digits = 1, 15 do
    local rounded = tonumber(("%." .. digits .. "g"):format((low + high) / 2)) or low
    if rounded >= low + margin and rounded < high - margin then return rounded end
  end
  return low
end

--- The best threshold on one sum.
---@param terms integer[]
---@param observations Tensor
---@param gains Tensor [rows, changes]
---@return explain.Cut
local function best_threshold(terms, observations, gains)
  local values, count = cuts.sum_of(terms, observations), #observations
  local order = values:argsort()
  values = values:index_select(1, order)
  local below = gains:index_select(1, order):cumsum(1)
  local places = values:narrow(1, 1, count - 1):lt(values:narrow(1, 2, count - 1)):nonzero():flatten()
  if #places == 0 then return { terms = terms, threshold = 0, gain = -math.huge } end
  local whole = below:narrow(1, count, 1)
  below = below:index_select(1, places)
  local scores = below:max(2):relu() + (whole - below):max(2):relu()
  local best = scores:argmax():item()
  local gain = scores[best] - whole:max():relu():item()
  return { terms = terms, threshold = round_between(values[places[best]], values[places[best] + 1]), gain = gain }
end

--- A cut's gain, less what its terms must earn.
---@param cut explain.Cut
---@return number
function cuts.merit(cut) return cut.gain / (1 + TERM_WORTH) ^ (math.min(#cut.terms, MOST_TERMS) - 1) end

--- The best cut that a greedy search finds. Each side of it may make one of some changes, or none.
---@param observations Tensor [rows, numbers], float64
---@param gains Tensor [rows, changes]: what each change gains in each row
---@param known? integer[] the terms of a sum to try beside its own
---@return explain.Cut? # unless none gains anything
function cuts.best(observations, gains, known)
  local affected = gains:ne(0):any(2):nonzero():flatten()
  if #affected < 2 then return nil end
  observations, gains = observations:index_select(1, affected), gains:index_select(1, affected)
  local function better(cut, terms)
    local other = best_threshold(terms, observations, gains)
    return cuts.merit(other) > cuts.merit(cut) and other or cut
  end

  local columns = tensor.range(1, observations:size(2)):totable()
  local singles = tables.map(columns, function(column) return best_threshold({ column }, observations, gains) end)
  singles = tables.filter(singles, function(cut) return cut.gain > -math.huge end)
  table.sort(singles, function(a, b) return a.gain > b.gain or a.gain == b.gain and a.terms[1] < b.terms[1] end)
  singles = table.move(singles, 1, MOST_CONSIDERED, 1, {})
  local function extended(cut)
    local best = cut
    for _, single in ipairs(singles) do
      local column = single.terms[1]
      if not (tables.find(cut.terms, column) or tables.find(cut.terms, -column)) then
        best = better(better(best, tables.join(cut.terms, { column })), tables.join(cut.terms, { -column }))
      end
    end
    return best
  end

  local best = singles[1]
  if not best then return nil end
  for start = 1, math.min(STARTS, #singles) do
    local pair = extended(singles[start])
    best = cuts.merit(pair) > cuts.merit(best) and pair or best
  end
  for terms = 2, MOST_TERMS - 1 do
    best = #best.terms == terms and extended(best) or best
  end
  if #columns > 2 and #columns <= MOST_SUMMED then best = better(best, columns) end
  if known then best = better(best, known) end
  return best.gain > 0 and best or nil
end

return cuts
