--- A first look at an env, under one of its rules.
local sojourn = require "sojourn"
local rl = sojourn.rl

local COPIES, STEPS = 8, 3000

--- What a step costs in C and in Lua, what each of Lua's instructions adds, and what a small network's decision does.
local COMPILED_WORK, SCRIPT_WORK, INSTRUCTION_WORK, ACTING_WORK = 0.2, 0.6, 0.012, 0.5

--- The same for a step in Python, whose instructions cannot be counted.
local PYTHON_WORK = 10

--- Where episodes end by themselves before their limit, a policy that has learned may last so many times as long.
local MOST_GROWTH = 20

--- A number may name a thing if it takes so many whole values, and jumps between them.
local FEWEST_CATEGORIES, MOST_CATEGORIES = 3, 128

---@class auto.Survey
---@field spaces envs.Spaces
---@field objective "return"|"average"
---@field needs_memory? boolean
---@field length number The mean steps of an episode.
---@field longest number The steps of the longest, or of what a better policy might make of it.
---@field has_estimator boolean Whether the env scores policies in a way of its own.
---@field is_recorded boolean Whether its episodes are recorded inputs.
---@field terminates boolean Whether episodes mostly end by themselves, and not at a limit.
---@field whole_numbers integer[] The observations that could name things.
---@field has_limits? boolean
---@field has_amounts? boolean Whether its actions are amounts.
---@field is_dear? boolean Whether its episodes are so long that validations must be few.
---@field needs_whole_episodes? boolean Whether a limited metric is known only at an episode's end.
---@field step_work number What a step of the env costs. A core does about a million such units a second.
---@field episode_work number The same for an episode under a policy.

---@param samples Tensor
---@return integer[]
local function whole_numbers(samples)
  local columns = {}
  for column = 1, samples:dim() == 2 and samples:size(2) or 0 do
    local values = samples:select(2, column)
    local count = values:max():item() - values:min():item() + 1
    if count >= FEWEST_CATEGORIES and count <= MOST_CATEGORIES and values:equal(values:round()) then
      columns[#columns + 1] = column
    end
  end
  return columns
end

--- The instructions that a step runs in the env's own file. Unlike the clock, they are the same in every run.
---@param env envs.Env
---@param rule rl.Rule
---@return number
local function instructions_of(env, rule)
  local source, count, steps = debug.getinfo(env.definition.step, "S").source, 0, 32
  local observation, info = env:reset()
  local function tally()
    if debug.getinfo(2, "S").source == source then count = count + 1 end
  end
  for _ = 1, steps do
    local step = coroutine.create(env.step)
    debug.sethook(step, tally, "", 1)
    local outcome = table.pack(coroutine.resume(step, env, (rule:act(observation, info))))
    if not outcome[1] then error(outcome[2], 0) end
    observation, info = outcome[2], outcome[6]
  end
  return count / (steps * env.copies)
end

---@param env envs.Env
---@return rl.Rule
local function any_rule(env)
  for _, rule in ipairs(env:baselines()) do
    if rule.name ~= "random" then return env:baseline(rule.name, rule.candidates[(#rule.candidates + 1) // 2]) end
  end
  return rl.random_policy(env.spaces)
end

---@param env envs.Env
---@return auto.Survey
return function(env)
  env = env:remake { copies = COPIES }
  local rule = any_rule(env)
  local rollout = rl.Collector(env, rule):collect(STEPS)
  local length, longest = 0, 0
  for _, episode in ipairs(rollout.episodes) do
    length, longest = length + episode.steps / #rollout.episodes, math.max(longest, episode.steps)
  end
  if not rollout.episodes[1] then
    local duration = rollout.durations and rollout.durations:mean():item() or 1
    local by_time = env.spaces.max_time and duration > 0 and env.spaces.max_time / duration
    length = env.spaces.max_steps or math.max(by_time or 0, 2 * STEPS)
  end
  local terminates = rollout.terminated:sum():item() > rollout.truncated:sum():item()
  local survives = terminates and rule.is_uniform and env.spaces.max_steps
  longest = math.max(longest, survives and math.min(env.spaces.max_steps, MOST_GROWTH * length) or length)
  local step_work = env.script and SCRIPT_WORK + INSTRUCTION_WORK * instructions_of(env, rule) or COMPILED_WORK
  if env.driver then step_work = PYTHON_WORK end
  return {
    spaces = env.spaces,
    objective = env.objective,
    needs_memory = env.needs_memory,
    length = length,
    longest = longest,
    terminates = terminates,
    is_recorded = env.inputs ~= nil,
    has_estimator = env.definition.declaration.scoring.estimate ~= nil,
    whole_numbers = whole_numbers(rl.observed(rollout)),
    step_work = step_work,
    episode_work = longest * (step_work + ACTING_WORK * env.spaces.agents),
  }
end
