--- The env of a run of `auto`, or of an experiment that extends it for one env, as `ppo` takes it.
local sojourn = require "sojourn"

local env_options = {}

---@param auto run.Experiment
---@return string|envs.Definition
function env_options.name(auto) return auto.declaration.env or auto.options.env end

--- Those of some options that are the env's or its limits, under the keys that they have in `ppo`.
---@param auto run.Experiment
---@param options table
---@return table
function env_options.of(auto, options)
  local own = { preset = options.preset }
  for key, value in pairs(options) do
    if key:find("^env%.") or key:find("^at_%l+%.") then own[key] = value end
  end
  for _, option in ipairs(auto.declaration.env and sojourn.envs.options(auto.declaration.env) or {}) do
    if option.name ~= "preset" and option.name ~= "seed" then own["env." .. option.name] = options[option.name] end
  end
  local recorded = sojourn.envs.find(env_options.name(auto)).declaration.recorded
  -- Inputs that are given for the test free some for training.
  if recorded then own["eval." .. recorded.option] = options["eval." .. recorded.option] end
  return own
end

return env_options
