--- Pictures of where a policy keeps the service, and of what that costs.
local episodes = require "sojourn.envs.migration.episodes"
local plot = require "sojourn.plot"

---@class sojourn.envs.migration
local migration = {}

local TERMS = { "uplink", "backhaul", "compute", "migration" }

--- Each policy's mean latency, split into its terms.
---@param results run.Result[]
---@return plot.Chart
function migration.latency_chart(results)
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

--- The first episode on the map: the user's path, and the hosts of the optimum and of the policy.
---@param env envs.Env of one copy
---@param policy? rl.Policy|rl.Rule
---@return plot.Chart
function migration.episode_chart(env, policy)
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
  local series = { user, through("optimal host", "dashed", episodes.hosts(env, env:baseline("optimal"), 1)) }
  if policy then
    local hosts = episodes.hosts(env, policy, 1)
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
function migration.load_chart(env)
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

return migration
