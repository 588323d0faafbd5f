--- The outcomes of an env in Lua, found by playing its own methods on copies under a stream that branches.
local Luck = require "sojourn.mdp.envs.luck"
local class = require "sojourn.core.class"
local constants = require("sojourn.envs.scripted").constants
local fail = require "sojourn.core.fail"
local native = require "sojourn.mdp.envs.native"
local random = require "sojourn.random"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"
local text = require "sojourn.core.text"
local unknowns = require "sojourn.mdp.envs.unknowns"

local copy, key_of = native.copy, native.key

--- In units of work: copying an entry, and a draw.
local ENTRY_WORK, DRAW_WORK = 0.03, 0.1

--- Data from `setup` with more entries than this is not copied, for as long as nothing changes it.
local MANY_ENTRIES = 40

--- Is given the work, the chance, the copy afterwards, its key unless the episode is over, the reward and the duration.
---@alias mdp.Visit fun(work: number, chance: number, after: table, key: string?, reward: number, duration: number)

--- Where outcomes come from. A copy is a table of an env's fields, and is never changed.
---@class mdp.Source
---@field env envs.Env Of one copy, in which real episodes are played.
---@field blank table The copy before its first episode.
---@field weight number The work of one step.
---@field fixed table<any, true> What all copies share.
---@field private state_key? function
---@field private mask? function
---@field private luck mdp.Luck
---@field private shared table<table, table> Large data from `setup`, with a copy of it as it was.
---@field private settle function
---@overload fun(env: envs.Env, shares: boolean, state_key?: function): mdp.Source
local Scripted = class.define "mdp.Scripted"

---@param value any
---@return any
local function unchanged(value) return value end

--- An env's method `mask`, with bytes in place of a number of legal actions.
---@param mask function
---@param actions integer
---@return function
local function spelled_out(mask, actions)
  local known = {}
  return function(instance)
    local legal = mask(instance)
    if type(legal) ~= "number" then return legal end
    known[legal] = known[legal] or (("\1"):rep(math.min(legal // 1, actions)) .. ("\0"):rep(actions)):sub(1, actions)
    return known[legal]
  end
end

function Scripted:init(env, shares, state_key)
  local luck, instance = Luck(), env.script[1]
  self.env, self.luck, self.weight, self.shared, self.state_key = env, luck, 1, {}, state_key
  self.fixed = { [luck.stream] = true, [luck.streams] = true, [instance] = true }
  constants({ env.definition, env.options }, self.fixed)
  self.fixed[instance] = nil
  for _, value in pairs(shares and instance or {}) do
    local original, entries = copy(value, self.fixed, unchanged)
    if entries > MANY_ENTRIES and not self.fixed[value] then self.shared[value] = original end
  end
  for value in pairs(self.shared) do
    self.fixed[value] = true
    constants(value, self.fixed)
  end
  function self.settle(value)
    if random.is_stream(value) then
      fail("%sthe env makes a stream of its own; draw from self.rng or self:stream(name)", self:position "reset")
    end
    return unknowns.sample(value, luck.sampler)
  end
  self.mask = env.definition.mask and spelled_out(env.definition.mask, env.spaces.actions)
  self.blank = self:present()
end

--- Whether the data that is not copied has changed, so that all must be done again without sharing it.
---@return boolean
function Scripted:has_spoiled_data()
  for value, original in pairs(self.shared) do
    if not native.alike(value, original) then return true end
  end
  return false
end

---@param code debuginfo
---@param line "currentline"|"linedefined"
---@return string
local function position_of(code, line)
  return ("%s:%d: "):format(code.source:match("^[@=](.*)") or code.short_src, code[line])
end

--- The file and line of a method.
---@param method string
---@return string
function Scripted:position(method)
  return position_of(debug.getinfo(self.env.definition[method] or self.env.definition.step, "S"), "linedefined")
end

--- The copy that the real episode has come to.
---@return table
function Scripted:present()
  local stream = self.luck.stream
  local present = copy(
    self.env.script[1],
    self.fixed,
    function(value) return random.is_stream(value) and stream or value end
  )
  present.random_streams = self.luck.streams
  return present
end

--- What `visit` was given, as a copy to keep.
---@param after table
---@return table copy
---@return number work
function Scripted:keep(after)
  local kept, entries = copy(after, self.fixed, self.settle)
  return kept, entries * ENTRY_WORK
end

--- The key of the real episode's present state.
---@param observation Tensor
---@param info envs.Info
---@return string
function Scripted:present_key(observation, info)
  local state_key = self.state_key
  return key_of(observation, info.mask, state_key and { state_key(self.env.script[1]) })
end

---@param value any
---@param depth integer
---@return mdp.Unknown?
local function unknown_in(value, depth)
  if unknowns.is_unknown(value) then return value end
  for _, part in ipairs(type(value) == "table" and depth > 0 and value or {}) do
    local found = unknown_in(part, depth - 1)
    if found then return found end
  end
end

---@param source mdp.Source
---@param after table
local function refuse_view(source, after)
  for _, method in ipairs { "observe", "mask", "state_key" } do
    local shown = source.env.definition[method] and { source.env.definition[method](after) } or {}
    local unknown = unknown_in(shown, 5)
    if unknown then
      local position = unknowns.position(unknown) or source:position(method)
      fail("%sa continuous draw is part of the state that %s() gives, so the states cannot be listed", position, method)
    elseif not key_of(method == "state_key" and {} or shown, nil, shown) then
      fail("%s%s() must return finite numbers, got %s", source:position(method), method, text.show(shown[1]))
    end
  end
end

--- The mean of a reward or a duration that is no plain number.
---@param source mdp.Source
---@param value any
---@param name string
---@return number
local function mean_of(source, value, name)
  if not unknowns.is_unknown(value) then return tensor.new(value, "float64"):item() end
  local position = unknowns.position(value) or source:position "step"
  return unknowns.mean(value) or fail("%sthe %s is not linear in this continuous draw", position, name)
end

--- The key of a copy's state.
---@private
---@param copy_now table
---@return string?
function Scripted:key_of(copy_now)
  local observe, mask, state_key = self.env.definition.observe, self.mask, self.state_key
  return key_of(observe(copy_now), mask and mask(copy_now), state_key and { state_key(copy_now) })
    or refuse_view(self, copy_now)
end

--- The outcomes of a step as the env's own method `transition` gives them.
---@private
---@param before table
---@param action integer|integer[]
---@param visit mdp.Visit
function Scripted:transitions(before, action, visit)
  local transition, fixed, total = self.env.definition.transition, self.fixed, 0
  self.luck.start()
  for outcome = 1, math.maxinteger do
    local after, entries = copy(before, fixed, unchanged)
    local given = type(action) == "table" and tables.join(action) or action
    local chance, reward, terminated, duration = transition(after, given, outcome)
    if not chance then break end
    if not (math.type(chance) and chance >= 0 and math.type(reward) and math.type(duration or 1)) then
      local format = "%stransition() must return a chance and then a reward, got %s and %s"
      fail(format, self:position "transition", text.show(chance), text.show(reward))
    end
    total = total + chance
    local key = not terminated and self:key_of(after) or nil
    visit(1 + entries * ENTRY_WORK, chance, after, chance > 0 and key or nil, reward, duration or 1)
  end
  if select(2, self.luck.finish()) > 0 then fail("%stransition() must not draw", self:position "transition") end
  if math.abs(total - 1) > 1e-9 then
    fail("%sthe chances that transition() gives add up to %.9g, not 1", self:position "transition", total)
  end
end

--- Calls `visit` for each outcome of a step, or of a reset if there is no action.
---@param before table
---@param action? integer|integer[]
---@param visit mdp.Visit
function Scripted:outcomes(before, action, visit)
  local definition, luck, fixed, weight = self.env.definition, self.luck, self.fixed, self.weight
  if action and definition.transition then return self:transitions(before, action, visit) end
  local play, finish = action and definition.step or definition.reset, luck.finish
  luck.start()
  luck.may_split = not action
  repeat
    local after, entries = copy(before, fixed, unchanged)
    local reward, terminated, duration, key = 0, false, 0, nil
    if action then
      reward, terminated, duration = play(after, type(action) == "table" and tables.join(action) or action)
    elseif play then
      play(after)
    end
    if not terminated then key = self:key_of(after) end
    if type(reward) ~= "number" then reward = mean_of(self, reward, "reward") end
    if duration and type(duration) ~= "number" then duration = mean_of(self, duration, "duration") end
    local chance, draws, goes_on = finish()
    visit(weight + entries * ENTRY_WORK + draws * DRAW_WORK, chance, after, key, reward, duration or 1)
  until not goes_on
end

--- Calls `visit` with each action that one of the env's rules may take, its chance, and the copy afterwards.
---@param before table
---@param rule rl.Rule
---@param visit fun(action: any, chance: number, after: table)
function Scripted:decisions(before, rule, visit)
  local luck = self.luck
  luck.start()
  luck.may_split = false
  repeat
    local after = copy(before, self.fixed, unchanged)
    local action = rule.declared.act(after, rule.declared.parameters)
    local chance, _, goes_on = luck.finish()
    visit(action, chance, after)
  until not goes_on
end

--- The first line of the user's at which a step reads a field.
---@param before table
---@param action? integer|integer[]
---@param field any
---@return string
function Scripted:reader_of(before, action, field)
  local definition, probe, position = self.env.definition, copy(before, self.fixed, unchanged), nil
  local value = probe[field]
  probe[field] = nil
  setmetatable(probe, {
    __index = function(_, name)
      if name ~= field then return definition[name] end
      position = position or position_of(debug.getinfo(2, "Sl"), "currentline")
      return value
    end,
  })
  self.luck.start()
  pcall(action and definition.step or definition.reset, probe, action)
  return position or self:position(action and "step" or "reset")
end

return Scripted
