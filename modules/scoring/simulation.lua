--- The estimator that serves any env: it plays episodes.
local doubts = require "sojourn.scoring.doubts"
local rl = require "sojourn.rl"
local stats = require "sojourn.stats"
local tables = require "sojourn.core.tables"

local simulation = {}

--- The steps between two looks at the copies' clocks.
local STRIDE = 8

--- Notes, for each episode, its reward and time when a quarter of the part after the warm-up has passed.
---@param env envs.Env
---@param marks table<integer, { reward: number, time: number }> by input
local function mark_quarters(env, marks)
  local clocks, spaces = env.batch:get_state(), env.spaces
  local passed = clocks.scored_time / ((spaces.max_time or math.huge) - (spaces.warmup or 0))
  if spaces.max_steps then
    local scored_steps = clocks.scored_time / clocks.time:maximum(1e-300) * clocks.steps
    passed = passed:maximum(scored_steps / (scored_steps + (spaces.max_steps - clocks.steps)))
  end
  local inputs = clocks.input:totable()
  for copy, share in ipairs(passed:totable()) do
    if share >= 0.25 and not marks[inputs[copy]] then
      marks[inputs[copy]] = { reward = clocks.scored_reward[copy], time = clocks.scored_time[copy] }
    end
  end
end

--- Each part's reward less what its time earns at the common rate, for a unit of the parts' mean time, plus that rate.
--- Parts of unequal length then count by their length.
---@param parts { reward: number, time: number }[]
---@param rate number
---@return number[]
local function rates_of(parts, rate)
  local mean_time = stats.mean(tables.pluck(parts, "time"))
  return tables.map(parts, function(part) return rate + (part.reward - rate * part.time) / mean_time end)
end

---@param episodes envs.Episode[]
---@param marks table<integer, { reward: number, time: number }>
---@param warmup number
---@return boolean
local function is_drifting(episodes, marks, warmup)
  local early, late = {}, {}
  for _, episode in ipairs(episodes) do
    local mark, time = marks[episode.input], episode.time - warmup
    if mark and time > mark.time then
      early[#early + 1] = mark
      late[#late + 1] = { reward = episode.reward_rate * time - mark.reward, time = time - mark.time }
    end
  end
  if #early < 2 then return false end
  local rate = stats.mean(tables.pluck(late, "reward")) / stats.mean(tables.pluck(late, "time"))
  return doubts.is_drifting(rates_of(early, rate), rates_of(late, rate))
end

--- Episodes on one recorded input are no independent samples, so their mean is one.
---@param samples number[] of episodes that go round the inputs
---@param count integer of the inputs
---@return number[]
local function means_by_input(samples, count)
  local means = {}
  for input = 1, count do
    local sum, known = 0, 0
    for episode = input, #samples, count do
      if samples[episode] == samples[episode] then
        sum, known = sum + samples[episode], known + 1
      end
    end
    means[input] = sum / known
  end
  return means
end

---@class scoring.simulation.options
---@field episodes integer
---@field checks_settling boolean
---@field on_progress fun(share: number)

---@param env envs.Env
---@param policy rl.Policy|rl.Rule
---@param options scoring.simulation.options
---@return run.Estimate
function simulation.estimate(env, policy, options)
  local marks, steps, finished, steps_before = {}, 0, 0, env.total_steps
  local stride = math.max(1, env.spaces.max_steps and env.spaces.max_steps // 64 or STRIDE)
  local function watch(step)
    steps, finished = steps + 1, finished + #(step.next_info.episodes or {})
    if steps % stride ~= 0 then return end
    if options.checks_settling then mark_quarters(env, marks) end
    options.on_progress(finished / options.episodes)
  end
  local episodes = rl.evaluate(env, policy, { episodes = options.episodes, watch = watch })
  local figures = rl.figures(episodes, env.objective)
  if env.inputs and #episodes > #env.inputs.data then
    figures = tables.map_values(figures, function(samples) return means_by_input(samples, #env.inputs.data) end)
  end
  return {
    figures = figures,
    by_episode = rl.episode_figures(episodes, env.objective),
    drifting = options.checks_settling and is_drifting(episodes, marks, env.spaces.warmup or 0),
    averages = env.objective == "average",
    steps = env.total_steps - steps_before,
  }
end

--- The options that make an env's episodes longer by a factor, with their warm-up.
---@param env envs.Env
---@param factor integer
---@return table
function simulation.lengthened(env, factor)
  local changes = {}
  for _, limit in ipairs { "max_steps", "max_time", "warmup" } do
    changes[limit] = env.spaces[limit] and env.spaces[limit] * factor
  end
  return changes
end

return simulation
