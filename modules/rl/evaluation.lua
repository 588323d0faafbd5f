--- Playing numbered episodes to their ends, and their figures.
local checks = require "sojourn.rl.checks"
local fail = require "sojourn.core.fail"
local random = require "sojourn.random"
local stats = require "sojourn.stats"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"
local types = require "sojourn.core.types"

local resolve = require("sojourn.core.options").checker(...)

---@class sojourn.rl
local rl = {}

local LONGEST_UNLIMITED_EPISODE, NOT_A_NUMBER = 1000000, 0 / 0

local LONG_EPISODE = 10000

--- The definitions that have been warned of.
local warned = setmetatable({}, { __mode = "k" })

--- With many copies the error for an endless episode is minutes away, so its cause is named now.
---@param env envs.Env
local function warn_of_length(env)
  if warned[env.definition] then return end
  warned[env.definition] = true
  local format = "%s: an episode has not ended after %d steps, and may never; to limit it, give the env max_steps\n"
  io.stderr:write(format:format(env.name, LONG_EPISODE))
end

---@class rl.play.options
---@field inputs? Count[] The number of the one episode that each copy plays.
---@field episodes? Count In place of `inputs`: the copies share the episodes numbered 1 to this.
---@field rng? Stream For the policy to draw from, in place of the one that it has.
---@field watch? fun(step: table) Sees each step: `observation`, `info`, `actions`, `reward` and `next_info`.

--- Resets the env and the policy, and plays until the chosen episodes have ended.
---@param env envs.Env
---@param policy rl.Policy|rl.Rule
---@param given rl.play.options
---@return envs.Episode[] episodes by copy, or else by number
function rl.play(env, policy, given)
  local options, episodes, finished, waited = resolve("rl.play", given), {}, 0, 0
  local limited = types.check(env, "envs.Env", "rl.play: the env").spaces.max_steps or env.spaces.max_time
  if (options.inputs == nil) == (options.episodes == nil) then fail("rl.play: give either inputs or episodes") end
  checks.policy(policy, "rl.play"):reset(options.rng, env)
  local wanted = options.episodes or env.copies
  local observation, info = env:reset { inputs = options.inputs or tensor.range(1, env.copies) }
  local _ <close> = env:share_out()
  while finished < wanted do
    local actions, outputs = policy:act(observation, info)
    local next_observation, reward, _, _, next_info = env:step(actions)
    if options.watch then
      local step = { observation = observation, info = info, actions = actions, reward = reward, next_info = next_info }
      step.outputs = outputs
      options.watch(step)
    end
    observation, info, waited = next_observation, next_info, waited + 1
    for _, episode in ipairs(info.episodes or {}) do
      local position = options.inputs and episode.copy or episode.input
      if position <= wanted and not episodes[position] then
        episodes[position], finished, waited = episode, finished + 1, 0
      end
    end
    if waited == LONG_EPISODE and not limited then warn_of_length(env) end
    if waited > LONGEST_UNLIMITED_EPISODE and not limited then
      fail("%s: an episode has not ended after %d steps; give the env max_steps", env.name, LONGEST_UNLIMITED_EPISODE)
    end
  end
  return episodes
end

---@class rl.evaluate.options
---@field episodes? Count How many episodes are played. Default: 1000.
---@field watch? fun(step: table) Sees each step: `observation`, `info`, `actions`, `reward` and `next_info`.

--- Plays the episodes numbered 1 to `episodes`, so that every policy meets the same ones and short episodes get no
--- extra weight. It resets the env and the policy, and gives the policy a stream that depends on the env's seed alone.
---@param env envs.Env
---@param policy rl.Policy|rl.Rule
---@param given? rl.evaluate.options
---@return envs.Episode[] episodes by number
function rl.evaluate(env, policy, given)
  local options = resolve("rl.evaluate", given)
  types.check(env, "envs.Env", "rl.evaluate: the env")
  options.rng = random.new(env.options.seed, "policy", env.options.purpose)
  return rl.play(env, checks.policy(policy, "rl.evaluate"), options)
end

---@param episodes envs.Episode[]
---@param objective? "return"|"average"
---@return table<string, number[]> figures each episode's own
---@return table<string, { totals: number[], counts: number[] }> ratios
local function gather(episodes, objective)
  local figures, ratios = { ["return"] = tables.pluck(episodes, "total_reward") }, {}
  figures.reward_rate = objective == "average" and tables.pluck(episodes, "reward_rate") or nil
  local function parts(name, position)
    return tables.map(episodes, function(each)
      local pair = (each.ratios or {})[name] or { (each.metrics or {})[name], 1 }
      return pair[1] and pair[1] + pair[2] == pair[1] + pair[2] and pair[position] or 0
    end)
  end
  for _, episode in ipairs(episodes) do
    for name in pairs(episode.metrics or {}) do
      figures[name] = figures[name]
        or tables.map(episodes, function(each) return (each.metrics or {})[name] or NOT_A_NUMBER end)
    end
    for name in pairs(episode.ratios or {}) do
      ratios[name] = ratios[name] or { totals = parts(name, 1), counts = parts(name, 2) }
    end
  end
  return figures, ratios
end

--- The figures of some episodes by name, each a list: `return`, the env's own metrics, and for an average objective
--- `reward_rate`. A metric that an episode lacks is NaN there. For a pooled ratio the list has what each episode adds
--- to it, so that their mean is the ratio of the sums, and their interval is that of the delta method.
---@param episodes envs.Episode[]
---@param objective? "return"|"average"
---@return table<string, number[]>
function rl.figures(episodes, objective)
  local figures, ratios = gather(episodes, objective)
  for name, parts in pairs(ratios) do
    local mean_count = stats.mean(parts.counts)
    local ratio = stats.mean(parts.totals) / mean_count
    figures[name] = tables.map(
      parts.totals,
      function(total, index) return ratio + (total - ratio * parts.counts[index]) / mean_count end
    )
  end
  return figures
end

--- As `figures`, but a pooled ratio NAME is each episode's own, with its parts as NAME_total and NAME_count.
---@param episodes envs.Episode[]
---@param objective? "return"|"average"
---@return table<string, number[]>
function rl.episode_figures(episodes, objective)
  local figures, ratios = gather(episodes, objective)
  local parts = {}
  for name, ratio in pairs(ratios) do
    parts[name .. "_total"], parts[name .. "_count"] = ratio.totals, ratio.counts
  end
  return tables.merge(parts, figures)
end

--- The mean of each figure, as a row of `metrics.csv` wants them. It is empty if there are no episodes.
---@param episodes envs.Episode[]
---@param objective? "return"|"average"
---@return table<string, number>
function rl.summarize(episodes, objective)
  local means = {}
  for name, values in pairs(rl.figures(episodes, objective)) do
    local sum, count = 0, 0
    for _, value in ipairs(values) do
      if value == value then
        sum, count = sum + value, count + 1
      end
    end
    means[name] = count > 0 and sum / count or nil
  end
  return means
end

return rl
