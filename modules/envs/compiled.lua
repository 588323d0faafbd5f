--- Definitions of the environments that are written against sojourn_env.h: built in, or in a shared library.
local define = require("sojourn.envs.definition").define
local native = require "sojourn.envs.compiled.native"
local rl = require "sojourn.rl"
local tables = require "sojourn.core.tables"
local types = require "sojourn.core.types"

local compiled = {}

--- The types of option that a SojournValue can hold.
local TYPES = { "boolean", "string", "Path" }
for _, numeric in ipairs { "number", "integer", "Count", "Natural", "Positive", "NonNegative", "Fraction" } do
  TYPES = tables.join(TYPES, { numeric, numeric .. "[]" })
end

--- An option as `envs.define` takes it.
---@param option { name: string, fallback?: string, type?: string, help?: string }
---@param path string
---@return table
local function option_of(option, path)
  ---@type string|string[]
  local kind = {}
  for word in (option.type or ""):gmatch("[^|]+") do
    kind[#kind + 1] = word
  end
  if #kind < 2 then kind = types.check(option.type, TYPES, ("%s: the type of %s"):format(path, option.name)) end
  local default = option.fallback
    and types.parse(option.fallback, kind, ("%s: the default of %s"):format(path, option.name))
  return { option.name, default, kind, option.help }
end

---@param library userdata
---@param index integer
---@param rule { name: string, parameter?: string, grid: string }
---@param path string
---@return envs.Baseline.options
local function baseline_of(library, index, rule, path)
  local place = ("%s: the grid of %s"):format(path, rule.name)
  return {
    grid = rule.parameter and { [rule.parameter] = types.parse(rule.grid, "number[]", place) },
    policy = function(env, parameters)
      local parameter = rule.parameter
        and types.check(parameters[rule.parameter], "number", ("%s: %s"):format(rule.name, rule.parameter))
      local function act(self) return native.act(library, env.batch, index, self.rng, parameter) end
      local played = rl.Rule { spaces = env.spaces, act = act }
      played.built_in = rule.name -- for an estimator that can play it without stepping
      played.declared = { name = rule.name, parameters = parameters }
      return played
    end,
  }
end

---@param source string its path or name, for messages
---@param additions table
---@param library userdata
---@param declared table
---@return envs.Definition
local function definition_of(source, additions, library, declared)
  local options = tables.map(declared.options, function(option) return option_of(option, source) end)
  local definition = define(tables.merge(additions, {
    name = declared.name,
    description = declared.description,
    objective = declared.average and "average" or "return",
    needs_memory = declared.needs_memory,
    running_metrics = declared.running_metrics,
    options = tables.join(options, additions.options or {}),
  }))
  for index, rule in ipairs(declared.baselines) do
    definition.baselines[rule.name] = baseline_of(library, index, rule, source)
  end

  if declared.has_transition then
    definition.transition, definition.declaration.streams = native.transition, declared.streams
  end

  -- One setup in C gives both the limits and the simulator, which then waits here for its batch. What the Lua side
  -- has settled on `self` goes before the option of the same name.
  function definition:spaces()
    local limits
    self.waiting, limits = native.simulator(library, tables.merge(self.options, self))
    return limits
  end
  function definition:simulator()
    local simulator = self.waiting
    self.waiting = nil
    return simulator
  end
  return definition
end

--- The definition of a built-in env.
---@param name string
---@param additions? table what `envs.define` takes and C does not say: presets, the metric, options that only Lua reads
---@return envs.Definition
function compiled.define(name, additions) return definition_of(name, additions or {}, native.find(name)) end

--- The definition of the env in a library.
---@param path string from the root
---@return envs.Definition
function compiled.open(path)
  local definition = definition_of(path, {}, native.open(path))
  definition.declaration.path = path
  return definition
end

return compiled
