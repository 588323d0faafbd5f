--- What runs in the Lua state of one share of an env's copies. The home state leaves each call's argument in
--- `received`, and takes its result from `reply`.
local Watch = require "sojourn.envs.sharing.watch"
local isolation = require "sojourn.envs.sharing.isolation"
local message = require "sojourn.parallel.message"
local native = require "sojourn.envs.sharing.native"
local recorded = require "sojourn.envs.recorded"
local scripted = require "sojourn.envs.scripted"
local tensor = require "sojourn.tensor"
local worker = require "sojourn.parallel.worker"

---@class sharing.Share
---@field received any
---@field made table<lightuserdata, any> What stands here for each object that was received, by its address at home.
---@field common table<lightuserdata, any> The same for the objects that all the copies have in common.
---@field reply any
local share = {}

---@type { objects: any[], watch: sharing.Watch, names: string[], script: envs.Script, globals: table }
local env

---@type { instances: envs.Definition[], made: table, act: function?, parameters: table? }
local loan

local trap = isolation.trap

--- Shuts off all that must happen at home and in order. It comes before any other call.
function share.open()
  worker.is_serving = true
  isolation.enter()
  local read_global = trap("it reads the global variable %s")
  setmetatable(_G, {
    __newindex = trap("it sets the global variable %s"),
    __index = function(_, name)
      if env.globals[name] == nil then read_global(nil, name) end
      return env.globals[name]
    end,
  })
end

--- Takes in what the copies have in common, and replies with its addresses here.
function share.install()
  local given, watched = share.received, {}
  local roots, objects = message.decode(given.bytes, given.tensors)
  share.reply, isolation.misdeed = {}, nil
  for number, object in ipairs(objects) do
    share.common[given.addresses[number]], share.reply[number] = object, native.address(object)
  end
  for index, number in ipairs(given.watched) do
    watched[index] = objects[number]
  end
  recorded.by_options[roots.options] = roots.inputs
  env = { objects = objects, watch = Watch(watched, given.often), names = given.names, globals = roots.globals }
  env.script = scripted.stand_in(given.simulator)
end

function share.forget() share.common = {} end

--- Takes over some copies, and replies with where each of their objects has come from.
function share.borrow()
  loan = { instances = share.received.instances, made = share.made } -- which keeps the addresses from being used again
  table.move(loan.instances, 1, #loan.instances, share.received.first, env.script)
  share.reply, env.script.finished, isolation.misdeed = {}, {}, nil
  for origin, object in pairs(loan.made) do
    if object ~= true then share.reply[native.address(object)] = origin end
  end
end

---@param is_quick boolean
local function check(is_quick)
  local changed = env.watch:changed(is_quick)
  if changed then error(("it changes %s, which all its copies share"):format(env.names[changed]), 0) end
  if isolation.misdeed then error(isolation.misdeed, 0) end
end

--- Follows each step.
function share.check() check(true) end

--- Replies with the metrics of the episodes that have just ended.
function share.report()
  share.reply, env.script.finished = env.script.finished, {}
end

---@type any
local no_luck = setmetatable({}, { __index = trap("its rule draws random numbers") })

--- Takes in a rule's function and its parameters.
function share.learn_rule()
  loan.act, loan.parameters = share.received[1], { share.received[2] }
end

--- Replies with that rule's action for each copy.
function share.act()
  local act, parameters, actions = assert(loan.act), loan.parameters[1], {}
  local before, is_whole = native.fingerprint(loan.parameters), true
  for index = 1, #loan.instances do
    local instance = loan.instances[index]
    local rng, streams = instance.rng, instance.random_streams
    instance.rng, instance.random_streams = no_luck, no_luck
    actions[index] = act(instance, parameters) or error("its rule gives no action", 0)
    instance.rng, instance.random_streams = rng, streams
    is_whole = is_whole and math.type(actions[index]) == "integer"
  end
  if native.fingerprint(loan.parameters) ~= before then error("its rule changes its parameters", 0) end
  check(true)
  share.reply = is_whole and tensor.new(actions, "int64") or actions -- a tensor passes far more quickly
end

function share.give_back()
  check(false)
  share.reply = loan.instances
end

return share
