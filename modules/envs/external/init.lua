--- Environments from shared libraries, which are built against sojourn_env.h.
local fail = require "sojourn.core.fail"
local files = require "sojourn.core.files"
local native = require "sojourn.envs.external.native"
local rl = require "sojourn.rl"
local tables = require "sojourn.core.tables"
local types = require "sojourn.core.types"

local external = {}

---@type table<string, { digest: string, definition: envs.Definition }>
local loaded = {}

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
  local kind = types.check(option.type, TYPES, ("%s: the type of %s"):format(path, option.name))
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
      local function act() return native.act(library, env.batch, index, parameter) end
      return rl.Rule { spaces = env.spaces, act = act }
    end,
  }
end

---@param path string from the root
---@param define fun(declared: envs.define.options): envs.Definition
---@return envs.Definition
local function definition_of(path, define)
  local library, declared = native.open(path)
  local definition = define {
    name = declared.name,
    description = declared.description,
    objective = declared.average and "average" or "return",
    needs_memory = declared.needs_memory,
    options = tables.map(declared.options, function(option) return option_of(option, path) end),
  }
  definition.declaration.path = path
  for index, rule in ipairs(declared.baselines) do
    definition.baselines[rule.name] = baseline_of(library, index, rule, path)
  end

  -- The library's one setup gives both the limits and the simulator, which then waits here for its batch.
  function definition:setup()
    self.waiting, self.limits = native.simulator(library, self.options)
  end
  function definition:spaces() return self.limits end
  function definition:simulator()
    local simulator = self.waiting
    self.waiting = nil
    return simulator
  end
  return definition
end

--- The definition of the env in a library.
---@param path string
---@param define fun(declared: envs.define.options): envs.Definition
---@return envs.Definition
function external.load(path, define)
  local digest, absolute = files.digest(path), files.absolute(path)
  loaded[absolute] = loaded[absolute] or { digest = digest, definition = definition_of(absolute, define) }
  -- The dynamic loader would go on giving the old code, under the new file's digest.
  if loaded[absolute].digest ~= digest then
    fail("%s has changed since this process loaded it; start Sojourn again", path)
  end
  return loaded[absolute].definition
end

return external
