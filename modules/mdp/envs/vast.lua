--- Growth where there are too many states to rule out every policy. The value of a state on the edge is guessed from
--- the listed ones that look like it. What is listed is where the best policy then goes, and where a policy goes that
--- tries every action which a smooth fit of the values cannot tell from the best.
local growth = require "sojourn.mdp.envs.growth"
local linalg = require "sojourn.linalg"
local random = require "sojourn.random"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"

--- The share of the value by which the edge may still move it at the end.
local TOLERANCE = 1e-5

--- The regret, in errors of the fit, at which an action is tried a third as often, and the least chance of any.
local CLOSENESS, LEAST_APPEAL = 0.2, 1e-9

--- The search ends when so few of the trying policy's steps lead to the edge: while work is cheap, and after that.
local UNTRIED, UNTRIED_WHEN_DEAR, DEAR_WORK = 1e-5, 3e-3, 1e7

--- A guess is lowered by a toll, in deviations of the values for each deviation of the observation. It is low at first,
--- so that the policy finds its way, and high at the end, so that errors in the guesses stop drawing it.
local EARLY_TOLL, SEARCHING_TOLL, LAST_TOLL, EARLY_WORK = 0.3, 1, 4, 1e6

--- The random features of the smooth fit, and the power of its visits by which a state counts in it.
local FEATURES, VISITS_POWER = 60, 0.2

--- The standard deviation of the values of the states that a policy is in.
---@param solution mdp.Solution
---@return number
local function usual_deviation(solution)
  local shares = solution:visits() / solution:visits():sum()
  local values = tensor.where(solution.values:isfinite(), solution.values, 0)
  return (shares * (values - (shares * values):sum()):square()):sum():sqrt():item() + 1e-3 * solution.spread
end

--- The terms of a quadratic in the observation, or of a line if that is wide, and some smooth steps across it.
---@param points Tensor [states, width]
---@return Tensor polynomial
---@return Tensor steps
local function terms_of(points)
  local count, width = #points, math.min(points:size(2), 100)
  local terms = tensor.cat({ tensor.ones({ count, 1 }, "float64"), points:narrow(2, 1, width):to("float64") }, 2)
  local directions = random.new(1):normal({ width + 1, FEATURES }):to("float64") / math.sqrt(width)
  local polynomial = width <= 12 and (terms:unsqueeze(3) * terms:unsqueeze(2)):reshape(count, -1) or terms
  return polynomial, terms:matmul(directions):tanh()
end

--- Fits the values of the listed states by ridge regression.
---@param terms Tensor [states, terms]
---@param solution mdp.Solution
---@param weights Tensor [states of the solution]
---@return Tensor fitted at every state
---@return number error its root mean square
local function fit(terms, solution, weights)
  local known = solution.actions:gt(0):nonzero():flatten()
  weights = weights:index_select(1, known):unsqueeze(2)
  weights = weights / weights:square():mean():sqrt()
  local rows, values =
    terms:index_select(1, known) * weights, solution.values:index_select(1, known):unsqueeze(2) * weights
  local ridge = tensor.eye(terms:size(2), "float64") * (1e-5 * #known)
  local factors = linalg.solve(rows:transpose():matmul(rows) + ridge, rows:transpose():matmul(values))
  return terms:matmul(factors):flatten(), (rows:matmul(factors) - values):square():mean():sqrt():item()
end

--- A policy that tries each action, the more often the better it seems. A state whose successors are not yet listed
--- has too low a value, so the fit speaks for it where that is higher.
---@param listing mdp.Listing
---@param best mdp.Solution
---@param terms Tensor
---@return Tensor probabilities
local function trying_policy(listing, best, terms)
  local smooth, inaccuracy = fit(terms, best, (best:visits() + 1e-12) ^ VISITS_POWER)
  local known = tensor.where(best.actions:gt(0), best.values, -math.huge)
  local hopes, gain = known:maximum(smooth):minimum(known:max()), best.question.average and best.value or 0
  local worth = listing.arcs:action_values(hopes, gain, 1, 0)
  local appeal = ((worth - worth:max(2, true):maximum(-1e300)) / (CLOSENESS * inaccuracy + 1e-300)):exp()
  local taken = tensor.one_hot(best.actions:maximum(1), listing.actions.count):to("float64")
  local weights = appeal / appeal:sum(2, true):maximum(1e-300) + taken / 2 + LEAST_APPEAL * worth:isfinite()
  return weights / weights:sum(2, true)
end

---@param listing mdp.Listing
---@param question table
---@param best mdp.Solution of what is listed so far
---@return mdp.Solution
return function(listing, question, best)
  local is_searching = true
  while true do
    local began, points = listing.spent, listing:observations():reshape(#listing.keys, -1)
    points = (points - points:mean(1)) / points:std(1):maximum(1e-30)
    local is_early, polynomial, steps = listing.listing_work < EARLY_WORK, terms_of(points)
    local toll = is_early and EARLY_TOLL or SEARCHING_TOLL
    local guessing = tables.merge(question, {
      worst = growth.worst_state(best),
      points = points,
      trend = (fit(polynomial, best, tensor.ones(#best.values, "float64"))),
      toll = (is_searching and toll or LAST_TOLL) * usual_deviation(best),
    })
    best = growth.solve_listed(listing, guessing)
    if not is_searching and growth.doubts(listing, best) <= TOLERANCE then return growth.accept(listing, best) end
    if listing.spent > listing.limit then listing:refuse_size() end

    local trying = is_searching
      and growth.solve_listed(listing, guessing, trying_policy(listing, best, tensor.cat({ polynomial, steps }, 2)))
    local untried = trying and growth.spills_of(listing, trying) / trying:visits():sum():item() or 0
    local allowed = listing.spent < DEAR_WORK and UNTRIED or UNTRIED_WHEN_DEAR
    is_searching = untried > (is_early and 0 or allowed)
    local work = math.max(listing.spent - began, listing.listing_work / 6)
    growth.extend(listing, best, 0, is_early and work or work / 3)
    if trying then growth.extend(listing, trying, 0, work) end
  end
end
