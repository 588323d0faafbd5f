--- Adding test episodes until the verdict is clear. Each look at the results is one more chance of a false verdict, so
--- the looks share the 5% that a single one would have: a little for each early one, and the rest for the last.
local doubts = require "sojourn.scoring.doubts"
local limits = require "sojourn.stats.limits"
local stats = require "sojourn.stats"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"
local tuning = require "sojourn.scoring.tuning"

local sequential = {}

local GROWTH, RISK, EARLY_RISK = 4, 0.05, 0.002

---@param trial run.Trial
---@param entrant run.Entrant
---@return run.Outcome
local function outcome_of(trial, entrant)
  return tuning.outcome(trial.scores.metric, entrant.estimate.figures, 1 - EARLY_RISK)
end

--- The baseline with the best simulated figure, among those that keep the limits.
---@param trial run.Trial
---@return run.Entrant?
function sequential.leading_rule(trial)
  local leader, record
  for _, entrant in ipairs(tables.filter(trial.entrants, function(each) return each.role == "baseline" end)) do
    local outcome = outcome_of(trial, entrant)
    if limits.comes_before(trial.scores.metric, outcome, record) then
      leader, record = entrant, outcome
    end
  end
  return leader
end

--- Whether more episodes could not change the verdict.
---@param trial run.Trial
---@return boolean
local function is_clear(trial)
  local learned, rival, metric = trial.entrants[1], sequential.leading_rule(trial), trial.scores.metric
  for _, entrant in ipairs { learned, rival } do
    if not outcome_of(trial, entrant).is_sure then return false end
  end
  if not rival or metric.exact and learned.exact and rival.exact then return true end
  local ours, theirs, differences = tuning.samples_of(learned, metric.name), tuning.samples_of(rival, metric.name), {}
  for index, sample in ipairs(ours) do
    local difference = sample - (theirs[index] or (0 / 0))
    if difference == difference then table.insert(differences, difference) end
  end
  local gap = differences[1] and stats.student(differences, 1 - EARLY_RISK) or {}
  if not gap.low then return not ours[1] end
  local averages = learned.estimate.averages
  if doubts.of_samples(ours, averages) or doubts.of_samples(theirs, averages) then return false end
  return gap.low > 0 or gap.high < 0 or gap.low == gap.high
end

--- Plays everyone on more episodes, so that the comparisons stay paired, and sets the scoreboard's `confidence`.
---@param trial run.Trial whose first entrant is the learned policy
---@param limit integer
---@param changes? table the options of the env under which the entrants were last simulated
function sequential.extend(trial, limit, changes)
  if trial.is_whole then return end
  local first, looks = trial.episodes, 0
  while trial.episodes < limit and not is_clear(trial) do
    trial.episodes, looks = math.min(GROWTH * trial.episodes, limit), looks + 1
    local stable = tables.filter(trial.entrants, function(each) return each.estimate.figures end)
    local together = not (changes or trial.hooks.estimate) and trial:estimate_all(stable) or {}
    for index, entrant in ipairs(stable) do
      entrant.estimate = together[index]
        or entrant.estimate.steps and trial:simulate(entrant, changes)
        or trial:estimate(entrant)
    end
  end
  trial.scores.confidence = 1 - (trial.episodes < limit and EARLY_RISK or RISK - looks * EARLY_RISK)
  if looks == 0 then return end
  local format = "The test grew from %d episodes to %d, %s. To allow for that, the comparisons are worked out at %s%%."
  local ending = trial.episodes < limit and "where the verdict was clear" or "which is eval.max_episodes"
  trial.scores:note(format, first, trial.episodes, ending, text.rounded(100 * trial.scores.confidence))
end

return sequential
