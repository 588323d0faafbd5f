--- Choices that are made on validation inputs: a rule's parameters, and whether a policy draws its actions.
local limits = require "sojourn.stats.limits"
local search = require "sojourn.scoring.search"
local stats = require "sojourn.stats"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"
local text = require "sojourn.core.text"

local tuning = {}

--- Contenders that may or may not keep a limit play again on so many times the episodes, up to so many.
local RETRIAL_FACTOR, MOST_RETRIAL_EPISODES = 4, 1024

--- The rough search of a smooth grid plays so many times fewer episodes, but no fewer than so many.
local ROUGH_FACTOR, LEAST_ROUGH_EPISODES = 16, 8

---@param samples? stats.Samples
---@return number[]
local function listed(samples) return samples and tensor.new(samples, "float64"):flatten():totable() or {} end

--- The mean of the samples that are numbers, with its interval, if any is.
---@param samples? stats.Samples
---@param confidence? number
---@return stats.Interval?
function tuning.interval_of(samples, confidence)
  local known = tables.filter(listed(samples), function(sample) return sample == sample end)
  return known[1] and stats.student(known, confidence)
end

---@param samples stats.Samples
---@return number?
function tuning.mean_of(samples) return (tuning.interval_of(samples) or {}).value end

---@param entrant run.Entrant
---@param metric string
---@return number[]
function tuning.samples_of(entrant, metric) return listed((entrant.estimate.figures or {})[metric]) end

--- How a policy did.
---@public
---@class run.Outcome
---@field value? number The headline figure. One that is unstable has none.
---@field samples number[] The samples of which that is the mean.
---@field means table<string, number> The mean of every metric.
---@field excess number How far it is beyond the limits, as a share of them; 0 if it keeps them.
---@field is_sure boolean Whether the intervals leave no doubt of whether it does.
---@field may_keep boolean Whether they leave it possible.
---@field strain number As `excess`, for the tightest limit alone, and below 0 where there is room to spare.

---@param metric run.Metric.options
---@param figures? table<string, stats.Samples>
---@param confidence? number of the intervals that are held against the limits
---@return run.Outcome
function tuning.outcome(metric, figures, confidence)
  local function interval_of(name) return tuning.interval_of((figures or {})[name], confidence) end
  local samples = listed((figures or {})[metric.name])
  local means = tables.map_values(figures or {}, tuning.mean_of)
  local keeping = limits.keeping(limits.of(metric), interval_of)
  return tables.merge(keeping, { value = tuning.mean_of(samples), samples = samples, means = means })
end

--- Plays a policy.
---@param trial run.Trial
---@param entrant run.Entrant
---@return run.Outcome
function tuning.play(trial, entrant) return tuning.outcome(trial.scores.metric, trial:estimate(entrant).figures) end

--- Plays several.
---@param trial run.Trial
---@param entrants run.Entrant[]
---@param doing? string for the progress
---@return run.Outcome[]
local function play_all(trial, entrants, doing)
  return tables.map(
    trial:estimate_all(entrants, doing),
    function(estimate) return tuning.outcome(trial.scores.metric, estimate.figures) end
  )
end

--- One of several policies to choose among.
---@class scoring.Contender: run.Outcome
---@field entrant run.Entrant The policy.
---@field [string] any Whatever its chooser keeps on it.

--- The best of some that have played. Where that depends on whether one keeps a limit, those in question play on.
---@generic T: scoring.Contender
---@param trial run.Trial
---@param contenders T[] whose outcomes it brings up to date
---@return T?
function tuning.best_of(trial, contenders)
  local metric, episodes = trial.scores.metric, trial.episodes
  while true do
    local safest =
      limits.ranked(metric, tables.filter(contenders, function(each) return each.is_sure and each.excess == 0 end))[1]
    local open, least_strain = {}, math.huge
    local by_value = tables.map(contenders, function(each) return { value = each.value, contender = each } end)
    for _, entry in ipairs(limits.ranked(metric, by_value)) do
      local contender = entry.contender
      if contender == safest or not contender.value then break end
      -- All have met the same luck, so one that is behind another both in its figure and at the limits is out.
      if not contender.is_sure and contender.strain < least_strain then
        open[#open + 1], least_strain = contender, contender.strain
      end
    end
    episodes = episodes * RETRIAL_FACTOR
    if not (open[1] and contenders[2]) or episodes > MOST_RETRIAL_EPISODES then break end
    contenders = tables.join(open, { safest })
    for index, outcome in ipairs(play_all(trial:with_episodes(episodes), tables.pluck(contenders, "entrant"))) do
      for field, value in pairs(outcome) do
        contenders[index][field] = value
      end
    end
  end
  return limits.ranked(metric, contenders)[1]
end

--- Makes a policy greedy, unless it does better when it draws its actions.
---@param trial run.Trial
---@param entrant run.Entrant
function tuning.choose_greedy(trial, entrant)
  local policy = entrant.policy_for(trial.env)
  local entrants = tables.map({ "greedy", "drawn" }, function(way)
    local function policy_for(env)
      policy.greedy = way == "greedy"
      return entrant.policy_for(env)
    end
    return tables.merge(entrant, { name = way .. " actions", policy_for = policy_for })
  end)
  local ways = {}
  for index, outcome in ipairs(play_all(trial, entrants, "trying")) do
    ways[index] = tables.merge(outcome, { entrant = entrants[index] })
  end
  policy.greedy = tuning.best_of(trial, ways) == ways[1]
  trial.scores:note(
    "The learned policy %s, which did %s on validation inputs.",
    policy.greedy and "takes its likeliest action" or "draws its actions",
    ways[1].value == ways[2].value and "exactly as well as drawing" or "better"
  )
end

---@param parameters table
---@param names? string[]
---@return string
local function show(parameters, names)
  local function setting(name) return ("%s = %s"):format(name, text.show(parameters[name])) end
  return table.concat(tables.map(names or tables.sorted_keys(parameters), setting), ", ")
end

--- Whether the best value of a parameter is the least or the greatest that was tried, and no other did as well.
---@param tried scoring.Contender[]
---@param best scoring.Contender
---@param name string
---@return boolean
local function is_at_edge(tried, best, name)
  local chosen, below, above = best.parameters[name], false, false
  for _, other in ipairs(tried) do
    local value = other.parameters[name]
    if type(value) ~= "number" or value ~= chosen and other.first_value == best.first_value then return false end
    below, above = below or value < chosen, above or value > chosen
  end
  return below ~= above and math.abs(chosen) < math.huge
end

--- The settings of a rule that are worth comparing, each with how it does: all of them, unless its grid is smooth.
--- Limits make a cliff in any grid, so under them all are tried.
---@param trial run.Trial
---@param rule envs.Listed
---@param entrant_with fun(parameters: table): run.Entrant
---@param exact_value? fun(entrant: run.Entrant): number? A setting for which it gives none is played.
---@return scoring.Contender[] # with their `setting` and `parameters`
function tuning.contenders(trial, rule, entrant_with, exact_value)
  local metric = trial.scores.metric
  local function measuring(on, value_of)
    local known = {}
    return function(settings)
      local unplayed = {}
      for _, setting in ipairs(tables.filter(settings, function(setting) return not known[setting] end)) do
        local parameters = rule.candidates[setting]
        local entrant = entrant_with(parameters)
        local exact = value_of and value_of(entrant)
        known[setting] = { entrant = entrant, setting = setting, parameters = parameters, is_exact = exact ~= nil }
        if exact then
          on:announce("tuning " .. rule.name)
          known[setting] =
            tables.merge(known[setting], { value = exact, first_value = exact, excess = 0, is_sure = true })
        else
          table.insert(unplayed, known[setting])
        end
      end
      for index, outcome in ipairs(play_all(on, tables.pluck(unplayed, "entrant"), "tuning")) do
        known[unplayed[index].setting] = tables.merge(outcome, unplayed[index], { first_value = outcome.value })
      end
      return tables.map(settings, function(setting) return known[setting] end)
    end
  end
  local function ranking(measure)
    return function(settings)
      local measured = tables.filter(measure(settings), function(each) return each.value end)
      return tables.pluck(limits.ranked(metric, measured), "setting")
    end
  end
  local measure = measuring(trial, exact_value)
  if not rule.sizes or limits.of(metric)[1] then return measure(tables.sorted_keys(rule.candidates)) end
  local episodes = math.min(trial.episodes, math.max(LEAST_ROUGH_EPISODES, trial.episodes // ROUGH_FACTOR))
  local rough = trial:with_episodes(episodes, trial.env:remake { copies = math.min(episodes, trial.env.copies) })
  return measure(search.settings(rule.sizes, ranking(measuring(rough)), ranking(measure)))
end

--- The best of a rule's candidates. It says which that is, and warns if a wider grid may hold a better one.
---@param trial run.Trial
---@param rule envs.Listed
---@param entrant_with fun(parameters: table): run.Entrant
---@param exact_value? fun(entrant: run.Entrant): number? A candidate for which it gives none is played.
---@return table parameters
---@return table? unlimited those that would be the best without the limits, if they are others
function tuning.choose_parameters(trial, rule, entrant_with, exact_value)
  local scores, tried = trial.scores, tuning.contenders(trial, rule, entrant_with, exact_value)
  local unlimited = limits.ranked(
    scores.metric,
    tables.map(tried, function(each) return { value = each.value, parameters = each.parameters } end)
  )[1]
  local best = assert(tuning.best_of(trial, tried))
  local ground = best.is_exact and "exact values" or "validation inputs"
  scores:note("%s is tuned on %s: %s.", rule.name, ground, show(best.parameters))
  local at_edge = tables.filter(
    tables.sorted_keys(best.parameters),
    function(name) return not rule.exhaustive and is_at_edge(tried, best, name) end
  )
  if at_edge[1] then
    local format = "Warning: %s is tuned to the edge of its grid (%s), so a wider grid may make it better."
    scores:warn(format, rule.name, show(best.parameters, at_edge))
  end
  if unlimited.value == best.first_value then return best.parameters end
  scores:note("%s_unlimited is that rule tuned with no regard to limits: %s.", rule.name, show(unlimited.parameters))
  return best.parameters, unlimited.parameters
end

return tuning
