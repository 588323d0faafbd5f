--- The optimum and the exact figures of a trial. None is entered unless simulation bears it out.
local Trial = require("sojourn.scoring.trial").Trial
local attempt = require "sojourn.core.attempt"
local doubts = require "sojourn.scoring.doubts"
local exact = require "sojourn.scoring.exact"
local simulation = require "sojourn.scoring.simulation"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"
local tuning = require "sojourn.scoring.tuning"

local optimum, samples_of = {}, tuning.samples_of

--- The share by which two figures of the general solver may be off.
local SOLVER_SLACK = 2e-4

local LONG_STRETCH, LONG_EPISODES = 64, 16

--- The metric that is computed exactly. The general solver knows only the rewards, whatever the headline is.
---@param trial run.Trial
---@return run.Metric.options
function optimum.metric(trial) return trial.solved and exact.metric(trial.solved) or trial.scores.metric end

--- Whether a few very long episodes bear out a long-run figure that the env's own are too short to show.
---@param trial run.Trial
---@param entrant run.Entrant
---@param value number
---@return boolean
local function agrees_in_long_run(trial, entrant, value)
  if not (trial.solved and trial.env.objective == "average") then return false end
  local played, estimate = attempt(function()
    local env =
      trial.env:remake(tables.merge(simulation.lengthened(trial.env, LONG_STRETCH), { copies = LONG_EPISODES }))
    return Trial(trial.scores, env, LONG_EPISODES, {}):simulate(entrant)
  end)
  local metric = optimum.metric(trial)
  if not (played and doubts.agrees(estimate.figures[metric.name], value, doubts.EXACT_SLACK)) then return false end
  trial.scores:note("%s is that of the long run, which the test episodes are too short to reach.", metric.exact)
  return true
end

--- Gives an entrant its exact figure, unless the simulation contradicts it.
---@param trial run.Trial
---@param entrant run.Entrant
---@param value? number
---@param reason? string why there is none
---@return string? reason
local function check_exact(trial, entrant, value, reason)
  if not value then return reason end
  if not entrant.estimate.figures then return "it is unstable in simulation" end
  local samples = samples_of(entrant, optimum.metric(trial).name)
  if not (doubts.agrees(samples, value, doubts.EXACT_SLACK) or agrees_in_long_run(trial, entrant, value)) then
    local simulated = tuning.mean_of(samples) --[[@as number]]
    return ("the solve gave %s and the simulation %s"):format(text.rounded(value, 5), text.rounded(simulated, 5))
  end
  entrant.exact = value
end

--- The first policy that is better than a bound beyond doubt.
---@param trial run.Trial
---@param bound run.Entrant
---@param metric run.Metric.options
---@return run.Entrant?
function optimum.beater_of(trial, bound, metric)
  local judge, is_solved = getmetatable(trial.scores)(metric), metric.name == optimum.metric(trial).name
  return tables.filter(trial.entrants, function(other)
    local rivals = other.role ~= "bound" or trial.solved and bound.is_optimum and other.exact and is_solved
    if not (rivals and other.estimate.figures) then return false end
    if other.exact and bound.exact and is_solved then
      local slack = trial.solved and SOLVER_SLACK or doubts.EXACT_SLACK
      return math.abs(other.exact - bound.exact) > slack * math.abs(bound.exact)
        and judge:is_better(other.exact, bound.exact)
    end
    return judge:is_surely_better(
      samples_of(other, metric.name),
      samples_of(bound, metric.name),
      bound.exact and doubts.EXACT_SLACK
    )
  end)[1]
end

--- The optimal policy as an entrant, if it has been played and has stood the check.
---@param trial run.Trial
---@param value? number
---@param policy_for any or, if there is no value, the reason
---@return run.Entrant?
local function checked_optimum(trial, value, policy_for)
  local optimal, reason = { name = "optimal", role = "bound", policy_for = policy_for, is_optimum = true }, policy_for
  if value then
    optimal.estimate = trial:estimate(optimal)
    reason = check_exact(trial, optimal, value)
  end
  if reason then trial.scores:note("There is no exact solve: %s.", reason) end
  return optimal.exact and optimal or nil
end

--- The general solver comes before the rules, so that they can be tuned on its values.
---@param trial run.Trial
---@param wanted true|"auto"
---@return run.Entrant?
function optimum.solve_generally(trial, wanted)
  trial:announce("solving")
  local solved = exact.solve(trial, wanted)
  trial.solved = solved
  local optimal = solved
    and checked_optimum(trial, exact.figure(solved, solved.value), function(env) return solved:policy(env) end)
  trial.solved = optimal and solved
  if trial.solved and optimum.metric(trial).name == trial.scores.metric.name then
    trial.scores.metric.exact = optimum.metric(trial).exact
  end
  return optimal
end

--- Enters the optimum. An env's own bound of that name gives way if it is no worse, and else one of them is renamed.
---@param trial run.Trial
---@param optimal run.Entrant
local function enter_optimum(trial, optimal)
  local position = tables.find(tables.pluck(trial.entrants, "name"), "optimal")
  local namesake = trial.entrants[position or 0]
  local function is_level()
    if namesake.exact then return namesake.exact == optimal.exact end
    return doubts.agrees(samples_of(namesake, optimum.metric(trial).name), optimal.exact, 0)
  end
  if namesake and namesake.role == "bound" and is_level() then
    table.remove(trial.entrants, position)
  elseif namesake and trial.settings.keeps_optimum then
    namesake.name = "optimal_rule"
  elseif namesake then
    optimal.name = "solved"
  end
  table.insert(trial.entrants, optimal)
  if trial.account then trial.scores:note("%s", trial.account) end
end

--- Adds the exact figures and the optimum, as far as there are any and they stand the checks.
---@param trial run.Trial
---@param optimal? run.Entrant of the general solver
function optimum.add_figures(trial, optimal)
  local hooks, scores, metric = trial.hooks, trial.scores, optimum.metric(trial)
  if hooks.optimum then
    trial:announce("solving")
    local value, policy = hooks.optimum(trial)
    optimal = checked_optimum(trial, value, value and function() return policy end or policy)
  end
  local value_of, reasons = trial.solved and exact.value or hooks.exact, {}
  for _, entrant in ipairs(value_of and trial.entrants or {}) do
    trial:announce("solving for " .. entrant.name)
    reasons[entrant] = entrant.estimate.figures and check_exact(trial, entrant, assert(value_of)(trial, entrant))
  end
  local beater = optimal and optimum.beater_of(trial, optimal, metric)
  local headline_beater = optimal
    and not trial.settings.keeps_optimum
    and optimum.beater_of(trial, optimal, scores.metric)
  if beater then
    scores:note("The optimum of the solve is left out: %s does better, so it is no bound.", beater.name)
  elseif headline_beater then
    local format =
      "The policy with the best %s is left out: %s does better on %s, so that is not what the rewards measure."
    scores:note(format, metric.name, headline_beater.name, scores.metric.name)
  elseif optimal then
    enter_optimum(trial, optimal)
  end
  for _, entrant in ipairs(trial.entrants) do
    if reasons[entrant] then scores:note("%s has no %s, as %s.", entrant.name, metric.exact, reasons[entrant]) end
  end
end

return optimum
