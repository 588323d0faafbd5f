--- A run's `config.json`.
local fail = require "sojourn.core.fail"
local files = require "sojourn.core.files"
local guards = require "sojourn.run.guards"
local json = require "sojourn.core.json"
local settings = require "sojourn.run.settings"
local types = require "sojourn.core.types"

local configs = {}

--- The type of each field of `config.json` that is read.
local FIELDS = {
  { "experiment", "string", required = true },
  { "options", "table<string, any>", required = true },
  { "given", "table<string, any>" },
  { "digests", "table<string, string>" },
  { "command", "string" },
  { "script", "string" },
  { "weights", "string" },
  { "weights_digest", "string" },
  { "ranks", "Count" },
  { "planned_iterations", "Natural" },
  { "spaces", "table" },
  { "env", "table" },
  { "metric", "table" },
}

---@param config table
---@param file string
local function check(config, file)
  for _, field in ipairs(FIELDS) do
    local value, place = config[field[1]], ("%s: %s"):format(file, field[1])
    if value ~= nil or field.required then types.check(value, field[2], place) end
    if type(value) == "table" and next(value) and type(next(value)) ~= "string" then fail("%s must be a map", place) end
  end
  types.check(config.derived or {}, "string[]", file .. ": derived")
  if config.env then
    types.check(config.env.name, "string", file .. ": env.name")
    types.check(config.env.options, "table", file .. ": env.options")
  end
  if config.metric then
    local metric, place = config.metric, file .. ": metric."
    types.check(metric.name, "string", place .. "name")
    types.check(metric.direction, { "lower", "higher" }, place .. "direction")
    types.check(metric.also or {}, "string[]", place .. "also")
    types.check({ metric.unit or "", metric.exact or "" }, "string[]", place .. "unit and exact")
  end
end

---@param folder string
---@return table
function configs.read(folder)
  local file = folder .. "/config.json"
  if not files.kind(file) then
    fail("%s is not a run folder: %s", folder, files.kind(folder) and "it has no config.json" or "it does not exist")
  end
  local config, problem = json.decode(files.read(file))
  if type(config) ~= "table" or math.type(config.format_version) ~= "integer" then
    fail("%s: %s", file, problem or "it has no format_version")
  end
  guards.check_format(folder, config.format_version)
  check(config, file)
  return config
end

---@param config table
---@return string
function configs.encode(config)
  -- Lua cannot tell an empty map from an empty list, and every table at the top level that can be empty is a map.
  return json.encode(settings.plain(config), true):gsub('(\n  "[%w_]+": )%[%]', "%1{}") .. "\n"
end

return configs
