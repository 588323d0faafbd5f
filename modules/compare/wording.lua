--- A comparison in words, and as the cells of a table.
local limit_wording = require "sojourn.scoring.limit_wording"
local limits = require "sojourn.stats.limits"
local page = require "sojourn.report.page"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"

local wording = {}

local MOST_SENTENCES = 6

---@param count integer
---@param noun string
---@return string
local function counted(count, noun) return ("%d %s%s"):format(count, noun, count == 1 and "" or "s") end

--- "12.34 ± 0.56": the half-width to two digits, and the value to the same place.
---@param interval? stats.Interval
---@return string
local function cell_of(interval)
  if not interval then return "" end
  local half_width = interval.low and (interval.high - interval.low) / 2
  if not half_width then return text.rounded(interval.value) end
  if half_width <= 1e-12 * math.abs(interval.value) then return text.rounded(interval.value) .. " ± 0" end
  local places = 1 - math.floor(math.log(half_width, 10))
  if places > 8 or math.abs(interval.value) + half_width > 1e12 then
    return ("%s ± %s"):format(text.rounded(interval.value), text.rounded(half_width, 2))
  end
  local format = "%." .. math.max(0, places) .. "f"
  return (format .. " ± " .. format):format(interval.value, half_width)
end

---@param group run.Group
---@param metric run.Metric.options
---@param seeds string what to call them
---@return string
local function score_of(group, metric, seeds)
  local unit = metric.unit and " " .. metric.unit or ""
  local failed = group.failed > 0 and (", leaving out %s with no score"):format(counted(group.failed, "run")) or ""
  local score = ("%s %s%s over %s%s"):format(
    metric.name,
    cell_of(group.mean),
    unit,
    counted(group.seeds, seeds),
    failed
  )
  if not group.keeping then return score end
  return ("%s, which %s the limits (%s)%s"):format(
    score,
    group.keeps_limits and "keeps" or "breaks",
    table.concat(tables.map(group.limits, limits.spelled), ", "),
    group.keeping.is_sure and "" or ", though an interval straddles one"
  )
end

--- How one thing fares against another, from the interval of their difference.
---@param subject string
---@param object string
---@param gap stats.Interval
---@param metric run.Metric.options
---@return string
local function outcome_of(subject, object, gap, metric)
  local form = not gap.low and "One seed allows no test of %s against %s"
    or gap.low == 0 and gap.high == 0 and "%s ties with %s"
    or gap.low <= 0 and gap.high >= 0 and "The interval cannot tell %s from %s"
    or (gap.value < 0) == (metric.direction == "lower") and "%s beats %s"
    or "%s loses to %s"
  local is_word = subject == "learning" or subject == "it" -- an option's name keeps its case
  local start = form:format(subject, object):gsub(is_word and "^%l" or "^%u", string.upper)
  return ("%s: the difference is %s."):format(start, cell_of(gap))
end

---@param group run.Group
---@param metric run.Metric.options
---@return string?
local function against_baseline(group, metric)
  if not group.baseline then return nil end
  local rival = ("%s (%s)"):format(group.baseline, text.rounded(group.baseline_mean))
  if not group.keeping then
    return outcome_of("learning", "the best baseline, " .. rival, group.baseline_difference, metric)
  elseif group.keeps_limits and group.baseline_excess == 0 then
    return outcome_of("learning", "the best baseline within the limits, " .. rival, group.baseline_difference, metric)
  elseif group.baseline_excess == 0 then
    return ("Learning breaks the limits, and so loses to the best baseline within them, %s."):format(rival)
  end
  local format = group.keeps_limits and "Learning keeps the limits, and no baseline does; the nearest is %s."
    or "Neither learning nor any baseline keeps the limits; the nearest baseline is %s."
  return format:format(rival)
end

--- Which group is best, and how sure that is.
---@param comparison run.Comparison
---@return string[]
function wording.ranking(comparison)
  local metric, best, second = comparison.metric, comparison.groups[1], comparison.groups[2]
  if not best.mean then return { "No run has a score." } end
  if not second then return { ("The runs have %s."):format(score_of(best, metric, "seed")) } end
  local sentences = { ("The best is %s, with %s."):format(best.name, score_of(best, metric, "seed")) }
  if not comparison.has_reference and second.keeps_limits == false then
    sentences[2] = best.keeps_limits == false and "No group keeps its limits." or "Every other group breaks its limits."
    return sentences
  elseif not comparison.has_reference then
    sentences[2] = second.difference
      and outcome_of(("the next, %s,"):format(second.name), "it", second.difference, metric)
    sentences[2] = sentences[2] and (sentences[2]:gsub("^the", "The"))
    return sentences
  end
  for _, group in ipairs(comparison.groups) do
    local reference = "the reference, " .. comparison.reference.name
    if group.difference and group.keeps_limits == false and #sentences <= MOST_SENTENCES then
      sentences[#sentences + 1] = ("%s breaks its limits."):format(group.name)
    elseif group.difference and #sentences <= MOST_SENTENCES then
      sentences[#sentences + 1] = outcome_of(group.name, reference, group.difference, metric)
    end
  end
  return sentences
end

---@param comparison run.Comparison
---@return string[]
function wording.verdict(comparison)
  local sentence = comparison.policy == "learned" and against_baseline(comparison.groups[1], comparison.metric)
  if sentence and comparison.groups[2] then sentence = "In the best group, " .. sentence:gsub("^%u", string.lower) end
  local sentences = tables.join(wording.ranking(comparison), { sentence or nil })
  if tables.filter(comparison.groups, function(group) return group.unsettled > 0 end)[1] then
    sentences[#sentences + 1] = "Some of the scores have not settled, so this may not hold in the long run."
  end
  return sentences
end

--- How a sweep's winner does when it is trained again.
---@param group run.Group
---@param metric run.Metric.options
---@return string[]
function wording.fresh(group, metric)
  if not group.mean then return { "Trained again on fresh seeds, the winner has no score." } end
  local sentence = against_baseline(group, metric)
  return {
    ("Trained again, the winner has %s. This is the figure to report."):format(score_of(group, metric, "fresh seed")),
    sentence and "On those seeds, " .. sentence:gsub("^%u", string.lower),
  }
end

--- What the reader should know to read the table.
---@param comparison run.Comparison
---@return string[]
function wording.notes(comparison)
  local counts, baselines = { failed = 0, repeated = 0, unpaired = 0, partly = 0 }, {}
  local notes = { ("Means over seeds, with 95%% intervals; %s is better."):format(comparison.metric.direction) }
  for _, group in ipairs(comparison.groups) do
    counts.failed, counts.repeated = counts.failed + group.failed, counts.repeated + group.repeated
    counts.unpaired = counts.unpaired + (group.pairs == 0 and group.difference.low and 1 or 0)
    local shared = group.pairs or 0
    counts.partly = counts.partly
      + (shared > 0 and shared < math.max(group.seeds, comparison.reference.seeds) and 1 or 0)
    local seeds = group.baseline and page.spelled(tables.map(group.samples.seeds, tostring))
    counts.problems = counts.problems or seeds and baselines[seeds] and baselines[seeds] ~= group.baseline_mean
    baselines[seeds or ""] = group.baseline_mean
  end
  local function add(count, format, noun)
    if count > 0 then notes[#notes + 1] = format:format(counted(count, noun)) end
  end
  if comparison.groups[2] then
    local pairing = comparison.reference.seeds == 1 and ", whose one seed allows no test" or ", paired by seed"
    notes[1] = ("%s Differences are from %s%s."):format(notes[1], comparison.reference.name, pairing)
  end
  if comparison.other_differences[1] then
    notes[#notes + 1] = ("These options differ too: %s."):format(table.concat(comparison.other_differences, ", "))
  end
  add(counts.unpaired, "Unpaired, for want of two seeds in common with it: %s.", "group")
  add(counts.partly, "Paired on only the seeds in common with it: %s.", "group")
  add(
    counts.failed,
    "Failed or unstable, and so in no mean: %s. A group with a larger share of them ranks lower.",
    "run"
  )
  add(counts.repeated, "Averaged with another of the same group and seed: %s.", "run")
  add(comparison.left_out, "Left out, with no score yet or none of this policy: %s.", "run")
  notes[#notes + 1] = counts.problems
      and "The baselines' scores differ, so the groups face different problems: read each against its own baseline."
    or nil
  return notes
end

--- A header and a row for each group. A column with nothing in it is left out.
---@param comparison run.Comparison
---@return string[][]
function wording.cells(comparison)
  local columns = tables.map(comparison.keys, function(key)
    return { key, function(group) return page.spelled(group.options[key]) end }
  end)
  local function chance_of(group)
    return group.probability_of_improvement and ("%.2f"):format(group.probability_of_improvement) or ""
  end
  local function difference_of(group)
    return group == comparison.reference and comparison.groups[2] and "reference" or cell_of(group.difference)
  end
  columns = tables.join(columns, {
    { "seeds", function(group) return tostring(group.seeds) end },
    { "failed", function(group) return group.failed > 0 and tostring(group.failed) or "" end },
    { "limits", function(group) return group.keeping and limit_wording.cell(group.keeping) or "" end },
    { comparison.metric.name, function(group) return cell_of(group.mean) end },
    { "IQM", function(group) return cell_of(group.iqm) end },
    { "difference", difference_of },
    { "P(better)", chance_of },
    { "best baseline", function(group) return group.baseline or "" end },
    { "difference from it", function(group) return cell_of(group.baseline_difference) end },
  })
  local rows = tables.map(tables.join({ {} }, comparison.groups), function() return {} end)
  for _, column in ipairs(columns) do
    local cells = tables.map(comparison.groups, column[2])
    for index, cell in ipairs(table.concat(cells) ~= "" and tables.join({ column[1] }, cells) or {}) do
      table.insert(rows[index], cell)
    end
  end
  return rows
end

return wording
