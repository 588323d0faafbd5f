--- The statistics of groups of runs. Runs are the sample, and those of one group that share a seed count as one.
local limits = require "sojourn.stats.limits"
local records = require "sojourn.compare.records"
local stats = require "sojourn.stats"
local tables = require "sojourn.core.tables"

local estimates = {}

--- One number for each seed: the mean over the runs that have it.
---@class compare.Samples
---@field values number[]
---@field seeds any[]

--- A run with no value is left out, and one with no seed is like no other.
---@param runs compare.Record[]
---@param value_of fun(record: compare.Record, index: integer): number?
---@return compare.Samples
function estimates.by_seed(runs, value_of)
  local seeds, lists = {}, {}
  for index, record in ipairs(runs) do
    local seed, value = record.options.seed or record, value_of(record, index)
    if value and value - value == 0 then
      if not lists[seed] then
        lists[seed], seeds[#seeds + 1] = {}, seed
      end
      table.insert(lists[seed], value)
    end
  end
  local function mean_of(seed) return lists[seed][2] and stats.mean(lists[seed]) or lists[seed][1] end
  return { seeds = seeds, values = tables.map(seeds, mean_of) }
end

--- How a policy stands to a group's limits, by its means over the seeds.
---@param scored compare.Record[]
---@param metric run.Metric.options
---@param policy string
---@return scoring.Keeping
local function keeping_of(scored, metric, policy)
  return limits.keeping(limits.of(records.limited(scored[1], metric)), function(name)
    local function row_of(record) return records.scores(record, { name = name, direction = "lower" })[policy] or {} end
    local values = estimates.by_seed(scored, function(record) return row_of(record).value end).values
    return values[2] and stats.student(values) or row_of(scored[1])
  end)
end

--- The other policies that have a figure in every scored run, from the best to the worst.
---@param scored compare.Record[]
---@param scores table<compare.Record, table<string, run.Result>>
---@param policy string
---@param metric run.Metric.options
---@return { name: string, role: string, samples: compare.Samples, mean: number, excess: number }[]
local function rivals_of(scored, scores, policy, metric)
  local rivals = {}
  for _, name in ipairs(tables.sorted_keys(scores[scored[1]])) do
    local function value_of(record) return (scores[record][name] or {}).value end
    local known = tables.filter(scored, function(record) return (value_of(record) or math.huge) * 0 == 0 end)
    if name ~= policy and #known == #scored then
      local samples = estimates.by_seed(scored, value_of)
      local rival = { name = name, role = scores[scored[1]][name].role, samples = samples }
      rival.mean, rival.excess = stats.mean(samples.values), keeping_of(scored, metric, name).excess
      rivals[#rivals + 1], rival.value = rival, rival.mean
    end
  end
  return limits.ranked(metric, rivals)
end

---@param group run.Group
---@param metric run.Metric.options
---@param policy string
local function describe(group, metric, policy)
  local scores = {}
  for _, record in ipairs(group.runs) do
    scores[record] = records.scores(record, metric)
  end
  local function value_of(record) return (scores[record][policy] or {}).value end
  local scored = tables.filter(group.runs, function(record) return (value_of(record) or math.huge) * 0 == 0 end)
  group.samples, group.rivals = estimates.by_seed(scored, value_of), {}
  group.seeds, group.repeated = #group.samples.values, #scored - #group.samples.values
  group.failed = #tables.filter(group.runs, function(record) return record.state ~= "unfinished" end) - #scored
  group.unsettled = #tables.filter(scored, function(record) return scores[record][policy].status == "unsettled" end)
  if not scored[1] then return end

  group.mean, group.iqm = stats.student(group.samples.values), stats.trimmed_mean(group.samples.values)
  group.rivals = rivals_of(scored, scores, policy, metric)
  group.limits = limits.of(records.limited(scored[1], metric))
  group.keeping = group.limits[1] and keeping_of(scored, metric, policy)
  group.keeps_limits = group.keeping and group.keeping.excess == 0
  local baseline = tables.filter(group.rivals, function(rival) return rival.role == "baseline" end)[1]
  if baseline then
    group.baseline, group.baseline_mean, group.baseline_excess = baseline.name, baseline.mean, baseline.excess
    group.baseline_difference = stats.paired(group.samples.values, baseline.samples.values)
  end
end

--- Fills in each group's statistics, and sorts the groups from best to worst. A mean that leaves out failed runs
--- flatters its group, so the share of those comes first, and then the limits.
---@param groups run.Group[]
---@param metric run.Metric.options
---@param policy string
function estimates.rank(groups, metric, policy)
  local places = {}
  for _, group in ipairs(groups) do
    describe(group, metric, policy)
    local cost = group.mean and group.mean.value * (metric.direction == "lower" and 1 or -1) or math.huge
    local failing = group.mean and group.failed / (group.failed + group.seeds + group.repeated) or 1
    places[group] = { failing, group.keeping and group.keeping.excess or 0, cost, group.order }
  end
  table.sort(groups, function(a, b)
    for index, ours in ipairs(places[a]) do
      if ours ~= places[b][index] then return ours < places[b][index] end
    end
    return false
  end)
end

--- Sets a group beside the reference: paired on the seeds that both have if there are two or more, else unpaired.
---@param group run.Group
---@param reference run.Group
---@param metric run.Metric.options
function estimates.against(group, reference, metric)
  if group == reference or not (group.mean and reference.mean) then return end
  local ours, theirs, by_seed, a, b = group.samples, reference.samples, {}, {}, {}
  for index, seed in ipairs(theirs.seeds) do
    by_seed[seed] = theirs.values[index]
  end
  for index, seed in ipairs(ours.seeds) do
    if by_seed[seed] then
      a[#a + 1], b[#b + 1] = ours.values[index], by_seed[seed]
    end
  end
  group.pairs = #a >= 2 and #a or 0
  group.difference = #a >= 2 and stats.paired(a, b) or stats.welch(ours.values, theirs.values)
  if not group.difference.low then return end
  local higher, lower = ours.values, theirs.values
  if metric.direction == "lower" then
    higher, lower = lower, higher
  end
  group.probability_of_improvement = stats.probability_of_improvement(higher, lower)
end

return estimates
