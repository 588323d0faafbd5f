--- What a command is told to run: an experiment, or an env by its file or its name, which stands for `auto` on that
--- env.
local attempt = require "sojourn.core.attempt"
local class = require "sojourn.core.class"
local definitions = require "sojourn.experiment.definition"
local fail = require "sojourn.core.fail"
local scripts = require "sojourn.core.scripts"
local sojourn = require "sojourn"
local tables = require "sojourn.core.tables"

---@param name string|run.Experiment
---@param given table flat options, to which an env is added
---@return run.Experiment
return function(name, given)
  local loaded = scripts.is_path(name) and scripts.load(name --[[@as string]]) or name
  local is_env = scripts.is_library(name)
    or scripts.is_python(name)
    or class.extends(loaded, class.known["envs.Definition"] or {})
  -- An experiment goes before the env of its name.
  is_env = is_env or tables.find(sojourn.envs.list(), name) ~= nil and not attempt(definitions.find, name)
  if not is_env then return definitions.find(name) end
  if given.env then fail("%s is an env already, so env=%s is one too many", tostring(name), tostring(given.env)) end
  given.env = name
  return definitions.find("auto")
end
