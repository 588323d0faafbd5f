--- The classical rules. Each but `fcfs` gives every activity a score that is linear in the state.
local fail = require "sojourn.core.fail"
local nn = require "sojourn.nn"
local rl = require "sojourn.rl"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"
local text = require "sojourn.core.text"

---@class sojourn.envs.queueing
local queueing = {}

--- Each activity's score is this much below that of the one before, as a share of the station's largest weight. So a
--- tie goes to the first, however the sums round.
local TIE_BREAK = 2 ^ -14

---@param network queueing.Network
---@param activity queueing.Activity
---@return number
local function urgency(network, activity) return network.classes[activity.class].holding_cost * activity.rate end

--- From the network, an activity and the rule's parameter to a constant and a weight for some classes' counts.
---@type table<string, fun(network: queueing.Network, activity: queueing.Activity, parameter: any): number, table?>
local SCORES = {
  fbfs = function(_, activity) return -activity.class end,
  lbfs = function(_, activity) return activity.class end,
  priority = function(_, activity, ranking) return -(tables.find(ranking, activity.class) or #ranking + 1) end,
  cmu = urgency,
  maxweight = function(network, activity) return 0, { [activity.class] = urgency(network, activity) } end,
  maxpressure = function(network, activity)
    local weights = { [activity.class] = urgency(network, activity) }
    for target, chance in pairs(network.classes[activity.class].routing) do
      weights[target] = (weights[target] or 0) - activity.rate * chance * network.classes[target].holding_cost
    end
    return 0, weights
  end,
  threshold = function(_, activity, level)
    if activity.minimum == 1 then return 0 end
    return -level - 0.5, { [activity.class] = 1 }
  end,
}

local WITHOUT_SCORES = { proportional = "softmax", uniform = "softmax", fcfs = "oldest" }

--- Whether some class has two stations, as in the N-model.
---@param network queueing.Network
---@return boolean
local function shares_a_class(network) return #network.activities > #network.classes end

--- The rules that a run is compared with unless it is told otherwise.
---@param network queueing.Network
---@param priority? string[]
---@return string[]
function queueing.rule_names(network, priority)
  return tables.join(
    priority and { "priority" } or {},
    { "fbfs", "lbfs", "lbfs_nonpreemptive", "cmu", "maxweight", "maxpressure", "proportional", "uniform" },
    { shares_a_class(network) and "threshold11" or "fcfs" }
  )
end

---@param network queueing.Network
---@param priority? (string|integer)[]
---@return integer[]
local function ranking_of(network, priority)
  local names = tables.pluck(network.classes, "name")
  return tables.map(
    priority or fail("the rule priority needs the option priority, a list of classes"),
    function(name, at)
      if
        tables.find(priority --[[@as table]], name) < at
      then
        fail("priority: the class %s comes twice", name)
      end
      return tables.find(names, tostring(name))
        or fail("priority: there is no class %s; %s", name, text.suggest(name, names))
    end
  )
end

--- The first layer of a `queueing.Shallow` with no hidden units.
---@param network queueing.Network
---@param score function
---@param parameter any
---@return Tensor
local function weights_of(network, score, parameter)
  local first = tensor.zeros { 2 * #network.classes + 1, #network.activities }
  for index, activity in ipairs(network.activities) do
    local constant, weights = score(network, activity, parameter)
    first:set(#first, index, constant)
    for class, weight in pairs(weights or {}) do
      first:set(class, index, weight)
    end
  end
  local start = 1
  for _, size in ipairs(network.spaces.groups) do
    local own = first:narrow(2, start, size)
    local largest = own:abs():max():item()
    own[#first]:sub_(tensor.range(0, size - 1):to("float32") * (TIE_BREAK * (largest > 0 and largest or 1)))
    start = start + size
  end
  return first
end

---@param network queueing.Network
---@param name string
---@param weights queueing.Shallow
---@return fun(rule: rl.Rule, states: Tensor, info: table): Tensor
local function probabilities_of(network, name, weights)
  local groups, served = network.spaces.groups, tables.pluck(network.activities, "class")
  return function(_, states, info)
    local mask = info.mask or network:mask(states)
    if weights.choice == "greedy" then
      local scores = states:matmul(weights.first:narrow(1, 1, #network.classes)) + weights.first[#weights.first]
      return rl.certainty(nn.Categorical(scores, mask, groups):mode(), groups)
    end
    if weights.choice == "oldest" or weights.choice == "nonpreemptive" then
      fail("%s depends on more than the state, so only queueing.estimate and queueing.Runs can play it", name)
    end
    local shares = mask:to("float32") * (weights.per_job and states:index_select(2, served) or 1)
    return shares / network:station_sums(shares):maximum(1)
  end
end

--- A rule by its name: one of `rule_names`, or `threshold` with any number. One that ranks the classes also takes the
--- ending `_nonpreemptive`. The result's `remembers` says whether it depends on more than the state.
---@param network queueing.Network
---@param name string
---@param priority? (string|integer)[] for the rule `priority`: classes by name, from the most urgent
---@return rl.Rule
function queueing.rule(network, name, priority)
  local stem = name:gsub("_nonpreemptive$", "")
  local level = shares_a_class(network) and tonumber(stem:match("^threshold(%d+)$"))
  local score = level and SCORES.threshold or stem ~= "threshold" and SCORES[stem]
  local choice = score and (stem == name and "greedy" or "nonpreemptive") or WITHOUT_SCORES[name]
  if not choice or choice == "oldest" and shares_a_class(network) then
    fail("this network has no rule %s; %s", text.show(name), text.suggest(name, queueing.rule_names(network, {})))
  end
  local weights = {
    first = score and weights_of(network, score, stem == "priority" and ranking_of(network, priority) or level)
      or tensor.zeros { 2 * #network.classes + 1, #network.activities },
    second = tensor.zeros { #network.activities, 0 },
    choice = choice,
    per_job = name == "proportional",
  }
  local rule = rl.Rule { spaces = network.spaces, probabilities = probabilities_of(network, name, weights) }
  rule.shallow, rule.remembers = weights, choice == "oldest" or choice == "nonpreemptive"
  return rule
end

return queueing
