--- The classical rules as policies. They read the env's state, so they work whatever the observation is.
local native = require "sojourn.envs.loadbalance.native"
local rl = require "sojourn.rl"
local tensor = require "sojourn.tensor"

local rules = {}

rules.NAMES = {
  "least_work",
  "least_mixed",
  "jsq",
  "sect",
  "sed",
  "least_queued",
  "least_queued_time",
  "power_of_two",
  "random_weighted",
  "round_robin",
  "random",
}

--- What a rule can see of each server when a job is on offer. Each is [copies, servers].
---@class loadbalance.Views
---@field count Tensor The jobs present.
---@field queued Tensor The total size of those that wait.
---@field backlog Tensor The time until it is idle.
---@field mixed Tensor `queued`, plus the time left to the job in service.

---@param env envs.Env
---@return loadbalance.Views
function rules.views(env)
  local all = native.views(env.batch)
  return { count = all:select(3, 1), queued = all:select(3, 2), backlog = all:select(3, 3), mixed = all:select(3, 4) }
end

--- The chance of each server, under the rules that draw.
---@type table<string, fun(env: envs.Env): Tensor>
local CHANCES = {}

function CHANCES.random(env) return tensor.full({ env.rows, env.spaces.actions }, 1 / env.spaces.actions) end

function CHANCES.random_weighted(env)
  local rates = tensor.new(env.options.service_rates, "float64")
  return (rates / rates:sum()):to("float32"):expand(env.rows, #rates):clone()
end

--- A server wins both orders of a pair with a longer queue, and one order of a pair with an equal queue.
function CHANCES.power_of_two(env)
  local count, servers = rules.views(env).count, env.spaces.actions
  if servers == 1 then return CHANCES.random(env) end
  local wins = ((count:unsqueeze(2) - count:unsqueeze(3)):sign() + 1):sum(3) - 1
  return (wins / (servers * (servers - 1))):to("float32")
end

---@type table<string, envs.Baseline.options>
rules.baselines = {}
for _, name in ipairs(rules.NAMES) do
  rules.baselines[name] = {
    policy = function(env)
      return rl.Rule {
        spaces = env.spaces,
        act = function(rule) return native.choose(env.batch, name, rule.rng) end,
        probabilities = CHANCES[name] and function() return CHANCES[name](env) end,
      }
    end,
  }
end

return rules
