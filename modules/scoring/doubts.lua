--- When an interval cannot be trusted. Each reason ends a sentence that begins "it is unsettled, as".
local stats = require "sojourn.stats"
local tables = require "sojourn.core.tables"

local doubts = {}

doubts.DRIFTING = "the early and late parts of the runs differ, so they have not settled"
doubts.FEW = "so few samples make an interval unsafe; raise eval.episodes"
doubts.SKEWED = "a heavy tail makes the interval unsafe; raise eval.episodes"

--- Some ten policies are tested in every table, so a test that raises an alarm must seldom do so by chance.
doubts.SURE = 0.999

--- A bound on the states may move an exact figure by this share of it.
doubts.EXACT_SLACK = 2e-3

--- A drift that moves a figure by less than this share of it is of no account.
local NEGLIGIBLE_DRIFT = 1e-3

---@param samples number[]
---@return number? squared unless they are all the same
local function squared_skewness(samples)
  local mean, squares, cubes = stats.mean(samples), 0, 0
  for _, sample in ipairs(samples) do
    squares, cubes = squares + (sample - mean) ^ 2, cubes + (sample - mean) ^ 3
  end
  if squares <= 1e-18 * #samples * mean ^ 2 then return nil end
  return #samples * cubes ^ 2 / squares ^ 3
end

--- Student's interval needs 28 + 25 × skewness² samples (Cochran's rule, as Sugden, Smith and Jones, 2000, revised it).
--- Samples that are averages of long runs are close to normal, so they are doubted only if they show otherwise.
---@param samples number[]
---@param are_averages? boolean
---@return string?
function doubts.of_samples(samples, are_averages)
  local skewness = #samples > 1 and squared_skewness(samples)
  if not skewness then return nil end
  if #samples < (are_averages and 8 or 28) then return doubts.FEW end
  local allowed = are_averages and math.max(#samples / 25, 2) or (#samples - 28) / 25
  return skewness > allowed and doubts.SKEWED or nil
end

--- Whether the first quarter of the runs differs from the rest, beyond chance and by enough to matter.
---@param early number[] for each run
---@param late number[]
---@return boolean
function doubts.is_drifting(early, late)
  local gap = stats.paired(early, late, doubts.SURE)
  if not gap.low or gap.low <= 0 and gap.high >= 0 then return false end
  return math.abs(gap.value) / 4 > NEGLIGIBLE_DRIFT * math.abs(stats.mean(late))
end

--- Whether simulation bears out an exact figure.
---@param samples number[]
---@param value number
---@param slack number the share of the value by which a bound on the states may have moved it
---@return boolean
function doubts.agrees(samples, value, slack)
  local known = tables.filter(samples, function(sample) return sample == sample end)
  local interval = known[1] and stats.student(known, doubts.SURE) or {}
  if not interval.low then return true end
  local margin = interval.high - interval.value
  if margin == 0 then
    margin = 7 / #known * math.max(math.abs(value), 1) -- an outcome with a chance below 7 / n may not have come up
  elseif doubts.of_samples(known) then
    margin = 2 * margin
  end
  return math.abs(interval.value - value) <= margin + slack * math.abs(value)
end

--- Whether two exact figures differ by more than bounds on the states can explain.
---@param value number
---@param other number
---@return boolean
function doubts.are_apart(value, other) return math.abs(value - other) > doubts.EXACT_SLACK * math.abs(other) end

return doubts
