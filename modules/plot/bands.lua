--- A line through several runs, and a band for how they differ.
local stats = require "sojourn.stats"

local bands = {}

--- With fewer runs the 95% interval is much wider than their range, which then says more.
local RUNS_FOR_AN_INTERVAL = 5

local NOT_A_NUMBER = 0 / 0

---@param values number[]
---@param divisor number
---@return number, number, number
local function around_mean(values, divisor)
  local mean, squares = stats.mean(values), 0
  for _, value in ipairs(values) do
    squares = squares + (value - mean) ^ 2
  end
  local reach = math.sqrt(squares / (#values - 1) / divisor)
  return mean, mean - reach, mean + reach
end

--- Each has its words, and a function from the runs' values at one place to the line and the two ends of the band.
---@type table<string, { words: string, of: fun(values: number[]): number, number?, number? }>
local KINDS = {
  interval = {
    words = "mean and its 95% interval",
    of = function(values)
      local mean = stats.student(values)
      return mean.value, mean.low, mean.high
    end,
  },
  standard_error = { words = "mean ± standard error", of = function(values) return around_mean(values, #values) end },
  deviation = { words = "mean ± standard deviation", of = function(values) return around_mean(values, 1) end },
  range = {
    words = "mean, least and greatest",
    of = function(values) return stats.mean(values), stats.quantile(values, 0), stats.quantile(values, 1) end,
  },
  quartiles = {
    words = "median and quartiles",
    of = function(values)
      return stats.quantile(values, 0.5), stats.quantile(values, 0.25), stats.quantile(values, 0.75)
    end,
  },
  none = { words = "mean", of = function(values) return stats.mean(values) end },
}

--- The kind of band for some series.
---@param wanted? string
---@param fewest integer the runs of the series that has the fewest, among those with several
---@return string
function bands.choose(wanted, fewest) return wanted or fewest < RUNS_FOR_AN_INTERVAL and "range" or "interval" end

---@param kind string
---@return string
function bands.words(kind) return KINDS[kind].words end

--- Sets `y`, `low` and `high` of a series from its `runs`. A value that is not finite is left out.
---@param series table
---@param kind string
function bands.summarize(series, kind)
  series.y, series.low, series.high = {}, {}, {}
  for index = 1, #series.runs[1] do
    local values = {}
    for _, run in ipairs(series.runs) do
      values[#values + 1] = run[index] - run[index] == 0 and run[index] or nil
    end
    local y, low, high = values[1], nil, nil
    if values[2] then
      y, low, high = KINDS[kind].of(values)
    end
    series.y[index], series.low[index], series.high[index] =
      y or NOT_A_NUMBER, low or NOT_A_NUMBER, high or NOT_A_NUMBER
  end
end

return bands
