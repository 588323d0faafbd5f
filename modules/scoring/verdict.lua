--- Results in words and as a table. Both come from the rows of `results.csv` and `comparison.csv`, and the caveats.
local limit_wording = require "sojourn.scoring.limit_wording"
local limits = require "sojourn.stats.limits"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"

local verdict = {}

---@param rows table[]
---@param wanted table
---@return table[]
local function having(rows, wanted)
  return tables.filter(rows, function(row)
    for key, value in pairs(wanted) do
      if row[key] ~= value then return false end
    end
    return true
  end)
end

--- A policy's headline score: the exact one if there is one.
---@return run.Result?
local function headline(results, metric, policy)
  return having(results, { policy = policy, metric = metric.exact or false })[1]
    or having(results, { policy = policy, metric = metric.name })[1]
end

--- A policy with its headline figure.
---@class scoring.Ranked: scoring.Keeping
---@field policy string
---@field role string
---@field value? number

--- The policies from best to worst, those that keep the limits first; then those with no figure.
---@param results run.Result[]
---@param metric run.Metric.options
---@return scoring.Ranked[]
function verdict.ranking(results, metric)
  local entries, seen, list = {}, {}, limits.of(metric)
  for _, row in ipairs(results) do
    if not seen[row.policy] then
      local entry =
        { policy = row.policy, role = row.role, value = (headline(results, metric, row.policy) or {}).value }
      entries[#entries + 1], seen[row.policy] = tables.merge(entry, limits.keeping_in(list, results, row.policy)), true
    end
  end
  return limits.ranked(metric, entries)
end

---@param value number
---@param reference number
---@return string
local function relative(value, reference)
  if value == reference then return "the same" end
  local size = value * reference > 0 and text.rounded(100 * math.abs(value / reference - 1), 3) .. "%"
    or text.rounded(math.abs(value - reference))
  return ("%s %s"):format(size, value < reference and "lower" or "higher")
end

--- The scores of a subject, by default `learned`, and another policy on the best metric that both have.
---@return run.Result? ours
---@return run.Result theirs
local function common_ground(results, metric, policy, subject)
  subject = subject or "learned"
  for _, name in ipairs { metric.exact or metric.name, metric.name } do
    local ours = having(results, { policy = subject, metric = name })[1]
    local theirs = having(results, { policy = policy, metric = name })[1]
    if ours and theirs and ours.value and theirs.value then return ours, theirs end
  end
  return having(results, { policy = subject, metric = metric.name })[1], assert(headline(results, metric, policy))
end

--- How the sentence on a subject and the best baseline begins. Where either breaks a limit, that decides.
---@param ours scoring.Ranked
---@param best scoring.Ranked
---@param gap stats.Interval|{}
---@param metric run.Metric.options
---@return string
local function outcome_of(ours, best, gap, metric)
  local form
  if ours.excess > 0 and best.excess > 0 then
    form = "Neither $subject nor any baseline keeps $limits. Against the nearest baseline"
  elseif best.excess > 0 then
    form = "$subject keeps $limits, and no baseline does. Against the nearest"
  elseif ours.excess > 0 then
    form = "$subject breaks $limits, and so loses to the best baseline that does not"
  else
    form = not gap.low and "With no interval, $subject cannot be told from the best baseline"
      or gap.low == 0 and gap.high == 0 and "$subject ties with the best baseline"
      or gap.low <= 0 and gap.high >= 0 and "The interval cannot tell $subject from the best baseline"
      or (gap.value < 0) == (metric.direction == "lower") and "$subject beats the best baseline"
      or "$subject loses to the best baseline"
    form = limits.of(metric)[1] and form .. " that keeps $limits" or form
  end
  local words = { subject = ours.policy == "learned" and "learning" or "the " .. ours.policy }
  words.limits = limit_wording.noun(metric)
  return (form:gsub("%$(%l+)", words):gsub("^%l", string.upper))
end

--- The sentence on a policy that has a score and the best baseline, if there is one.
---@param results run.Result[]
---@param comparisons table[] of that policy
---@param metric run.Metric.options
---@param subject string
---@return string?
function verdict.against_best(results, comparisons, metric, subject)
  local ranked = verdict.ranking(results, metric)
  local best = having(ranked, { role = "baseline" })[1]
  if not (best and best.value) then return nil end
  local rival = best.policy
  local ours, theirs = common_ground(results, metric, rival, subject)
  ---@cast ours run.Result
  local gap = having(comparisons, { reference = rival, metric = ours.metric, statistic = "difference" })[1] or {}
  local outcome = outcome_of(having(ranked, { policy = subject })[1], best, gap, metric)
  local sentence = ("%s, %s: %s %s against %s%s, %s"):format(
    outcome,
    rival,
    ours.metric,
    text.rounded(ours.value, 5),
    text.rounded(theirs.value, 5),
    metric.unit and " " .. metric.unit or "",
    relative(ours.value, theirs.value)
  )
  if gap.low and gap.low ~= gap.high then
    sentence = ("%s (95%% interval of the difference: %s to %s)"):format(
      sentence,
      text.rounded(gap.low, 3),
      text.rounded(gap.high, 3)
    )
  end
  for _, name in ipairs(metric.also or {}) do
    local a, b =
      having(results, { policy = subject, metric = name })[1], having(results, { policy = rival, metric = name })[1]
    if a and b and a.value and b.value and (a.value ~= 0 or b.value ~= 0) then
      sentence = ("%s; %s %s against %s"):format(sentence, name, text.rounded(a.value), text.rounded(b.value))
    end
  end
  return sentence .. "."
end

--- How the learned policy stands against the best baseline.
---@class scoring.Standing
---@field rival string
---@field ours? number
---@field theirs number
---@field optimum? number
---@field wins boolean
---@field breaks_limits boolean
---@field is_open boolean Whether the interval of the difference leaves it open.

---@param results run.Result[]
---@param comparisons table[]
---@param metric run.Metric.options
---@return scoring.Standing? # unless one of the two is missing
function verdict.standing(results, comparisons, metric)
  local ranked = verdict.ranking(results, metric)
  local rival = having(ranked, { role = "baseline" })[1]
  if not (rival and rival.value and headline(results, metric, "learned")) then return nil end
  local ours, theirs = common_ground(results, metric, rival.policy)
  local gap = having(comparisons, { reference = rival.policy, metric = theirs.metric, statistic = "difference" })[1]
  local is_open = gap ~= nil and (not gap.low or gap.low <= 0 and gap.high >= 0)
  local learned = having(ranked, { policy = "learned" })[1]
  local optimal = having(results, { role = "bound", metric = metric.exact or false, status = "exact" })[1]
  local wins = gap ~= nil and not is_open and (gap.value < 0) == (metric.direction == "lower")
  return {
    rival = rival.policy,
    ours = ours and ours.value,
    theirs = theirs.value,
    optimum = optimal and having(ranked, { policy = optimal.policy })[1].excess == 0 and optimal.value or nil,
    wins = learned.excess == 0 and (wins or rival.excess > 0),
    breaks_limits = learned.excess > 0,
    is_open = is_open,
  }
end

--- A figure that is so many widths of its interval from a limit is on that side of it, though the interval be unsafe.
local FAR_FROM_A_LIMIT = 20

--- Whether a doubt about a figure is a doubt about whether a limit is kept. One that still drifts may go anywhere.
---@param row run.Result
---@param metric run.Metric.options
---@return boolean
local function is_near_a_limit(row, metric)
  return tables.filter(limits.of(metric), function(limit)
    if limit.metric ~= row.metric then return false end
    if not row.low or row.may_be_far_off then return true end
    return math.abs(row.value - limit.bound) < FAR_FROM_A_LIMIT * (row.high - row.low)
  end)[1] ~= nil
end

--- What must be said beside the answer, of all that scoring found. It is stored with the run.
---@param scores run.Scoreboard
---@return string[]
function verdict.caveats(scores)
  local results, metric, caveats = scores:results(), scores.metric, {}
  local rival = having(verdict.ranking(results, metric), { role = "baseline" })[1]
  local level = rival and rival.value and scores:level_with(rival.policy) or {}
  local learned = headline(results, metric, "learned")
  if level[1] and not (learned and learned.value) then
    caveats[1] = ("The test cannot tell %s from %s."):format(rival.policy, table.concat(level, ", "))
  end
  local contenders = tables.join({ "learned", rival and rival.policy }, level)
  local function decides(row)
    if row.metric ~= metric.name and not is_near_a_limit(row, metric) then return false end
    local rests_on_simulation = row.metric ~= metric.name
      or headline(results, metric, row.policy).status ~= "exact"
      or learned and learned.status ~= "exact"
    return tables.find(contenders, row.policy) and rests_on_simulation
  end
  for _, doubt in ipairs(scores:doubts(function(row) return decides(row) end)) do
    caveats[#caveats + 1] = "Warning: this verdict is not safe. " .. doubt
  end
  return tables.join(caveats, scores.caveats)
end

--- What the verdict says of the limits, if there are any.
---@param results run.Result[]
---@param metric run.Metric.options
---@param scored scoring.Ranked[]
---@param subject? scoring.Ranked
---@return string[]
local function on_limits(results, metric, scored, subject)
  if not (limits.of(metric)[1] and subject) then return {} end
  return tables.join(
    limit_wording.keeping(results, metric, subject),
    { limit_wording.price(results, metric, scored) },
    { limit_wording.doubt(metric, having(scored, { role = "baseline" })) }
  )
end

--- The answer, a sentence to a line.
---@param results run.Result[]
---@param comparisons table[]
---@param metric run.Metric.options
---@return string[]
function verdict.sentences(results, comparisons, metric)
  local scored = tables.filter(verdict.ranking(results, metric), function(entry) return entry.value end)
  local rival, learned = having(scored, { role = "baseline" })[1], headline(results, metric, "learned")
  local within = rival and rival.excess == 0 and limits.of(metric)[1] and " that keeps " .. limit_wording.noun(metric)
  local best = rival
    and rival.excess == 0
    and ("The best baseline%s is %s, with %s %s."):format(
      within or "",
      rival.policy,
      metric.name,
      text.rounded(rival.value, 5)
    )
  if not (learned and learned.value) then
    local lack = learned
      and (learned.status == "unstable" and "The learned policy is unstable." or "The learned policy has no score.")
    return tables.join({ lack }, { best or nil }, on_limits(results, metric, scored, rival))
  end

  local ranked = having(scored, { policy = "learned" })[1]
  local opening = verdict.against_best(results, comparisons, metric, "learned")
    or ("The learned policy has %s %s, and no baseline has a score."):format(
      learned.metric,
      text.rounded(learned.value, 5)
    )
  local sentences = tables.join({ opening }, on_limits(results, metric, scored, ranked))
  for _, bound in ipairs(having(scored, { role = "bound" })) do
    local ours, theirs = common_ground(results, metric, bound.policy)
    ours = ours or learned
    sentences[#sentences + 1] = ("Against the bound %s (%s)%s, its %s is %s."):format(
      bound.policy,
      text.rounded(theirs.value, 5),
      bound.excess > 0 and ", which breaks " .. limit_wording.noun(metric) or "",
      ours.metric,
      relative(ours.value, theirs.value)
    )
  end
  sentences[#sentences + 1] = metric.seeds and ("This covers %d training seeds."):format(metric.seeds)
    or "This covers one training seed."
  return sentences
end

---@param row run.Result
---@return string
local function figure_of(row)
  if row.status == "exact" or not row.low then return text.rounded(row.value, 5) end
  local above, below = row.high - row.value, row.value - row.low
  if math.abs(above - below) > 0.2 * (above + below) + 1e-12 * math.abs(row.value) then
    return ("%s (%s to %s)"):format(text.rounded(row.value, 5), text.rounded(row.low), text.rounded(row.high))
  end
  return ("%s ± %s"):format(
    text.rounded(row.value, 5),
    above > 1e-12 * math.abs(row.value) and text.rounded(above, 2) or "0"
  )
end

---@param row? run.Result
---@return string
local function cell_of(row)
  if not row then return "" end
  if not row.value then return row.status == "unstable" and "unstable" or "" end
  return figure_of(row) .. (row.status == "unsettled" and " (unsettled)" or "")
end

--- A header, and then a row for each policy with a cell for each metric, the headline first.
---@param results run.Result[]
---@param metric run.Metric.options
---@return string[][]
function verdict.cells(results, metric)
  local present, names = tables.pluck(results, "metric"), {}
  local limited = tables.pluck(limits.of(metric), "metric")
  for _, name in ipairs(tables.join({ metric.name, metric.exact }, limited, metric.also or {}, present)) do
    if tables.find(present, name) and not tables.find(names, name) then names[#names + 1] = name end
  end
  return tables.join(
    { tables.join({ "policy", "role", limited[1] and "limits" }, names) },
    tables.map(verdict.ranking(results, metric), function(entry)
      return tables.join(
        { entry.policy, entry.role, limited[1] and limit_wording.cell(entry) },
        tables.map(
          names,
          function(name) return cell_of(having(results, { policy = entry.policy, metric = name })[1]) end
        )
      )
    end)
  )
end

return verdict
