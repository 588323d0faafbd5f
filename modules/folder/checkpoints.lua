--- An experiment's checkpoints. The tensors of a module `self.critic` are named "critic.0.weight" and so on. The
--- metadata has the snapshot as `state`, the loop's counters as `progress`, and the policy's description as `policy`.
local attempt = require "sojourn.core.attempt"
local class = require "sojourn.core.class"
local fail = require "sojourn.core.fail"
local files = require "sojourn.core.files"
local guards = require "sojourn.folder.guards"
local json = require "sojourn.core.json"
local nn = require "sojourn.nn"
local nodes = require "sojourn.store.nodes"
local scripts = require "sojourn.core.scripts"
local store = require "sojourn.store"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"

require "sojourn.rl" -- defines modules that a description may name

local checkpoints = {}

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
  local described, description = attempt(function() return json.encode(experiment.policy:describe()) end)
  return tables.merge(tensors, weights),
    tables.merge(metadata, {
      format_version = tostring(guards.FORMAT),
      progress = json.encode(progress),
      policy = described and description or nil,
    })
end

---@param path string
---@return table<string, Tensor> tensors
---@return table<string, string> metadata
function checkpoints.read(path)
  local tensors, metadata = store.load(path)
  guards.check_format(path, tonumber(metadata.format_version) or 0)
  return tensors, metadata
end

---@param path string
---@param metadata table<string, string>
---@return table
local function progress_in(path, metadata)
  local progress = json.decode(metadata.progress or "")
  if type(progress) ~= "table" or math.type(progress.iteration) ~= "integer" then
    fail("%s is not a checkpoint of a run", path)
  end
  return progress
end

--- How far training had come: its `iteration`, and more.
---@param path string
---@return table
function checkpoints.progress(path) return progress_in(path, select(2, checkpoints.read(path))) end

--- Puts the experiment into a saved state.
---@param path string
---@param snapshot store.Snapshot
---@return table progress
function checkpoints.restore(path, snapshot)
  local tensors, metadata = checkpoints.read(path)
  local progress = progress_in(path, metadata)
  local restored, problem = attempt(snapshot.restore, snapshot, tensors, metadata)
  if not restored then fail("cannot restore %s: %s", path, problem) end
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

local SIZES =
  { "inputs", "outputs", "hidden", "count", "size", "shape", "states", "lines", "choices", "kernel", "others" }

--- Makes ready to build a description. Fails if a layer is larger than any saved tensor, before it takes the memory.
---@param description any
---@param longest integer dimension of the tensors
local function prepare(description, longest)
  if type(description) ~= "table" then return end
  if description.module and not class.known[description.module] then
    require "sojourn.mdp"
    for _, module in pairs(scripts.shipped("^sojourn%.experiments%.([%w_]+)$")) do
      require(module) -- Sojourn's own scripts are safe to run; a user's must have been loaded by the user
    end
  end
  local is_ours = tostring(description.module):find("^nn%.") and description.module ~= "nn.Reshape" -- it holds nothing
    or tables.find({ "rl.Normalizer", "mdp.TablePolicy" }, description.module)
  for _, name in ipairs(is_ours and type(description.options) == "table" and SIZES or {}) do
    local sizes = description.options[name]
    for _, size in ipairs(type(sizes) == "table" and sizes or { sizes }) do
      if math.type(size) and size > longest then
        fail("%s has %s = %s, more than any tensor", description.module, name, size)
      end
    end
  end
  for _, part in pairs(description) do
    prepare(part, longest)
  end
end

--- Builds a policy from its description.
---@param path string for messages
---@param described string JSON
---@param weights table<string, Tensor> by their names in its state dict
---@return any # a module
function checkpoints.build_policy(path, described, weights)
  local longest = 0
  for _, values in pairs(weights) do
    longest = math.max(longest, table.unpack(values.shape))
  end
  local built, policy = attempt(function()
    local description = json.decode(described)
    prepare(description, longest)
    local module = nn.build(description)
    local wanted = module:state_dict()
    for name in pairs(wanted) do
      wanted[name] = weights[name]
    end
    return module:load_state_dict(wanted)
  end)
  if not built then fail("cannot load the policy of %s: %s", path, policy) end
  return policy
end

--- The policy that a checkpoint describes, or nil if it describes none.
---@param path string
---@return any # a module
function checkpoints.policy(path)
  local tensors, metadata = checkpoints.read(path)
  if not metadata.policy then return nil end
  local weights = {}
  for name, values in pairs(tensors) do
    weights[name:match("^policy%.(.*)") or ("." .. name)] = values
  end
  return checkpoints.build_policy(path, metadata.policy, weights)
end

--- The policy's state dict, found from the saved state alone, so that no class need be known.
---@param path string
---@return table<string, Tensor> tensors
---@return table? description of the policy
function checkpoints.state_dict(path)
  local tensors, metadata = checkpoints.read(path)
  local list, found = nodes.read(metadata), {}
  local function fields_of(node)
    local fields, entries = {}, type(node) == "table" and node.entries or {}
    for index = 1, #entries, 2 do
      fields[nodes.decode_value(entries[index], list)] = nodes.decode_value(entries[index + 1], list)
    end
    return fields
  end
  -- A step of a name leads to a member of a module, or to a module in a list, where names count from 0.
  local function follow(node, step)
    local fields = fields_of(node)
    if fields.members then return tables.find(fields_of(fields.members), step) and fields[step] end
    local item = fields[(tonumber(step) or -2) + 1]
    return fields_of(item).members and item
  end
  local policy = fields_of(list[1]).policy
  for name, values in pairs(tensors) do
    local own, node = name:match("^policy%.(.*)"), policy
    for step in (own or ""):gmatch("[^.]+") do
      node = follow(node, step)
    end
    if own and type(node) == "table" and node.kind == "tensor" then found[own] = values end
  end
  return found, metadata.policy and json.decode(metadata.policy)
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

---@param folder string
---@param name string|integer
---@return string
function checkpoints.path(folder, name) return ("%s/%s.safetensors"):format(folder, name) end

--- The newest checkpoint that is whole: "latest", or else a numbered one.
---@param folder string
---@return string|integer name
---@return string? problem with "latest"
function checkpoints.newest_whole(folder)
  local is_whole, problem = attempt(store.load, checkpoints.path(folder, "latest"))
  if is_whole then return "latest" end
  local numbers = tables.filter(checkpoints.list(folder), math.type)
  for index = #numbers, 1, -1 do
    if attempt(store.load, checkpoints.path(folder, numbers[index])) then return numbers[index], problem end
  end
  return fail("%s; no earlier checkpoint is whole", problem)
end

return checkpoints
