--- A run's policy as a file to use elsewhere.
local attempt = require "sojourn.core.attempt"
local c_names = require "sojourn.export.names"
local c_source = require "sojourn.export.source"
local checkpoints = require "sojourn.folder.checkpoints"
local class = require "sojourn.core.class"
local fail = require "sojourn.core.fail"
local files = require "sojourn.core.files"
local folders = require "sojourn.folder.run"
local json = require "sojourn.core.json"
local options = require "sojourn.core.options"
local remarks = require "sojourn.core.remarks"
local scripts = require "sojourn.core.scripts"
local sojourn = require "sojourn"
local store = require "sojourn.store"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"
local types = require "sojourn.core.types"

local MODULE = ...

---@class sojourn.run
local run = {}

---@class run.export.options
---@field format? "c"|"safetensors" What is written. By default it is the format that `out` ends in, or else C.
---@field out? Path The file to write. By default `name` and the format's ending, in the current folder.
---@field checkpoint? "latest"|"best"|Natural Which checkpoint is exported. By default it is the one that the run
--- scored.
---@field name? string Starts every public name of the C file. Default: "policy".
---@field script? Path A script to run first, which defines the policy's own modules. Only C needs them.
---@field greedy? boolean Whether the policy takes its likeliest action. By default it acts as it was scored.
---@field overwrite? boolean Whether a file that exists is replaced. Default: false.

---@param opened run.Run
---@param chosen run.export.options
---@return string
local function as_c(opened, chosen)
  local checkpoint = opened:checkpoint(chosen.checkpoint)
  local config = opened.config
  local shape = type(config.spaces) == "table" and config.spaces.observation
  if not (shape and type(config.env) == "table") then
    fail("%s has no env, so the shape of an observation is unknown", opened.path)
  end
  shape = types.check(shape, "Count[]", opened:file("config.json") .. ": spaces.observation")
  local loaded, policy = attempt(opened.scored_policy, opened, chosen.checkpoint)
  if not loaded then
    local may_help = config.script and not chosen.script and policy:find("no module is named")
    fail("%s%s", policy, may_help and ", as with script=" .. tostring(config.script) or "")
  end
  local way = ("The run scores it on %s actions."):format(policy.greedy and "its likeliest" or "drawn")
  if config.options["eval.greedy"] == "auto" and opened:scored_greedily() == nil then way = "" end -- not scored yet
  if chosen.greedy ~= nil then policy.greedy = chosen.greedy end
  local origin = ("The policy that the experiment %s learned on the env %s, exported by Sojourn %s from %s. %s"):format(
    config.experiment,
    config.env.name,
    sojourn.version,
    checkpoint,
    way
  )
  local names = types.check(config.names or {}, "table<string, string[]>", opened:file("config.json") .. ": names")
  local paragraphs = { origin, policy.caveat and policy:caveat() }
  local written, source = attempt(c_source, policy, shape, chosen.name, paragraphs, c_names(names, config.spaces))
  if not written then fail("cannot export the policy of %s: %s", checkpoint, source) end
  return source
end

--- Copies the policy's tensors, and builds no module.
---@param opened run.Run
---@param chosen run.export.options
---@return table<string, Tensor> tensors
---@return table<string, string> metadata
local function as_safetensors(opened, chosen)
  local checkpoint, greedy = opened:checkpoint(chosen.checkpoint), chosen.greedy
  local tensors, description = checkpoints.state_dict(checkpoint)
  if not next(tensors) then fail("the policy of %s has no weights: only one built from nn has", checkpoint) end
  if greedy == nil then greedy = opened:scored_greedily() end
  description = type(description) == "table" and type(description.options) == "table" and description or nil
  local known = description and class.known[description.module or false]
  if known and not known.act then -- a bare network, which the run scored within an `rl.Policy`
    local bare, spaces = tensors, tables.merge(opened.config.spaces)
    tensors, spaces.observation = {}, nil
    description = { module = "rl.Policy", options = { network = description, spaces = spaces, greedy = false } }
    for name, values in pairs(bare) do
      tensors["network." .. name] = values
    end
    tensors.log_std = spaces.low and sojourn.tensor.zeros(#spaces.low)
  end
  if description and description.options.greedy ~= nil then
    if greedy == nil then greedy = description.options.greedy end
    description.options.greedy = greedy
  end
  local way = greedy ~= nil and tostring(greedy) or nil
  local shape = type(opened.config.spaces) == "table" and opened.config.spaces.observation or nil
  local metadata = { format = "pt", policy = description and json.encode(description), greedy = way }
  return tensors, tables.merge(metadata, { observation = shape and json.encode(shape) })
end

--- Writes the policy that a run scored as one C99 file, or as weights under PyTorch's names.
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
  if chosen.script then scripts.load(chosen.script) end
  if format == "c" then
    files.write(out, as_c(opened, chosen), true)
  else
    store.save(out, as_safetensors(opened, chosen))
  end
  local description = select(2, checkpoints.state_dict(opened:checkpoint(chosen.checkpoint)))
  local leaning = type(description) == "table" and type(description.options) == "table" and description.options.leaning
  if type(leaning) == "table" then
    remarks.add("The policy leans on the rule %s at every step, and %s does not hold that rule.", leaning.rule, out)
  end
  return out
end

return run
