--- Which states to list. First all that are near the start; then those that the best policy goes to if the edge is taken
--- to be as good as anything, as in LAO* (Hansen and Zilberstein, 2001), until it has no more reason to go there.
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

--- Beyond those it leaves a state that takes luck so much worse than the likeliest.
local UNLIKELY = 1e-15

--- The share of a value by which the edge may move it: while work is cheap, after that, and for the env's own bounds.
local FINE, COARSE, BOUNDED, CHEAP_WORK = 1e-10, 2e-6, 1e-3, 3e5

local LEAST_ROUND = 2000

--- Fails at once if the limit on work is far too low.
---@param listing mdp.Listing
local function check_size(listing)
  local each = listing.spent / listing.listed
  local states = survey.count_states(listing, listing.limit > 1e7 and 12000 or 2000)
  states = math.max(listing.source.env.definition.within_bounds and 0 or states, #listing.first)
  if states * each > 2 * listing.limit or states > 3e6 then
    listing:refuse_size(("random episodes suggest more than %.0f"):format(tonumber(("%.1g"):format(states))))
  end
end

--- Lists states in the order of their distance from the start.
---@param listing mdp.Listing
---@param horizon integer 0 for none
---@param check fun() is called once, early on
function growth.search(listing, horizon, check)
  local last, luck, state, is_checked = listing.spent + math.min(NEAR_WORK, listing.limit / 4), {}, 1, false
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
    if depth > 0 and (listing.spent > last or depth >= NEAR_STEPS) then break end
    if state <= SURE_STATES or (luck[state] or 1) > UNLIKELY then
      listing:list(state, depth + 1 == horizon, horizon == 0 and note_luck or nil)
    end
    state = state + 1
    if not is_checked and listing.spent > early and listing.keys[state] then
      is_checked = true
      check()
      check_size(listing)
    end
  end
end

--- Solves what is listed, and counts the work.
---@param listing mdp.Listing
---@param question table
---@param probabilities? Tensor
---@return mdp.Solution
function growth.solve_listed(listing, question, probabilities)
  local work = VISITS * math.max(listing.limit - listing.spent, listing.limit / 10)
  local solution = solutions.solve(listing.arcs, tables.merge(question, { work = work }), probabilities)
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

--- What the edge and the env's bounds may each have done to a value, as a share of it.
---@param listing mdp.Listing
---@param solution mdp.Solution
---@return number edge
---@return number bounds
function growth.doubts(listing, solution)
  local all, beyond = solution.spills:sum():item(), 0
  for _, state in ipairs(listing.source.env.definition.within_bounds and greatest_first(solution.spills) or {}) do
    beyond = beyond + (listing.status[state] == "outside" and solution.spills[state] or 0)
  end
  local spread = solution.spread + 1e-300
  local size = math.abs(solution.value) + 1e-4 * math.min(spread, listing.reward_size + 1e-300)
  return math.max(0, all - beyond) * spread / size, beyond * spread / size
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
function growth.extend(listing, solution, padding, most)
  local spills, queue, stop = solution.spills:totable(), {}, listing.spent + (most or math.huge)
  local wanted = tables.filter(greatest_first(solution.spills), function(state) return not listing.status[state] end)
  local left = 0
  for _, state in ipairs(wanted) do
    left = left + spills[state]
  end
  local enough = left / 1000
  for _, state in ipairs(wanted) do
    if left < enough or listing.spent > stop then break end
    listing:list(state)
    queue[#queue + 1], left = state, left - spills[state]
  end
  local function list_successors(states, work)
    local last = listing.spent + work
    for _, state in ipairs(states) do
      for _, successor in ipairs(listing.enclosed[state] and {} or listing.arcs:successors(state)) do
        if listing.spent > last then return end
        if not listing.status[successor] and listing.depths[successor] < (listing.source.env.spaces.max_steps or math.huge) then
          listing:list(successor)
          queue[#queue + 1] = successor
        end
      end
      listing.enclosed[state] = true
    end
  end
  local last = listing.spent + padding
  if not solution.probabilities then list_successors(greatest_first(solution:visits()), padding / 2) end
  list_successors(queue, last - listing.spent)
end

---@param solution mdp.Solution
---@return integer
local function worst_state(solution)
  return tensor.where(solution.values:isfinite(), solution.values, math.huge):argmin():item()
end

--- Grows the listing until its edge does not matter. The policy is the best one if the edge is as bad as anything.
---@param listing mdp.Listing
---@param question table
---@return mdp.Solution
function growth.solve(listing, question)
  local worst, has_bounds = nil, listing.source.env.definition.within_bounds
  while true do
    local began = listing.spent
    local hopeful = growth.solve_listed(listing, tables.merge(question, { worst = worst }))
    if listing.listed == #listing.keys then return hopeful end
    local guide, doubt, tolerance = hopeful, growth.doubts(listing, hopeful), growth.tolerance(listing)
    local is_settled = worst or not has_bounds
    worst = worst_state(hopeful)
    if doubt < math.max(100 * tolerance, tolerance == COARSE and 0.05 or 0) and is_settled then
      local cautious = growth.solve_listed(listing, tables.merge(question, { worst = worst, cautious = true }))
      local edge, bounds = growth.doubts(listing, cautious)
      local gap = (hopeful.value - cautious.value) / (math.abs(cautious.value) + 1e-4 * listing.reward_size + 1e-300)
      if edge <= tolerance and (gap <= tolerance or doubt <= tolerance) then
        if bounds > BOUNDED then
          fail("%seven the best policy runs into the env's bounds, so they are too narrow", listing.source:position "within_bounds")
        end
        local margin = (edge + bounds) * math.abs(cautious.value)
        cautious.low, cautious.high = cautious.low - margin, math.max(cautious.high, hopeful.high) + margin
        return cautious
      end
      guide = edge > tolerance and doubt <= tolerance and cautious or hopeful
    end
    if listing.spent > listing.limit then listing:refuse_size() end
    if os.getenv "TRACE" then print(listing.listed, #listing.keys, select(2, listing.arcs:size()), listing.spent // 1, (listing.spent - began) // 1, hopeful.value, doubt, os.clock()) end
    growth.extend(listing, guide, math.max(LEAST_ROUND, 2 * (listing.spent - began), listing.spent / 20))
  end
end

return growth
