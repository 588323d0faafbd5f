--- The scores of several policies on the same inputs: `results.csv` and `comparison.csv`.
local best_rule = require "sojourn.scoring.best_rule"
local class = require "sojourn.core.class"
local doubts = require "sojourn.scoring.doubts"
local evaluator = require "sojourn.scoring.evaluator"
local fail = require "sojourn.core.fail"
local limits = require "sojourn.stats.limits"
local stats = require "sojourn.stats"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"
local tuning = require "sojourn.scoring.tuning"
local types = require "sojourn.core.types"

local resolve = require("sojourn.core.options").checker(...)

---@class sojourn.run
local run = {}

local MAX_NAMED = 4

--- The figure that the verdict is about.
---@class run.Metric.options
---@field name string The name of the figure: `return`, `reward_rate` or one of the env's metrics.
---@field direction "lower"|"higher" Which is better.
---@field unit? string Its unit, for the axes of charts.
---@field exact? string A metric that holds the same figure computed exactly. Where it exists, it decides.
---@field also? string[] Metrics that the verdict gives beside it. Default: {}.
---@field seeds? Count Set it on a scoreboard's metric if each sample is a training seed of its own.
---@field at_most? table<string, number> Limits on the means of metrics. Policies that keep them rank before the others.
---@field at_least? table<string, number> Limits of the same kind, from below.

--- A line of `results.csv`.
---@class run.Result
---@field policy string The name of the policy.
---@field role "learned"|"baseline"|"bound" Whether it is learned, a rival, or a bound such as the optimum.
---@field metric string The name of the figure.
---@field value? number The figure, unless the policy is unstable.
---@field low? number The lower end of its interval.
---@field high? number The upper end of its interval.
---@field n? integer The number of samples behind it.
---@field status "exact"|"estimated"|"unsettled"|"unstable" How far it can be trusted. The interval of one that is
--- `unsettled` is not safe.
---@field package samples? number[]
---@field doubt? string Why it is unsettled. Only a scoreboard has this.
---@field may_be_far_off? boolean Whether that doubt is of more than the width of its interval. Only a scoreboard
--- has this.

--- `run.Scoreboard(metric)` gathers scores. The trained policy's name is `learned`. Samples at the same position must
--- come from the same input, as the comparisons are paired.
---@class run.Scoreboard
---@field metric run.Metric.options The figure that the verdict is about.
---@field notes string[] Sentences for the reader of the results.
---@field caveats string[] Sentences that belong in the verdict.
---@field opening? string[] Sentences that come before the verdict.
---@field greedy? boolean Whether the learned policy was scored on its likeliest actions.
---@field defaults? run.play.options What `play` takes unless it is told otherwise.
---@field confidence? number The level of the comparisons, where it takes more than 0.95 to keep the verdict at 95%.
---@field inputs? string[] The names of the test's inputs, if they are recorded ones.
---@field played? boolean Whether `play` has been called.
---@field trial? run.Trial What the last `play` returned.
---@field package rows run.Result[]
---@field package episodes { policy: string, figures: table<string, stats.Samples> }[]
---@overload fun(metric: run.Metric.options): run.Scoreboard
local Scoreboard = class.define "run.Scoreboard"
run.Scoreboard = Scoreboard

---@package
function Scoreboard:init(metric)
  self.metric, self.rows, self.notes = resolve("run.Metric", metric, "the metric"), {}, {}
  self.caveats, self.episodes = {}, {}
end

--- The score of a policy, if it has one.
---@param policy string
---@param metric string
---@return run.Result?
function Scoreboard:find(policy, metric)
  return tables.filter(self.rows, function(row) return row.policy == policy and row.metric == metric end)[1]
end

---@param scores run.Scoreboard
---@param row table
local function insert(scores, row)
  types.check(row.policy, "string", "the policy's name")
  types.check(row.role, { "learned", "baseline", "bound" }, "the role")
  if scores:find(row.policy, types.check(row.metric, "string", "the metric's name")) then
    fail("%s has been scored on %s already", row.policy, row.metric)
  end
  scores.rows[#scores.rows + 1] = row
end

---@param value number
---@return boolean
local function is_number(value) return value == value end

---@class run.add.options
---@field averages? boolean Whether each sample is the average of a long run, so that fewer are enough.
---@field rounding? NonNegative The share of a figure by which its interval is wide at least. Default: 0.
---@field doubts? table<string, string> For some metrics, why the interval is unsafe, as a clause. Default: {}.
---@field by_episode? table<string, number[]> Each episode's own figures, where those are not the samples.
---@field remedy? string How a user gets more samples, if not by `eval.episodes`.

--- Estimates from independent samples, a list for each metric. A NaN is left out, and lowers `n`. Samples that are too
--- few or too skewed for their interval make the row `unsettled`.
---@param policy string
---@param role "learned"|"baseline"|"bound"
---@param figures table<string, stats.Samples>
---@param given? run.add.options
function Scoreboard:add(policy, role, figures, given)
  local options = resolve("run.add", given, "Scoreboard:add")
  types.check(figures, "table", "Scoreboard:add: the figures")
  table.insert(self.episodes, { policy = policy, figures = options.by_episode or figures })
  for _, metric in ipairs(tables.sorted_keys(figures)) do
    local samples = tensor.new(figures[metric], "float64"):flatten():totable()
    local known = tables.filter(samples, is_number)
    local row = tables.merge(#known > 0 and stats.student(known) or { n = 0 }, { samples = samples })
    row.policy, row.role, row.metric = policy, role, metric
    if row.low then
      local least = options.rounding * math.abs(row.value)
      row.low, row.high = math.min(row.low, row.value - least), math.max(row.high, row.value + least)
    end
    row.doubt = row.value and (options.doubts[metric] or doubts.of_samples(known, options.averages))
    row.may_be_far_off = row.doubt == doubts.DRIFTING or row.doubt == doubts.FEW or nil
    local remedy = options.remedy or self.inputs and "give the test more inputs"
    if row.doubt and remedy then row.doubt = row.doubt:gsub("raise eval%.episodes", function() return remedy end) end
    row.status = row.doubt and "unsettled" or "estimated"
    insert(self, row)
    if metric == self.metric.name and #known < #samples then
      self:note("%s has no %s on %d of the %d inputs, which are left out.", policy, metric, #samples - #known, #samples)
    end
  end
end

--- An estimate with an interval of its own, such as a percentile's. It is compared with nothing.
---@param policy string
---@param role "learned"|"baseline"|"bound"
---@param metric string
---@param estimate stats.Interval
function Scoreboard:add_estimate(policy, role, metric, estimate)
  insert(self, tables.merge(estimate, { policy = policy, role = role, metric = metric, status = "estimated" }))
end

--- Adds a figure that has been computed, and so has no interval.
---@param policy string
---@param role "learned"|"baseline"|"bound"
---@param metric string
---@param value number
function Scoreboard:add_exact(policy, role, metric, value)
  types.check(value, "number", "Scoreboard:add_exact: the value")
  insert(
    self,
    { policy = policy, role = role, metric = metric, value = value, low = value, high = value, status = "exact" }
  )
end

--- Adds a policy whose figure has no long-run value. It gets no number.
---@param policy string
---@param role "learned"|"baseline"|"bound"
---@param metric string
function Scoreboard:add_unstable(policy, role, metric)
  insert(self, { policy = policy, role = role, metric = metric, status = "unstable" })
end

--- Adds a sentence for the reader of the results.
---@param format string
---@param ... any
function Scoreboard:note(format, ...)
  if not tables.find(self.notes, format:format(...)) then table.insert(self.notes, format:format(...)) end
end

--- Adds a sentence that the verdict must not be read without.
---@param format string
---@param ... any
function Scoreboard:warn(format, ...) table.insert(self.caveats, format:format(...)) end

--- Whether `a` is the better value of the headline metric.
---@param a number
---@param b? number
---@return boolean
function Scoreboard:is_better(a, b)
  if b == nil or b ~= b then return a == a end
  return self.metric.direction == "lower" and a < b or self.metric.direction == "higher" and a > b
end

--- Whether one outcome ranks before another. Those that keep the limits come first, by their headline figures, and then
--- the others, by how far they are from keeping them.
---@param ours run.Outcome|{ value: number?, excess: number? }
---@param theirs? run.Outcome|{ value: number?, excess: number? }
---@return boolean
function Scoreboard:ranks_before(ours, theirs)
  types.check(theirs or {}, "table", "ranks_before: the second outcome")
  return limits.comes_before(self.metric, types.check(ours, "table", "ranks_before: the first outcome"), theirs)
end

--- What some samples say of the headline metric and of the limits. Nothing is added.
---@param figures table<string, stats.Samples>
---@return run.Outcome
function Scoreboard:judge(figures) return tuning.outcome(self.metric, types.check(figures, "table", "the figures")) end

--- The pairs of which both are numbers.
---@param first number[]
---@param second number[]
---@return number[]
---@return number[]
local function whole_pairs(first, second)
  local a, b = {}, {}
  for index = 1, #first == #second and #first or 0 do
    if is_number(first[index] - second[index]) then
      a[#a + 1], b[#b + 1] = first[index], second[index]
    end
  end
  return a, b
end

--- Whether some paired samples of the headline metric are better than others, beyond all but a chance in a thousand.
---@param ours number[]
---@param theirs number[]
---@param slack? number a share of their value that does not count
---@return boolean
function Scoreboard:is_surely_better(ours, theirs, slack)
  local a, b = whole_pairs(ours, theirs)
  local gap = a[1] and stats.paired(a, b, doubts.SURE) or {}
  if not gap.low then return false end
  local margin = (slack or 1e-9) * math.abs(stats.mean(b))
  if self.metric.direction == "lower" then return gap.high < -margin end
  return gap.low > margin
end

---@class run.play.options
---@field episodes? Count The test episodes of each policy. Default: 1000.
---@field max_episodes? Count Episodes are added until the verdict is clear, or there are so many.
---@field validation_episodes? Count The episodes on which each setting of a rule is tried. Default: 100.
---@field may_be_greedy? boolean Whether the policy is made greedy if that does better on validation inputs.
---@field metrics? string[] The figures to report, by default all.
---@field baselines? string[] The rules to play, by default all.
---@field exact? boolean|"auto" Whether to add the optimum and exact figures; auto if that is quick. Unless it is given,
--- only an env's own hooks add them.
---@field others? table<string, any> Further learned policies to play, by name. Default: {}.
---@field settings? table For the env's hooks: see `envs.Scoring.options`.
---@field run? run.Run Where the env's pictures go.

--- Plays the policy, if there is one, and each baseline of the env. Baselines are tuned on validation inputs first.
--- On the scoreboard that an experiment's `score` is given, the options default to the experiment's.
---@param env envs.Env of the purpose `test`
---@param policy? rl.Policy|rl.Rule
---@param given? run.play.options
---@return run.Trial
function Scoreboard:play(env, policy, given)
  given = tables.merge(self.defaults, types.check(given or {}, "table", "Scoreboard:play: the options"))
  types.check(env, "envs.Env", "Scoreboard:play: the env")
  local trial = evaluator.play(self, env, policy, resolve("run.play", given, "Scoreboard:play"))
  self.played, self.trial, self.greedy = true, trial, policy and policy.greedy == true
  return trial
end

--- The headline figure of a policy, measured as `play` would and not added. One that is unstable has none.
---@param env envs.Env
---@param policy rl.Policy|rl.Rule
---@param given? run.play.options
---@return number? value
---@return number[] samples of which it is the mean
function Scoreboard:value(env, policy, given)
  local outcome = self:outcome(env, policy, given)
  return outcome.value, outcome.samples
end

--- Measures a policy as `value` does, and also says how it stands to the limits.
---@param env envs.Env
---@param policy rl.Policy|rl.Rule
---@param given? run.play.options
---@return run.Outcome
function Scoreboard:outcome(env, policy, given)
  return evaluator.outcome(self, types.check(env, "envs.Env", "the env"), policy, resolve("run.play", given))
end

--- The env's best baseline with its best parameters, measured as `play` would. It is `random` only if there is
--- no other. Nothing is added.
---@param env envs.Env of the purpose `validation`
---@param given? run.play.options
---@return run.Tuned?
function Scoreboard:best_rule(env, given)
  return best_rule(self, types.check(env, "envs.Env", "the env"), resolve("run.play", given))
end

--- A sentence for each reason why rows are unsettled.
---@nodoc
---@param wanted? fun(row: run.Result): boolean
---@return string[]
function Scoreboard:doubts(wanted)
  local reasons, policies, metrics = {}, {}, {}
  local function remember(list, item)
    if not tables.find(list, item) then list[#list + 1] = item end
  end
  for _, row in ipairs(tables.filter(self.rows, function(row) return row.doubt and (not wanted or wanted(row)) end)) do
    remember(reasons, row.doubt)
    policies[row.doubt], metrics[row.doubt] = policies[row.doubt] or {}, metrics[row.doubt] or {}
    remember(policies[row.doubt], row.policy)
    remember(metrics[row.doubt], row.metric)
  end
  return tables.map(reasons, function(reason)
    local named = #policies[reason] > MAX_NAMED and #policies[reason] .. " policies"
      or table.concat(policies[reason], ", ")
    return ("The figures of %s for %s are unsettled: %s."):format(table.concat(metrics[reason], ", "), named, reason)
  end)
end

--- The other baselines that the samples cannot tell from one.
---@nodoc
---@param policy string
---@return string[]
function Scoreboard:level_with(policy)
  local metric = self.metric
  local ours, our_exact = self:find(policy, metric.name), metric.exact and self:find(policy, metric.exact)
  local level = tables.filter(self.rows, function(row)
    if row.metric ~= metric.name or row.role ~= "baseline" or row == ours or not row.samples then return false end
    if limits.keeping_in(limits.of(metric), self.rows, row.policy).excess > 0 then return false end
    local their_exact = our_exact and self:find(row.policy, metric.exact)
    if our_exact and their_exact and doubts.are_apart(their_exact.value, our_exact.value) then return false end
    return ours and ours.samples and not self:is_surely_better(ours.samples, row.samples)
  end)
  return tables.pluck(level, "policy")
end

--- The rows of `results.csv`.
---@return run.Result[]
function Scoreboard:results()
  return tables.map(self.rows, function(row)
    local result = tables.merge(row)
    result.samples, result.doubt, result.may_be_far_off = nil, nil, nil
    return result
  end)
end

--- The rows of `test_episodes.csv`: one for each policy and test episode, with a column for each metric.
---@nodoc
---@return table[] rows
---@return string[] columns
function Scoreboard:episode_rows()
  local rows, names = {}, {}
  for _, played in ipairs(self.episodes) do
    local own = {}
    for metric, samples in pairs(played.figures) do
      local column = (metric == "policy" or metric == "episode" or metric == "input" and self.inputs)
          and "metric_" .. metric
        or metric
      names[#names + 1] = column
      for episode, value in ipairs(tensor.new(samples, "float64"):flatten():totable()) do
        own[episode] = own[episode]
          or { policy = played.policy, episode = episode, input = self.inputs and self.inputs[episode] }
        own[episode][column] = is_number(value) and value or nil
      end
    end
    table.move(own, 1, #own, #rows + 1, rows)
  end
  return rows, tables.join({ "policy", "episode", self.inputs and "input" }, tables.distinct(names))
end

--- The statistics of one score against another, by name.
---@param ours run.Result
---@param theirs run.Result
---@param confidence? number
---@return table<string, table>
local function compare(ours, theirs, confidence)
  local function exactly(value) return { value = value, low = value, high = value } end
  if ours.status == "exact" and theirs.status == "exact" then
    return { difference = exactly(ours.value - theirs.value), ratio = exactly(ours.value / theirs.value) }
  end
  local function samples_of(row, other)
    return row.samples
      or row.status == "exact" and tables.map(other.samples or {}, function() return row.value end)
      or {}
  end
  local first, second = samples_of(ours, theirs), samples_of(theirs, ours)
  local a, b = whole_pairs(first, second)
  local ratios = tables.filter(tables.map(a, function(value, index) return value / b[index] end), is_number)
  if #a == 0 then return {} end
  return {
    difference = stats.paired(a, b, confidence),
    ratio = stats.ratio(a, b, confidence),
    median_ratio = ratios[1] and stats.median(ratios, confidence),
  }
end

--- The rows of `comparison.csv`: `learned` against each other policy. A ratio to 0 is left out.
---@param policy? string another to compare, in place of `learned`
---@return table[]
function Scoreboard:comparisons(policy)
  local rows = {}
  policy = types.check(policy or "learned", "string", "comparisons: the policy")
  for _, theirs in ipairs(self.rows) do
    local ours = theirs.policy ~= policy and self:find(policy, theirs.metric)
    local statistics = ours and compare(ours, theirs, self.confidence) or {}
    for _, name in ipairs { "difference", "ratio", "median_ratio" } do
      local found = statistics[name]
      if found and found.value - found.value == 0 then
        rows[#rows + 1] =
          tables.merge(found, { policy = policy, reference = theirs.policy, metric = theirs.metric, statistic = name })
      end
    end
  end
  return rows
end

return run
