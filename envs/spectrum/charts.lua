--- Pictures of how policies share the channels.
local plot = require "sojourn.plot"
local rl = require "sojourn.rl"
local tensor = require "sojourn.tensor"
local types = require "sojourn.core.types"

---@class sojourn.envs.spectrum
local spectrum = {}

--- Calls `visit(episodes_before, slot, actions, acknowledged)` on each slot of the first episodes. The last two are
--- [copies, users], and copy c plays episode `episodes_before + c`.
---@param env envs.Env
---@param policy rl.Policy|rl.Rule
---@param episodes Count
---@param visit fun(episodes_before: integer, slot: integer, actions: Tensor, acknowledged: Tensor)
local function watch(env, policy, episodes, visit)
  local played, slots = 0, env.spaces.max_steps
  local function on_step(step)
    local after = step.next_info.final_observation or env:observe()
    local acknowledged = after:select(2, after:size(2)):reshape(env.copies, -1)
    visit(played // slots * env.copies, played % slots + 1, step.actions:reshape(env.copies, -1), acknowledged)
    played = played + 1
  end
  rl.evaluate(env, policy, { episodes = episodes, watch = on_step })
end

--- The share of the channels that carry a packet in each slot, as a mean over episodes.
---@param env envs.Env
---@param policy rl.Policy|rl.Rule
---@param episodes Count
---@return number[]
function spectrum.throughput_by_slot(env, policy, episodes)
  local curve = {}
  watch(env, policy, episodes, function(episodes_before, slot, _, acknowledged)
    local packets = acknowledged:narrow(1, 1, math.min(env.copies, episodes - episodes_before)):sum():item()
    curve[slot] = (curve[slot] or 0) + packets / (episodes * env.model.channels)
  end)
  return curve
end

--- The curves of a learned policy, if there is one, and of the baselines. They show how fast users settle.
---@param env envs.Env
---@param policy? rl.Policy|rl.Rule
---@param episodes Count
---@param entrants? run.Entrant[] of a trial, whose tuned rules are drawn in place of all the env's untuned ones
---@return plot.Chart
function spectrum.throughput_chart(env, policy, episodes, entrants)
  local series = { policy and { name = "learned", y = spectrum.throughput_by_slot(env, policy, episodes) } }
  for _, rule in
    ipairs(entrants or env:baselines() --[[@as table[] ]])
  do
    if rule.role ~= "learned" then
      local played = entrants and rule.policy_for(env) or env:baseline(rule.name)
      local curve = spectrum.throughput_by_slot(env, played, episodes)
      series[#series + 1] = { name = rule.name, y = curve, style = rule.role == "bound" and "dashed" or "line" }
    end
  end
  return plot.lines { title = "Throughput by slot", x_label = "slot", y_label = "throughput", series = series }
end

--- Each policy's throughput against its fairness. The best are at the top right.
---@param results run.Result[] as `run:results()` gives them
---@param limit? number the least `jain` that counts, which is drawn as a line
---@return plot.Chart
function spectrum.fairness_chart(results, limit)
  local series, jains = {}, {}
  for _, row in ipairs(types.check(results, "table[]", "fairness_chart: the results")) do
    if row.metric == "jain" then jains[row.policy] = row.value end
  end
  for _, row in ipairs(results) do
    if row.metric == "throughput" and row.value and jains[row.policy] then
      local point = { name = row.policy, style = "points", x = { jains[row.policy] }, y = { row.value } }
      point.low, point.high = row.low and { row.low }, row.high and { row.high }
      series[#series + 1] = point
    end
  end
  if limit and limit > 0 then
    series[#series + 1] = { name = "limit", style = "dashed", x = { limit, limit }, y = { 0, 1 } }
  end
  return plot.lines { title = "Throughput against fairness", x_label = "jain", y_label = "throughput", series = series }
end

--- What each user does in each slot of the first episode. Taking turns shows as diagonals, and capture as one row.
---@param env envs.Env
---@param policy rl.Policy|rl.Rule
---@return plot.Chart
function spectrum.episode_chart(env, policy)
  local channels, categories, columns = env.model.channels, { "silent" }, {}
  for channel = 1, channels do
    local where = channels > 1 and " on channel " .. channel or ""
    categories[1 + channel], categories[1 + channels + channel] = "sent" .. where, "collided" .. where
  end
  env = env:remake { copies = 1 }
  env:reset()
  local users = env:get_state().users:item()
  watch(env, policy, 1, function(_, slot, actions, acknowledged)
    local collided = actions:gt(1) & acknowledged:eq(0)
    columns[slot] = tensor.where(collided, actions + channels, actions)[1]:narrow(1, 1, users)
  end)
  return plot.heatmap {
    title = "The first test episode",
    x_label = "slot",
    y_label = "user",
    values = tensor.stack(columns, 2),
    categories = categories,
  }
end

return spectrum
