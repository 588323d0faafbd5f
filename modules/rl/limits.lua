--- Learning within limits on metrics. Each limit has a price, which is charged on the steps that use it up.
local Price = require("sojourn.rl.price").Price
local class = require "sojourn.core.class"
local limits = require "sojourn.stats.limits"
local parallel = require "sojourn.parallel"
local running = require "sojourn.rl.running"
local stats = require "sojourn.stats"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"
local types = require "sojourn.core.types"

local resolve = require("sojourn.core.options").checker(...)

---@class sojourn.rl
local rl = {}

--- It aims inside a limit by so many standard errors, and by between these shares of the limit's room.
local SAFETY, LEAST_SAFETY, MOST_SAFETY = 2, 0.02, 0.25

--- Where a run ends is decided by its last episodes, many of which are twins. They are worth this share of all.
local LAST_SHARE = 0.05

--- A miss by this share of a limit's room is of the usual size, however little noise there is.
local USUAL_MISS = 0.2

--- One limit, and what is known of it.
---@class rl.Account
---@field limit scoring.Limit The metric and its bound.
---@field growth rl.Growth How the metric builds up in an episode.
---@field count number The mean count of an episode, for a pooled ratio; else 1.
---@field moments number[] Of the episodes' figures: their fading number, sum and sum of squares.
---@field episodes number What it has watched, in episodes.
---@field first_price? number The first guess at the price.
---@field control rl.Price Steers the price from there.
---@field price number What a unit of the metric is charged now.

---@class rl.Limits.options
---@field metric table The headline metric, with the limits: see `run.Metric.options`.
---@field env envs.Env The one that is trained on.
---@field iterations Natural The iterations of the run, over which the prices settle.
---@field test_episodes? Count It aims so far inside each limit that a test of this size will find it kept.
--- Default: 1000.

--- `rl.Limits(options)` prices the limits for a learner. In each iteration, call `watch` before collecting, pass what
--- it returns to the collector, `charge` the rollout, and call `update`.
---@class rl.Limits
---@field needs_whole_episodes boolean Whether a metric is known only at an episode's end, so that the learner must play
--- whole episodes.
---@field episode_steps number The mean steps of an episode, under one of the env's rules.
---@field unseen string[] The limited metrics that episodes do not give, and that it cannot price.
---@field package accounts rl.Account[]
---@field package env envs.Env
---@field package stride integer
---@field package time number The mean length of an episode after its warm-up.
---@field package iterations integer
---@field package iteration integer
---@field package test_episodes integer
---@field package record? table Of the present iteration.
---@overload fun(options: rl.Limits.options): rl.Limits
local Limits = class.define "rl.Limits"
rl.Limits = Limits

--- Takes in the figures of some episodes that have ended.
---@param keeper rl.Limits
---@param episodes envs.Episode[]
local function note_episodes(keeper, episodes)
  local warmup = keeper.env.spaces.warmup or 0
  for _, episode in ipairs(episodes) do
    keeper.time = keeper.time + 0.01 * (math.max(episode.time - warmup, 0) - keeper.time)
    for _, account in ipairs(keeper.accounts) do
      local name, bound = account.limit.metric, account.limit.bound
      local ratio, value = (episode.ratios or {})[name], (episode.metrics or {})[name] or (0 / 0)
      if ratio then
        account.count = account.count + 0.01 * (ratio[2] - account.count)
        value = bound + (ratio[1] - bound * ratio[2]) / account.count
      end
      for power, moment in ipairs(value - value == 0 and account.moments or {}) do
        account.moments[power] = 0.998 * moment + (value - bound) ^ (power - 1)
      end
    end
  end
end

---@package
function Limits:init(given)
  local options = resolve("rl.Limits", given)
  local list = limits.of(options.metric)
  local survey = running.survey(options.env, tables.pluck(list, "metric"))
  self.env, self.stride, self.time = options.env, survey.stride, survey.time
  self.iterations, self.iteration, self.test_episodes = math.max(1, options.iterations), 0, options.test_episodes
  self.episode_steps = survey.steps
  self.accounts, self.unseen, self.needs_whole_episodes = {}, {}, false
  for _, limit in ipairs(list) do
    local growth = survey.growth[limit.metric]
    local counts = tables.map(
      survey.episodes,
      function(each) return ((each.ratios or {})[limit.metric] or { 0, 1 })[2] end
    )
    local count = counts[1] and stats.mean(counts) or 0
    local account = { limit = limit, growth = growth, count = count > 0 and count or 1, moments = { 0, 0, 0 } }
    account.control, account.price = Price(options.iterations), 0
    table.insert(growth and self.accounts or self.unseen, growth and account or limit.metric)
    account.episodes = 0
    self.needs_whole_episodes = self.needs_whole_episodes or growth == "end"
  end
  note_episodes(self, survey.episodes)
end

--- How much of a metric an episode has run up, and how much of the episode that stands for.
---@param account rl.Account
---@param value any the metric so far
---@param share number of the episode that has passed
---@return number total
---@return number weight
local function level_of(account, value, share)
  if type(value) == "table" then return value[1] / account.count, value[2] / account.count end
  value = running.number(value)
  if value - value ~= 0 then return 0, 0 end
  return account.growth == "mean" and value * share or value, share
end

--- Starts an iteration's record. What it returns must see the `info` of each step, as `Collector:collect` and
--- `rl.collect_episodes` arrange.
---@param from_start? boolean whether the env is about to be reset
---@return fun(info: envs.Info) watch
function Limits:watch(from_start)
  local env, accounts, warmup = self.env, self.accounts, self.env.spaces.warmup or 0
  local copies, width, none = env.copies, 2 * #self.accounts, {}
  local names = tables.pluck(tables.pluck(accounts, "limit"), "metric")
  local is_running = tables.filter(accounts, function(account) return account.growth ~= "end" end)[1]
  local clocks = (from_start and tensor.zeros(copies) or env.batch:get_state().time):totable()
  local levels, changes, steps = tensor.zeros(copies * width):totable(), {}, 0

  --- Moves a copy's levels to those of some metrics, and records the change.
  local function move(copy, metrics, ratios, share, first)
    for index, account in ipairs(accounts) do
      local at, name, total, weight = (copy - 1) * width + 2 * index - 1, account.limit.metric, 0, 0
      if ratios or account.growth ~= "end" then
        total, weight = level_of(account, ratios and ratios[name] or metrics[name], share)
      end
      changes[first + at], changes[first + at + 1] = total - levels[at], weight - levels[at + 1]
      levels[at], levels[at + 1] = total, weight
    end
  end
  local function look(copy, first)
    move(copy, running.metrics(env, copy, names), nil, math.max(clocks[copy] - warmup, 0) / self.time, first)
  end
  for copy = 1, is_running and not from_start and copies or 0 do
    if clocks[copy] > 0 then look(copy, 0) end -- the first step writes over these changes
  end

  self.record = { changes = changes, episodes = {} }
  return function(info)
    local first, ended, agents = steps * copies * width, {}, env.spaces.agents
    local durations = info.duration and info.duration:totable() or none
    steps = steps + 1
    for _, episode in ipairs(info.episodes or none) do
      ended[episode.copy] = episode
      table.insert(self.record.episodes, episode)
    end
    for copy = 1, copies do
      local episode, before = ended[copy], (copy - 1) * width
      clocks[copy] = episode and 0 or clocks[copy] + (durations[copy * agents] or 1)
      if episode then
        move(copy, episode.metrics or none, episode.ratios or none, 1, first)
      elseif is_running and steps % self.stride == 0 then
        look(copy, first)
      else
        for at = before + 1, before + width do
          changes[first + at] = 0
        end
      end
      for at = before + 1, episode and before + width or 0 do
        levels[at] = 0
      end
    end
  end
end

--- The size against which a miss of a limit is large or small. That of a share near 1 is what it leaves.
---@param limit scoring.Limit
---@return number
local function room_of(limit)
  if limit.bound > 0.5 and limit.bound < 1 then return 1 - limit.bound end
  return math.abs(limit.bound)
end

--- What a learner aims at: the limit, less a margin for the luck of the test and of its own last episodes.
---@param keeper rl.Limits
---@param account rl.Account
---@return number
local function target_of(keeper, account)
  local count, sum, squares = table.unpack(account.moments)
  local deviation = count > 1 and math.sqrt(math.max(0, squares / count - (sum / count) ^ 2)) or 0
  local last_episodes = math.max(1, LAST_SHARE * keeper.iterations * account.episodes / keeper.iteration)
  local margin = SAFETY * deviation * math.sqrt(1 / keeper.test_episodes + 1 / last_episodes)
  local room = room_of(account.limit)
  return account.limit.bound - account.limit.sign * math.max(LEAST_SAFETY * room, math.min(margin, MOST_SAFETY * room))
end

--- The deviation of the rows' sums.
---@param values Tensor [steps, rows]
---@return number
local function spread_of(values)
  local sums = values:sum(1)
  return math.sqrt(math.max((sums - sums:mean()):square():mean():item(), 1e-4 * sums:square():mean():item()))
end

--- Takes from a rollout's rewards what its steps have used of the limits, at their prices.
---@param rollout rl.Rollout|rl.Episodes that was collected under `watch`
---@return Tensor final_charges [rows], for the metrics that only an episode's end gives; take them from its returns
function Limits:charge(rollout)
  local rewards, record = types.check(rollout, "table", "charge: the rollout").rewards, self.record
  local copies, agents = self.env.copies, self.env.spaces.agents
  local charges, final_charges = tensor.zeros({ #rewards, copies }, "float64"), tensor.zeros(copies, "float64")
  if not record then error("charge: call watch() before collecting", 2) end
  local changes = tensor.new(record.changes, "float64"):reshape(#rewards, copies, #self.accounts, 2)
  if rollout.inputs then -- whole episodes, after which the copies played on
    local lengths = tensor.new(tables.pluck(rollout.episodes, "steps"), "int64")
    changes = changes * tensor.range(1, #rewards):unsqueeze(2):le(lengths):reshape(#rewards, copies, 1, 1)
    record.episodes = rollout.episodes
  end
  record.sums = changes:sum(1):sum(1)
  for index, account in ipairs(self.accounts) do
    local totals, weights = changes:select(3, index):select(3, 1), changes:select(3, index):select(3, 2)
    -- A sum is charged as it comes. For the others, a step that stays within the limit earns room.
    local used = (account.growth == "sum" and totals or totals - weights * account.limit.bound) * account.limit.sign
    if not account.first_price then
      local spreads = parallel.all_reduce({ spread_of(rewards), spread_of(used) }, "mean")
      account.first_price = spreads[2] > 0 and (spreads[1] > 0 and spreads[1] or 1) / spreads[2] or nil
      account.price = account.first_price or 0
    end
    if account.growth == "end" then
      final_charges:add_(used:sum(1), account.price)
    else
      charges:add_(used, account.price)
    end
  end
  local function by_row(values) return values:index_select(-1, tensor.range(0, self.env.rows - 1) // agents + 1) end
  rollout.rewards = rewards - by_row(charges)
  return by_row(final_charges)
end

--- What a unit of each limited metric is worth, in an episode's rewards, with the swings of the moment left out.
---@return table<string, number>
function Limits:prices()
  local prices = {}
  for _, account in ipairs(self.accounts) do
    local name = account.limit.metric
    prices[name] = math.max(prices[name] or 0, (account.first_price or 0) * account.control.steady)
  end
  return prices
end

--- Moves the prices, by what the steps since `watch` have shown.
---@param row? table of the log, which gets `price_METRIC` for each limit
function Limits:update(row)
  local record = self.record
  row = types.check(row or {}, "table", "update: the row")
  if not (record and record.sums) then error("update: call charge() first", 2) end
  self.record, self.iteration = nil, self.iteration + 1
  note_episodes(self, record.episodes)
  for index, account in ipairs(self.accounts) do
    local total, weight = table.unpack(parallel.all_reduce(record.sums[index]):totable())
    account.episodes = account.episodes + weight
    local miss = account.limit.sign * (total - weight * target_of(self, account))
    account.control:update(miss, USUAL_MISS * room_of(account.limit) * math.abs(account.episodes) / self.iteration)
    account.price = (account.first_price or 0) * account.control.factor
    local name = "price_" .. account.limit.metric
    row[name] = (row[name] or 0) + account.price
  end
end

return rl
