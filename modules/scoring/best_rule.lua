--- Finding the best of an env's rules, for a learner to start from.
local Trial = require("sojourn.scoring.trial").Trial
local limits = require "sojourn.stats.limits"
local tables = require "sojourn.core.tables"
local tuning = require "sojourn.scoring.tuning"

--- A rule with many settings has many chances to be lucky. So two rules that are close meet again on so many times
--- the episodes, up to a limit.
local RUNOFF_FACTOR, MOST_RUNOFF_EPISODES = 8, 256

--- A rule with one setting of its parameters, and how it did.
---@public
---@class run.Tuned
---@field name string The name of the rule.
---@field parameters table The values of its parameters.
---@field setting integer The position of those parameters among the rule's candidates.
---@field informed? boolean Whether it is told things that the observation hides.
---@field value? number Its headline figure.

---@param scores run.Scoreboard
---@param env envs.Env
---@param given run.play.options with its defaults
---@return run.Tuned?
return function(scores, env, given)
  local trial = Trial(scores, env, given.episodes, given)
  local rules = tables.filter(env:baselines(given.baselines), function(rule) return rule.role == "baseline" end)
  if rules[2] then rules = tables.filter(rules, function(rule) return rule.name ~= "random" end) end
  local finalists = tables.map(rules, function(rule)
    local settings = tuning.contenders(trial, rule, function(parameters)
      local function policy_for(played) return played:baseline(rule.name, parameters) end
      return { name = rule.name, role = "baseline", policy_for = policy_for }
    end)
    for _, each in ipairs(settings) do
      each.tuned = { name = rule.name, parameters = each.parameters, setting = each.setting, value = each.value }
      each.tuned.informed = rule.informed
    end
    return tuning.best_of(trial, settings)
  end)

  local first = tuning.best_of(trial, finalists)
  local second = limits.ranked(scores.metric, tables.filter(finalists, function(rule) return rule ~= first end))[1]
  local episodes = math.min(RUNOFF_FACTOR * given.episodes, MOST_RUNOFF_EPISODES)
  if not (first and second and second.value) or episodes <= given.episodes then return first and first.tuned end
  if first.excess < second.excess or scores:is_surely_better(first.samples, second.samples) then return first.tuned end
  local runoff = trial:with_episodes(episodes)
  local defended = tuning.play(runoff, first.entrant)
  return limits.comes_before(scores.metric, tuning.play(runoff, second.entrant), defended) and second.tuned
    or first.tuned
end
