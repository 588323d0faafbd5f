--- Which states to list. First all that are near the start; then those that the best policy goes to if the edge is
--- taken to be as good as anything, as in LAO* (Hansen and Zilberstein, 2001), until it stays away.
local attempt = require "sojourn.core.attempt"
local fail = require "sojourn.core.fail"
local solutions = require "sojourn.mdp.solution"
local survey = require "sojourn.mdp.envs.survey"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"

local growth = {}

--- Visits to a transition in a solve that take as long as one unit of work.
local VISITS = 1000

--- The search from the start: its most work and steps, and the states up to which it goes on however unlikely they are.
local NEAR_WORK, NEAR_STEPS, SURE_STATES = 2e6, 2000, 300

--- Its most steps under an average. Relative values grow as the square of the distance, and rounding with them.
local AVERAGE_STEPS = 200

--- Beyond the sure states it leaves one that takes luck so much worse than the likeliest.
local UNLIKELY = 1e-15

--- The share of a value by which the edge may move it: while work is cheap, after that, and for the env's own bounds.
local FINE, COARSE, BOUNDED, CHEAP_WORK = 1e-10, 2e-6, 1e-3, 3e5

local LEAST_ROUND, LISTING_ALL_SHARE = 2000, 0.8

--- A problem is vast if listing the states of random episodes would take more work than this.
growth.VAST_WORK = 2.5e7

--- Fails at once if the limit on work is far too low.
---@param listing mdp.Listing
local function check_size(listing)
  local each = listing.listing_work / listing.listed
  local states = survey.count_states(listing, listing.limit > 1e7 and 12000 or 2000)
  states = math.max(listing.source.env.definition.within_bounds and 0 or states, #listing.first)
  listing.is_vast = states * each > growth.VAST_WORK
  if states * each > listing.limit * (listing.limit > growth.VAST_WORK and 10 or 1.5) or states > 3e6 then
    listing:refuse_size(("random episodes suggest more than %.0f"):format(tonumber(("%.1g"):format(states))))
  end
end

--- Lists states in the order of their distance from the start.
---@param listing mdp.Listing
---@param question table
---@param check fun() is called once, early on
function growth.search(listing, question, check)
  local horizon, most_steps = question.horizon, question.average and AVERAGE_STEPS or NEAR_STEPS
  local last, luck, state, is_checked = listing.spent + math.min(NEAR_WORK, listing.limit / 4), {}, 1, false
  -- An env that narrows its actions has made its states few, and listing all is quicker than ruling some out.
  local lists_all = listing.source.env.definition.may_be_optimal ~= nil
  if lists_all then last = LISTING_ALL_SHARE * listing.limit end
  local early = listing.spent + NEAR_WORK / 40
  local function note_luck(row)
    local likeliest = 0
    for index = 1, row.count do
      likeliest = math.max(likeliest, row.chances[index])
    end
    for index = 1, row.count do
      local target = row.targets[index]
      luck[target] = math.max(luck[target] or 0, (luck[state] or 1) * row.chances[index] / likeliest)
    end
  end
  while listing.keys[state] do
    local depth = listing.depths[state]
    if depth > 0 and (listing.spent > last or listing.is_vast and not lists_all or depth >= most_steps) then break end
    if lists_all or state <= SURE_STATES or (luck[state] or 1) > UNLIKELY then
      listing:list(state, depth + 1 == horizon, horizon == 0 and note_luck or nil)
    end
    state = state + 1
    if not is_checked and listing.spent > early and listing.keys[state] then
      is_checked = true
      check()
      check_size(listing)
    end
  end
  listing.searched = state
end

--- Solves what is listed, and counts the work.
---@param listing mdp.Listing
---@param question table
---@param probabilities? Tensor
---@return mdp.Solution
function growth.solve_listed(listing, question, probabilities)
  local work = VISITS * math.max(listing.limit - listing.spent, listing.limit / 10)
  local finished, solution =
    attempt(solutions.solve, listing.arcs, tables.merge(question, { work = work }), probabilities)
  if not finished then
    listing.is_too_large = solution:find("limit on work") ~= nil
    error(solution, 0)
  end
  listing.spent = listing.spent + solution.work / VISITS
  return solution
end

--- The positions of the entries above 0, from the greatest.
---@param amounts Tensor
---@return integer[]
local function greatest_first(amounts)
  local positions = amounts:gt(0):nonzero():flatten()
  if #positions == 0 then return {} end
  return positions:index_select(1, amounts:index_select(1, positions):argsort(true)):totable()
end

--- How often a policy goes to the edge, and how often out of the env's bounds.
---@param listing mdp.Listing
---@param solution mdp.Solution
---@return number edge
---@return number bounds
function growth.spills_of(listing, solution)
  if not listing.source.env.definition.within_bounds then return solution.spills:sum():item(), 0 end
  local sums = { [false] = 0, [true] = 0 }
  for state, spill in ipairs(solution.spills:totable()) do
    local is_outside = listing.status[state] == "outside"
    sums[is_outside] = sums[is_outside] + spill
  end
  return sums[false], sums[true]
end

--- What the edge and the env's bounds may each have done to a value, as a share of it.
---@param listing mdp.Listing
---@param solution mdp.Solution
---@return number edge
---@return number bounds
function growth.doubts(listing, solution)
  local edge, beyond = growth.spills_of(listing, solution)
  local spread = solution.spread + 1e-300
  local size = math.abs(solution.value) + 1e-4 * math.min(spread, listing.reward_size + 1e-300)
  return edge * spread / size, beyond * spread / size
end

---@param listing mdp.Listing
---@return number
function growth.tolerance(listing) return listing.spent < CHEAP_WORK and FINE or COARSE end

--- Lists the states on the edge that a policy goes to. It then spends about as much as the solve took on those that
--- are likely to be wanted next: the ones after them, and the ones that other actions lead to.
---@param listing mdp.Listing
---@param solution mdp.Solution
---@param padding number of work
---@param most? number of work in all
---@param list? fun(state: integer): boolean in place of `listing.list`
function growth.extend(listing, solution, padding, most, list)
  list = list or function(state) return listing:list(state) end
  local spills, queue, stop = solution.spills:totable(), {}, listing.spent + (most or math.huge)
  local left, horizon = growth.spills_of(listing, solution), listing.source.env.spaces.max_steps or math.huge
  local enough = left / 1000
  for _, state in ipairs(greatest_first(solution.spills)) do
    if left < enough or listing.spent > stop then break end
    if list(state) then
      queue[#queue + 1], left = state, left - spills[state]
    end
  end
  local function list_successors(states, work, enclosed)
    local last = listing.spent + work
    for _, state in ipairs(states) do
      for _, successor in ipairs(enclosed[state] and {} or listing.arcs:successors(state)) do
        if listing.spent >= last then return end
        if listing.depths[successor] < horizon and list(successor) then queue[#queue + 1] = successor end
      end
      enclosed[state] = true
    end
  end
  local last = listing.spent + padding
  if padding > 0 and not solution.probabilities then
    list_successors(greatest_first(solution:visits()), padding / 2, listing.enclosed)
  end
  list_successors(queue, last - listing.spent, {})
end

---@param solution mdp.Solution
---@return integer
function growth.worst_state(solution)
  return tensor.where(solution.actions:gt(0), solution.values, math.huge):argmin():item()
end

--- Widens a solution's bracket by what the edge and the bounds may have done to it.
---@param listing mdp.Listing
---@param cautious mdp.Solution
---@return mdp.Solution
function growth.accept(listing, cautious)
  local edge, bounds = growth.doubts(listing, cautious)
  if bounds > BOUNDED then
    fail(
      "%seven the best policy runs into the env's bounds, so they are too narrow",
      listing.source:position "within_bounds"
    )
  end
  local margin = (edge + bounds) * math.abs(cautious.value)
  cautious.low, cautious.high = cautious.low - margin, cautious.high + margin
  return cautious
end

---@param listing mdp.Listing
---@param better mdp.Solution
---@param worse mdp.Solution
---@return number share
function growth.gap_between(listing, better, worse)
  return (better.value - worse.value) / (math.abs(worse.value) + 1e-4 * listing.reward_size + 1e-300)
end

--- Lists what steps of no duration lead to. While the edge can be reached in no time, going there looks better than
--- anything, however far it is moved.
---@param listing mdp.Listing
local function list_instants(listing)
  local last = LEAST_ROUND + 1.25 * listing.spent
  for _, state in ipairs(listing.instant) do
    if listing.spent > last then break end
    listing:list(state)
  end
  listing.instant = {}
end

--- Grows the listing until its edge does not matter. The policy is the best one if the edge is as bad as anything.
--- It stops short, with `listing.is_vast`, if that would take too long.
---@param listing mdp.Listing
---@param question table
---@return mdp.Solution
function growth.solve(listing, question)
  local worst, has_bounds = nil, listing.source.env.definition.within_bounds
  while true do
    if question.average then list_instants(listing) end
    local began = listing.spent
    local hopeful = growth.solve_listed(listing, tables.merge(question, { worst = worst }))
    if listing.listed == #listing.keys then
      listing.is_vast = false
      return hopeful
    end
    local guide, doubt, tolerance = hopeful, growth.doubts(listing, hopeful), growth.tolerance(listing)
    local knows_bounds = worst or not has_bounds
    worst = growth.worst_state(hopeful)
    if doubt < (tolerance == COARSE and 0.05 or 100 * FINE) and knows_bounds then
      local cautious = growth.solve_listed(listing, tables.merge(question, { worst = worst, cautious = true }))
      local is_closed = growth.doubts(listing, cautious) <= tolerance
      if is_closed and (doubt <= tolerance or growth.gap_between(listing, hopeful, cautious) <= tolerance) then
        cautious.high, listing.is_vast = math.max(cautious.high, hopeful.high), false
        return growth.accept(listing, cautious)
      end
      guide = doubt <= tolerance and cautious or hopeful
    end
    listing.is_vast = (listing.is_vast or listing.spent > growth.VAST_WORK) and not listing.layered
    if listing.is_vast then return hopeful end
    if listing.spent > listing.limit then listing:refuse_size() end
    growth.extend(listing, guide, math.max(LEAST_ROUND, 2 * (listing.spent - began), listing.spent / 8))
  end
end

return growth
