--- The exact value of a policy without memory, in a listed env.
local alike = require("sojourn.mdp.envs.native").alike
local class = require "sojourn.core.class"
local fail = require "sojourn.core.fail"
local growth = require "sojourn.mdp.envs.growth"
local random = require "sojourn.random"
local rl = require "sojourn.rl"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"
local text = require "sojourn.core.text"

--- The share of a value by which the edge may move it, if listing more states would take too long.
local LOOSEST = 1e-4

local LEAST_WORK, CHECKED_STEPS, MOST_LEFT_OUT = 1e5, 1000, 20000

local REMEMBERS = "it depends on more than the present observation"

--- The chance of each action that one of the env's rules takes in a copy.
---@param listing mdp.Listing
---@param rule rl.Rule
---@param state integer
---@param before table
---@return table<integer, number>
local function decide(listing, rule, state, before)
  local chances, legal, outcomes = {}, listing.actions:legal(listing.keys[state]), 0
  listing.source:decisions(before, rule, function(action, chance, after)
    local number = listing.actions:number_of(action) or 0
    if not legal.given[number] then fail("it takes the action %s where that is not legal", text.show(action)) end
    if not alike(after, before) then fail("it changes self, and so may remember") end
    chances[number], outcomes = (chances[number] or 0) + chance, outcomes + 1
    if outcomes > 10000 then fail("its draws have too many outcomes") end
  end)
  listing.spent = listing.spent + 3 * outcomes
  return chances
end

--- A rule that reads a copy. It is asked only in the states that it comes to.
---@param listing mdp.Listing
---@param twins mdp.Twins
---@param rule rl.Rule
---@param eager_until number the work up to which it lists every state that the rule can come to, however unlikely
---@return fun(): Tensor probabilities
---@return fun() check
---@return fun(state: integer): boolean list
local function of_rule(listing, twins, rule, eager_until)
  local decided, width = {}, listing.actions.count
  local function decision(state)
    if not decided[state] and listing.status[state] ~= "outside" then
      decided[state] = decide(listing, rule, state, listing.copies[state])
      if listing.status[state] then listing:list_some(state, decided[state]) end
    end
    return decided[state] or {}
  end
  local function probabilities()
    local queue, is_queued, places, amounts = tables.join(listing.first), tables.merge(listing.starts), {}, {}
    for _, state in ipairs(queue) do
      if not listing.status[state] and listing.spent < eager_until then listing:list_some(state, decision(state)) end
      for action, chance in pairs(listing.status[state] and decision(state) or {}) do
        places[#places + 1], amounts[#amounts + 1] = (state - 1) * width + action, chance
        for _, successor in ipairs(listing.arcs:successors(state, action)) do
          if not is_queued[successor] then
            is_queued[successor], queue[#queue + 1] = true, successor
          end
        end
      end
    end
    local flat = tensor.zeros(#listing.keys * width, "float64")
    return flat:scatter(1, tensor.new(places, "int64"), tensor.new(amounts, "float64")):reshape(-1, width)
  end
  local function compare(twin)
    local chances = decide(listing, rule, twin.state, twin.copy)
    for action, chance in pairs(chances) do
      if math.abs(chance - ((decided[twin.state] or chances)[action] or 0)) > 1e-9 then fail(REMEMBERS) end
    end
    return (next(chances))
  end
  local function check()
    for _, twin in ipairs(twins.kept) do
      if decided[twin.state] then compare(twin) end
    end
    local began = listing.spent
    repeat
      twins:play(compare)
    until listing.spent > began + CHECKED_STEPS
  end
  return probabilities, check, function(state) return listing:list_some(state, decision(state)) end
end

--- Lists the actions that a policy takes although `may_be_optimal` has left them out.
---@param listing mdp.Listing
---@param probabilities Tensor [states, actions]
---@return boolean # whether there were any
local function list_taken(listing, probabilities)
  local is_there = listing.arcs:action_values(tensor.zeros(#probabilities, "float64"), 0, 1, 0):isfinite()
  local is_missing = probabilities:gt(0) & ~is_there & is_there:any(2, true)
  if is_missing:sum():item() > MOST_LEFT_OUT then fail("it often takes actions that may_be_optimal() leaves out") end
  local wanted = {}
  for _, place in ipairs((is_missing:flatten():nonzero():flatten() - 1):totable()) do
    local state = place // listing.actions.count + 1
    wanted[state] = tables.merge(wanted[state], { [place % listing.actions.count + 1] = true })
  end
  local has_listed = false
  for _, state in ipairs(tables.sorted_keys(wanted)) do
    has_listed = listing:list_some(state, wanted[state]) or has_listed
  end
  return has_listed
end

--- Any other policy, which is shown the observations. Unless it is a plain network, real episodes must bear them out.
---@param listing mdp.Listing
---@param policy rl.Policy|rl.Rule
---@return fun(): Tensor probabilities
---@return fun() check
local function of_policy(listing, policy)
  local source, env = listing.source, listing.source.env
  local known ---@type Tensor
  local is_module = class.is_instance(policy, require("sojourn.nn").Module)
  if
    is_module and (policy --[[@as rl.Policy]]):is_recurrent()
  then
    fail("it has a memory")
  end
  local function probabilities()
    local observations, masks = listing:observations()
    policy:reset()
    local given = policy:probabilities(observations, { mask = masks })
    if given:dim() ~= 2 or #given ~= #observations then fail("it reads the env, and not only its observations") end
    known = listing.actions:combine(given)
    listing.spent = listing.spent + #observations
    if env.definition.may_be_optimal and list_taken(listing, known) then return probabilities() end
    return known
  end
  local function check()
    if getmetatable(policy) == rl.Policy or rawget(policy, "is_uniform") then return end
    policy:reset(random.new(1, "check"))
    local observation, info = env:reset { inputs = { 1 } }
    for _ = 1, math.min(CHECKED_STEPS, 100 + (env.spaces.max_steps or 200)) do
      local state = listing.numbers[source:present_key(observation, info)]
      local chances = listing.actions:combine(policy:probabilities(observation, info))[1]
      local actions = policy:act(observation, info)
      local taken = listing.actions:number_of(actions:totable()[1])
      if state and ((chances - known[state]):abs():max():item() > 1e-4 or known[state][taken] == 0) then
        fail(REMEMBERS)
      end
      local outcome = { env:step(actions) }
      observation, info = outcome[1], outcome[5]
    end
    policy:reset()
  end
  return probabilities, check
end

--- It lists more states if the policy goes to the edge, for as long as that helps.
---@param listing mdp.Listing
---@param twins mdp.Twins
---@param question table
---@param policy rl.Policy|rl.Rule
---@param allowance number of work for listing more
---@return mdp.Solution
return function(listing, twins, question, policy, allowance)
  local probabilities, check, list
  if rawget(policy, "declared") then
    local eager_until = listing.source.env.definition.may_be_optimal and listing.spent + 4 * allowance or 0
    probabilities, check, list = of_rule(listing, twins, policy --[[@as rl.Rule]], eager_until)
  else
    probabilities, check = of_policy(listing, policy)
  end
  local last, least, setbacks, listed = listing.spent + allowance, math.huge, 0, listing.listed
  local round = 0
  while true do
    local solution = growth.solve_listed(listing, question, probabilities())
    local edge, bounds = growth.doubts(listing, solution)
    setbacks, least = edge < least / 2 and setbacks or setbacks + 1, math.min(least, edge)
    if edge <= (round < 3 and 1e-9 or 1e-6) or setbacks > 3 or listing.spent > last then
      if bounds > 10 * LOOSEST then fail("it runs into the env's bounds") end
      if edge > LOOSEST then fail("it goes on beyond the states that could be listed") end
      if listing.listed > listed then twins:search(LEAST_WORK / 20) end
      check()
      local margin = (edge + bounds) * math.abs(solution.value)
      solution.low, solution.high = solution.low - margin, solution.high + margin
      return solution
    end
    growth.extend(
      listing,
      solution,
      math.min(LEAST_WORK / 20 * 2 ^ round, last - listing.spent),
      last - listing.spent,
      list
    )
    round = round + 1
  end
end
