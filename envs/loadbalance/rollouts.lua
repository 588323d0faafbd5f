--- Training episodes, played in C with only the network in Lua.
local native = require "sojourn.envs.loadbalance.native"
local nn = require "sojourn.nn"
local tensor = require "sojourn.tensor"

---@class sojourn.envs.loadbalance
local loadbalance = {}

--- What to call for the logits. C takes them in any shape, so a shared scorer is spared its closing `nn.Flatten`, which
--- would cost as much as a fifth of the step.
---@param policy rl.Policy
---@return nn.Module
local function scorer_of(policy)
  local network = policy.network
  local parts = getmetatable(network) == nn.Sequential and network.options or {}
  if policy.normalizer then return policy end
  return #parts == 2 and getmetatable(parts[2]) == nn.Flatten and parts[1] or network
end

--- What `rl.collect_episodes` gives for a policy that draws its actions, at a fraction of the overhead.
---@param env envs.Env
---@param policy rl.Policy with no memory
---@param inputs integer[] one for each copy
---@param streams Stream[] one for each copy, which its actions are drawn from
---@return rl.Episodes
function loadbalance.collect_episodes(env, policy, inputs, streams)
  env:reset { inputs = inputs }
  local played, episodes = tensor.no_grad(native.rollouts, env.batch, streams, scorer_of(policy)), {}
  local longest, totals, times = played.steps:max():item(), played.rewards:sum(2), played.durations:sum(2)
  for copy, input in ipairs(inputs) do
    episodes[copy] = {
      copy = copy,
      input = input,
      steps = played.steps[copy],
      time = times[copy],
      total_reward = totals[copy],
      reward_rate = totals[copy] / times[copy],
      metrics = { time_in_system = played.time_in_system[copy] },
    }
  end
  env.total_steps = env.total_steps + played.steps:sum():item()
  -- Each copy's steps lie together in memory, so a worker's share needs no copying.
  local function by_step(values) return values:narrow(2, 1, longest):transpose(1, 2) end
  return {
    observations = by_step(played.observations),
    actions = by_step(played.actions),
    rewards = by_step(played.rewards),
    durations = by_step(played.durations),
    active = tensor.range(1, longest):unsqueeze(2):le(played.steps),
    inputs = inputs,
    episodes = episodes,
  }
end

return loadbalance
