--- What is shown of a migration policy once it is trained: pictures, episodes as files, and the paper's sweeps.
local sojourn = require "sojourn"
local csv, plot = sojourn.csv, sojourn.plot

local analysis = {}

local TERMS = { "uplink", "backhaul", "compute", "migration" }

--- Each policy's mean latency, split into its terms.
---@param results run.Result[]
---@return plot.Chart
function analysis.terms(results)
  local figures, bars = {}, {}
  for _, row in ipairs(results) do
    figures[row.policy] = figures[row.policy] or {}
    figures[row.policy][row.metric] = row.value
    if row.metric == "latency" then bars[#bars + 1] = { name = row.policy, value = {} } end
  end
  for _, bar in ipairs(bars) do
    for index, term in ipairs(TERMS) do
      bar.value[index] = figures[bar.name][term]
    end
  end
  table.sort(bars, function(a, b)
    local ours, theirs = figures[a.name].latency, figures[b.name].latency
    return ours < theirs or ours == theirs and a.name < b.name
  end)
  return plot.bars { title = "Where the time goes", x_label = "seconds an episode", parts = TERMS, bars = bars }
end

--- The hosts that a policy picks in an episode.
---@param env envs.Env of one copy
---@param policy rl.Policy|rl.Rule
---@param episode Count
---@return integer[]
local function hosts_of(env, policy, episode)
  local hosts, observation, info = {}, env:reset { inputs = { episode } }
  policy:reset(sojourn.random.new(env.options.seed, "episode", episode))
  for slot = 1, env.model.slots do
    local action, _ = policy:act(observation, info)
    hosts[slot] = math.tointeger(action:item())
    observation, _, _, _, info = env:step(action)
  end
  return hosts
end

--- Writes an episode as a file that `system_info=` replays, with a policy's actions.
---@param path string
---@param env envs.Env of one copy
---@param policy rl.Policy|rl.Rule
---@param episode Count
function analysis.write_episode(path, env, policy, episode)
  local hosts = hosts_of(env, policy, episode)
  env:reset { inputs = { episode } }
  local rows, columns = env.model:system_info(env:get_state())
  for slot, row in ipairs(rows) do
    row.action = hosts[slot]
  end
  csv.write(path, rows, { columns = columns })
end

--- The first episode on the map: the user's path, and the hosts of the optimum and of the policy.
---@param env envs.Env of one copy
---@param policy? rl.Policy|rl.Rule
---@return plot.Chart
function analysis.map(env, policy)
  local function through(name, style, hosts)
    local line = { name = name, style = style, x = {}, y = {} }
    for slot, host in ipairs(hosts) do
      line.x[slot], line.y[slot] = env.model:position(host)
    end
    return line
  end
  local user = { name = "user", x = {}, y = {} }
  env:reset { inputs = { 1 } }
  for slot, row in ipairs((env.model:system_info(env:get_state()))) do
    user.x[slot], user.y[slot] = row.x, row.y
  end
  local series = { user, through("optimal host", "dashed", hosts_of(env, env:baseline("optimal"), 1)) }
  if policy then
    local hosts = hosts_of(env, policy, 1)
    series[3] = through("learned host", "line", hosts)
    series[4] = through("its servers", "points", hosts) -- a host that never moves draws no line
  end
  return plot.lines {
    title = "One test episode on the map",
    x_label = "east (m)",
    y_label = "north (m)",
    series = series,
  }
end

--- Each server's mean background work, on the map.
---@param env envs.Env
---@return plot.Chart
function analysis.loads(env)
  local options = env.options
  return plot.heatmap {
    title = "Mean background work of each server",
    values = (env.model.means.workloads / options.cpu):reshape(options.rows, options.cols),
    x_label = "column",
    y_label = "row",
    value_label = "seconds",
    origin = "bottom",
  }
end

--- The paper's three: an option of the env, and the values at which it is held.
analysis.SWEEPS = {
  { option = "user_rate", first = 1, last = 9, step = 1, label = "the user's mean tasks a slot" },
  { option = "move_coef", first = 1, last = 9, step = 1, label = "seconds for each hop of a move" },
  { option = "density", first = 500, last = 9500, step = 1000, label = "cycles per bit of the user's tasks" },
}

--- Scores a policy and the baselines at each value of a sweep.
---@param sweep table
---@param score fun(changes: table): table[] gives rows of results
---@param rows table[] to which the results are added
---@return plot.Chart
function analysis.sweep(sweep, score, rows)
  local series, by_policy = {}, {}
  for setting = sweep.first, sweep.last, sweep.step do
    for _, result in ipairs(score { [sweep.option] = setting }) do
      result.option, result.setting, rows[#rows + 1] = sweep.option, setting, result
      local line = by_policy[result.policy]
      if not line then
        line = { name = result.policy, style = result.role == "bound" and "dashed" or "line", x = {}, y = {} }
        by_policy[result.policy], series[#series + 1] = line, line
      end
      line.x[#line.x + 1], line.y[#line.y + 1] = setting, result.value
    end
  end
  return plot.lines {
    title = "Sensitivity to " .. sweep.option,
    x_label = sweep.label,
    y_label = "latency (s)",
    log_y = true,
    series = series,
  }
end

return analysis
