--- The user's files that a run depends on: their digests, and copies of the scripts.
local fail = require "sojourn.core.fail"
local files = require "sojourn.core.files"
local scripts = require "sojourn.core.scripts"
local settings = require "sojourn.run.settings"
local tables = require "sojourn.core.tables"

local inputs = {}

---@param digests table<string, string>
---@param path string
local function add(digests, path)
  if files.kind(path) == "folder" then
    for _, name in ipairs(files.list(path)) do
      if files.kind(path .. "/" .. name) == "file" then add(digests, path .. "/" .. name) end
    end
  elseif not path:find("^/dev/") and not path:find("^/proc/") then
    digests[path] = files.digest(path)
  end
end

--- The digest of each script and input file, by its path.
---@param experiment run.Experiment
---@param schema options.Option[]
---@return table<string, string>
function inputs.digests(experiment, schema)
  local digests, env = {}, experiment.env and experiment.env.definition
  for _, script in pairs { experiment.declaration.path, env and env.declaration.path } do
    add(digests, script)
    for module in pairs(package.loaded) do -- what it has required from beside itself
      local neighbour = not package.preload[module]
        and package.searchpath(tostring(module), files.split(script) .. "/?.lua")
      if neighbour then add(digests, neighbour) end
    end
  end
  for _, option in ipairs(schema) do
    local value = experiment.options[option.name]
    if settings.names_file(option, value) then add(digests, value) end
  end
  return digests
end

--- Copies the scripts into the run, for the record.
---@param run run.Run
function inputs.keep_scripts(run)
  for _, path in ipairs(tables.filter(tables.sorted_keys(run.config.digests), scripts.is_path)) do
    local name = select(2, files.split(path))
    while files.kind(run:file("scripts/" .. name)) do
      name = "other_" .. name
    end
    files.make_folder(run:file("scripts"))
    files.write(run:file("scripts/" .. name), files.read(path))
  end
end

--- Fails unless every file is as it was.
---@param run run.Run
function inputs.verify(run)
  for _, path in ipairs(tables.sorted_keys(run.config.digests or {})) do
    if not files.kind(path) or files.digest(path) ~= run.config.digests[path] then
      fail(
        "%s %s since %s started, so the run would not go on as it began; put it back, or start anew with weights=%s",
        path,
        files.kind(path) and "has changed" or "is gone",
        run.path,
        run.path
      )
    end
  end
end

return inputs
