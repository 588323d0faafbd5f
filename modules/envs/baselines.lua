--- The rules that an environment defines, as policies.
local fail = require "sojourn.core.fail"
local rl = require "sojourn.rl"
local sharing = require "sojourn.envs.sharing"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"
local types = require "sojourn.core.types"

local resolve = require("sojourn.core.options").checker(...)

local baselines = {}

--- A rule with more to it than one function.
---
---     local Admission = sojourn.envs.define { name = "admission" }
---     Admission.baselines.threshold = {
---       grid = { level = { 1, 2, 3, 4 } },
---       act = function(self, parameters) return self.jobs < parameters.level and 2 or 1 end,
---     }
---@public
---@class envs.Baseline.options
---@field act? function From one copy and the parameters to its action. Within it `self.rng` is the rule's own stream.
---@field decide? function In place of `act`: from one agent's observation as a flat list, its mask if there is one, and
--- the parameters, to its action.
---@field policy? function In place of `act`: from the env and the parameters to a policy for the whole batch.
---@field grid? table<string, any[]>|function Values for each parameter, or a function from the env to those. The best
--- combination is found on validation inputs.
---@field exhaustive? boolean Whether the grid has every value that makes sense, so that its edge needs no warning.
---@field smooth? boolean Whether neighbouring values in the grid do about alike. It is then searched from coarse to
--- fine, so it may be large.
---@field informed? boolean Whether it is told things that the observation hides, so that no learner leans on it.
---@field role? "baseline"|"bound" A bound is an optimum or an oracle, not a rival. Default: "baseline".
---@field applies? function From the env to whether the rule makes sense with its options.

---@param env envs.Env
---@return table<string, any>
local function entries(env)
  local random = { policy = function() return rl.random_policy(env.spaces) end }
  local all = tables.merge({ random = random }, env.definition.baselines)
  for name, entry in pairs(all) do
    all[name] = entry or nil -- false takes one away
  end
  return all
end

---@param env envs.Env
---@param name string
---@return table
local function entry_of(env, name)
  local entry = entries(env)[name] or env.definition.baselines[name] -- an __index may make up a family of rules
  local place = ("%s: baseline %s"):format(env.name, name)
  if not entry then
    fail("%s has no baseline %s; %s", env.name, text.show(name), text.suggest(name, tables.sorted_keys(entries(env))))
  end
  entry = resolve("envs.Baseline", type(entry) == "function" and { act = entry } or entry, place)
  if not (entry.policy or entry.act or entry.decide) then fail("%s needs the function act, decide or policy", place) end
  if type(entry.grid) == "function" then entry.grid = entry.grid(env) end
  return entry
end

--- Every combination of the grid's values.
---@param grid table<string, any[]>
---@param place string
---@return table[]
local function combinations(grid, place)
  local all = { {} }
  for _, name in ipairs(tables.sorted_keys(grid)) do
    local values, longer = types.check(grid[name], "any[]", ("%s: grid.%s"):format(place, name)), {}
    if #values == 0 then fail("%s: grid.%s is empty", place, name) end
    for _, parameters in ipairs(all) do
      for _, value in ipairs(values) do
        longer[#longer + 1] = tables.merge(parameters, { [name] = value })
      end
    end
    all = longer
  end
  return all
end

--- A rule as an env lists it.
---@public
---@class envs.Listed
---@field name string The name of the rule.
---@field role "baseline"|"bound" Whether it is a rival, or a bound such as an oracle.
---@field candidates table[] The parameters that it may be tuned over.
---@field sizes? integer[] For a smooth grid, the number of values of each parameter, in the order of their names.
---@field exhaustive? boolean Whether its grid has every value that makes sense.
---@field informed? boolean Whether it is told things that the observation hides.

---@param env envs.Env
---@param names? string[]
---@return envs.Listed[]
function baselines.list(env, names)
  local listed = {}
  for position, name in ipairs(names or tables.sorted_keys(entries(env))) do
    local entry = entry_of(env, name)
    if names and tables.find(names, name) < position then fail("baselines: %s comes twice", name) end
    if not entry.applies or entry.applies(env) then
      local candidates = combinations(entry.grid or {}, ("%s: baseline %s"):format(env.name, name))
      local rule = { name = name, role = entry.role, candidates = candidates }
      rule.sizes = entry.smooth
        and tables.map(tables.sorted_keys(entry.grid or {}), function(parameter) return #entry.grid[parameter] end)
      listed[#listed + 1] = tables.merge(rule, { exhaustive = entry.exhaustive, informed = entry.informed })
    elseif names then
      fail("baselines: %s does not apply to %s with these options", name, env.name)
    end
  end
  return listed
end

--- Each copy as a rule's `act` sees it. That of an env in C is made from its state, over what `setup` left.
---@param env envs.Env
---@return table[]
local function copies_of(env)
  if env.script then return env.script end
  local copies, model = {}, { __index = env.model }
  for copy = 1, env.copies do
    copies[copy] = setmetatable({}, model)
  end
  for field, values in pairs(tables.merge(env:get_state(), { batch = {} })) do
    for copy, value in ipairs(type(values) == "table" and values or values:totable()) do
      copies[copy][field] = value
    end
  end
  return copies
end

--- What a rule's function gives for each copy.
---@param env envs.Env
---@param rule rl.Rule
---@param act function
---@param parameters table
---@return any[] # with gaps where it gave nothing
local function ask_each(env, rule, act, parameters)
  rule.streams = rule.streams or {}
  local chosen, copies, own_rng, own_streams = {}, copies_of(env), rule.rng, rule.streams
  for copy = 1, env.copies do
    local instance = copies[copy]
    local rng, streams = instance.rng, instance.random_streams
    instance.rng, instance.random_streams = own_rng, own_streams -- so that a rule's draws never change the inputs
    chosen[copy] = act(instance, parameters)
    instance.rng, instance.random_streams = rng, streams
  end
  return chosen
end

--- The policy of a rule that reads nothing but each row's observation and mask.
---@param env envs.Env
---@param decide function
---@param parameters table
---@param name string
---@return rl.Rule
local function row_by_row(env, decide, parameters, name)
  local function act(_, observation, info)
    local masks = info.mask and info.mask:totable() or {}
    return tables.map(
      observation:reshape(#observation, -1):totable(),
      function(seen, row)
        return decide(seen, masks[row], parameters) or fail("%s: baseline %s must return an action", env.name, name)
      end
    )
  end
  return rl.Rule { spaces = env.spaces, act = act }
end

---@param env envs.Env
---@param name string
---@param parameters? table
---@return rl.Rule
function baselines.policy(env, name, parameters)
  local entry = entry_of(env, name)
  parameters = parameters or combinations(entry.grid or {}, name)[1]
  if entry.policy then return entry.policy(env, parameters) end
  if entry.decide then return row_by_row(env, entry.decide, parameters, name) end
  local agents = env.spaces.agents
  local function act(rule)
    local actions, chosen = {}, sharing.act(env, entry.act, parameters) or ask_each(env, rule, entry.act, parameters)
    for copy = 1, env.copies do
      local action = chosen[copy]
      if action == nil or agents > 1 and (type(action) ~= "table" or #action ~= agents) then
        fail(
          "%s: baseline %s must return %s, got %s",
          env.name,
          name,
          agents > 1 and "an action for each agent" or "an action",
          text.show(action)
        )
      end
      if agents > 1 then table.move(action, 1, agents, #actions + 1, actions) end
    end
    return agents > 1 and actions or chosen
  end
  local rule = rl.Rule { spaces = env.spaces, act = act, reset = function(rule) rule.streams = nil end }
  rule.declared = { name = name, parameters = parameters, act = entry.act } -- for a solver, which has copies of its own
  return rule
end

return baselines
