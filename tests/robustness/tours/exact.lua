local sojourn = require "sojourn"
local mdp = sojourn.mdp

local function visit_models()
  local columns =
    { state = { 1, 1, 2 }, action = { 1, 2, 1 }, next_state = { 1, 2, 0 }, chance = 1, reward = { 1, 0, 3 } }
  local model = mdp.Model { transitions = columns, start = 1 }
  local solution = model:solve { horizon = 4 }
  return model:evaluate({ 2, 1 }, { gamma = 0.5 }), solution:actions_at(2), solution:action_values(2), solution:visits()
end

sojourn.envs.find "bandit"

local function visit_envs()
  local solved = assert(mdp.solve(sojourn.envs.make("bandit", { arms = 2 }), { work = 1e4 }))
  local policy, observations = solved:policy(), solved:observations()
  policy:reset()
  return solved:evaluate "optimal", solved:rows(), policy:act(observations, {}), policy:probabilities(observations, {})
end

return { modules = { "mdp" }, attacks = { 20 }, visit = function() return visit_models(), visit_envs() end }
