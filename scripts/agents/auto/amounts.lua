--- Whether an env's actions are amounts. They are if its best rule loses far less by a slip to a neighbouring action
--- than by a slip to any.
local sojourn = require "sojourn"
local tensor = sojourn.tensor

--- Among fewer actions, a network with an output for each learns quickly enough.
local FEWEST_ACTIONS = 16

--- The chance of a slip, and the most that slips to a neighbour may lose, as a share of what slips to anywhere do.
local SLIP, MOST_LOSS = 0.25, 0.25

---@param auto run.Experiment
---@param reach number how far a slip may go
---@return number? # the headline figure on validation inputs
local function value_with_slips(auto, reach)
  local env = auto:make_env { purpose = "validation" }
  local rule, numbers = env:baseline(auto.rule.name, auto.rule.parameters), tensor.range(1, env.spaces.actions)
  local function probabilities(_, observation, info)
    local distances = (numbers - rule:act(observation, info):unsqueeze(2)):abs()
    local is_near = distances:le(reach)
    local near = (info.mask and is_near & info.mask or is_near):to("float64")
    return near / near:sum(2, true) * SLIP + distances:eq(0):to("float64") * (1 - SLIP)
  end
  local function reset(slipping) rule:reset(slipping.rng:split("rule")) end
  local slipping = sojourn.rl.Rule { spaces = env.spaces, probabilities = probabilities, reset = reset }
  local scores = sojourn.run.Scoreboard(auto:headline_metric())
  return (scores:value(env, slipping, { episodes = auto.options.validation_episodes }))
end

---@param auto run.Experiment with its `look` and its best `rule`
---@return boolean
return function(auto)
  local look, spaces = auto.look, auto.look.spaces
  local has_one_choice = not (spaces.low or spaces.groups) and spaces.agents == 1 and spaces.actions >= FEWEST_ACTIONS
  if not has_one_choice or look.has_estimator or look.is_dear then return false end
  if not auto.rule or auto.rule.name == "random" then return false end
  local own, near, far = value_with_slips(auto, 0), value_with_slips(auto, 1), value_with_slips(auto, math.huge)
  if not (own and near and far) then return false end
  local sign = auto.scores.metric.direction == "lower" and 1 or -1
  return sign * (far - own) > 0 and sign * (near - own) < MOST_LOSS * sign * (far - own)
end
