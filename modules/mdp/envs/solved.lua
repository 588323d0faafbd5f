--- The exact optimum of an env, from its own code.
local Compiled = require "sojourn.mdp.envs.compiled"
local Listing = require "sojourn.mdp.envs.listing"
local Scripted = require "sojourn.mdp.envs.scripted"
local TablePolicy = require("sojourn.mdp.table_policy").TablePolicy
local Twins = require "sojourn.mdp.envs.twins"
local attempt = require "sojourn.core.attempt"
local class = require "sojourn.core.class"
local envs = require "sojourn.envs"
local fail = require "sojourn.core.fail"
local grow_vast = require "sojourn.mdp.envs.vast"
local growth = require "sojourn.mdp.envs.growth"
local naming = require "sojourn.envs.names"
local rl = require "sojourn.rl"
local survey = require "sojourn.mdp.envs.survey"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"
local text = require "sojourn.core.text"
local types = require "sojourn.core.types"
local valuation = require "sojourn.mdp.envs.valuation"

local resolve = require("sojourn.core.options").checker(...)

---@class sojourn.mdp
local mdp = {}

--- The work of each search for hidden state: the least, and its share of all the work before it.
local LEAST_CHECK, CHECK_SHARE, FURTHER_WORK = 1.5e4, 0.03, 1e5

--- What `mdp.solve` finds. Values are of the env's objective: the expected return, or the long-run reward rate.
---@public
---@class mdp.SolvedEnv
---@field value number The optimum.
---@field low number With `high`, a bracket that holds it; under `is_local`, the value of the best policy found.
---@field high number The upper end of its interval.
---@field metric "return"|"reward_rate" Which of the two the values are.
---@field states integer Those that were listed for the optimum.
---@field complete boolean Whether they are all. Any others are taken to be no better than the best of them.
---@field is_local boolean Whether there are so many that only policies near the best one have been ruled out.
---@field work number What has been spent so far, `evaluate` included.
---@field env envs.Env A copy of its own, in which it tries policies.
---@field solution mdp.Solution With a row for each of `observations()`.
---@field package listing mdp.Listing
---@field package twins mdp.Twins
---@field package question table
---@field package known? { values: Tensor, states: table<string, integer> } for `choice_values`
---@field package limit number
---@field package spare number the work that is left for listing the states that other policies go to
local SolvedEnv = class.define "mdp.SolvedEnv"
SolvedEnv.__constant = true

---@param env envs.Env
---@return table
local function question_of(env)
  local spaces, definition = env.spaces, env.definition
  if spaces.low then fail("its actions are real numbers") end
  if spaces.agents > 1 or spaces.partial then fail("it has several agents") end
  if env.driver then fail("its states are in Python") end
  if env.inputs then fail("it plays recorded inputs") end
  if not (env.script or definition.transition) then fail("it is written in C, and has no hook transition") end
  if env.objective == "average" then
    if not definition.declaration.scoring.steady then fail("its average is not that of the long run") end
    return { average = true, horizon = 0, gamma = 1 }
  end
  local horizon = math.min(spaces.max_steps or math.huge, math.ceil(spaces.max_time or math.huge))
  return { average = false, horizon = horizon < math.huge and horizon or 0, gamma = 1 }
end

---@param solved mdp.SolvedEnv
local function find_optimum(solved)
  local listing, twins = solved.listing, solved.twins
  local function check(prefer)
    local work = math.max(LEAST_CHECK, CHECK_SHARE * listing.spent)
    twins:walk(prefer and work or work / 4, prefer)
    twins:search(work)
  end
  listing.source.weight = survey.weigh(listing)
  if listing.source:has_spoiled_data() then return end
  listing:begin()
  growth.search(listing, solved.question, check)
  twins:search(LEAST_CHECK / 10) -- hidden state is a better reason than any that the solve may find
  solved.solution = growth.solve(listing, solved.question)
  if listing.is_vast then solved.solution = grow_vast(listing, solved.question, solved.solution) end
  listing.limit = math.max(listing.limit, listing.spent) * 1.25
  check(function(twin)
    local action = solved.solution.actions[twin.state]
    return action > 0 and action or listing:candidates_in(twin.state)[1]
  end)
end

---@param problem string
---@return string
local function reworded(problem)
  if not (problem:find("got continuous draw") or problem:find("a continuous draw value")) then return problem end
  return (problem:match("^.-:%d+: ") or "")
    .. "a continuous draw is used here as a plain number; it may only be compared, or scale rewards and durations"
end

---@param env envs.Env
---@param options mdp.solve.options
---@param state_key? function
---@return mdp.SolvedEnv solved as far as it got
---@return string? problem
local function try(env, options, state_key)
  local solved, finished, problem
  for _, shares in ipairs { true, false } do
    solved = setmetatable({ metric = env.objective == "average" and "reward_rate" or "return" }, SolvedEnv)
    finished, problem = attempt(function()
      solved.question = question_of(env)
      solved.env = envs.make(env.definition, tables.merge(env.given, { copies = 1 }))
      solved.listing =
        Listing(env.script and Scripted(solved.env, shares, state_key) or Compiled(solved.env), options.work)
      solved.listing.on_progress, solved.twins = options.on_progress, Twins(solved.listing)
      find_optimum(solved)
    end)
    if not (solved.listing and solved.listing.source:has_spoiled_data()) then break end
  end
  return solved, not finished and problem or nil
end

--- One hidden field may stand before another, so it looks again with those that it knows as part of the state.
---@param env envs.Env
---@param found table
---@return string
local function describe_hidden(env, found)
  local paths, own_key = found.paths, env.definition.state_key
  for _ = 1, env.script and 2 or 0 do
    local known = tables.map(tables.sorted_keys(paths), function(name) return paths[name] end)
    local function state_key(copy)
      return tables.map(known, function(path)
        local value = copy
        for _, key in ipairs(path) do
          value = type(value) == "table" and value[key] or false
        end
        return value
      end),
        own_key and { own_key(copy) } or false
    end
    local more = (try(env, { work = FURTHER_WORK }, state_key).twins or {}).found
    if not more then break end
    paths = tables.merge(paths, more.paths)
  end
  local names = tables.sorted_keys(paths)
  local format = "%sthere is hidden state: copies with one observation differ in their %s, because of self.%s. "
    .. "Show %s in the observation%s"
  return format:format(
    found.position,
    found.what,
    table.concat(names, ", self.", 1, math.min(#names, 6)),
    names[2] and "those" or "that",
    env.script and ", or give it to the solver alone with a method state_key()" or ""
  )
end

---@class mdp.solve.options
---@field work? Positive The limit, in steps of a small env, each a few microseconds. Default: 1e8.
---@field on_progress? fun(states: integer) Is told now and then how many have been listed.

--- Lists an env's states by playing every outcome of its draws, checks that its observation tells them apart, and
--- solves it. `run.solve` also checks the result against simulation.
---
---     local solved = assert(sojourn.mdp.solve(sojourn.envs.make "mask"))
---     print(solved.value, solved:evaluate "random")
---@param env envs.Env which is left as it is
---@param given? mdp.solve.options
---@return mdp.SolvedEnv? solved
---@return string? reason why it cannot be solved
---@return boolean? is_too_large whether more work might do
function mdp.solve(env, given)
  local options = resolve("mdp.solve", given)
  types.check(env, "envs.Env", "mdp.solve: the env")
  local solved, problem = try(env, options, env.definition.state_key)
  local listing, solution = solved.listing, solved.solution
  if solved.twins and solved.twins.found then return nil, describe_hidden(env, solved.twins.found), false end
  if problem then return nil, reworded(problem), listing and listing.is_too_large end
  solved.value, solved.low, solved.high = solution.value, solution.low, solution.high
  solved.states, solved.complete, solved.work = listing.listed, listing.listed == #listing.keys, listing.spent
  solved.is_local = listing.is_vast == true and not solved.complete
  solved.limit, solved.spare, listing.on_progress = options.work, options.work / 4, nil
  return solved
end

--- The exact value of a policy that has no memory. It takes one pass of a network over the states, and a linear solve.
---@param policy rl.Policy|rl.Rule|string or the name of one of the env's rules
---@param parameters? table of that rule
---@return number? value
---@return string? reason why it has none
function SolvedEnv:evaluate(policy, parameters)
  if type(policy) == "string" then policy = self.env:baseline(policy, parameters) end
  if type(types.check(policy, "table", "evaluate: the policy").probabilities) ~= "function" then
    return nil, "it gives no probabilities"
  end
  local listing, listed = self.listing, self.listing.listed
  local allowance = math.min(self.spare, math.max(self.limit / 50, 2e5))
  listing.limit = listing.spent + self.limit
  local finished, outcome = attempt(valuation, listing, self.twins, self.question, policy, allowance)
  self.spare = self.spare - (listing.listed > listed and listing.spent - self.work or 0)
  self.work = listing.spent
  if not finished then return nil, reworded(outcome) end
  return outcome.value
end

--- What the agent sees in each state of `solution`.
---@return Tensor observations
---@return Tensor? masks
function SolvedEnv:observations()
  local keys = table.move(self.listing.keys, 1, #self.solution.values, 1, {})
  return self.listing.actions:unpack(keys, self.env.spaces.observation)
end

--- The value of each choice in some states, with the best choices in the other groups. It looks at the first step.
---@nodoc
---@param observations Tensor [rows, numbers]
---@param masks? Tensor
---@param is_taken Tensor [rows, choices]; in a state that is not listed, the others lose what a choice usually does
---@return Tensor
function SolvedEnv:choice_values(observations, masks, is_taken)
  local actions = self.listing.actions
  if not self.known then
    local joint, parts, before, states = self.solution:action_values(), {}, 1, {}
    for group, size in ipairs(actions.sizes) do
      parts[group], before = joint:reshape(#joint, before, size, -1):max(4):max(2), before * size
    end
    for state = #joint, 1, -1 do
      local key = self.listing.keys[state]:sub(1, actions.mask_start + actions.mask_width - 1)
      states[key] = self.listing:is_listed(state) and state or states[key]
    end
    self.known = { values = tensor.cat(parts, 2), states = states }
  end
  local numbers, states = observations:to("float32"), {}
  for row = 1, #numbers do
    states[row] = self.known.states[numbers[row]:tobytes() .. (masks and masks[row]:tobytes() or "")] or 0
  end
  local listed = tensor.new(states, "int64")
  local values = self.known.values:index_select(1, listed:maximum(1))
  local is_known = listed:gt(0):unsqueeze(2) & values:isfinite()
  local losses = tensor.where(is_known, tensor.where(is_known, values, -math.huge):max(2, true) - values, 0)
  local usual = losses:sum():item() / math.max(1, losses:gt(0):sum():item())
  return tensor.where(is_known, -losses, (is_taken - 1) * usual)
end

--- The best policy as lines of `{ state, from_step, action }` by state, with an action for each group.
---@nodoc
---@return integer[][] lines whose states count from 1 without gaps
---@return integer[] states of the solution, that those stand for
function SolvedEnv:lines()
  local listing, by_state, lines, states = self.listing, {}, {}, {}
  for state, action in ipairs(self.solution.actions:totable()) do
    by_state[state] = action > 0 and { 1, action } or false
  end
  local switches = self.solution.switches:flatten():totable()
  for at = 1, #switches, 3 do
    local step, state, action = table.unpack(switches, at, at + 2)
    local own, is_nearest = by_state[state], listing.layered or state < listing.searched
    if is_nearest and step <= listing.depths[state] + 1 then -- no episode comes here any sooner
      own[2] = action
    elseif not listing.layered then
      table.move({ step, action }, 1, 2, #own + 1, own)
    end
  end
  for state, own in ipairs(by_state) do
    states[#states + 1] = own and state or nil
    for at = 1, own and #own or 0, 2 do
      local action = listing.actions:legal(listing.keys[state]).given[own[at + 1]]
      lines[#lines + 1] = tables.join({ #states, own[at] }, type(action) == "table" and action or { action })
    end
  end
  return lines, states
end

--- The best policy as the rows of `policy.csv`. `visits`, and `value` where no clock changes it, are the state's.
---@return table[] rows
---@return string[] columns
function SolvedEnv:rows()
  local lines, states = self:lines()
  local state_key, columns, rows = self.env.definition.state_key, {}, {}
  local named = naming.columns(self.env, { "legal", "state_key", "from_step", "value", "visits" })
  local observations, masks = self:observations()
  local seen_in, mask_in = observations:reshape(#observations, -1):totable(), masks and masks:totable()
  local values, visits = self.solution.values:totable(), self.solution:visits():totable()
  for number, line in ipairs(lines) do
    local state, row = states[line[1]], {}
    local function put(name, value)
      row[name] = value
      if number == 1 then columns[#columns + 1] = name end
    end
    naming.put_observation(named, seen_in[state], put)
    if mask_in then put("legal", naming.legal_choices(mask_in[state])) end
    if state_key then put("state_key", text.show { state_key(self.listing.copies[state]) }) end
    if #lines > #states then put("from_step", line[2]) end
    naming.put_action(named, { table.unpack(line, 3) }, put)
    if self.question.horizon == 0 then put("value", values[state]) end
    put("visits", visits[state])
    rows[number] = row
  end
  return rows, columns
end

--- The best policy. If the env has a `state_key`, it is a rule that reads the copies of the env that is given.
---@param env? envs.Env the one that it is to play, by default `env`
---@return mdp.TablePolicy|rl.Rule
function SolvedEnv:policy(env)
  local spaces, listing = self.env.spaces, self.listing
  local lines, states = self:lines()
  local keys = tables.map(states, function(state) return listing.keys[state] end)
  local observations, masks = listing.actions:unpack(keys, spaces.observation)
  local policy = TablePolicy {
    states = #states,
    lines = #lines,
    inputs = observations:numel() // #states,
    choices = spaces.actions,
    groups = spaces.groups,
    horizon = #lines > #states and self.question.horizon or nil,
  }
  policy.observations:copy_(observations:reshape(#states, -1))
  policy.masks:copy_(masks or true)
  policy.lines:copy_(tensor.new(lines, "int64"))
  local state_key = self.env.definition.state_key
  if not state_key then return policy end
  env = types.check(env or self.env, "envs.Env", "policy: the env")
  return rl.Rule {
    spaces = spaces,
    reset = function() policy:reset() end,
    act = policy:by_keys(keys, function(copy) return { state_key(env.script[copy]) } end),
  }
end

---@package
function SolvedEnv:__tostring() return ("%s: %d states, %s"):format(self.env.name, self.states, self.solution) end

return mdp
