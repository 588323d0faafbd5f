--- The user's files that a run depends on: their digests, and copies of the scripts.
local fail = require "sojourn.core.fail"
local files = require "sojourn.core.files"
local guards = require "sojourn.folder.guards"
local options = require "sojourn.core.options"
local scripts = require "sojourn.core.scripts"
local settings = require "sojourn.experiment.settings"
local tables = require "sojourn.core.tables"

local inputs = {}

--- Adds a file to a set of paths, or all in a folder but for hidden files and runs.
---@param path string
---@param found table<string, boolean>
---@param seen table<string, boolean> folders, which links may lead back to
local function gather(path, found, seen)
  if path:find("^/dev/") and not path:find("^/dev/shm/") or path:find("^/proc/") then return end -- a stream
  if files.kind(path) == "file" then return scripts.gather_files(path, found) end
  if not files.kind(path) or seen[files.absolute(path)] then return end
  seen[files.absolute(path)] = true
  for _, name in ipairs(files.list(path)) do
    local inner = path .. "/" .. name
    local is_output = name == "runs" or scripts.holds_run(inner)
    if not name:find("^%.") and not is_output then gather(inner, found, seen) end
  end
end

--- The experiment's script and its env's, with what they have loaded so far.
---@param experiment run.Experiment
---@return table<string, boolean>
local function scripts_of(experiment)
  local found, env = {}, type(experiment.env) == "table" and experiment.env.definition
  for _, script in pairs { experiment.declaration.path, env and env.declaration.path or nil } do
    scripts.gather_files(script, found)
  end
  return found
end

--- The digest of each script and input file, by its path.
---@param experiment run.Experiment
---@param schema options.Option[]
---@param known? table<string, string> digests that need not be taken again
---@return table<string, string>
function inputs.digests(experiment, schema, known)
  local found, digests = scripts_of(experiment), {}
  for key, value in pairs(experiment.options) do
    local scoring = key:match("^eval%.(.*)")
    local option = options.find(schema, key)
      or scoring and options.find(schema, settings.env_key(experiment.declaration, scoring))
    for _, item in ipairs(option and (tables.is_list(value) and value or { value }) or {}) do
      if
        settings.names_file(option --[[@as options.Option]], item)
      then
        gather(files.absolute(item), found, {})
      end
    end
  end
  for path in pairs(found) do
    digests[path] = known and known[path] or files.digest(path)
  end
  return digests
end

--- Copies the scripts into the run, for the record.
---@param run run.Run
function inputs.keep_scripts(run)
  local function is_script(path) return scripts.is_path(path) or scripts.is_python(path) end
  for _, path in ipairs(tables.filter(tables.sorted_keys(run.config.digests or {}), is_script)) do
    local name, source = select(2, files.split(path)), files.read(path)
    while files.kind(run:file("scripts/" .. name)) and files.read(run:file("scripts/" .. name)) ~= source do
      name = "other_" .. name
    end
    files.make_folder(run:file("scripts"))
    files.write(run:file("scripts/" .. name), source)
  end
end

--- Records the scripts that the experiment has loaded since its setup.
---@param experiment run.Experiment
function inputs.note_late_scripts(experiment)
  local digests, grew = experiment.run.config.digests, false
  for path in pairs(scripts_of(experiment)) do
    if not digests[path] then
      digests[path], grew = files.digest(path), true
    end
  end
  if not grew then return end
  inputs.keep_scripts(experiment.run)
  experiment.run:save_config()
end

---@param run run.Run
---@param path string
---@param how string
local function refuse(run, path, how)
  local advice = how == "is new" and "take it away" or "put it back"
  local format = "%s %s since %s started, so the run would not go on as it began; %s, or start anew with weights=%s"
  fail(format, path, how, run.path, advice, run.path)
end

--- Whether a path is one of some others, or lies within one.
---@param path string
---@param places any[]
---@return boolean
local function is_within(path, places)
  local function holds(place) return type(place) == "string" and (path .. "/"):sub(1, #place + 1) == place .. "/" end
  return tables.filter(places, holds)[1] ~= nil
end

--- Fails unless each file is as it was.
---@param run run.Run
---@param digests table<string, string>
---@param replaced? any[] the former values of options that have been given anew, whose files need not be there
---@return table<string, string> verified
function inputs.verify(run, digests, replaced)
  local verified = {}
  for path, digest in pairs(digests) do
    verified[path] = not is_within(path, replaced or {}) and digest or nil
  end
  local path, how = guards.changed_input(verified)
  if path and how then refuse(run, path, how) end
  return verified
end

--- Fails if a resumed run has come upon a file that it did not begin with: one added to a folder of inputs, or a
--- script from another working folder in place of its namesake.
---@param run run.Run
---@param digests table<string, string> as they are after the new setup
---@param replacements any[] the values of options that have been given anew
function inputs.refuse_new(run, digests, replacements)
  local before, names = run.config.digests or {}, {}
  for path in pairs(before) do
    names[select(2, files.split(path))] = true
  end
  for _, path in ipairs(tables.sorted_keys(digests)) do
    local counts = not scripts.is_path(path) or names[select(2, files.split(path))]
    if counts and digests[path] ~= before[path] and not is_within(path, replacements) then
      refuse(run, path, before[path] and "has changed" or "is new")
    end
  end
end

return inputs
