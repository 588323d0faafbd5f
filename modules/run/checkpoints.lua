--- An experiment's checkpoints. The tensors of a module `self.critic` are named "critic.0.weight" and so on. The
--- metadata has the snapshot as `state`, the loop's counters as `progress`, and the policy's description as `policy`.
local class = require "sojourn.core.class"
local fail = require "sojourn.core.fail"
local files = require "sojourn.core.files"
local json = require "sojourn.core.json"
local nn = require "sojourn.nn"
local scripts = require "sojourn.core.scripts"
local store = require "sojourn.store"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"

require "sojourn.rl" -- defines modules that a description may name

local checkpoints = {}

checkpoints.FORMAT = 1

--- The tensors of the experiment's modules by name, and the first name of each.
---@param experiment run.Experiment
---@return table<string, Tensor>
---@return table<Tensor, string>
local function weights_of(experiment)
  local weights, names = {}, {}
  for _, key in ipairs(tables.join({ "policy" }, tables.sorted_keys(experiment))) do
    if class.is_instance(experiment[key], nn.Module) then
      local tensors, order = experiment[key]:state_dict()
      for _, name in ipairs(order) do
        weights[key .. "." .. name], names[tensors[name]] = tensors[name], names[tensors[name]] or key .. "." .. name
      end
    end
  end
  return weights, names
end

--- What a checkpoint would hold now.
---@param experiment run.Experiment
---@param snapshot store.Snapshot
---@param progress table
---@return table<string, Tensor> tensors
---@return table<string, string> metadata
function checkpoints.capture(experiment, snapshot, progress)
  local weights, names = weights_of(experiment)
  local tensors, metadata = snapshot:capture(names)
  local described, description = pcall(function() return json.encode(experiment.policy:describe()) end)
  if description == "interrupted" then error(description, 0) end
  return tables.merge(tensors, weights),
    tables.merge(metadata, {
      format_version = tostring(checkpoints.FORMAT),
      progress = json.encode(progress),
      policy = described and description or nil,
    })
end

---@param path string
---@return table<string, Tensor> tensors
---@return table<string, string> metadata
function checkpoints.read(path)
  local tensors, metadata = store.load(path)
  if (tonumber(metadata.format_version) or 0) > checkpoints.FORMAT then
    fail(
      "%s has format %s, and this Sojourn reads up to %d; use a newer one",
      path,
      metadata.format_version,
      checkpoints.FORMAT
    )
  end
  return tensors, metadata
end

--- Puts the experiment into a saved state.
---@param path string
---@param snapshot store.Snapshot
---@return table progress
function checkpoints.restore(path, snapshot)
  local tensors, metadata = checkpoints.read(path)
  local progress = json.decode(metadata.progress or "")
  if type(progress) ~= "table" or math.type(progress.iteration) ~= "integer" then
    fail("%s is not a checkpoint of a run", path)
  end
  local restored, problem = pcall(snapshot.restore, snapshot, tensors, metadata)
  if problem == "interrupted" then error(problem, 0) end
  if not restored then fail("cannot restore %s: %s", path, tostring(problem):gsub("^.-:%d+: ", "")) end
  return progress
end

--- A file that is no checkpoint holds the state dict of a policy, or of its network alone, and nothing else.
---@param path string
---@param tensors table<string, Tensor>
---@param weights table<string, Tensor> the experiment's
---@return table<string, Tensor> # by a checkpoint's names
local function from_state_dict(path, tensors, weights)
  local renamed = {}
  for _, name in ipairs(tables.sorted_keys(tensors)) do
    local own = weights["policy." .. name] and "policy." .. name
      or weights["policy.network." .. name] and "policy.network." .. name
      or weights[name] and name
    if not own then
      local known = tables.map(
        tables.sorted_keys(weights),
        function(each) return each:match("^policy%.(.*)") or each end
      )
      fail("%s has the tensor %s, which the policy lacks; %s", path, text.show(name), text.suggest(name, known))
    end
    if not tensors[name]:isfinite():all():item() then fail("%s: tensor %s is not all finite", path, name) end
    renamed[own] = tensors[name]
  end
  renamed["policy.log_std"] = renamed["policy.log_std"] or weights["policy.log_std"] -- a network alone has none
  return renamed
end

--- Loads the policy's weights, and those of the other modules that the file has. The file is a checkpoint, an export
--- or a state dict from PyTorch.
---@param path string
---@param experiment run.Experiment
function checkpoints.load_weights(path, experiment)
  local saved, metadata = checkpoints.read(path)
  local weights = weights_of(experiment)
  if not next(weights) then fail("%s has no network on self to load weights into", experiment.declaration.name) end
  if not metadata.progress then saved = from_state_dict(path, saved, weights) end
  if weights["policy.normalizer.shift"] and not saved["policy.normalizer.shift"] then
    fail("%s has no normalizer, and this policy has one; try normalize_observations=false", path)
  end
  for _, name in ipairs(tables.sorted_keys(saved)) do -- a checkpoint also holds tensors that are no weights
    if not weights[name] and (name:find("^policy%..*%.weight[%w_]*$") or name:find("^policy%..*%.shift$")) then
      fail("%s has the tensor %s, which the policy lacks; config=RUN gives a run's sizes", path, name)
    end
  end
  for _, name in ipairs(tables.sorted_keys(weights)) do
    if not saved[name] and name:find("^policy%.") then
      fail("%s has no tensor %s; its policy is of another kind", path, name)
    end
    if saved[name] and not tables.equal(saved[name].shape, weights[name].shape) then
      fail(
        "%s: tensor %s must have shape %s, got %s; config=RUN gives a run's sizes",
        path,
        name,
        text.show(weights[name].shape),
        text.show(saved[name].shape)
      )
    end
  end
  for name, own in pairs(weights) do
    own:detach():copy_(saved[name] or own:detach())
  end
end

--- Loads the shipped experiments whose own modules a description names, as `options` for "options.Policy".
---@param description string
local function define_shipped(description)
  local shipped = scripts.shipped("^sojourn%.experiments%.([%w_]+)$")
  for owner in description:gmatch('"([%w_]+)%.%u%w*"') do
    if shipped[owner] then require(shipped[owner]) end
  end
end

--- The policy that a checkpoint describes, or nil if it describes none.
---@param path string
---@return any # a module
function checkpoints.policy(path)
  local tensors, metadata = checkpoints.read(path)
  if not metadata.policy then return nil end
  define_shipped(metadata.policy)
  local weights = {}
  for name, values in pairs(tensors) do
    weights[name:match("^policy%.(.*)") or ""] = values
  end
  local built, policy = pcall(function()
    local module = nn.build(json.decode(metadata.policy))
    local wanted = module:state_dict()
    for name in pairs(wanted) do
      wanted[name] = weights[name]
    end
    return module:load_state_dict(wanted)
  end)
  if policy == "interrupted" then error(policy, 0) end
  if not built then fail("cannot load the policy of %s: %s", path, tostring(policy):gsub("^.-:%d+: ", "")) end
  return policy
end

--- The names of a folder's checkpoints: the numbered ones in order, then "best" and "latest".
---@param folder string
---@return (string|integer)[]
function checkpoints.list(folder)
  local found = {}
  for _, name in ipairs(files.kind(folder) and files.list(folder) or {}) do
    local stem = name:match("^(.*)%.safetensors$")
    if stem then found[math.tointeger(tonumber(stem)) or stem] = true end
  end
  return tables.sorted_keys(found)
end

return checkpoints
