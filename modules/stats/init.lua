local class = require "sojourn.core.class"
local fail = require "sojourn.core.fail"
local from_seed = require "sojourn.random.from_seed"
local student = require "sojourn.stats.student"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"
local text = require "sojourn.core.text"
local types = require "sojourn.core.types"

local resolve = require("sojourn.core.options").checker(...)

---@alias stats.Samples number[]|Tensor

--- Estimates with their confidence intervals, which are at 95% unless another level is given.
---
---     print(sojourn.stats.student { 1, 2, 3, 4, 5 })  --> 3 (1.037 to 4.963, n = 5)
---@class sojourn.stats
local stats = {}

--- An estimate with its confidence interval. Too few samples give no `low` and `high`.
---@class stats.Interval
---@field value number The estimate.
---@field low? number The lower end of its interval.
---@field high? number The upper end of its interval.
---@field n integer The number of samples behind it.
local Interval = class.define "stats.Interval"

---@package
function Interval:__tostring()
  local range = self.low and ("%s to %s, "):format(text.rounded(self.low), text.rounded(self.high)) or ""
  return ("%s (%sn = %d)"):format(text.rounded(self.value), range, self.n)
end

---@return stats.Interval
local function interval(value, low, high, n)
  return setmetatable({ value = value, low = low, high = high, n = n }, Interval)
end

---@param samples stats.Samples
---@return number[]
local function as_list(samples)
  if tensor.is_tensor(samples) then
    samples = (samples --[[@as Tensor]]):to("float64"):flatten():totable()
  end
  local list = types.check(samples, "number[]", "the samples")
  if #list == 0 then fail("the samples are empty") end
  return list
end

---@param a stats.Samples
---@param b stats.Samples
---@return number[]
---@return number[]
local function as_pairs(a, b)
  local first, second = as_list(a), as_list(b)
  if #first ~= #second then fail("paired samples must be equally many, got %d and %d", #first, #second) end
  return first, second
end

---@param confidence? number
---@return number
local function level(confidence)
  confidence = confidence or 0.95
  if type(confidence) ~= "number" or not (confidence > 0 and confidence < 1) then
    fail("the confidence must be between 0 and 1, got %s", text.show(confidence))
  end
  return confidence
end

---@param samples stats.Samples
---@return number[]
local function sorted(samples)
  local list = as_list(samples)
  table.sort(list)
  return list
end

--- Equal samples give exactly their value, and so an interval of no width.
---@param list number[]
---@return number
local function mean_of(list)
  local sum, equal = 0.0, true
  for _, sample in ipairs(list) do
    sum, equal = sum + sample, equal and sample == list[1]
  end
  return equal and list[1] + 0.0 or sum / #list
end

--- The mean of some samples.
---@param samples stats.Samples
---@return number
function stats.mean(samples) return mean_of(as_list(samples)) end

--- The sum of the squared distances from the mean.
---@param list number[]
---@return number
local function squares_of(list)
  local mean, squares = mean_of(list), 0
  for _, sample in ipairs(list) do
    squares = squares + (sample - mean) ^ 2
  end
  return squares
end

--- An estimate with Student's interval, if its variance is a number.
---@param value number
---@param variance number of the estimate
---@param freedom number
---@param n integer
---@param confidence? number
---@return stats.Interval
local function around(value, variance, freedom, n, confidence)
  confidence = level(confidence)
  if variance - variance ~= 0 or value - value ~= 0 then return interval(value, nil, nil, n) end
  local half_width = variance > 0 and student.critical(confidence, freedom) * math.sqrt(variance) or 0
  return interval(value, value - half_width, value + half_width, n)
end

--- The mean, with Student's interval.
---@param samples stats.Samples independent ones
---@param confidence? number
---@return stats.Interval
function stats.student(samples, confidence)
  local list = as_list(samples)
  return around(mean_of(list), squares_of(list) / (#list - 1) / #list, #list - 1, #list, confidence)
end

--- The mean of `a` less that of `b`, for samples that are not paired, with Welch's interval. `n` counts both.
---@param a stats.Samples
---@param b stats.Samples
---@param confidence? number
---@return stats.Interval
function stats.welch(a, b, confidence)
  local first, second = as_list(a), as_list(b)
  local ours, theirs = squares_of(first) / (#first - 1) / #first, squares_of(second) / (#second - 1) / #second
  local share = ours / (ours + theirs)
  local freedom = 1 / (share ^ 2 / (#first - 1) + (1 - share) ^ 2 / (#second - 1))
  return around(mean_of(first) - mean_of(second), ours + theirs, freedom, #first + #second, confidence)
end

--- The mean of `a[i] - b[i]`, with Student's interval.
---@param a stats.Samples
---@param b stats.Samples
---@param confidence? number
---@return stats.Interval
function stats.paired(a, b, confidence)
  local first, second = as_pairs(a, b)
  local gaps = tables.map(first, function(value, index) return value - second[index] end)
  return around(mean_of(gaps), squares_of(gaps) / (#gaps - 1) / #gaps, #gaps - 1, #gaps, confidence)
end

--- The ratio of the means of paired samples, with the delta method's interval.
---@param a stats.Samples
---@param b stats.Samples
---@param confidence? number
---@return stats.Interval
function stats.ratio(a, b, confidence)
  local first, second = as_pairs(a, b)
  local below = stats.mean(second)
  local ratio = stats.mean(first) / below
  if ratio - ratio ~= 0 or below - below ~= 0 then return interval(ratio, nil, nil, #first) end
  local errors =
    stats.student(tables.map(first, function(value, index) return value - ratio * second[index] end), confidence)
  local half_width = errors.low and (errors.high - errors.value) / math.abs(below)
  return interval(ratio, half_width and ratio - half_width, half_width and ratio + half_width, #first)
end

--- The long-run cost per unit of time, from cycles between visits to one state.
---@param costs stats.Samples of each cycle
---@param lengths stats.Samples
---@param confidence? number
---@return stats.Interval
function stats.regenerative(costs, lengths, confidence) return stats.ratio(costs, lengths, confidence) end

--- The mean of one long, correlated series, from equal batches of it. What does not fit is dropped from the start.
---@param series stats.Samples
---@param batches? Count 50 unless given
---@param confidence? number
---@return stats.Interval
function stats.batch_means(series, batches, confidence)
  local values = tensor.new(tensor.is_tensor(series) and series or as_list(series), "float64"):flatten()
  batches = types.check(batches or 50, "Count", "stats.batch_means: the batches")
  if #values < batches then fail("stats.batch_means: %d values cannot fill %d batches", #values, batches) end
  local spare = #values % batches
  return stats.student(values:narrow(1, spare + 1, #values - spare):reshape(batches, -1):mean(2), confidence)
end

--- The value below which that share of the samples lie. It interpolates between the sorted samples, as NumPy and R do
--- by default.
---@param samples stats.Samples
---@param share Fraction
---@return number
function stats.quantile(samples, share)
  local list = sorted(samples)
  local position = 1 + types.check(share, "Fraction", "stats.quantile: the share") * (#list - 1)
  local below, above = list[math.floor(position)], list[math.ceil(position)]
  return below == above and below or below * (1 - position % 1) + above * (position % 1)
end

--- The median, between the two order statistics that hold it with at least that confidence.
---@param samples stats.Samples
---@param confidence? number
---@return stats.Interval
function stats.median(samples, confidence)
  local list = sorted(samples)
  local n, rank, tail, log_term = #list, 0, 0, -#list * math.log(2)
  while tail + math.exp(log_term) <= (1 - level(confidence)) / 2 do -- the lower tail of Binomial(n, 1/2)
    tail, log_term, rank = tail + math.exp(log_term), log_term + math.log((n - rank) / (rank + 1)), rank + 1
  end
  return interval(stats.quantile(list, 0.5), list[rank], list[n + 1 - rank], n)
end

--- The interquartile mean: the mean without the lowest and the highest quarter (Agarwal and others, 2021).
---@param samples stats.Samples
---@return number
function stats.iqm(samples) return stats.trimmed_mean(samples, 0.25).value end

--- The mean without a share of the samples at each end, with the interval of Yuen (1974).
---@param samples stats.Samples
---@param share? Fraction below a half; a quarter unless given, which makes it the interquartile mean
---@param confidence? number
---@return stats.Interval
function stats.trimmed_mean(samples, share, confidence)
  local list = sorted(samples)
  share = types.check(share or 0.25, "Fraction", "stats.trimmed_mean: the share")
  if share >= 0.5 then fail("stats.trimmed_mean: the share must be below 0.5, got %s", share) end
  local cut = math.floor(share * #list)
  local kept = table.move(list, cut + 1, #list - cut, 1, {})
  local winsorized = tables.map(list, function(sample) return math.min(kept[#kept], math.max(kept[1], sample)) end)
  return around(mean_of(kept), squares_of(winsorized) / (#kept - 1) / #kept, #kept - 1, #list, confidence)
end

--- The chance that a sample of `a` is above one of `b`, a tie counting half.
---@param a stats.Samples
---@param b stats.Samples
---@return number
function stats.probability_of_improvement(a, b)
  local first, second, below, level_or_below, wins = sorted(a), sorted(b), 0, 0, 0
  for _, value in ipairs(first) do
    while below < #second and second[below + 1] < value do
      below = below + 1
    end
    while level_or_below < #second and second[level_or_below + 1] <= value do
      level_or_below = level_or_below + 1
    end
    wins = wins + (below + level_or_below) / 2
  end
  return wins / (#first * #second)
end

---@class stats.bootstrap.options
---@field statistic? fun(samples: number[]): number The mean unless given.
---@field resamples? Count How many resamples are drawn. Default: 2000.
---@field confidence? number The level of the interval. Default: 0.95.
---@field rng? Seed The stream that it draws from. Default: 1.

--- Any statistic, with the percentile interval of its values on resamples.
---@param samples stats.Samples
---@param options? stats.bootstrap.options
---@return stats.Interval
function stats.bootstrap(samples, options)
  local list, settings = as_list(samples), resolve("stats.bootstrap", options)
  local statistic, rng, tail =
    settings.statistic or stats.mean, from_seed(settings.rng), (1 - level(settings.confidence)) / 2
  if #list < 2 then return interval(statistic(list), nil, nil, #list) end
  local values, estimates = tensor.new(list, "float64"), {}
  for index = 1, settings.resamples do
    estimates[index] = statistic(values:index_select(1, rng:integer(1, #list, { #list })):totable())
  end
  return interval(statistic(list), stats.quantile(estimates, tail), stats.quantile(estimates, 1 - tail), #list)
end

return stats
