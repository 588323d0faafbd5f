--- What the general solver does for an env that has no hooks `optimum` and `exact` of its own.
local fail = require "sojourn.core.fail"
local sojourn = require "sojourn"
local system = require "sojourn.system"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"

local exact = {}

--- The work of a solve that nobody asked for. It is a few seconds'.
local AUTOMATIC_WORK = 8e5

local SECONDS_BETWEEN_NEWS = 5

--- What `insist` has solved, until it is scored.
---@type mdp.SolvedEnv?
local waiting

--- Whether an env leaves its exact figures to the general solver.
---@param env envs.Env
---@return boolean
function exact.is_general(env)
  local scoring = env.definition.declaration.scoring
  return not (scoring.optimum or scoring.exact)
end

--- Solves an env for the next scoring of it, or fails with the reason.
---@param env envs.Env
---@param quiet? boolean
---@param work? number
---@return mdp.SolvedEnv
function exact.insist(env, quiet, work)
  local last = system.wall_seconds()
  local function tell(states)
    if quiet or system.wall_seconds() < last + SECONDS_BETWEEN_NEWS then return end
    last = system.wall_seconds()
    io.stderr:write(("solving %s: %d states so far\n"):format(env.name, states))
  end
  local solved, reason = sojourn.mdp.solve(env, { work = work, on_progress = tell })
  waiting = solved or fail("%s cannot be solved: %s", env.name, reason)
  return waiting
end

---@param env envs.Env
---@return mdp.SolvedEnv?
local function take_waiting(env)
  local solved, any_copies = waiting, { copies = 1 }
  waiting = nil
  local fits = solved
    and solved.env.definition == env.definition
    and tables.equal(tables.merge(solved.env.options, any_copies), tables.merge(env.options, any_copies))
  return fits and solved or nil
end

--- The figure that a solve gives.
---@param solved mdp.SolvedEnv
---@return run.Metric.options
function exact.metric(solved)
  local is_cost = solved.env.definition.declaration.reports_cost
  local name = is_cost and "cost" or solved.metric
  return { name = name, exact = "exact_" .. name, direction = is_cost and "lower" or "higher" }
end

--- One of the solver's values as that figure.
---@param solved mdp.SolvedEnv
---@param value number
---@return number
function exact.figure(solved, value) return exact.metric(solved).direction == "lower" and 0 - value or value end

---@param solved mdp.SolvedEnv
---@return string
local function account_of(solved)
  local definition = solved.env.definition
  local states = ("%d state%s"):format(solved.states, solved.states == 1 and "" or "s")
  local clauses = {
    ("The best %s is %.8g, within %s, over %s"):format(
      exact.metric(solved).name:gsub("_", " "),
      exact.figure(solved, solved.value),
      text.rounded(math.max(solved.high - solved.value, solved.value - solved.low), 1),
      solved.complete and "all of the env's states, " .. solved.states .. " in number"
        or ("the %s %s"):format(states, definition.within_bounds and "that matter within its bounds" or "that matter")
    ),
  }
  if solved.is_local then
    clauses[1] = clauses[1]:gsub("^The best (.-) is", "The %1 of the best policy found is")
    clauses[2] = "there are too many to prove that none is better"
  end
  if definition.may_be_optimal then clauses[#clauses + 1] = "it has tried the actions that may_be_optimal() allows" end
  if definition.state_key then clauses[#clauses + 1] = "that takes a policy which also sees state_key()" end
  return table.concat(clauses, "; ") .. "."
end

--- Solves the trial's env, or notes why not.
---@param trial run.Trial
---@param wanted true|"auto"
---@return mdp.SolvedEnv?
function exact.solve(trial, wanted)
  local solved, reason, is_too_large = take_waiting(trial.env), nil, nil
  if not solved then
    local options =
      { work = wanted == "auto" and AUTOMATIC_WORK or nil, on_progress = function() trial:progress(0) end }
    solved, reason, is_too_large = sojourn.mdp.solve(trial.env, options)
  end
  if solved then
    trial.exact_values, trial.tuning_work =
      { exact.figure(solved, solved.value) }, solved.work + (wanted == "auto" and AUTOMATIC_WORK or math.huge)
    trial.account = account_of(solved)
  elseif is_too_large and wanted == "auto" then
    trial.scores:note "There is no exact solve: it would take more than a few seconds; exact=true allows more."
  else
    trial.scores:note("There is no exact solve: %s.", reason)
  end
  return solved
end

--- The exact value of an entrant. Values that the solver cannot tell apart come out the same.
---@param trial run.Trial
---@param entrant run.Entrant
---@return number? value
---@return string? reason
function exact.value(trial, entrant)
  local solved = trial.solved --[[@as mdp.SolvedEnv]]
  local value, reason = solved:evaluate(entrant.policy_for(solved.env))
  if not value then return nil, reason end
  value = exact.figure(solved, value)
  for _, other in ipairs(trial.exact_values) do
    if math.abs(value - other) <= 1e-9 * math.abs(other) + solved.high - solved.low then return other end
  end
  table.insert(trial.exact_values, value)
  return value
end

--- The same for tuning, as long as that stays within the limit on work.
---@param trial run.Trial
---@param entrant run.Entrant
---@return number?
function exact.value_for_tuning(trial, entrant)
  return trial.solved.work < trial.tuning_work and exact.value(trial, entrant) or nil
end

return exact
