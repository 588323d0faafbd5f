--- What the classical rules of rules.c see, and the chances of those that draw.
local native = require "sojourn.envs.loadbalance.native"
local tensor = require "sojourn.tensor"

local rules = {}

local _, declared = require("sojourn.envs.compiled.native").find "loadbalance"
rules.NAMES = require("sojourn.core.tables").pluck(declared.baselines, "name")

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

--- Lets the rules that draw give their probabilities.
---@param baselines table<string, envs.Baseline.options>
function rules.add_chances(baselines)
  for name, chances in pairs(CHANCES) do
    local plain = baselines[name].policy --[[@as function]]
    baselines[name].policy = function(env)
      local rule = plain(env)
      function rule.probabilities() return chances(env) end
      return rule
    end
  end
end

return rules
