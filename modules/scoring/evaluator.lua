--- The one way in which policies are scored: the env's rules are tuned, all are played on the same test inputs, and
--- every exact figure and bound is checked against the simulation.
local Trial = require("sojourn.scoring.trial").Trial
local attempt = require "sojourn.core.attempt"
local doubts = require "sojourn.scoring.doubts"
local exact = require "sojourn.scoring.exact"
local fail = require "sojourn.core.fail"
local limits = require "sojourn.stats.limits"
local optimum = require "sojourn.scoring.optimum"
local options = require "sojourn.core.options"
local sequential = require "sojourn.scoring.sequential"
local simulation = require "sojourn.scoring.simulation"
local tables = require "sojourn.core.tables"
local tuning = require "sojourn.scoring.tuning"

local evaluator = {}

--- Episodes that have not settled are played again so much longer, while all that takes no more than so many steps.
local STRETCHES, MAX_STEPS_TO_SETTLE = { 4, 16 }, 4e7

---@param name string
---@param role "learned"|"baseline"|"bound"
---@param policy any
---@return run.Entrant
function evaluator.entrant_of(name, role, policy)
  local function policy_for(env)
    if policy.adviser then policy:adviser(env) end
    return policy
  end
  return { name = name, role = role, policy_for = policy_for, learned = policy }
end

--- The rules to play: the env's, or a chosen few, which the verdict then admits to.
---@param trial run.Trial
---@return envs.Listed[]
local function rules_of(trial)
  local env, chosen = trial.env, trial.baselines
  local names = trial.hooks.rules and trial.hooks.rules(trial)
  if not chosen then return env:baselines(names) end
  local listed, few, left_out = env:baselines(), env:baselines(chosen), {}
  for _, name in ipairs(names or tables.pluck(listed, "name")) do
    local bound = tables.filter(listed, function(rule) return rule.name == name and rule.role == "bound" end)[1]
    if not tables.find(chosen, name) then table.insert(bound and few or left_out, bound or name) end
  end
  if left_out[1] then
    local format = "This is against the chosen baselines alone; a better one may be among those left out: %s."
    trial.scores:warn(format, table.concat(left_out, ", "))
  end
  return few
end

---@param trial run.Trial
---@param validation run.Trial?
---@param rule envs.Listed
---@return run.Entrant[] entrants the rule and, if the limits have changed its tuning, the rule as it is without them
local function tuned(trial, validation, rule)
  local function entrant_with(parameters, name)
    local function policy_for(env) return env:baseline(rule.name, parameters) end
    return { name = name or rule.name, role = rule.role, policy_for = policy_for }
  end
  if not validation or #rule.candidates == 1 then return { entrant_with(rule.candidates[1]) } end
  local function exact_value(entrant) return exact.value_for_tuning(trial, entrant) end
  local metric = trial.scores.metric
  local is_exact = trial.solved and optimum.metric(trial).name == metric.name and not limits.of(metric)[1]
  local best, unlimited = tuning.choose_parameters(validation, rule, entrant_with, is_exact and exact_value or nil)
  return { entrant_with(best), unlimited and entrant_with(unlimited, rule.name .. "_unlimited") }
end

--- Whether the verdict rests on a figure that has not settled: that of the learned policy or of the best rule.
---@param trial run.Trial
---@return boolean
local function needs_longer(trial)
  local first, leader = trial.entrants[1], sequential.leading_rule(trial)
  if first and first.role == "learned" and first.estimate.drifting then return true end
  return leader ~= nil and leader.estimate.drifting == true
end

--- Plays everyone again in longer episodes, so that the comparisons stay paired. A length that the user chose stays.
---@param trial run.Trial
---@param optimal? run.Entrant
---@return table? changes the options of the env that make them longer
local function settle(trial, optimal)
  local env, steps, stretched = trial.env, 0, nil
  if env.inputs then return end
  for _, limit in ipairs { "max_steps", "max_time", "warmup" } do
    if env.options[limit] or options.find(env.definition.declaration.schema, limit) then return end
  end
  local simulated = tables.filter(
    tables.join(trial.entrants, { optimal }),
    function(entrant) return entrant.estimate.steps end
  )
  for _, entrant in ipairs(simulated) do
    steps = steps + entrant.estimate.steps
  end
  for _, stretch in ipairs(simulated[1] and STRETCHES or {}) do
    if not needs_longer(trial) or steps * stretch > MAX_STEPS_TO_SETTLE then break end
    local changes = simulation.lengthened(env, stretch)
    -- An env may not have been written to go on beyond its own limit.
    local played, longer = attempt(tables.map, simulated, function(entrant) return trial:simulate(entrant, changes) end)
    if not played then
      trial.scores:note("The test episodes could not be made longer: %s", longer)
      break
    end
    for index, entrant in ipairs(simulated) do
      entrant.estimate, stretched = longer[index], stretch
    end
  end
  if not stretched then return nil end
  trial.scores:note("The test episodes are %d times as long as the env's own, which had not settled.", stretched)
  return simulation.lengthened(env, stretched)
end

---@param trial run.Trial
---@param entrant run.Entrant
---@param metrics? string[]
local function record(trial, entrant, metrics)
  local scores, estimate = trial.scores, entrant.estimate --[[@as run.Estimate]]
  local beater = entrant.role == "bound" and not entrant.is_optimum and optimum.beater_of(trial, entrant, scores.metric)
  if beater then
    scores:note("%s is declared a bound, but %s beats it, so it counts as a baseline.", entrant.name, beater.name)
    entrant.role = "baseline"
  end
  if not estimate.figures then
    scores:add_unstable(entrant.name, entrant.role, scores.metric.name)
    if tables.filter(trial.entrants, function(other) return other.exact end)[1] then
      scores:add_unstable(entrant.name, entrant.role, optimum.metric(trial).exact)
    end
    return
  end
  local figures, reasons = {}, tables.merge(estimate.doubts)
  for metric, samples in pairs(estimate.figures) do
    local is_limited = tables.find(tables.pluck(limits.of(scores.metric), "metric"), metric)
    figures[metric] = (is_limited or tables.find(metrics or { metric }, metric)) and samples
    if estimate.drifting and metric ~= "return" then reasons[metric] = doubts.DRIFTING end
  end
  scores:add(
    entrant.name,
    entrant.role,
    figures,
    { doubts = reasons, averages = estimate.averages, rounding = estimate.rounding, by_episode = estimate.by_episode }
  )
  if entrant.exact then scores:add_exact(entrant.name, entrant.role, optimum.metric(trial).exact, entrant.exact) end
end

---@param scores run.Scoreboard
---@param env envs.Env
---@param policy rl.Policy|rl.Rule
---@param given run.play.options with its defaults
---@return run.Outcome
function evaluator.outcome(scores, env, policy, given)
  return tuning.play(Trial(scores, env, given.episodes, given), evaluator.entrant_of("learned", "learned", policy))
end

--- The metrics that an env's estimator gives, as a few episodes under its first rule show them.
---@param scores run.Scoreboard
---@param env envs.Env
---@param given run.play.options
---@return string[]? names unless no rule has figures
function evaluator.metric_names(scores, env, given)
  local trial = Trial(scores, env, env.copies, given)
  for _, rule in ipairs(env:baselines()) do
    local figures = trial:estimate(tuned(trial, nil, rule)[1]).figures
    if figures then return tables.sorted_keys(figures) end
  end
end

---@param scores run.Scoreboard
---@param env envs.Env
---@param policy? rl.Policy|rl.Rule
---@param given run.play.options with its defaults
---@return run.Trial
function evaluator.play(scores, env, policy, given)
  local trial = Trial(scores, env, given.episodes, given)
  local is_general = given.exact and exact.is_general(env)
  if given.exact == false then trial.hooks = tables.merge(trial.hooks, { exact = false, optimum = false }) end
  if (trial.hooks.exact or trial.hooks.optimum) and not scores.metric.exact then
    fail("%s: its scoring gives exact figures, so the metric needs the field exact, their name", env.name)
  end
  if
    env.options.warmup
    and env.objective ~= "average"
    and not options.find(env.definition.declaration.schema, "warmup")
  then
    scores:note("warmup changes nothing here, as %s counts the whole of each episode.", env.name)
  end
  if trial.is_whole and env.inputs then
    scores.inputs = env.inputs.names
    scores:note("%s The intervals are over those, whatever eval.episodes is.", env.inputs.description)
    if env.inputs.warning then scores:warn("%s", env.inputs.warning) end
  end
  if policy and policy.caveat then scores:warn("%s", policy:caveat()) end
  local rules = rules_of(trial)
  local may_be_greedy = policy and given.may_be_greedy and policy.greedy == false
  local trials = may_be_greedy and 2 or 0
  for _, rule in ipairs(rules) do
    local settings = rule.sizes and math.min(#rule.candidates, 3 ^ (#rule.sizes + 1)) or #rule.candidates -- roughly
    trials = trials + (#rule.candidates > 1 and settings or 0)
  end
  local validation
  if trials > 0 then
    local copies = math.min(env.copies, given.validation_episodes)
    validation = Trial(scores, env:remake { purpose = "validation", copies = copies }, given.validation_episodes, given)
  end
  local pieces = (#rules + (policy and 1 or 0)) * ((is_general or trial.hooks.exact) and 2 or 1)
    + ((is_general or trial.hooks.optimum) and 1 or 0)
  local _ <close> = trial:show_progress(trials + pieces, { validation })

  local optimal = is_general and optimum.solve_generally(trial, given.exact) or nil
  trial.entrants = { policy and evaluator.entrant_of("learned", "learned", policy) }
  if may_be_greedy then tuning.choose_greedy(validation, trial.entrants[1]) end
  for _, name in ipairs(tables.sorted_keys(given.others)) do
    table.insert(trial.entrants, evaluator.entrant_of(name, "learned", given.others[name]))
  end
  for _, rule in ipairs(rules) do
    local entrants = tuned(trial, validation, rule)
    if given.others[rule.name] then entrants[1].name = rule.name .. "_rule" end
    trial.entrants = tables.join(trial.entrants, entrants)
  end
  for index, estimate in ipairs(trial:estimate_all(trial.entrants, "scoring")) do
    trial.entrants[index].estimate = estimate
  end
  local lengthening = settle(trial, optimal)
  optimum.add_figures(trial, optimal)
  if policy and (given.max_episodes or 0) > given.episodes then
    sequential.extend(trial, given.max_episodes, lengthening)
  end
  for _, entrant in ipairs(trial.entrants) do
    record(trial, entrant, given.metrics)
  end
  if trial.hooks.report then trial.hooks.report(trial) end
  return trial
end

return evaluator
