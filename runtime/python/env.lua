--- An env that Python plays. Its actions count from 1 here; the package shifts them.
local class = require "sojourn.core.class"
local options = require "sojourn.core.options"
local sojourn = require "sojourn"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"

local TUNING_EPISODES = 100

---@class python.Env
---@field private env envs.Env
---@field private observation Tensor
---@field private info envs.Info
---@field private rules rl.Rule[]
---@overload fun(request: table): python.Env
local Served = class.define "python.Env"

function Served:init(request)
  local schema = sojourn.envs.options(request.name)
  self.env = sojourn.envs.make(request.name, options.read_all(schema, request.options, request.name))
  self.rules = {}
  if self.env.spaces.agents > 1 then
    error(("%s has %d agents, and a Gymnasium env has one"):format(request.name, self.env.spaces.agents), 0)
  end
end

---@return table
function Served:describe()
  local env, spaces = self.env, self.env.spaces
  return {
    name = env.name,
    observation = spaces.observation,
    actions = spaces.actions,
    groups = spaces.groups,
    low = spaces.low,
    high = spaces.high,
    names = env:names(),
    rules = tables.pluck(env:baselines(), "name"),
  }
end

---@param request { inputs: Tensor? }
---@return table
function Served:reset(request)
  self.observation, self.info = self.env:reset { inputs = request.inputs }
  return { observation = self.observation, mask = self.info.mask }
end

---@param request { actions: Tensor }
---@return table
function Served:step(request)
  local observation, reward, terminated, truncated, info = self.env:step(request.actions)
  self.observation, self.info = observation, info
  local metrics = {}
  for _, episode in ipairs(info.episodes or {}) do
    for name, value in pairs(episode.metrics or {}) do
      metrics[#metrics + 1] = { episode.copy - 1, name, text.exact(value) } -- as text, since JSON has no NaN
    end
  end
  return {
    observation = observation,
    reward = reward,
    terminated = terminated,
    truncated = truncated,
    mask = info.mask,
    duration = info.duration,
    final_observation = info.final_observation,
    final_mask = info.final_mask,
    metrics = metrics,
  }
end

--- Makes one of the env's rules. Unless its parameters are given, it is tuned as a run would tune it.
---@param request { name: string, parameters: table }
---@return table
function Served:make_rule(request)
  local env, name = self.env, request.name
  local candidates, parameters = env:baselines({ name })[1].candidates, request.parameters
  for _, key in ipairs(tables.sorted_keys(parameters)) do
    if candidates[1][key] == nil then
      error(("%s has no parameter %s; %s"):format(name, key, text.suggest(key, tables.sorted_keys(candidates[1]))), 0)
    end
  end
  if candidates[2] and not next(parameters) then
    local episodes = env.definition.declaration.scoring.validation_episodes or TUNING_EPISODES
    local tuned = sojourn.run.Scoreboard(env.definition.declaration.metric):best_rule(
      env:remake { purpose = "validation", copies = episodes },
      { episodes = episodes, baselines = { name } }
    )
    parameters = tuned and tuned.parameters or {}
  end
  parameters = tables.merge(candidates[1], parameters)
  local rule = env:baseline(name, parameters)
  rule:reset(sojourn.random.new(env.options.seed, "policy", name), env)
  table.insert(self.rules, rule)
  local shown = tables.map_values(parameters, function(value)
    local is_plain = type(value) == "string" or type(value) == "boolean" or math.type(value) and value - value == 0
    if is_plain then return value end
    return text.show(value)
  end)
  return { rule = #self.rules, parameters = shown }
end

---@param request { rule: integer }
---@return table
function Served:act(request)
  if not self.observation then error("call reset() first", 0) end
  return { actions = sojourn.tensor.as_tensor((self.rules[request.rule]:act(self.observation, self.info)), "float64") }
end

---@return table
function Served:render() return { text = text.valid(self.env:render()) } end

return Served
