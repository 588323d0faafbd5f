--- What a verdict says of limits: who keeps them, what they cost, and what the test leaves open.
local limits = require "sojourn.stats.limits"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"

local wording = {}

--- "the limit" or "the limits"
---@param metric run.Metric.options
---@return string
function wording.noun(metric) return limits.of(metric)[2] and "the limits" or "the limit" end

--- A policy's cell in the table.
---@param keeping scoring.Keeping
---@return string
function wording.cell(keeping)
  return (keeping.excess == 0 and "kept" or "broken") .. (keeping.is_sure and "" or " (unsure)")
end

---@param results run.Result[]
---@param policy string
---@param limit scoring.Limit
---@return run.Result|{}
local function figure_of(results, policy, limit)
  return tables.filter(results, function(row) return row.policy == policy and row.metric == limit.metric end)[1] or {}
end

--- "late 0.06 and wait 3.1"
---@param results run.Result[]
---@param metric run.Metric.options
---@param policy string
---@return string
local function figures_of(results, metric, policy)
  local parts = tables.map(limits.of(metric), function(limit)
    local value = figure_of(results, policy, limit).value
    return value and ("%s %s"):format(limit.metric, text.rounded(value, 3)) or "no figure for " .. limit.metric
  end)
  return table.concat(tables.distinct(parts), " and ")
end

---@param entry scoring.Ranked
---@return string
local function name_of(entry)
  if entry.role ~= "learned" then return entry.policy end
  return entry.policy == "tree" and "the tree" or ("the %s policy"):format(entry.policy)
end

--- Whether one policy keeps each limit.
---@param results run.Result[]
---@param metric run.Metric.options
---@param entry scoring.Ranked
---@return string[]
function wording.keeping(results, metric, entry)
  local subject = entry.role == "learned" and name_of(entry):gsub("^the", "The") or "The rule " .. entry.policy
  return tables.map(limits.of(metric), function(limit)
    local figure, keeping = figure_of(results, entry.policy, limit), limits.keeping_in({ limit }, results, entry.policy)
    if not figure.value then
      return ("%s has no figure for %s, so that limit could not be checked."):format(subject, limit.metric)
    end
    local verb = keeping.excess == 0 and "keeps" or "breaks"
    local interval = figure.low
      and figure.low < figure.high
      and (" (95%% interval: %s to %s)"):format(text.rounded(figure.low, 3), text.rounded(figure.high, 3))
    local doubt = figure.low and ", but the interval straddles the limit, so that is not sure"
      or ", but with no interval that is not sure"
    return ("%s %s the limit of %s, with %s%s%s."):format(
      subject,
      verb,
      limits.spelled(limit),
      text.rounded(figure.value, 3),
      interval or "",
      keeping.is_sure and "" or doubt
    )
  end)
end

--- What is given up for the limits: the best that keeps them, against the best of all.
---@param results run.Result[]
---@param metric run.Metric.options
---@param scored scoring.Ranked[] from the best down
---@return string
function wording.price(results, metric, scored)
  local noun = wording.noun(metric)
  local best = tables.filter(scored, function(entry) return entry.role ~= "bound" end)[1] or scored[1]
  if best.excess > 0 then
    local format = "No policy here keeps %s. The nearest is %s, with %s."
    return format:format(noun, name_of(best), figures_of(results, metric, best.policy))
  end
  local free = best
  for _, entry in ipairs(scored) do
    if entry.excess > 0 and limits.comes_before(metric, { value = entry.value }, { value = free.value }) then
      free = entry
    end
  end
  if free == best then
    return ("Keeping %s costs nothing here: no policy in the table gains by breaking %s."):format(
      noun,
      limits.of(metric)[2] and "them" or "it"
    )
  end
  local gap = math.abs(best.value - free.value)
  local share = best.value * free.value > 0 and (", or %s%%"):format(text.rounded(100 * gap / math.abs(free.value), 2))
  return ("The price of %s is %s in %s%s: %s has %s, where %s has %s but %s."):format(
    noun,
    text.rounded(gap, 3),
    metric.name,
    share or "",
    name_of(best),
    text.rounded(best.value, 5),
    name_of(free),
    text.rounded(free.value, 5),
    figures_of(results, metric, free.policy)
  )
end

--- A warning if the choice of the best baseline hangs on an interval that straddles a limit.
---@param metric run.Metric.options
---@param baselines scoring.Ranked[] from the best down
---@return string?
function wording.doubt(metric, baselines)
  local rival = baselines[1]
  local unsure = tables.filter(baselines, function(entry)
    local would_lead = rival.excess > 0 or limits.comes_before(metric, { value = entry.value }, { value = rival.value })
    return not entry.is_sure and (entry == rival or would_lead)
  end)
  if not unsure[1] then return nil end
  local format = "The interval of %s straddles a limit, so the best baseline may be another; raise eval.episodes."
  return format:format(table.concat(tables.pluck(unsure, "policy"), " and of "))
end

return wording
