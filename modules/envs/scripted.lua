--- The copies of an environment that is written in Lua.
local copy = require "sojourn.store.copy"
local fail = require "sojourn.core.fail"
local native = require "sojourn.envs.scripted.native"
local recorded = require "sojourn.envs.recorded"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"
local text = require "sojourn.core.text"
local types = require "sojourn.core.types"

--- A list of instances, with what the simulator calls to start and to measure an episode.
---@class envs.Script
---@field finished table<integer, table> the metrics of episodes that ended in this step, by copy
---@field [integer] envs.Definition

local scripted = {}

---@param instance envs.Definition
---@param rng Stream
---@param episode integer its number
local function start(instance, rng, episode)
  local inputs = recorded.by_options[instance.options]
  instance.rng, instance.random_streams = rng, {}
  if inputs then instance.input_number = (episode - 1) % #inputs.data + 1 end
  if getmetatable(instance).declaration.start_driver then return instance:reset(episode) end
  if instance.reset then instance:reset() end
end

---@param value any
---@return boolean
local function is_ratio(value)
  return type(value) == "table" and #value == 2 and math.type(value[1]) ~= nil and math.type(value[2]) ~= nil
end

---@param instance envs.Definition
---@return table<string, number|number[]>
local function metrics_of(instance)
  local place, metrics = instance.declaration.name .. ": metrics()", {}
  for name, value in pairs(types.check(instance:metrics(), "table", place .. "'s result")) do
    if type(name) ~= "string" or type(value) ~= "number" and type(value) ~= "boolean" and not is_ratio(value) then
      local format = "%s must return numbers by name, or for a ratio { total, count }, got %s for %s"
      fail(format, place, text.show(value), text.show(name))
    end
    if is_ratio(value) then value = { value[1], value[2] } end
    metrics[name] = value == true and 1 or value or 0
  end
  return metrics
end

--- The spaces as the simulator takes them.
---@param definition envs.Definition
---@param spaces table
---@return table
local function native_spaces(definition, spaces)
  local place, actions = definition.declaration.name .. ": spaces()", spaces.actions
  if not (spaces.observation and actions) then fail("%s must return observation and actions", place) end
  local described = {
    agents = spaces.agents,
    observation = math.type(spaces.observation) and { spaces.observation } or spaces.observation,
    masked = definition.mask ~= nil and spaces.masked ~= false,
    partial = definition.active ~= nil,
  }
  if math.type(actions) or actions[1] then
    described.grouped = not math.type(actions)
    described.sizes = types.check(described.grouped and actions or { actions }, "Count[]", place .. ": actions")
    return described
  end
  for _, side in ipairs { "low", "high" } do
    local bounds = types.check(actions[side], "number|number[]", ("%s: actions.%s"):format(place, side))
    described[side] = math.type(bounds) and { bounds } or bounds
  end
  for index = 1, math.max(#described.low, #described.high) do
    local width = (described.high[index] or math.huge) - (described.low[index] or -math.huge)
    if not (width > 0 and width < math.huge) then
      fail(
        "%s: each of actions.low must be finite and below its actions.high, got %s and %s",
        place,
        text.show(described.low),
        text.show(described.high)
      )
    end
  end
  if described.masked then fail("%s: continuous actions cannot have a mask", place) end
  return described
end

---@param instances envs.Definition[]
---@return envs.Script
local function new_script(instances)
  local script = tables.merge(instances, { start = start, finished = {} })
  function script.measure(instance, index) script.finished[index] = instance.metrics and metrics_of(instance) end
  return script
end

---@type table<envs.Script, lightuserdata>
local addresses = setmetatable({}, { __mode = "k" })

---@param instances envs.Definition[]
---@param spaces table
---@return userdata simulator
---@return envs.Script
function scripted.simulator(instances, spaces)
  local definition = getmetatable(instances[1])
  for _, method in ipairs { "observe", "step" } do
    if type(definition[method]) ~= "function" then
      fail("%s: the method %s() is missing", definition.declaration.name, method)
    end
  end
  local script = new_script(instances)
  local simulator, address = native.simulator(script, native_spaces(definition, spaces))
  addresses[script] = address
  return simulator, script
end

--- What a script's simulator is known by in other Lua states.
---@param script envs.Script
---@return lightuserdata
function scripted.address(script) return addresses[script] end

--- A script, as yet with no instances, that answers for that simulator in this Lua state.
---@param address lightuserdata
---@return envs.Script
function scripted.stand_in(address)
  local script = new_script {}
  native.stand_in(script, address)
  return script
end

--- The instances and their options stand for themselves in a copy of the state.
---@param script envs.Script
---@return any[]
local function fixtures(script) return tables.join(script, { script[1].options }) end

--- Each field of the instances, as a list with a value for each copy.
---@param script envs.Script
---@return table<string, any[]>
function scripted.get_state(script)
  local state = {}
  for index, instance in ipairs(script) do
    for field, value in pairs(instance) do
      state[field] = state[field] or {}
      state[field][index] = value
    end
  end
  state.options = nil
  return copy(state, fixtures(script))
end

---@param script envs.Script
---@param state table<string, any>
---@param whole boolean whether fields that the state lacks are to go
function scripted.set_state(script, state, whole)
  for field, values in pairs(state) do
    if type(values) == "table" and (#values > #script or not whole and #values < #script) then
      fail(
        "set_state: %s must be a list with a value for each of the %d copies, got %s",
        field,
        #script,
        text.show(values)
      )
    end
  end
  state = copy(state, fixtures(script))
  for index, instance in ipairs(script) do
    for field in pairs(whole and instance or {}) do
      instance[field] = field == "options" and instance.options or nil
    end
    for field, values in pairs(state) do
      if type(values) == "table" then
        instance[field] = values[index]
      else
        instance[field] = values
      end
    end
  end
end

--- The tables and functions that an env's file holds. A state may refer to them, and compare them by identity.
---@param root any
---@param found table<any, true> gets them
---@return table<any, true> found
function scripted.constants(root, found)
  local waiting = { root }
  local function add(part)
    if (type(part) == "table" or type(part) == "function" or type(part) == "userdata") and not found[part] then
      found[part], waiting[#waiting + 1] = true, part
    end
  end
  while waiting[1] do
    local item = table.remove(waiting)
    if type(item) == "table" and item ~= package.loaded and item ~= package.loaded.sojourn then
      for key, part in next, item do
        add(key)
        add(part)
      end
    elseif type(item) == "function" and not debug.getinfo(item, "S").source:find("^=") then
      for index = 1, debug.getinfo(item, "u").nups do
        add((select(2, debug.getupvalue(item, index))))
      end
    end
  end
  return found
end

local constants_of = setmetatable({}, { __mode = "k" })

--- Gives each instance the state of one of the source's. It keeps its own functions, which may have closed over it.
---@param script envs.Script
---@param source envs.Script
---@param origins integer[]
function scripted.branch(script, source, origins)
  local definition = getmetatable(script[1])
  if not constants_of[definition] then
    local constants = scripted.constants({ definition }, {})
    constants_of[definition] = { __index = function(_, object) return constants[object] and object end }
  end
  for index, instance in ipairs(script) do
    local origin = source[origins[index]]
    if instance ~= origin then
      local own = { [origin] = instance, [origin.options] = instance.options }
      for field, value in next, instance do
        if type(value) == "function" and origin[field] then own[origin[field]] = value end
        instance[field] = nil
      end
      for field, value in next, copy(tables.merge(origin), nil, setmetatable(own, constants_of[definition])) do
        instance[field] = value
      end
    end
  end
end

--- What a batch was last told of its rows.
---@class envs.Shown
---@field mask? Tensor
---@field active? Tensor
---@field total_steps integer The env's, at that time.

--- Has the batch observe, and leaves the instances as they are: stand-ins answer for them, from the record if there is
--- one, and else as copies of them.
---@param script envs.Script
---@param batch any
---@param shown? envs.Shown
function scripted.show_again(script, batch, shown)
  local instances, spaces = tables.join(script), batch:spaces()
  if not (spaces.masked or spaces.partial) then return end
  local function put(list) table.move(list, 1, #list, 1, script) end
  local _ <close> = setmetatable({}, { __close = function() put(instances) end })
  put(tables.map(instances, function(instance, index)
    if not shown then return copy(instance, { instance.options }) end
    local function rows_of(values) return values:narrow(1, (index - 1) * spaces.agents + 1, spaces.agents) end
    return {
      observe = function() return tensor.zeros(tables.join({ spaces.agents }, spaces.observation)) end,
      mask = function() return rows_of(shown.mask) end,
      active = function() return rows_of(shown.active) end,
    }
  end))
  batch:observe()
end

return scripted
