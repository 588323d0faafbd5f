--- How policies on a queueing network are scored: by long runs of the chain, and exactly where the states are few.
---
--- An experiment's `settings` may give a `network` with a cost of its own, an `exact` solver that it has already (or
--- false for none), and the `skip` of its learned policy.
local Caps = require "sojourn.envs.queueing.caps"
local charts = require "sojourn.envs.queueing.charts"
local estimates = require "sojourn.envs.queueing.estimates"
local exact = require "sojourn.envs.queueing.exact"
local fail = require "sojourn.core.fail"
local forks = require "sojourn.parallel.forks"
local random = require "sojourn.random"
local rules = require "sojourn.envs.queueing.rules"
local tables = require "sojourn.core.tables"

---@class sojourn.envs.queueing
local queueing = {}

--- Smaller solves are over too soon to pay for a copy of the process, and several larger ones take too much memory.
local STATES_TO_FORK = { least = 3e4, most = 1e6 }

--- A policy with a memory must be stepped from Lua, in episodes that are no longer than this.
local MAX_STEPPED = 100000

--- What a user should know of a network before any figure: its loads, and whether it is overloaded.
---@param network queueing.Network
---@return string
function queueing.summary(network)
  local warning = " Warning: at a load of 1 or more the jobs pile up under every policy."
  return tostring(network) .. (network:is_overloaded() and warning or "")
end

--- How an env's options have policies simulated.
---@param env envs.Env
---@param runs Count
---@param skip? Count
---@return queueing.estimate.options
function queueing.simulation_of(env, runs, skip)
  local options = env.options
  return {
    rng = random.new(options.seed, "env", options.purpose),
    runs = runs,
    steps = options.max_steps or options.max_time and math.ceil(options.max_time),
    warmup = options.warmup,
    skip = skip,
  }
end

---@nodoc
---@type envs.Scoring.options
local hooks = { episodes = 32, validation_episodes = 8 }

function hooks.prepare(trial)
  local options, solver = trial.env.options, trial.settings.exact
  trial.network = trial.settings.network or trial.env.model.network
  local chosen = trial.baselines or options.baselines
  trial.baselines = chosen and tables.filter(chosen, function(name) return name ~= "optimal" end) -- it is always sought
  if options.purpose == "validation" then return end
  trial.scores:note("%s", queueing.summary(trial.network))
  if solver == nil then
    local cap, reason = exact.choose_cap(trial.network, options.cap)
    solver, trial.unsolved = cap and exact.Exact(trial.network, { cap = cap, idling = options.idling }), reason
  end
  trial.caps = solver and Caps(solver, options.cap ~= nil)
end

--- The network's own rules, some of which only its chain can play, and then those that a script has added.
function hooks.rules(trial)
  local options = trial.env.options
  local own = rules.rule_names(trial.network, options.priority)
  local added = tables.filter(
    tables.pluck(trial.env:baselines(), "name"),
    function(name) return not (tables.find(own, name) or name == "random" or name == "optimal") end
  )
  return tables.join(tables.filter(own, function(name) return trial.env.definition.baselines[name] end), added)
end

--- A policy that the chain can run: one of the network's rules, or a function of the state. Any other rule may be
--- reading its env.
---@param trial run.Trial
---@param entrant run.Entrant
---@return rl.Policy|rl.Rule|nil
local function policy_for_chain(trial, entrant)
  if entrant.name == "random" then return rules.rule(trial.network, "uniform") end
  local policy = entrant.policy_for(trial.env) ---@type any
  if policy.adviser or policy.is_recurrent and policy:is_recurrent() then return nil end
  if policy.shallow or entrant.role == "learned" or entrant.name == "optimal" then return policy end
end

---@param trial run.Trial
---@param entrant run.Entrant
---@return run.Estimate
local function step_through(trial, entrant)
  local network, options = trial.network, trial.env.options
  if network.cost_function then fail("%s can be scored on the linear cost alone", entrant.name) end
  local steps = options.max_steps or options.max_time or math.min(estimates.settled_steps(network), MAX_STEPPED)
  local played = trial:simulate(entrant, { max_steps = math.ceil(steps) })
  played.figures, played.doubts = { cost = played.figures.cost }, { cost = network:doubt_of_length(steps) }
  return played
end

function hooks.estimate(trial, entrant)
  local network, policy = trial.network, policy_for_chain(trial, entrant)
  if network:is_overloaded() then return {} end
  if not policy then return step_through(trial, entrant) end
  local skip = entrant.role == "learned" and trial.settings.skip or 1
  local simulation = queueing.simulation_of(trial.env, trial.episodes, skip)
  if trial.env.options.purpose == "validation" then
    simulation.steps = simulation.steps or not simulation.warmup and estimates.settled_steps(network) // 2 or nil
    local costs = estimates.estimate(network, policy, simulation)
    return { figures = costs and { cost = costs } }
  end
  -- Where no station has a choice, all the rules are one.
  local is_forced = policy.shallow and #network.activities == #network.stations
  local found = is_forced and trial.forced
    or estimates.settled_estimate(network, policy, simulation, function(share) trial:progress(share) end)
  trial.forced = is_forced and found or trial.forced
  return found
end

function hooks.optimum(trial)
  if not trial.caps then return nil, trial.unsolved end
  local solver, reason = trial.caps:for_optimum()
  if not solver then return nil, reason end
  trial.solver = solver
  return solver:optimum(), solver:optimal_rule()
end

--- An entrant's exact cost, as plain data.
---@param trial run.Trial
---@param entrant run.Entrant
---@return { cost: number?, reason: string?, highest: integer? }
local function solve_for(trial, entrant)
  local policy = entrant.estimate.figures and policy_for_chain(trial, entrant)
  local holds_picks = entrant.role == "learned" and (trial.settings.skip or 1) > 1
  if not policy or policy.remembers or holds_picks then return {} end
  local cost, reason = trial.caps:cost(policy)
  return { cost = cost, reason = reason, highest = trial.caps.highest }
end

--- A solve keeps to one core, so those of all the entrants run at once.
---@param trial run.Trial
---@return table<run.Entrant, table>
local function solve_for_all(trial)
  local entrants, solved, states = trial.entrants, {}, trial.network:count_states(trial.caps.first)
  if forks.width(#entrants) < 2 or states < STATES_TO_FORK.least or states > STATES_TO_FORK.most then return solved end
  local function solve(index) return solve_for(trial, entrants[index]) end
  for index, found in ipairs(forks.map(#entrants, solve, function() trial:progress(0) end)) do
    solved[entrants[index]] = found
  end
  return solved
end

function hooks.exact(trial, entrant)
  local caps = trial.caps
  if not caps then return nil end
  trial.costs = trial.costs or solve_for_all(trial)
  local found = trial.costs[entrant] or solve_for(trial, entrant)
  caps.highest = found.highest and math.max(caps.highest or 0, found.highest) or caps.highest
  return found.cost, found.reason
end

function hooks.report(trial)
  local run, caps, learned = trial.run, trial.caps, trial.entrants[1]
  if caps and caps.highest then
    local format = "exact_cost allows at most cap=%d jobs, which lowers it by less than 0.1%%; cost has no such limit."
    trial.scores:note(format, caps.highest)
    if caps.is_given and caps.highest > caps.lowest.cap then
      trial.scores:note("cap=%d was raised, as it turned away too many jobs.", caps.lowest.cap)
    end
  end
  local policy = run and learned and learned.role == "learned" and policy_for_chain(trial, learned)
  if not (run and policy) then return end
  local drawn = {}
  drawn.policy, drawn.policy_switching = charts.policy_charts(trial.network, policy, trial.solver)
  for name, chart in pairs(drawn) do
    run:plot(name, chart)
  end
  if caps then
    charts.write_policy(run:file("policy.csv"), policy, caps.is_given and caps.lowest or caps:solver(caps.first))
  end
end

--- The env's hooks.
---@nodoc
queueing.hooks = hooks

---@class queueing.score.options
---@field network queueing.Network The queueing network.
---@field env envs.Env Its options name the rules, the seed and the length of a run.
---@field runs Count How many independent runs each policy gets.
---@field exact? queueing.Exact A solver, if exact costs are wanted.
---@field policy? rl.Policy|rl.Rule The learned one.
---@field skip? Count The steps for which that one holds its picks.

--- Scores as `Scoreboard:play` does, with a network and a solver of your own. It adds `cost` and `exact_cost`.
---@param scores run.Scoreboard
---@param given queueing.score.options
function queueing.score(scores, given)
  local settings = { network = given.network, exact = given.exact or false, skip = given.skip }
  scores.metric.exact = scores.metric.exact or "exact_cost"
  scores:play(given.env, given.policy, { episodes = given.runs, settings = settings })
end

return queueing
