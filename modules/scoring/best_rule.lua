--- Finding the best of an env's rules, for a learner to start from.
local Trial = require("sojourn.scoring.trial").Trial
local tables = require "sojourn.core.tables"
local tuning = require "sojourn.scoring.tuning"

--- A rule with many settings has many chances to be lucky. So two rules that are close meet again on so many times
--- the episodes, up to a limit.
local RUNOFF_FACTOR, MOST_RUNOFF_EPISODES = 8, 256

--- A rule with one setting of its parameters, and how it did.
---@public
---@class run.Tuned
---@field name string
---@field parameters table
---@field setting integer The position of those parameters among the rule's candidates.
---@field informed? boolean
---@field value? number

---@param trial run.Trial
---@param rule run.Tuned
---@return number? value
---@return number[] samples
local function play(trial, rule)
  local function policy_for(env) return env:baseline(rule.name, rule.parameters) end
  return tuning.value(trial, { name = rule.name, role = "baseline", policy_for = policy_for })
end

---@param scores run.Scoreboard
---@param rules run.Tuned[]
---@return run.Tuned?
local function best_of(scores, rules)
  local best = rules[1]
  for _, rule in ipairs(rules) do
    if rule.value and scores:is_better(rule.value, best.value) then best = rule end
  end
  return best
end

---@param scores run.Scoreboard
---@param env envs.Env
---@param given run.play.options with its defaults
---@return run.Tuned?
return function(scores, env, given)
  local trial, samples = Trial(scores, env, given.episodes, given), {}
  local rules = tables.filter(env:baselines(given.baselines), function(rule) return rule.role == "baseline" end)
  if rules[2] then rules = tables.filter(rules, function(rule) return rule.name ~= "random" end) end
  local finalists = tables.map(rules, function(rule)
    local settings = tables.map(rule.candidates, function(parameters, setting)
      local tuned = { name = rule.name, parameters = parameters, setting = setting, informed = rule.informed }
      tuned.value, samples[tuned] = play(trial, tuned)
      return tuned
    end)
    return best_of(scores, settings)
  end)

  local first = best_of(scores, finalists)
  local second = best_of(scores, tables.filter(finalists, function(rule) return rule ~= first end))
  local episodes = math.min(RUNOFF_FACTOR * given.episodes, MOST_RUNOFF_EPISODES)
  if not (first and second and second.value) or episodes <= given.episodes then return first end
  if scores:is_surely_better(samples[first], samples[second]) then return first end
  local runoff = Trial(scores, env, episodes, given)
  local defended = play(runoff, first)
  local challenged = play(runoff, second)
  return challenged and scores:is_better(challenged, defended) and second or first
end
