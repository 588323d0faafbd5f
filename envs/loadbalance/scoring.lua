--- How dispatchers are scored: by the time in system of every job, with its percentiles. An experiment's `settings` may
--- give `export`, the policies whose jobs are written.
local charts = require "sojourn.envs.loadbalance.charts"
local doubts = require "sojourn.scoring.doubts"
local fail = require "sojourn.core.fail"
local native = require "sojourn.envs.loadbalance.native"
local schedules = require "sojourn.envs.loadbalance.schedules"
local stats = require "sojourn.stats"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"
local text = require "sojourn.core.text"
local trace_parts = require "sojourn.envs.trace_parts"

---@class sojourn.envs.loadbalance
local loadbalance = {}

local PERCENTILES = { "time_in_system_median", "time_in_system_p95", "time_in_system_p99" }
local PERCENTILE_SHARES = { 0.5, 0.95, 0.99 }
local TAIL_SHARES = { 0.01, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99, 0.995, 0.998, 0.999, 0.9999 }
local SIZE_SHARES = { 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.97, 0.99, 1 }
local MOST_SECTIONS, SHORTEST_SECTION, RULES_DRAWN, JOBS_FOR_A_HEAVY_TAIL = 20, 100, 3, 5e5

--- What the report draws.
---@class loadbalance.Findings
---@field service_rates number[] The speed of each server.
---@field shares number[] The shares of the jobs for which `tails` has a time.
---@field tails { policy: string, times: Tensor }[] For the leading policies, the time within which each share leaves.
---@field routing { policy: string, sizes: number[], counts: Tensor } The jobs up to each size, [sizes, servers].

--- Fails unless each name is `learned` or a rule's.
---@param names? string[]
function loadbalance.check_policy_names(names)
  local known = tables.join({ "learned" }, tables.sorted_keys(require("sojourn.envs.loadbalance.env").baselines))
  for _, name in ipairs(names or {}) do
    if not tables.find(known, name) then
      fail("eval.export_jobs: no policy is named %s; %s", text.show(name), text.suggest(name, known))
    end
  end
end

--- A figure of all the jobs, as samples for its interval: the figures of consecutive sections, shifted so that their
--- mean is that of the whole (sectioning: Asmussen and Glynn, 2007).
---@param times Tensor
---@param figures_of fun(times: Tensor): Tensor
---@return Tensor [sections, figures]
local function sectioned(times, figures_of)
  local count, rows = math.max(1, math.min(MOST_SECTIONS, #times // SHORTEST_SECTION)), {}
  for section = 1, count do
    local before = (section - 1) * #times // count
    rows[section] = figures_of(times:narrow(1, before + 1, section * #times // count - before))
  end
  local samples = tensor.stack(rows)
  return samples - samples:mean(1) + figures_of(times)
end

---@param parts Tensor[]
---@return Tensor
local function joined(parts) return #parts == 1 and parts[1] or tensor.cat(parts) end

--- Samples of each metric, from the times of each input's jobs.
---@param times Tensor[]
---@param all Tensor those, one after another
---@param is_trace boolean
---@return table<string, stats.Samples>
local function figures_of(times, all, is_trace)
  local figures = {}
  figures.time_in_system = is_trace and sectioned(all, function(part) return part:mean() end)
    or tables.map(times, function(own) return own:mean():item() end)
  local percentiles = sectioned(all, function(part) return native.quantiles(part, PERCENTILE_SHARES) end)
  for index, name in ipairs(PERCENTILES) do
    figures[name] = percentiles:select(2, index)
  end
  return figures
end

--- How many jobs of each class of size went to each server.
---@param played loadbalance.Schedule[]
---@param servers integer
---@return number[] sizes the largest in each class
---@return Tensor counts
local function routing_of(played, servers)
  local size, action = joined(tables.pluck(played, "size")), joined(tables.pluck(played, "action"))
  local sizes, rows, before = {}, {}, 0
  for _, largest in ipairs(native.quantiles(size, SIZE_SHARES):totable()) do
    if largest > before then
      local within = (size:gt(before) & size:le(largest)):to("float64")
      rows[#rows + 1] = tensor.zeros(servers, "float64"):scatter_add(1, action, within)
      sizes[#sizes + 1], before = largest, largest
    end
  end
  return sizes, tensor.stack(rows)
end

--- Says what the figures cover, and warns of a cluster that cannot keep up.
---@param scores run.Scoreboard
---@param env envs.Env
---@param inputs loadbalance.Input[]
local function describe(scores, env, inputs)
  local works, capacities, part = {}, {}, env.model.part
  local rate = tensor.new(env.options.service_rates, "float64"):sum():item()
  -- A limit on time cuts off long gaps more often than short ones, so those that are left would overstate the load.
  local is_cut = not part and (env.options.horizon or env.options.max_time)
  for _, input in ipairs(tables.filter(inputs, function(input) return is_cut or #input.size > 1 end)) do
    local count, span = #input.size, input.arrival[#input.arrival] - input.arrival[1]
    local gap = is_cut and env.options.mean_gap or span / (count - 1) -- n jobs have n - 1 gaps between them
    works[#works + 1], capacities[#works + 1] = input.size:sum():item(), count * gap * rate
  end
  if part then
    env.model:note_unused({ "episode_jobs" }, "to score a trace")
    if env.options.trace_part == "whole" then
      env.model:note_unused({ "validation_share", "test_share" }, "to pick the jobs of trace_part=whole")
    end
    scores:note(
      "Scored once on jobs %d to %d of the trace's %d, from empty servers. Intervals come from consecutive sections.",
      part.first,
      part.first + #inputs[1].size - 1,
      env.model.trace.jobs:size(2)
    )
  end
  if not works[1] or stats.mean(capacities) == 0 then return end
  local load = stats.mean(works) / stats.mean(capacities)
  scores:note("The jobs bring %s%% of the work that the servers can do.", text.rounded(100 * load, 3))
  -- A few drawn jobs can bring too much by chance.
  if load >= 1 and (stats.paired(works, capacities).low or 0) >= 0 then
    local warning = "Warning: no rule can keep up with these jobs, so the figures grow with their number."
    scores:warn("%s Check that service_rates are in size per unit of time.", warning)
  end
end

--- Why the intervals from few drawn jobs are unsafe. With a Pareto tail one huge job can fill a server for a whole
--- episode, so samples that happen to have none look tame. And the tails are no surer than the episodes' means.
---@param options table the env's
---@param means stats.Samples
---@param jobs integer
---@return table<string, string>
local function doubts_of(options, means, jobs)
  if options.trace or jobs >= JOBS_FOR_A_HEAVY_TAIL then return {} end
  local reason = #means == 1 and doubts.FEW or doubts.of_samples(means --[[@as number[] ]], true)
  if options.size_distribution == "pareto" and options.pareto_shape <= 3 and not options.size_cap then
    reason = "the sizes have a heavy tail, which needs more jobs than these; raise eval.episodes"
  end
  return { time_in_system = reason, time_in_system_p95 = reason, time_in_system_p99 = reason }
end

---@type envs.Scoring.options
local hooks = { without_learning = trace_parts.without_learning }

function hooks.prepare(trial)
  local env, inputs = trial.env, {}
  local is_limited = trial.scores.metric.at_most or trial.scores.metric.at_least -- perhaps in a percentile
  if env.options.purpose == "validation" and not is_limited then return end
  for number = 1, env.model.part and 1 or trial.episodes do
    inputs[number] = env.model.part and schedules.whole_part(env) or schedules.input(env, number)
  end
  trial.inputs, trial.tails, trial.actions = tables.filter(inputs, function(input) return #input.size > 0 end), {}, {}
  if not trial.inputs[1] then fail("loadbalance: no job arrives before the horizon, so there is nothing to score") end
  if env.options.purpose == "validation" then return end
  if #trial.inputs < #inputs then
    trial.scores:note("%d of the %d episodes have no job, and are left out.", #inputs - #trial.inputs, #inputs)
  end
  describe(trial.scores, env, trial.inputs)
end

--- What becomes of the jobs of each input under a policy.
---@param trial run.Trial
---@param entrant run.Entrant
---@param each fun(schedule: loadbalance.Schedule): any
---@return any[]
local function play(trial, entrant, each)
  local env, rule = trial.env, entrant.policy_for(trial.env).built_in
  if not (rule or trial.actions[entrant.name]) then
    local stepped = env.model.part and env:remake { copies = 1, episode_jobs = env.model.part.count } or env
    trial.actions[entrant.name] = schedules.actions(stepped, entrant.policy_for(stepped), trial.inputs)
  end
  return tables.map(trial.inputs, function(input, index)
    trial:progress(index / #trial.inputs)
    return each(schedules.play(env, input, rule or trial.actions[entrant.name][index]))
  end)
end

function hooks.estimate(trial, entrant)
  if not trial.inputs then return nil end
  local export = trial.env.options.purpose ~= "validation"
    and tables.find(trial.settings.export or {}, entrant.name)
    and schedules.exporter(trial.run:file("jobs_" .. entrant.name .. ".csv"))
  local times = play(trial, entrant, function(schedule)
    if export then export(schedule) end
    return schedules.times(schedule)
  end)
  local all = joined(times)
  trial.tails[entrant.name] = native.quantiles(all, TAIL_SHARES)
  local figures = figures_of(times, all, trial.env.model.part ~= nil)
  return {
    figures = figures,
    by_episode = { time_in_system = tables.map(times, function(own) return own:mean():item() end) },
    averages = true,
    doubts = doubts_of(trial.env.options, figures.time_in_system, #all),
  }
end

function hooks.report(trial)
  local ranked, env = {}, trial.env
  for _, name in ipairs(trial.settings.export or {}) do
    if not trial.tails[name] then
      local cause = name == "learned" and "there is no learned policy here" or name .. " is not scored here"
      fail("eval.export_jobs: %s; name a rule, such as least_work", cause)
    end
  end
  for order, entrant in ipairs(trial.entrants) do
    local mean = trial.scores:find(entrant.name, "time_in_system").value or math.huge
    ranked[order] = { entrant = entrant, rank = entrant.role == "learned" and -math.huge or mean, order = order }
  end
  if not ranked[1] then return end
  table.sort(ranked, function(a, b) return a.rank < b.rank or a.rank == b.rank and a.order < b.order end)
  local leader = ranked[1].entrant
  local leading = table.move(ranked, 1, RULES_DRAWN + (leader.role == "learned" and 1 or 0), 1, {})
  local sizes, counts = routing_of(play(trial, leader, function(schedule) return schedule end), env.spaces.actions)
  trial.findings = {
    service_rates = env.options.service_rates,
    shares = TAIL_SHARES,
    tails = tables.map(
      leading,
      function(each) return { policy = each.entrant.name, times = trial.tails[each.entrant.name] } end
    ),
    routing = { policy = leader.name, sizes = sizes, counts = counts },
  }
  if trial.run then
    trial.run:plot("time_in_system", charts.distribution_chart(trial.findings))
    trial.run:plot("routing", charts.routing_chart(trial.findings))
  end
end

--- The env's hooks.
---@nodoc
loadbalance.hooks = hooks

---@class loadbalance.score.options
---@field env envs.Env The env that it plays.
---@field policy? rl.Policy|rl.Rule The learned one.
---@field episodes integer Inputs to play. A trace's part is played once instead.
---@field export? string[] The policies whose jobs are written, into `run`.
---@field run? run.Run The folder that files go to.

--- Scores as `Scoreboard:play` does, and also gives what the pictures are drawn from.
---@param scores run.Scoreboard
---@param options loadbalance.score.options
---@return loadbalance.Findings
function loadbalance.score(scores, options)
  local playing = { episodes = options.episodes, settings = { export = options.export }, run = options.run }
  return scores:play(options.env, options.policy, playing).findings
end

return loadbalance
