--- Whole episodes, played on chosen inputs.
local checks = require "sojourn.rl.checks"
local fail = require "sojourn.core.fail"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"
local types = require "sojourn.core.types"

---@class sojourn.rl
local rl = {}

local LONGEST_UNLIMITED_EPISODE = 1000000

--- One episode of each copy. Each tensor is [steps, rows, ...], as long as the longest episode.
---@class rl.Episodes
---@field observations Tensor
---@field actions Tensor
---@field rewards Tensor 0 after an episode's end.
---@field active Tensor The steps that count: within the episode, and with the agent present.
---@field masks? Tensor
---@field durations? Tensor 0 after an episode's end.
---@field inputs integer[] The number of each copy's episode.
---@field episodes envs.Episode[] By copy.

--- Resets the env and the policy, and plays each copy's episode to its end. Copies with the same input meet the same
--- luck, which is what `rl.AdvantageBaseline` builds on.
---@param env envs.Env
---@param policy rl.Policy|rl.Rule
---@param inputs Count[] one for each copy
---@return rl.Episodes
function rl.collect_episodes(env, policy, inputs)
  local spaces = types.check(env, "envs.Env", "rl.collect_episodes: the env").spaces
  inputs = types.check(inputs, "Count[]", "rl.collect_episodes: the inputs")
  checks.policy(policy, "rl.collect_episodes"):reset()
  local observations, actions, rewards, durations, masks, present = {}, {}, {}, {}, {}, {}
  local episodes, playing, step = {}, env.copies, 0
  local observation, info = env:reset { inputs = inputs }
  while playing > 0 do
    step = step + 1
    observations[step], masks[step], present[step] = observation, info.mask, info.active
    actions[step] = tensor.as_tensor((policy:act(observation, info)))
    local _
    observation, rewards[step], _, _, info = env:step(actions[step])
    durations[step] = info.duration
    for index = 1, info.episodes and #info.episodes or 0 do
      local episode = info.episodes[index]
      if not episodes[episode.copy] then
        episodes[episode.copy], playing = episode, playing - 1
      end
    end
    if step > LONGEST_UNLIMITED_EPISODE and not (spaces.max_steps or spaces.max_time) then
      fail("%s: an episode has not ended after %d steps; give the env max_steps", env.name, LONGEST_UNLIMITED_EPISODE)
    end
  end

  local lengths = tensor.new(tables.pluck(episodes, "steps"), "int64"):unsqueeze(2):expand(env.copies, spaces.agents)
  local within = tensor.range(1, step):unsqueeze(2):le(lengths:flatten())
  return {
    observations = tensor.stack(observations),
    actions = tensor.stack(actions),
    rewards = tensor.stack(rewards) * within,
    active = present[1] and tensor.stack(present) & within or within,
    masks = masks[1] and tensor.stack(masks),
    durations = durations[1] and tensor.stack(durations) * within,
    inputs = inputs,
    episodes = episodes,
  }
end

return rl
