--- Collecting steps from an env, and going over them again.
local checks = require "sojourn.rl.checks"
local class = require "sojourn.core.class"
local native = require "sojourn.rl.native"
local nn = require "sojourn.nn"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"
local types = require "sojourn.core.types"

---@class sojourn.rl
local rl = {}

--- Consecutive steps of every row. Each tensor is [steps, rows, ...]. An agent that leaves counts as terminated.
---@class rl.Rollout
---@field observations Tensor What the policy saw at each step.
---@field episode_starts Tensor Where an observation is the first of its episode.
---@field actions Tensor The actions as the policy gave them, before any clipping.
---@field rewards Tensor The reward of each step.
---@field terminated Tensor Where the step ended its episode.
---@field truncated Tensor Where a limit on steps or time cut the episode off.
---@field ended Tensor Where either of those two happened.
---@field next_observations Tensor The true successors, also where an episode ended.
---@field outputs? Tensor What `policy:act` returned beside the actions.
---@field advice? Tensor The part of them that a `rl.LeaningPolicy` had from its rule.
---@field masks? Tensor The legal actions at each step.
---@field next_masks? Tensor The legal actions that go with `next_observations`.
---@field durations? Tensor How long each step took.
---@field active? Tensor The agents that were present.
---@field state? table The policy's memory before the first step.
---@field episodes envs.Episode[] The episodes that ended.

--- `rl.Collector(env, policy, options)` resets the env with those options, and then plays on from one `collect` to the
--- next.
---@class rl.Collector
---@field env envs.Env The env that it plays.
---@field policy rl.Policy|rl.Rule|rl.EpsilonGreedy What acts in it. It may be replaced at any time.
---@field observation Tensor The observation from which the next `collect` starts.
---@field info envs.Info What came with that observation.
---@overload fun(env: envs.Env, policy: table, options?: envs.reset.options): rl.Collector
local Collector = class.define "rl.Collector"
rl.Collector = Collector

---@package
function Collector:init(env, policy, options)
  self.env = types.check(env, "envs.Env", "rl.Collector: the env")
  self.policy = checks.policy(policy, "rl.Collector")
  self:reset(options)
end

--- Starts new episodes in every copy.
---@param options? envs.reset.options
function Collector:reset(options)
  self.policy:reset(nil, self.env)
  self.observation, self.info = self.env:reset(options)
end

--- Makes twins: in each set of `count` copies, all take the state of the first, with its luck and the policy's memory.
---@param count Count
---@return Tensor rows for each row, the one whose state it now has
function Collector:branch(count)
  local env, starts = self.env, self.info.episode_start
  local rows = tensor.range(1, env.rows):reshape(-1, count, env.spaces.agents)
  rows = rows:narrow(2, 1, 1):expand(rows.shape):flatten()
  self.observation, self.info = env:branch(count)
  self.info.episode_start = starts and starts:index_select(1, rows)
  self.policy.state = nn.map_state(self.policy.state, function(memory) return memory:index_select(1, rows) end)
  return rows
end

--- What the env gives is written in place. What the policy gives is stacked afterwards, as it may have a gradient.
local OF_ENV = {
  "observations",
  "episode_starts",
  "masks",
  "active",
  "rewards",
  "terminated",
  "truncated",
  "durations",
  "next_observations",
  "next_masks",
}
local OF_POLICY = { "actions", "outputs", "advice" }

--- Plays so many steps in every copy, and returns them.
---@param steps Count
---@param watch? fun(info: envs.Info) sees what each step gave
---@return rl.Rollout
function Collector:collect(steps, watch)
  local env, policy, observation, info = self.env, self.policy, self.observation, self.info
  local rollout = { state = policy.state, episodes = {}, actions = {}, outputs = {}, advice = {} }
  local columns, none = {}, tensor.zeros(env.rows, "bool")

  local _ <close> = env:share_out(types.check(steps, "Count", "collect: the steps"))
  for step = 1, steps do
    local actions, outputs = policy:act(observation, info)
    local next_observation, reward, terminated, truncated, next_info = env:step(actions)
    if watch then watch(next_info) end
    if info.active then terminated = terminated | info.active & ~(next_info.active | truncated) end
    rollout.actions[step], rollout.outputs[step], rollout.advice[step] = actions, outputs, policy.advice
    -- stylua: ignore
    native.record(
      columns, step, steps,
      observation, info.episode_start or none, info.mask, info.active,
      reward, terminated, truncated, next_info.duration,
      next_info.final_observation or next_observation, next_info.final_mask or next_info.mask
    )
    if next_info.episodes then
      table.move(next_info.episodes, 1, #next_info.episodes, #rollout.episodes + 1, rollout.episodes)
    end
    observation, info = next_observation, next_info
  end

  self.observation, self.info = observation, info
  if not tensor.is_tensor(rollout.actions[1]) then
    rollout.actions = tables.map(rollout.actions, function(listed) return tensor.new(listed, "float64") end)
  end
  for _, field in ipairs(OF_POLICY) do
    rollout[field] = rollout[field][1] and tensor.stack(rollout[field])
  end
  for column, field in ipairs(OF_ENV) do
    rollout[field] = columns[column]
  end
  rollout.ended = rollout.terminated | rollout.truncated
  return rollout
end

---@return Tensor outputs
---@return Tensor next_outputs
---@return table? state
local function unroll(network, rollout, state)
  local outputs, next_outputs, first = {}, {}, 1
  local cut = rollout.truncated:any(2):totable()
  cut[#cut] = true
  -- A successor is the next step's observation, except after a cut, where it takes a step of its own.
  for last, is_cut in ipairs(cut) do
    if is_cut then
      local length = last - first + 1
      local output
      output, state =
        network(rollout.observations:narrow(1, first, length), state, rollout.episode_starts:narrow(1, first, length))
      outputs[#outputs + 1] = output
      next_outputs[#next_outputs + 1] = length > 1 and output:narrow(1, 2, length - 1) or nil
      next_outputs[#next_outputs + 1] = network(rollout.next_observations:narrow(1, last, 1), state)
      first = last + 1
    end
  end
  return tensor.cat(outputs), tensor.cat(next_outputs), state
end

--- A network's outputs, without gradients, on each observation of a rollout and on its true successor. After a
--- termination the successor's is meaningless, as its discount is 0.
---@param network nn.Module
---@param rollout rl.Rollout
---@param state? table the network's memory before the first step
---@return Tensor outputs
---@return Tensor next_outputs
---@return table? state after the last step
function rl.unroll(network, rollout, state)
  types.check(network, "nn.Module|function", "rl.unroll: the network")
  checks.rollout(rollout, "rl.unroll", "observations", "next_observations", "episode_starts", "truncated")
  return tensor.no_grad(unroll, network, rollout, state)
end

return rl
