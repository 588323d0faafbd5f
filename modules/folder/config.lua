--- A run's `config.json`.
local fail = require "sojourn.core.fail"
local files = require "sojourn.core.files"
local guards = require "sojourn.folder.guards"
local json = require "sojourn.core.json"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"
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
  { "ended_at", "Natural" },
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
  local scored = types.check(config.scored or {}, "table", file .. ": scored")
  types.check(scored.cells or {}, "string[][]", file .. ": scored.cells")
  types.check({ scored.opening or {}, scored.caveats or {} }, "string[][]", file .. ": scored.opening and caveats")
  if config.env then
    types.check(config.env.name, "string", file .. ": env.name")
    types.check(config.env.options, "table", file .. ": env.options")
  end
  if config.metric then
    local metric, place = config.metric, file .. ": metric."
    types.check(metric.name, "string", place .. "name")
    types.check(metric.direction, { "lower", "higher" }, place .. "direction")
    types.check(metric.also or {}, "string[]", place .. "also")
    types.check(metric.at_most or {}, "table<string, number>", place .. "at_most")
    types.check(metric.at_least or {}, "table<string, number>", place .. "at_least")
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

--- Options as JSON can hold them. Reading them as options takes them back.
---@param value any
---@return any
function configs.plain(value)
  if type(value) == "number" and value - value ~= 0 then return text.exact(value) end
  if type(value) == "table" and value.declaration then return value.declaration.path or value.declaration.name end
  if type(value) == "table" then
    local plain, is_list = {}, tables.is_list(value)
    for key, item in pairs(value) do
      plain[is_list and key or tostring(key)] = configs.plain(item)
    end
    return plain
  end
  if type(value) == "string" and not utf8.len(value) then
    fail("%s is not UTF-8, so config.json cannot hold it", text.show(value))
  end
  -- What is not data is left out. It comes from the script again, which the digests guard.
  if type(value) ~= "function" and type(value) ~= "userdata" and type(value) ~= "thread" then return value end
end

---@param config table
---@return string
function configs.encode(config)
  -- Lua cannot tell an empty map from an empty list, and every table at the top level that can be empty is a map.
  return json.encode(configs.plain(config), true):gsub('(\n  "[%w_]+": )%[%]', "%1{}") .. "\n"
end

return configs
