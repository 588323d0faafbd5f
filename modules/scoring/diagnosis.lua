--- What it means when learning has not won, and what to try next.
local stats = require "sojourn.stats"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"
local verdict = require "sojourn.scoring.verdict"

--- Two figures are nearly the same within this share of them.
local NEARLY = 0.01

--- Learning was still improving if its last stretch closed this share of what is left of the gap.
local TELLING_GAIN = 0.2

--- A curve with fewer points shows no trend.
local FEWEST_POINTS = 6

--- The mean gain from the third quarter of training to the last, if it is beyond chance. Validations meet the same
--- inputs each time, so they are the better guide where there are enough of them.
---@param rows table[] of `metrics.csv`
---@param metric run.Metric.options
---@return number? gain 0 if there is none, and nil if the curve is too short to tell
local function late_gain(rows, metric)
  local sign = metric.direction == "lower" and -1 or 1
  local function curve(column)
    local known = tables.filter(
      rows,
      function(row) return math.type(row[column]) and row[column] - row[column] == 0 end
    )
    return tables.map(known, function(row) return sign * row[column] end)
  end
  local validations = curve("validation_" .. metric.name)
  local values = #validations >= FEWEST_POINTS and validations or curve(metric.name)
  if #values < FEWEST_POINTS then return nil end
  local quarter = math.max(2, #values // 4)
  local last = table.move(values, #values - quarter + 1, #values, 1, {})
  local before = table.move(values, #values - 2 * quarter + 1, #values - quarter, 1, {})
  local gain = stats.welch(last, before, 0.8)
  if values == validations and math.min(table.unpack(last)) > math.max(table.unpack(before)) then return gain.value end
  return gain.low and gain.low > 0 and gain.value or 0
end

--- How to give the run more training, and how to try other learners.
---@param run run.Run
---@return string longer
---@return string otherwise
local function next_steps(run)
  local options = run.config.options
  local reword = "Check that the observation holds all that the rule reads, and that the reward follows the metric."
  if not options.effort then
    local env = type(options.env) == "string" and options.env or run.config.env and run.config.env.name
    local races = ("Try `sojourn run auto env=%s`, which races several learners."):format(env)
    return ("Try iterations=%d."):format(4 * math.max(1, options.iterations)), type(env) == "string" and races or reword
  end
  if options.effort == "thorough" then return ("Try iterations=%d."):format(2 * options.iterations), reword end
  return ("Try effort=%s."):format(options.effort == "quick" and "normal" or "thorough"), reword
end

--- Nothing if learning has won or there is no rule; otherwise one sentence of cause and one of advice.
---@param scores run.Scoreboard
---@param run run.Run that trained the policy
---@return string?
return function(scores, run)
  local results, metric = scores:results(), scores.metric
  local standing = verdict.standing(results, scores:comparisons(), metric)
  if not standing or standing.wins then return nil end
  if standing.breaks_limits then
    return "The training did not bring the policy within the limits, which may be out of reach. " .. next_steps(run)
  end
  local rival, value, optimum = standing.rival, standing.theirs, standing.optimum
  if optimum and math.abs(optimum - value) <= NEARLY * math.abs(optimum) then
    local share = math.abs(optimum - value) / math.max(math.abs(optimum), 1e-300)
    local closeness = share < 1e-6 and "optimal" or ("within %s%% of the optimum"):format(text.rounded(100 * share, 2))
    return ("The rule %s is %s, so there is little to learn. Keep it, or try harder conditions."):format(
      rival,
      closeness
    )
  end

  local longer, otherwise = next_steps(run)
  local gap = standing.ours and math.abs(standing.ours - value) or math.huge
  local gain = late_gain(run:metrics(), metric)
  if gain and gain > math.max(TELLING_GAIN * gap, NEARLY / 4 * math.abs(value)) then
    return "Learning was still improving when it stopped. " .. longer
  end
  if standing.is_open and gap > NEARLY * math.abs(value) then
    return "The test is too small to tell the two apart. Try more eval.episodes."
  end
  if not gain then return "The run is too short to tell whether learning was still improving. " .. longer end
  if optimum then
    return ("Learning failed to find a better policy than %s, though there is one. %s"):format(rival, otherwise)
  end
  if rival == "random" then return "Learning failed: it does no better than acting at random. " .. otherwise end
  if gap <= NEARLY * math.abs(value) then
    local format = "Learning came level with %s and stopped improving, so the rule may be nearly optimal, but nothing "
      .. "proves it. %s"
    return format:format(rival, longer)
  end
  return ("Learning failed: it stopped improving short of %s. %s"):format(rival, otherwise)
end
