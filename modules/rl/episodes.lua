--- Whole episodes, played on chosen inputs.
local checks = require "sojourn.rl.checks"
local play = require("sojourn.rl.evaluation").play
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"
local types = require "sojourn.core.types"

---@class sojourn.rl
local rl = {}

--- One episode of each copy. Each tensor is [steps, rows, ...], as long as the longest episode.
---@class rl.Episodes
---@field observations Tensor What the policy saw at each step.
---@field actions Tensor What it did.
---@field rewards Tensor The reward of each step, which is 0 after an episode's end.
---@field active Tensor The steps that count: within the episode, and with the agent present.
---@field masks? Tensor The legal actions at each step.
---@field outputs? Tensor What `policy:act` returned beside the actions.
---@field advice? Tensor The part of them that a `rl.LeaningPolicy` had from its rule.
---@field durations? Tensor How long each step took, which is 0 after an episode's end.
---@field inputs integer[] The number of each copy's episode.
---@field episodes envs.Episode[] The figures of each copy's episode.

--- Resets the env and the policy, and plays each copy's episode to its end. Copies with the same input meet the same
--- luck, which is what `rl.AdvantageBaseline` builds on.
---@param env envs.Env
---@param policy rl.Policy|rl.Rule
---@param inputs Count[] one for each copy
---@param watch? fun(info: envs.Info) sees what each step gave
---@return rl.Episodes
function rl.collect_episodes(env, policy, inputs, watch)
  local spaces = types.check(env, "envs.Env", "rl.collect_episodes: the env").spaces
  inputs = types.check(inputs, "Count[]", "rl.collect_episodes: the inputs")
  local observations, actions, rewards, durations, masks, present, count = {}, {}, {}, {}, {}, {}, 0
  local outputs, advice = {}, {}
  local function keep(step)
    if watch then watch(step.next_info) end
    count = count + 1
    observations[count], masks[count], present[count] = step.observation, step.info.mask, step.info.active
    actions[count], rewards[count] = tensor.as_tensor(step.actions), step.reward
    durations[count], outputs[count], advice[count] = step.next_info.duration, step.outputs, policy.advice
  end
  local episodes = play(env, checks.policy(policy, "rl.collect_episodes"), { inputs = inputs, watch = keep })

  local lengths = tensor.new(tables.pluck(episodes, "steps"), "int64"):unsqueeze(2):expand(env.copies, spaces.agents)
  local within = tensor.range(1, count):unsqueeze(2):le(lengths:flatten())
  return {
    observations = tensor.stack(observations),
    actions = tensor.stack(actions),
    rewards = tensor.stack(rewards) * within,
    active = present[1] and tensor.stack(present) & within or within,
    masks = masks[1] and tensor.stack(masks),
    outputs = tensor.is_tensor(outputs[1]) and tensor.stack(outputs) or nil,
    advice = advice[1] and tensor.stack(advice),
    durations = durations[1] and tensor.stack(durations) * within,
    inputs = inputs,
    episodes = episodes,
  }
end

return rl
