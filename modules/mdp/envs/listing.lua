--- The states of an env that have been seen so far, and the transitions of those that have been listed.
local Actions = require "sojourn.mdp.envs.actions"
local alike = require("sojourn.mdp.envs.native").alike
local class = require "sojourn.core.class"
local fail = require "sojourn.core.fail"
local native = require "sojourn.mdp.native"
local tables = require "sojourn.core.tables"

--- Limits that keep the memory within a few GB.
local MOST_STATES, MOST_ARCS, MOST_ACTIONS = 3000000, 60000000, 10000

local MOST_OUTCOMES = 2000000

--- A copy that comes to a known state is compared with that state's own. In a long listing a sample of them is.
local ALL_COMPARED, THEN_EVERY = 1000000, 11

--- What one action does in one state. The lists hold an entry for each outcome that does not end the episode.
---@class mdp.Row
---@field reward number
---@field duration number
---@field ending number
---@field count integer
---@field targets integer[]
---@field chances number[]

--- Each list has an entry for each state.
---@class mdp.Listing
---@field source mdp.Source
---@field actions mdp.Actions
---@field arcs any
---@field numbers table<string, integer> by key
---@field keys string[]
---@field copies table[] the one that stands for all with its key
---@field depths integer[] the steps that this copy has made
---@field times number[]
---@field status (false|"listed"|"last"|"partial"|"outside")[] A step from a `last` state is the episode's last.
---@field partial table<integer, table> the actions that are listed, where only some are
---@field starts table<integer, number>
---@field first integer[] the states in which an episode may start
---@field enclosed table<integer, true> the states whose successors are all listed
---@field instant integer[] the states that steps of no duration have led to, until `growth` takes them
---@field listed integer
---@field searched integer The states before this one were found by their shortest ways.
---@field is_vast? boolean Whether there seem to be too many states to list all that might matter.
---@field spent number
---@field listing_work number the part of that which went into listing
---@field limit number of the work
---@field layered boolean Whether every state tells how many steps have been made.
---@field reward_size number
---@field varying table The fields in which copies of one state are known to differ, as a tree.
---@field on_twin fun(state: integer, after: table, depth: integer, time: number) for a copy that differs in another
---@field on_progress? fun(listed: integer)
---@overload fun(source: mdp.Source, limit: number): mdp.Listing
local Listing = class.define "mdp.Listing"

function Listing:init(source, limit)
  self.source, self.actions, self.limit = source, Actions(source.env.spaces), limit
  if self.actions.count > MOST_ACTIONS then fail("there are more than %d combinations of actions", MOST_ACTIONS) end
  self.arcs, self.row = native.arcs(self.actions.count), { targets = {}, chances = {} }
  self.numbers, self.keys, self.copies, self.depths, self.times, self.status = {}, {}, {}, {}, {}, {}
  self.starts, self.first, self.varying, self.enclosed, self.partial = {}, {}, {}, {}, {}
  self.listing_work, self.instant = 0, {}
  self.listed, self.spent, self.twins_met, self.layered, self.reward_size = 0, 0, 0, true, 0
end

--- Gives up, for want of work or of memory.
---@param clause? string
function Listing:refuse_size(clause)
  self.is_too_large = true
  clause = clause or ("%d have been seen, with no end in sight"):format(#self.keys)
  fail("%sthere are too many states: %s", self.source:position "observe", clause)
end

---@param state? integer
---@return boolean
function Listing:is_listed(state) return self.status[state] == "listed" or self.status[state] == "last" end

--- What the agent sees in each state.
---@return Tensor observations
---@return Tensor? masks
function Listing:observations()
  if not self.shown or #self.shown[1] < #self.keys then
    self.shown = { self.actions:unpack(self.keys, self.source.env.spaces.observation) }
  end
  return self.shown[1], self.shown[2]
end

--- The number of a copy's state, which is added if it is new.
---@private
---@return integer
function Listing:number_of(key, after, depth, time)
  local state = self.numbers[key]
  if state then
    if depth ~= self.depths[state] then self.layered = false end
    local met = self.twins_met + 1
    self.twins_met = met
    local is_due = met < ALL_COMPARED or met % THEN_EVERY == 0
    if is_due and not alike(after, self.copies[state], self.varying) then self.on_twin(state, after, depth, time) end
    if depth >= self.depths[state] or self.status[state] then return state end
  else
    state = #self.keys + 1
    if state > MOST_STATES then self:refuse_size() end
    self.numbers[key], self.keys[state], self.status[state] = state, key, false
  end
  local kept, work = self.source:keep(after)
  self.copies[state], self.depths[state], self.times[state] = kept, depth, time
  self.spent = self.spent + 2 + 4 * work + #key / 32
  local within_bounds = self.source.env.definition.within_bounds
  if within_bounds and not within_bounds(kept) then
    self.status[state] = "outside"
    self.arcs:set_outside(state)
  end
  return state
end

--- Plays every outcome of an action, or of a reset. The row lasts until the next call.
---@param before table
---@param action? integer|integer[]
---@param target_of fun(key: string, after: table, duration: number, chance: number): integer? nil for an ending
---@return mdp.Row
function Listing:play(before, action, target_of)
  local row, source = self.row, self.source
  local targets, chances, count, outcomes = row.targets, row.chances, 0, 0
  local mean_reward, mean_duration, ending, spent, allowed = 0, 0, 0, 0, self.limit - self.spent
  local counts_time = source.env.objective == "return" and source.env.spaces.max_time and action
  source:outcomes(before, action, function(work, chance, after, key, reward, duration)
    mean_reward, mean_duration = mean_reward + chance * reward, mean_duration + chance * duration
    spent, outcomes = spent + work, outcomes + 1
    if spent > allowed or outcomes > MOST_OUTCOMES then
      if outcomes < 10000 then self:refuse_size() end
      self.is_too_large = outcomes <= MOST_OUTCOMES
      local method = action and "step" or "reset"
      fail("%s%s() has too many outcomes: more than %d", source:position(method), method, outcomes - 1)
    elseif counts_time and duration ~= 1 then
      fail(
        "%sa return up to max_time depends on the time that is left, as steps differ in duration",
        source:position "spaces"
      )
    end
    local target = key and target_of(key, after, duration, chance)
    if target then
      count = count + 1
      targets[count], chances[count] = target, chance
    else
      ending = ending + chance
    end
  end)
  if not (mean_reward - mean_reward == 0 and mean_duration >= 0 and mean_duration < math.huge) then
    fail("%sa step has the mean reward %g and the mean duration %g", source:position "step", mean_reward, mean_duration)
  end
  self.spent = self.spent + spent
  row.reward, row.duration, row.ending, row.count = mean_reward, mean_duration, ending, count
  return row
end

--- Finds the states in which an episode starts.
function Listing:begin()
  local row = self:play(self.source.blank, nil, function(key, after)
    if self.spent > self.limit / 2 then self:refuse_size() end
    return self:number_of(key, after, 0, 0)
  end)
  for index = 1, row.count do
    local state = row.targets[index]
    if self.status[state] then fail("%san episode may start out of bounds", self.source:position "within_bounds") end
    if not self.starts[state] then self.first[#self.first + 1] = state end
    self.starts[state] = (self.starts[state] or 0) + row.chances[index]
    self.arcs:set_start(state, self.starts[state])
  end
end

---@private
---@param state integer
---@param actions integer[] in order
---@param watch? fun(row: mdp.Row)
function Listing:add(state, actions, watch)
  local depth, time, given = self.depths[state] + 1, self.times[state], self.actions:legal(self.keys[state]).given
  local is_last, began = self.status[state] == "last", self.spent
  local function target_of(key, after, duration)
    return not is_last and self:number_of(key, after, depth, time + duration) or nil
  end
  for _, action in ipairs(actions) do
    local row = self:play(self.copies[state], given[action], target_of)
    self.arcs:add(state, action, row)
    self.reward_size = math.max(self.reward_size, math.abs(row.reward))
    if row.duration == 0 then table.move(row.targets, 1, row.count, #self.instant + 1, self.instant) end
    if watch then watch(row) end
  end
  self.listing_work = self.listing_work + self.spent - began
  if select(2, self.arcs:size()) > MOST_ARCS then self:refuse_size() end
end

--- The actions among which the optimum is sought in a state.
---@param key string
---@param copy table
---@return integer[]
function Listing:candidates(key, copy)
  local legal, may_be_optimal = self.actions:legal(key), self.source.env.definition.may_be_optimal
  if not legal[1] then fail("%sthe mask leaves no legal action in a state", self.source:position "mask") end
  if not may_be_optimal then return legal end
  local candidates = tables.filter(legal, function(action) return may_be_optimal(copy, legal.given[action]) end)
  if candidates[1] then return candidates end
  return fail("%smay_be_optimal() leaves no legal action in a state", self.source:position "may_be_optimal")
end

---@param state integer
---@return integer[]
function Listing:candidates_in(state) return self:candidates(self.keys[state], self.copies[state]) end

--- Lists a state's transitions, unless that has been done or it is out of bounds.
---@param state integer
---@param is_last? boolean whether the episode is sure to be cut off after this step
---@param watch? fun(row: mdp.Row)
---@return boolean # whether it did
function Listing:list(state, is_last, watch)
  if self.status[state] and self.status[state] ~= "partial" then return false end
  self.status[state], self.listed = is_last and "last" or "listed", self.listed + 1
  self.partial[state] = nil
  self:add(state, self:candidates_in(state), watch)
  if self.on_progress and self.listed % 1024 == 0 then self.on_progress(self.listed) end
  return true
end

--- Lists some more of a state's actions, which is enough to value a rule.
---@param state integer
---@param actions table<integer, any>
---@return boolean # whether any of them is new
function Listing:list_some(state, actions)
  local is_listed, all, is_new = self:is_listed(state), self.partial[state], false
  if self.status[state] == "outside" or is_listed and not self.source.env.definition.may_be_optimal then
    return false
  end
  if not all then
    all = {}
    for _, action in ipairs(is_listed and self:candidates_in(state) or {}) do
      all[action] = true
    end
  end
  for action in pairs(actions) do
    is_new, all[action] = is_new or not all[action], true
  end
  if not is_new then return false end
  self.status[state], self.partial[state] = self.status[state] or "partial", all
  self:add(state, tables.sorted_keys(all))
  return true
end

return Listing
