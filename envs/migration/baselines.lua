--- The classical rules and the bounds, each as `envs.Baseline.options`.
local fail = require "sojourn.core.fail"
local rl = require "sojourn.rl"
local tensor = require "sojourn.tensor"

local baselines = {}

---@param env envs.Env
---@param field "cell"|"host"
---@return rl.Rule
local function repeating(env, field)
  local column = env.model.layout[field]
  return rl.Rule { spaces = env.spaces, act = function(_, observation) return observation:select(2, column) end }
end

--- Follows a plan that is made when an episode starts.
---@param env envs.Env
---@param make_plans fun(keys: Tensor, inputs: Tensor): Tensor [copies, slots]
---@return rl.Rule
local function planned(env, make_plans)
  local function act(rule)
    local state = env:get_state()
    if not (rule.keys and rule.keys:equal(state.batch.key)) then
      rule.keys, rule.plans = state.batch.key, make_plans(state.batch.key, state.batch.input)
    end
    return rl.chosen_values(rule.plans, state.slot)
  end
  return rl.Rule { spaces = env.spaces, act = act }
end

baselines.always = { policy = function(env) return repeating(env, "cell") end }
baselines.never = { policy = function(env) return repeating(env, "host") end }

baselines.fixed = {
  grid = function(env) return { server = tensor.range(1, env.model.servers):totable() } end,
  exhaustive = true,
  policy = function(env, parameters)
    local hosts = tensor.full(env.copies, parameters.server, "float64")
    return rl.Rule { spaces = env.spaces, act = function() return hosts end }
  end,
}

---@param options table
---@return Tensor hops [servers, servers]
local function hops_of(options)
  local cells = tensor.range(0, options.cols * options.rows - 1):to("float64")
  local columns, rows = cells % options.cols, cells // options.cols
  return (columns - columns:unsqueeze(2)):abs() + (rows - rows:unsqueeze(2)):abs()
end

--- Moves when that would pay within `horizon` slots if the user stood still. It is told the servers' mean loads.
baselines.hysteresis = {
  informed = true,
  grid = { horizon = { 3, 1, 2, 4, 6, 10, 30, 100 } },
  policy = function(env, parameters)
    local options, means, layout = env.options, env.model.means, env.model.layout
    local hops = hops_of(options)
    local apart = hops:gt(0):to("float64")
    local staying = means.workloads / options.cpu + hops * options.hop_delay
    local moving = hops * means.move_coef
      + apart * (options.image_every_slot and 0 or 8 * means.image_mb / options.fibre)
    local function act(_, observation)
      local cell, host = observation:select(2, layout.cell), observation:select(2, layout.host)
      local transfer = observation:narrow(2, layout.data, 1):to("float64") / options.fibre
      local each_slot = staying:index_select(1, cell) + apart:index_select(1, cell) * transfer
      local slots = (env.model.slots + 1 - env:get_state().slot):to("float64"):minimum(parameters.horizon)
      return (each_slot * slots:unsqueeze(2) + moving:index_select(1, host)):argmin(2)
    end
    return rl.Rule { spaces = env.spaces, act = act }
  end,
}

--- It sees only the latencies that it pays, so it can be played ahead.
baselines.thompson = {
  policy = function(env)
    return planned(env, function(keys, inputs) return env.model.world:thompson(keys, inputs) end)
  end,
}

--- The actions of a replayed file.
baselines.recorded = {
  applies = function(env) return env.model.replay and env.model.replay.actions end,
  policy = function(env)
    local actions = env.model.replay and env.model.replay.actions
    if not actions then fail("migration: the baseline recorded needs system_info, with a column named action") end
    return planned(env, function(keys) return actions:expand(#keys, #actions) end)
  end,
}

--- Knows the user's path ahead, and only the means of what is hidden. On average, no policy with the partial
--- observation does better.
baselines.blind = {
  role = "bound",
  applies = function(env) return env.options.observation == "partial" and not env.model.replay end,
  policy = function(env)
    local means = env.model.means
    local hidden = tensor.cat { tensor.new({ means.image_mb, means.move_coef }, "float64"), means.workloads }
    return planned(env, function(keys, inputs) return env.model.world:shortest(keys, inputs, hidden) end)
  end,
}

--- Knows every draw ahead.
baselines.optimal = {
  role = "bound",
  policy = function(env)
    return planned(env, function(keys, inputs) return env.model.world:shortest(keys, inputs) end)
  end,
}

return baselines
