--- Growth where there are too many states to rule out every policy. The value of a state on the edge is guessed from
--- the listed ones that look like it. What is listed is where the best policy then goes, and where it would go after
--- another action, until that brings nothing better.
local growth = require "sojourn.mdp.envs.growth"
local linalg = require "sojourn.linalg"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"

--- The share of the value by which a round, or the edge, may still move it at the end.
local TOLERANCE = 1e-5

--- The chance of trying an action that seems as good as the best, the share of that for any action, and the regret, in
--- deviations of the values, at which it falls to a third.
local STRAYING, LEAST_APPEAL, CLOSENESS = 1e-2, 1e-3, 0.05

--- At the end at most this share of those tries may lead to the edge. The states of tries are listed every few rounds.
local UNTRIED, STRAY_EVERY = 0.02, 4

--- A guess is lowered by a toll, in deviations of the values for each deviation of the observation. It is low while the
--- search is young, so that the policy finds its way, and then rises, so that errors in the guesses stop drawing it.
local FIRST_TOLL, LAST_TOLL, TOLL_RISE, EARLY_WORK = 0.3, 1.5, 1.25, 2e6

--- The standard deviation of the values of the states that a policy is in.
---@param solution mdp.Solution
---@return number
local function usual_deviation(solution)
  local shares = solution:visits() / solution:visits():sum()
  local values = tensor.where(solution.values:isfinite(), solution.values, 0)
  return (shares * (values - (shares * values):sum()):square()):sum():sqrt():item() + 1e-3 * solution.spread
end

--- A policy that follows a solution, but now and then takes another action, the more often the better that seems.
---@param listing mdp.Listing
---@param solution mdp.Solution
---@param gain number
---@return Tensor probabilities
local function straying_from(listing, solution, gain)
  local worth = listing.arcs:action_values(solution.values, gain, 1, solution.values[growth.worst_state(solution)])
  local regret = worth:max(2, true):maximum(-1e300) - worth
  local taken = tensor.one_hot(solution.actions:maximum(1), listing.actions.count):to("float64")
  local appeal = (regret / (-CLOSENESS * usual_deviation(solution) - 1e-300)):exp() + LEAST_APPEAL
  local weights = taken + STRAYING * appeal * worth:isfinite()
  return weights / weights:sum(2, true)
end

--- A quadratic in the observation, fitted to the values of the listed states, at every state.
---@param points Tensor [states, width]
---@param solution mdp.Solution
---@return Tensor
local function trend_of(points, solution)
  local count, width = #points, points:size(2)
  local terms =
    tensor.cat({ tensor.ones({ count, 1 }, "float64"), points:narrow(2, 1, math.min(width, 100)):to("float64") }, 2)
  if width <= 12 then terms = (terms:unsqueeze(3) * terms:unsqueeze(2)):reshape(count, -1) end
  local known = solution.actions:gt(0):nonzero():flatten()
  local rows, values = terms:index_select(1, known), solution.values:index_select(1, known):unsqueeze(2)
  local ridge = tensor.eye(terms:size(2), "float64") * (1e-4 * #known)
  return terms:matmul(linalg.solve(rows:transpose():matmul(rows) + ridge, rows:transpose():matmul(values))):flatten()
end

---@param listing mdp.Listing
---@param question table
---@param earlier mdp.Solution of what is listed so far
---@return mdp.Solution
return function(listing, question, earlier)
  local toll, untried, round = FIRST_TOLL, math.huge, 0
  while true do
    local began, points = listing.spent, listing:observations():reshape(#listing.keys, -1)
    points = (points - points:mean(1)) / points:std(1):maximum(1e-30)
    local guessing = tables.merge(question, { worst = growth.worst_state(earlier), points = points })
    guessing.trend, guessing.toll = trend_of(points, earlier), toll * usual_deviation(earlier)
    local best, is_early = growth.solve_listed(listing, guessing), listing.listing_work < EARLY_WORK
    local change = math.abs(growth.gap_between(listing, best, earlier))
    local work, straying = math.max(listing.spent - began, listing.listing_work / (is_early and 5 or 10)), nil
    if is_early or round % STRAY_EVERY == 0 or change <= TOLERANCE then
      local gain = question.average and best.value or 0
      straying = growth.solve_listed(listing, guessing, straying_from(listing, best, gain))
      untried = growth.spills_of(listing, straying) / straying:visits():sum():item() / STRAYING
    end
    if change <= TOLERANCE and (untried == 0 or untried < UNTRIED and not is_early) then
      local cautious = growth.solve_listed(listing, tables.merge(question, { worst = guessing.worst, cautious = true }))
      if math.max(growth.doubts(listing, cautious), growth.gap_between(listing, best, cautious)) <= TOLERANCE then
        cautious.high = math.max(cautious.high, best.high)
        return growth.accept(listing, cautious)
      end
    end
    if listing.spent > listing.limit then listing:refuse_size() end
    growth.extend(listing, best, 0, work)
    if straying then growth.extend(listing, straying, 0, work / 2) end
    if change < 100 * TOLERANCE and not is_early then toll = math.min(toll * TOLL_RISE, LAST_TOLL) end
    earlier, round = best, round + 1
  end
end
