--- A policy beside the rules and the optimum.
local estimate = require("sojourn.envs.queueing.estimates").estimate
local random = require "sojourn.random"
local rules = require "sojourn.envs.queueing.rules"

---@class sojourn.envs.queueing
local queueing = {}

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

---@class queueing.score.options
---@field network queueing.Network
---@field env envs.Env Its options name the rules, the seed and the length of a run.
---@field runs Count
---@field exact? queueing.Exact
---@field policy? rl.Policy|rl.Rule The learned one.
---@field skip? Count The steps for which that one holds its picks.

--- Adds `cost` and `exact_cost`. An unstable policy gets neither, since a cap would make its cost look finite.
---@param scores run.Scoreboard
---@param given queueing.score.options
function queueing.score(scores, given)
  local network, exact, options = given.network, given.exact, given.env.options
  local function simulate(name, role, policy, skip)
    local costs = estimate(network, policy, queueing.simulation_of(given.env, given.runs, skip))
    if not costs then
      scores:add_unstable(name, role, "cost")
      if exact then scores:add_unstable(name, role, "exact_cost") end
      return false
    end
    scores:add(name, role, { cost = costs })
    return true
  end

  local policy, skip = given.policy, given.skip or 1
  if policy and simulate("learned", "learned", policy, skip) and exact and skip == 1 then
    scores:add_exact("learned", "learned", "exact_cost", exact:cost(policy))
  end
  for _, name in ipairs(options.baselines or rules.rule_names(network, options.priority)) do
    local rule = rules.rule(network, name, options.priority)
    if simulate(name, "baseline", rule) and exact and not rule.remembers then
      scores:add_exact(name, "baseline", "exact_cost", exact:cost(rule))
    end
  end
  if exact then
    local costs = estimate(network, exact:optimal_rule(), queueing.simulation_of(given.env, given.runs))
    if costs then scores:add("optimal", "bound", { cost = costs }) end
    scores:add_exact("optimal", "bound", "exact_cost", exact:optimum())
    scores:note("exact_cost allows at most cap=%d jobs, which lowers it a little; cost has no such limit.", exact.cap)
  end
end

return queueing
