--- A run's policy as a file to use elsewhere.
local attempt = require "sojourn.core.attempt"
local c_source = require "sojourn.export.source"
local fail = require "sojourn.core.fail"
local files = require "sojourn.core.files"
local folders = require "sojourn.folder.run"
local json = require "sojourn.core.json"
local options = require "sojourn.core.options"
local sojourn = require "sojourn"
local store = require "sojourn.store"
local text = require "sojourn.core.text"
local types = require "sojourn.core.types"

local MODULE = ...

---@class sojourn.run
local run = {}

---@class run.export.options
---@field format? "c"|"safetensors" By default the one that `out` ends in, or else C.
---@field out? Path The file to write. By default `name` and the format's ending, in the current folder.
---@field checkpoint? "latest"|"best"|Natural By default the one that the run scored.
---@field name? string Starts every public name of the C file. Default: "policy".
---@field overwrite? boolean Whether a file that exists is replaced. Default: false.

--- How the run's score came about, which is how to call the policy to get that score.
---@param opened run.Run
---@param policy rl.Policy
---@return string
local function way_scored(opened, policy)
  local greedy = opened.config.options["eval.greedy"]
  if greedy == "auto" then
    local notes = table.concat(opened:notes(), "\n")
    greedy = notes:find("takes its likeliest action", 1, true) ~= nil
    if not greedy and not notes:find("draws its actions", 1, true) then return "" end
  end
  return ("The run scores it %s."):format(
    (greedy or policy.greedy) and "on its likeliest actions" or "on drawn actions"
  )
end

---@param opened run.Run
---@param policy rl.Policy
---@param checkpoint string
---@param name string
---@return string
local function as_c(opened, policy, checkpoint, name)
  local config = opened.config
  local shape = type(config.spaces) == "table" and config.spaces.observation
  if not (shape and type(config.env) == "table") then
    fail("%s has no env, so the shape of an observation is unknown", opened.path)
  end
  shape = types.check(shape, "Count[]", opened:file("config.json") .. ": spaces.observation")
  local origin = ("The policy that the experiment %s learned on the env %s, exported by Sojourn %s from %s. %s"):format(
    config.experiment,
    config.env.name,
    sojourn.version,
    checkpoint,
    way_scored(opened, policy)
  )
  local written, source = attempt(c_source, policy, shape, name, { origin })
  if not written then fail("cannot export the policy of %s: %s", checkpoint, source) end
  return source
end

--- Writes a run's policy as one C99 file, or as weights under PyTorch's names.
---@param path Path the run
---@param given? run.export.options
---@return string out the file
function run.export(path, given)
  local chosen = options.read_all(options.annotated(MODULE, "run.export.options"), given, "export")
  if not chosen.name:find("^[A-Za-z][A-Za-z0-9_]*$") then
    fail("export: name must be a letter and then letters, digits or _, got %s", text.show(chosen.name))
  end
  local format = chosen.format or (chosen.out or ""):match("%.(safetensors)$") or "c"
  local out = chosen.out or chosen.name .. "." .. format
  if files.kind(out) == "folder" then fail("%s is a folder; out names the file to write", out) end
  if files.kind(out) and not chosen.overwrite then
    fail("%s exists already; choose another out, or replace it with overwrite=true", out)
  end

  local opened = folders.open(path)
  local policy, checkpoint = opened:policy(chosen.checkpoint), opened:checkpoint(chosen.checkpoint)
  if format == "c" then
    files.write(out, as_c(opened, policy, checkpoint, chosen.name), true)
  else
    store.save(out, (policy:state_dict()), { format = "pt", policy = json.encode(policy:describe()) })
  end
  return out
end

return run
