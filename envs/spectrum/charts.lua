--- Pictures of how policies share the channels.
local plot = require "sojourn.plot"
local rl = require "sojourn.rl"
local tensor = require "sojourn.tensor"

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
---@return plot.Chart
function spectrum.throughput_chart(env, policy, episodes)
  local series = { policy and { name = "learned", y = spectrum.throughput_by_slot(env, policy, episodes) } }
  for _, baseline in ipairs(env:baselines()) do
    local curve = spectrum.throughput_by_slot(env, env:baseline(baseline.name), episodes)
    series[#series + 1] = { name = baseline.name, y = curve, style = baseline.role == "bound" and "dashed" or "line" }
  end
  return plot.lines { title = "Throughput by slot", x_label = "slot", y_label = "throughput", series = series }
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
