--- The scores of several policies on the same inputs: `results.csv` and `comparison.csv`.
local class = require "sojourn.core.class"
local fail = require "sojourn.core.fail"
local rl = require "sojourn.rl"
local stats = require "sojourn.stats"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"
local text = require "sojourn.core.text"
local types = require "sojourn.core.types"

local resolve = require("sojourn.core.options").checker(...)

---@class sojourn.run
local run = {}

--- The figure that the verdict is about.
---@class run.Metric.options
---@field name string
---@field direction "lower"|"higher" Which is better.
---@field unit? string
---@field exact? string A metric that holds the same figure computed exactly. Where it exists, it decides.
---@field also? string[] Metrics that the verdict gives beside it. Default: {}.

--- A line of `results.csv`.
---@class run.Result
---@field policy string
---@field role "learned"|"baseline"|"bound"
---@field metric string
---@field value? number
---@field low? number
---@field high? number
---@field n? integer
---@field status "exact"|"estimated"|"unstable"
---@field package samples? number[]

--- `run.Scoreboard(metric)` gathers scores. The trained policy's name is `learned`. Samples at the same position must
--- come from the same input, as the comparisons are paired.
---@class run.Scoreboard
---@field metric run.Metric.options
---@field notes string[]
---@field package rows run.Result[]
---@overload fun(metric: run.Metric.options): run.Scoreboard
local Scoreboard = class.define "run.Scoreboard"
run.Scoreboard = Scoreboard

---@package
function Scoreboard:init(metric)
  self.metric, self.rows, self.notes = resolve("run.Metric", metric, "the metric"), {}, {}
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

--- Estimates from independent samples, a list for each metric. A NaN is left out, and lowers `n`.
---@param policy string
---@param role "learned"|"baseline"|"bound"
---@param figures table<string, stats.Samples>
function Scoreboard:add(policy, role, figures)
  for _, metric in ipairs(tables.sorted_keys(types.check(figures, "table", "Scoreboard:add: the figures"))) do
    local samples = tensor.new(figures[metric], "float64"):flatten():totable()
    local known = tables.filter(samples, is_number)
    local estimate = #known > 0 and stats.student(known) or { n = 0 }
    insert(
      self,
      tables.merge(estimate, { policy = policy, role = role, metric = metric, status = "estimated", samples = samples })
    )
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

--- For a policy whose figure has no long-run value. It gets no number.
---@param policy string
---@param role "learned"|"baseline"|"bound"
---@param metric string
function Scoreboard:add_unstable(policy, role, metric)
  insert(self, { policy = policy, role = role, metric = metric, status = "unstable" })
end

--- A sentence for the reader of the results.
---@param format string
---@param ... any
function Scoreboard:note(format, ...) self.notes[#self.notes + 1] = format:format(...) end

--- Whether `a` is the better value of the headline metric.
---@param a number
---@param b? number
---@return boolean
function Scoreboard:is_better(a, b)
  if b == nil or b ~= b then return a == a end
  return self.metric.direction == "lower" and a < b or self.metric.direction == "higher" and a > b
end

---@class run.play.options
---@field episodes? Count Default: 1000.
---@field validation_episodes? Count For tuning. Default: 100.
---@field may_be_greedy? boolean Whether the policy is made greedy if that does better on validation inputs.
---@field metrics? string[] The figures to report, by default all.

--- Plays the policy, if there is one, and each baseline of the env. Baselines are tuned on validation inputs first.
---@param env envs.Env of the purpose `test`
---@param policy? rl.Policy|rl.Rule
---@param given? run.play.options
function Scoreboard:play(env, policy, given)
  local options = resolve("run.play", given, "Scoreboard:play")
  local validation ---@type envs.Env
  local function best_of(candidates, policy_for)
    validation = validation
      or env:remake { purpose = "validation", copies = math.min(env.copies, options.validation_episodes) }
    local best, record = candidates[1], nil
    for _, candidate in ipairs(candidates) do
      local episodes = rl.evaluate(validation, policy_for(candidate), { episodes = options.validation_episodes })
      local value = rl.summarize(episodes, env.objective)[self.metric.name]
      if value and self:is_better(value, record) then
        best, record = candidate, value
      end
    end
    return best
  end
  local function score(name, role, player)
    local figures = rl.figures(rl.evaluate(env, player, { episodes = options.episodes }), env.objective)
    for metric in pairs(figures) do
      figures[metric] = tables.find(options.metrics or { metric }, metric) and figures[metric]
    end
    self:add(name, role, figures)
  end

  if policy and options.may_be_greedy and policy.greedy == false then
    policy.greedy = best_of({ "greedy", "drawn" }, function(way)
      policy.greedy = way == "greedy"
      return policy
    end) == "greedy"
    self:note(
      "The learned policy %s, which did better on validation inputs.",
      policy.greedy and "takes its likeliest action" or "draws its actions"
    )
  end
  if policy then score("learned", "learned", policy) end
  for _, baseline in ipairs(env:baselines()) do
    local parameters = baseline.candidates[1]
    if #baseline.candidates > 1 then
      parameters = best_of(
        baseline.candidates,
        function(candidate) return validation:baseline(baseline.name, candidate) end
      )
      self:note(
        "%s is tuned on validation inputs: %s.",
        baseline.name,
        table.concat(
          tables.map(
            tables.sorted_keys(parameters),
            function(name) return ("%s = %s"):format(name, text.show(parameters[name])) end
          ),
          ", "
        )
      )
    end
    score(baseline.name, baseline.role, env:baseline(baseline.name, parameters))
  end
end

--- The rows of `results.csv`.
---@return run.Result[]
function Scoreboard:results()
  return tables.map(self.rows, function(row)
    local result = tables.merge(row)
    result.samples = nil
    return result
  end)
end

--- The statistics of one score against another, by name.
---@param ours run.Result
---@param theirs run.Result
---@return table<string, table>
local function compare(ours, theirs)
  local function exactly(value) return { value = value, low = value, high = value } end
  if ours.status == "exact" and theirs.status == "exact" then
    return { difference = exactly(ours.value - theirs.value), ratio = exactly(ours.value / theirs.value) }
  end
  local function samples_of(row, other)
    return row.samples
      or row.status == "exact" and tables.map(other.samples or {}, function() return row.value end)
      or {}
  end
  local a, b, ratios = {}, {}, {}
  local first, second = samples_of(ours, theirs), samples_of(theirs, ours)
  for index = 1, #first == #second and #first or 0 do
    if is_number(first[index] - second[index]) then
      a[#a + 1], b[#b + 1] = first[index], second[index]
    end
    ratios[#ratios + 1] = is_number(first[index] / second[index]) and first[index] / second[index] or nil
  end
  if #a == 0 then return {} end
  return {
    difference = stats.paired(a, b),
    ratio = stats.ratio(a, b),
    median_ratio = ratios[1] and stats.median(ratios),
  }
end

--- The rows of `comparison.csv`: `learned` against each other policy. A ratio to 0 is left out.
---@return table[]
function Scoreboard:comparisons()
  local rows = {}
  for _, theirs in ipairs(self.rows) do
    local ours = theirs.policy ~= "learned" and self:find("learned", theirs.metric)
    local statistics = ours and compare(ours, theirs) or {}
    for _, name in ipairs { "difference", "ratio", "median_ratio" } do
      local found = statistics[name]
      if found and found.value - found.value == 0 then
        rows[#rows + 1] = tables.merge(
          found,
          { policy = "learned", reference = theirs.policy, metric = theirs.metric, statistic = name }
        )
      end
    end
  end
  return rows
end

return run
