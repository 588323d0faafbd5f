--- Scores a policy and every rule on the same jobs: the mean time in system, and its percentiles.
local fail = require "sojourn.core.fail"
local native = require "sojourn.envs.loadbalance.native"
local rules = require "sojourn.envs.loadbalance.rules"
local schedules = require "sojourn.envs.loadbalance.schedules"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"
local text = require "sojourn.core.text"

---@class sojourn.envs.loadbalance
local loadbalance = {}

local PERCENTILES = { "time_in_system_median", "time_in_system_p95", "time_in_system_p99" }
local PERCENTILE_SHARES = { 0.5, 0.95, 0.99 }
local TAIL_SHARES = { 0.01, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99, 0.995, 0.998, 0.999, 0.9999 }
local SIZE_SHARES = { 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.97, 0.99, 1 }
local MOST_SECTIONS, SHORTEST_SECTION, RULES_DRAWN = 20, 100, 3

--- What the report draws.
---@class loadbalance.Findings
---@field service_rates number[]
---@field shares number[] Of the jobs.
---@field tails { policy: string, times: Tensor }[] For the leading policies, the time within which each share leaves.
---@field routing { policy: string, sizes: number[], counts: Tensor } The jobs up to each size, [sizes, servers].

--- Fails unless each name is `learned` or a rule's.
---@param names? string[]
function loadbalance.check_policy_names(names)
  local known = tables.join({ "learned" }, rules.NAMES)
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
---@param is_trace boolean
---@return table<string, stats.Samples>
local function figures_of(times, is_trace)
  local all, figures = joined(times), {}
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
  local work, time, part = 0, 0, env.model.part
  for _, input in ipairs(inputs) do
    work, time = work + input.size:sum():item(), time + input.arrival[#input.arrival] - input.arrival[1]
  end
  local load = work / (time * tensor.new(env.options.service_rates, "float64"):sum():item())
  if part then
    scores:note(
      "Scored once on jobs %d to %d of the trace's %d, from empty servers. Intervals come from consecutive sections.",
      part.first,
      part.first + #inputs[1].size - 1,
      env.model.trace.jobs:size(2)
    )
  end
  if time > 0 then
    local warning = " No rule can keep up with that: check that service_rates are in size per unit of time."
    scores:note(
      "The jobs bring %s%% of the work that the servers can do.%s",
      text.rounded(100 * load, 3),
      load >= 1 and warning or ""
    )
  end
end

---@class loadbalance.score.options
---@field env envs.Env
---@field policy? rl.Policy|rl.Rule The learned one.
---@field episodes integer Inputs to play. A trace's part is played once instead.
---@field export? string[] The policies whose jobs are written, into `run`.
---@field run? run.Run

--- Adds the policy, if there is one, and the rules to a scoreboard.
---@param scores run.Scoreboard
---@param options loadbalance.score.options
---@return loadbalance.Findings
function loadbalance.score(scores, options)
  local env, policy = options.env, options.policy
  local part, inputs = env.model.part, {}
  if not policy and tables.find(options.export or {}, "learned") then
    fail("eval.export_jobs: there is no learned policy here; name a rule, such as least_work")
  end
  for number = 1, part and 1 or options.episodes do
    inputs[number] = part and schedules.whole_part(env) or schedules.input(env, number)
  end
  describe(scores, env, inputs)
  local learned = policy
      and schedules.actions(part and env:remake { copies = 1, episode_jobs = part.count } or env, policy, inputs)
    or {}
  local function play(name, input)
    return schedules.play(env, input, name == "learned" and learned[input.number] or name)
  end

  local tails = {}
  for _, name in ipairs(tables.join(policy and { "learned" } or {}, rules.NAMES)) do
    local export = tables.find(options.export or {}, name)
      and schedules.exporter(options.run:file("jobs_" .. name .. ".csv"))
    local times = tables.map(inputs, function(input)
      local schedule = play(name, input)
      if export then export(schedule) end
      return schedules.times(schedule)
    end)
    scores:add(name, name == "learned" and "learned" or "baseline", figures_of(times, part ~= nil))
    local rank = name == "learned" and -math.huge or scores:find(name, "time_in_system").value or math.huge
    tails[#tails + 1] =
      { policy = name, times = native.quantiles(joined(times), TAIL_SHARES), rank = rank, order = #tails }
  end

  table.sort(tails, function(a, b) return a.rank < b.rank or a.rank == b.rank and a.order < b.order end)
  local leader = tails[1].policy
  local sizes, counts =
    routing_of(tables.map(inputs, function(input) return play(leader, input) end), env.spaces.actions)
  return {
    service_rates = env.options.service_rates,
    shares = TAIL_SHARES,
    tails = table.move(tails, 1, RULES_DRAWN + (policy and 1 or 0), 1, {}),
    routing = { policy = leader, sizes = sizes, counts = counts },
  }
end

return loadbalance
