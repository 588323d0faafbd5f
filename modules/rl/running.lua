--- An env's metrics in mid-episode, and whether they can be had.
local attempt = require "sojourn.core.attempt"
local random_policy = require("sojourn.rl.rules").random_policy
local stats = require "sojourn.stats"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"

local running = {}

local COPIES, LOOKS, MOST_STEPS = 8, 8, 20000

--- A call of `metrics()` that runs more of Lua's instructions than this is made less often than at every step. A sort
--- runs in C, and is reckoned as so many.
local INSTRUCTIONS_A_STEP, INSTRUCTIONS_A_SORT = 300, 20000

--- How a metric builds up: as a pooled `ratio`, as a `sum`, as a `mean` of the episode so far, or only at the `end`.
---@alias rl.Growth "ratio"|"sum"|"mean"|"end"

--- The metrics of one copy so far, as the env gives them.
---@param env envs.Env
---@param copy integer
---@param names string[] those that are wanted; it may give more
---@return table<string, number|boolean|number[]>
function running.metrics(env, copy, names)
  if env.script then return env.script[copy]:metrics() end
  return env.batch:measure(copy, names)
end

--- A metric's value as a number. One that is not known yet is NaN.
---@param value any
---@return number
function running.number(value)
  if type(value) == "table" then return value[1] / value[2] end
  if type(value) == "boolean" then return value and 1 or 0 end
  return value or (0 / 0)
end

---@param env envs.Env
---@return integer
local function instructions_of_metrics(env)
  local count, call = 0, coroutine.create(running.metrics)
  debug.sethook(call, function(event)
    local sorts = event ~= "count" and debug.getinfo(2, "f").func == table.sort
    count = count + (sorts and INSTRUCTIONS_A_SORT or 1)
  end, "c", 1)
  assert(coroutine.resume(call, env, 1, {}))
  return count
end

--- Plays the first episode of each copy, under the env's first rule.
---@param env envs.Env
---@param look? fun(step: integer, ended: table<integer, envs.Episode>)
---@return table<integer, envs.Episode> episodes by copy
---@return Tensor rewards each row's sum
local function play(env, look)
  local rule = tables.filter(env:baselines(), function(each) return each.name ~= "random" end)[1]
  local policy = rule and env:baseline(rule.name, rule.candidates[(#rule.candidates + 1) // 2])
    or random_policy(env.spaces)
  policy:reset(nil, env)
  local observation, info = env:reset { inputs = tensor.range(1, env.copies) }
  local episodes, left, rewards = {}, env.copies, tensor.zeros(env.rows, "float64")
  for step = 1, MOST_STEPS do
    local outcome = { env:step((policy:act(observation, info))) }
    observation, info = outcome[1], outcome[5]
    rewards:add_(outcome[2])
    for _, episode in ipairs(info.episodes or {}) do
      left = left - (episodes[episode.copy] and 0 or 1)
      episodes[episode.copy] = episodes[episode.copy] or episode
    end
    if left == 0 then break end
    if look then look(step, episodes) end
  end
  return episodes, rewards
end

--- How a metric builds up, from its values at some moments beside those at the ends of their episodes.
---@param looks { metrics: table, step: integer, episode: envs.Episode? }[]
---@param name string
---@return rl.Growth
local function growth_of(looks, name)
  local known, so_far, whole, share_of_whole = 0, 0, 0, 0
  for _, look in ipairs(looks) do
    local value = look.metrics[name]
    if type(value) == "table" then return "ratio" end
    value = running.number(value)
    local last = look.episode and look.episode.metrics[name]
    if value - value == 0 then known = known + 1 end
    if value - value == 0 and last and last - last == 0 then
      so_far, whole = so_far + math.abs(value), whole + math.abs(last)
      share_of_whole = share_of_whole + math.abs(last) * look.step / look.episode.steps
    end
  end
  if known == 0 or so_far == 0 and whole > 0 then return "end" end
  return math.abs(so_far - share_of_whole) < math.abs(so_far - whole) and "sum" or "mean"
end

--- What `running.survey` finds.
---@class rl.RunningSurvey
---@field growth table<string, rl.Growth> By metric; those that the episodes do not give are left out.
---@field stride integer The steps between two looks at the metrics.
---@field episodes envs.Episode[] Those that it played.
---@field steps number The mean steps of an episode.
---@field time number The mean length of an episode after its warm-up.

--- Plays a few episodes twice, once asking for the metrics on the way. If that fails or changes anything, they count as
--- known only at the end.
---@param env envs.Env
---@param names string[]
---@return rl.RunningSurvey
function running.survey(env, names)
  local function fresh() return env:remake { copies = COPIES, purpose = "validation" } end
  local episodes, rewards = play(fresh())
  local ended = tables.map(tables.sorted_keys(episodes), function(copy) return episodes[copy] end)
  local steps = ended[1] and stats.mean(tables.pluck(ended, "steps")) or MOST_STEPS
  local watched, looks, instructions = fresh(), {}, 0
  local function look(step, finished)
    if step > 1 and step % math.ceil(steps / LOOKS) ~= 0 then return end
    instructions = math.max(instructions, instructions_of_metrics(watched))
    for copy = 1, COPIES do
      local metrics = tables.merge(running.metrics(watched, copy, names))
      looks[#looks + 1] = not finished[copy] and { metrics = metrics, step = step, episode = episodes[copy] } or nil
    end
  end
  local function is_harmless()
    local again, rewards_again = play(watched, look)
    local function bytes_of(played, name)
      local values = tables.map(ended, function(episode) return (played[episode.copy].metrics or {})[name] or 0 end)
      return tensor.new(values, "float64"):tobytes()
    end
    local changed = tables.filter(names, function(name) return bytes_of(again, name) ~= bytes_of(episodes, name) end)
    return rewards:equal(rewards_again) and not changed[1]
  end
  local has_run, is_safe = attempt(function() return env.definition.declaration.running_metrics and is_harmless() end)

  local growth = {}
  for _, name in ipairs(names) do
    local function gives(source) return (source.metrics or {})[name] ~= nil end
    if tables.filter(ended, gives)[1] or tables.filter(looks, gives)[1] then
      growth[name] = has_run and is_safe and growth_of(looks, name) or "end"
    end
  end
  local time = ended[1] and stats.mean(tables.pluck(ended, "time")) or env.spaces.max_time or env.spaces.max_steps
  return {
    growth = growth,
    stride = math.max(1, instructions // INSTRUCTIONS_A_STEP),
    episodes = ended,
    steps = steps,
    time = math.max((time or steps) - (env.spaces.warmup or 0), 1e-300),
  }
end

return running
