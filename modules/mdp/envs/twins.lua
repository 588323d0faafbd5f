--- Checks that copies with one key, twins, have the same future. Tallies and clocks make them endless in number, so it
--- tries those of real episodes, and searches on from every twin in which some field has a value that is new.
local attempt = require "sojourn.core.attempt"
local class = require "sojourn.core.class"
local fail = require "sojourn.core.fail"
local native = require "sojourn.mdp.envs.native"
local random = require "sojourn.random"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"

local NAMED_POSITIONS, COMPARED_DEPTH = 16, 6 -- as in copies_lua.c

local LONGEST_QUEUE, MOST_KEPT, LONGEST_WALK, MOST_EPISODES = 2000, 1000, 20000, 200

--- After the first difference, so many more twins are tried for other fields to name.
local FURTHER_TRIES = 50

local OUTSIDE = "%s; the env may keep state from one episode to the next or outside self, or draw without self.rng"

--- Lua gives no way to notice a continuous draw that is used as a key: the lookup just finds nothing.
local UNLISTED = OUTSIDE .. ", or look a continuous draw up in a table"

---@alias mdp.Twin { state: integer, copy: table, depth: integer, time: number, is_tried: boolean? }

---@class mdp.Twins
---@field listing mdp.Listing
---@field kept mdp.Twin[] A sample of those that were tried, to try rules on.
---@field private queues { next: integer, [integer]: any }[] Two for each field: of new values, and of values that
--- are new in their state.
---@field private fields table<string, { met: table<any, table<integer, true>>, [1]: table, [2]: table }>
---@field found? { what: string, position: string, paths: table<string, any[]>, tries: integer } The hidden state.
---@overload fun(listing: mdp.Listing): mdp.Twins
local Twins = class.define "mdp.Twins"

--- Calls `visit` with the keys that lead to each field in which two copies differ, and the first one's value there.
---@param visit fun(path: any[], value: any)
local function each_difference(ours, theirs, visit, path)
  for _, key in ipairs(tables.sorted_keys(tables.merge(theirs, ours))) do
    local value, other = rawget(ours, key), rawget(theirs, key)
    if value ~= other and not native.alike(value, other) then
      path[#path + 1] = key
      if type(value) == "table" and type(other) == "table" and #path <= COMPARED_DEPTH then
        each_difference(value, other, visit, path)
      else
        visit(path, value)
      end
      path[#path] = nil
    end
  end
end

--- The key that stands for this one among the fields that vary. The items of a long list count as one field.
---@param key any
---@return any
local function general(key)
  return (type(key) == "string" or math.type(key) == "integer" and key >= 0 and key <= NAMED_POSITIONS) and key or true
end

---@param path any[]
---@return string
local function name_of(path)
  local name = ""
  for _, key in ipairs(path) do
    name = name .. (type(key) == "string" and "." .. key or general(key) == true and "[...]" or "[" .. key .. "]")
  end
  return (name:gsub("^%.", ""))
end

function Twins:init(listing)
  self.listing, self.kept, self.queues, self.fields, self.tried, self.episodes = listing, {}, {}, {}, 0, 0
  self.rng = random.new(1, "twins")
  function listing.on_twin(state, after, depth, time)
    self:offer { state = state, copy = listing.source:keep(after), depth = depth, time = time }
  end
end

--- Queues a twin if something in it is new.
---@private
---@param twin mdp.Twin
function Twins:offer(twin)
  local listing = self.listing
  each_difference(twin.copy, listing.copies[twin.state], function(path, value)
    listing.spent = listing.spent + 2
    local name, branch = name_of(path), listing.varying
    if not self.fields[name] then
      self.fields[name] = { { next = 1 }, { next = 1 }, met = {} }
      table.move(self.fields[name], 1, 2, #self.queues + 1, self.queues)
      for depth, key in ipairs(path) do
        if branch == true then break end
        branch[general(key)] = depth == #path or branch[general(key)] or {}
        branch = branch[general(key)]
      end
    end
    if tensor.is_tensor(value) then value = value:tobytes() end
    if type(value) == "table" or type(value) == "function" or value == nil or value ~= value then
      value = type(value)
    end
    local field = self.fields[name]
    local queue = field[field.met[value] and 2 or 1]
    if #queue - queue.next < LONGEST_QUEUE and not (field.met[value] or {})[twin.state] then
      field.met[value] = field.met[value] or {}
      field.met[value][twin.state], queue[#queue + 1] = true, twin
    end
  end, {})
end

--- What differs from the listed outcomes, if anything does, when a twin takes an action.
---@private
---@param twin mdp.Twin
---@param action integer
---@param searches? boolean whether to queue the twins that it leads to
---@return string?
function Twins:difference(twin, action, searches)
  local listing, spaces, strayed = self.listing, self.listing.source.env.spaces, 0
  local max_time, given = spaces.max_time or math.huge, listing.actions:legal(listing.keys[twin.state]).given[action]
  local is_last = listing.status[twin.state] == "last" or twin.depth + 1 >= (spaces.max_steps or math.huge)
  local row = listing:play(twin.copy, given, function(key, after, duration, chance)
    local state, time = listing.numbers[key], twin.time + duration
    strayed = strayed + (state and 0 or chance)
    local goes_on = searches and not is_last and time < max_time and listing:is_listed(state)
    if goes_on and not native.alike(after, listing.copies[state]) then
      self:offer { state = state, copy = listing.source:keep(after), depth = twin.depth + 1, time = time }
    end
    return state
  end)
  local what = listing.arcs:difference(twin.state, action, row, listing.reward_size) or strayed > 1e-9 and "next state"
  if what == "next state" and (is_last or twin.time + row.duration >= max_time) then return nil end
  return what or nil
end

--- A copy of `original` with the value that `donor` has at the end of a path.
---@return table
local function graft(source, original, donor, path)
  local grafted = source:keep(tables.merge(original))
  local holder = setmetatable(grafted, getmetatable(original))
  for depth = 1, #path - 1 do
    if source.fixed[holder[path[depth]]] then holder[path[depth]] = tables.merge(holder[path[depth]]) end
    holder, donor = holder[path[depth]], donor[path[depth]]
  end
  holder[path[#path]] = donor[path[#path]]
  return grafted
end

--- Finds the fields that make a twin's future differ: those that do so alone, or else those without which it does not.
---@private
---@param twin mdp.Twin
---@param action integer
---@param what string
function Twins:blame(twin, action, what)
  local listing, source = self.listing, self.listing.source
  local original, paths = listing.copies[twin.state], {}
  local function differs(copy)
    local played, outcome = attempt(self.difference, self, tables.merge(twin, { copy = copy }), action)
    return not played or outcome ~= nil
  end
  each_difference(
    twin.copy,
    original,
    function(path) paths[#paths + 1] = #paths < 100 and tables.join(path) or nil end,
    {}
  )
  if not paths[1] or differs(original) or differs(original) then
    fail("%s" .. OUTSIDE, source:position "step", "one step has different outcomes when it is played twice")
  end
  local guilty = tables.filter(paths, function(path) return not differs(graft(source, twin.copy, original, path)) end)
  if not guilty[1] then
    guilty = tables.filter(paths, function(path) return differs(graft(source, original, twin.copy, path)) end)
  end
  guilty = guilty[1] and guilty or paths
  local given = listing.actions:legal(listing.keys[twin.state]).given[action]
  self.found = self.found
    or { what = what, paths = {}, tries = 0, position = source:reader_of(twin.copy, given, guilty[1][1]) }
  for _, path in ipairs(guilty) do
    self.found.paths[name_of(path)] = path
  end
end

--- Stops the solve if something has been found, which its caller then puts into words.
---@private
function Twins:conclude()
  if self.found then fail "there is hidden state" end
end

---@private
---@param twin mdp.Twin
---@param actions integer[]
function Twins:try(twin, actions)
  for _, action in ipairs(actions) do
    local what = self:difference(twin, action, true)
    if what then
      self:blame(twin, action, what)
      break
    end
  end
  self.tried = self.tried + 1
  local place = self.tried <= MOST_KEPT and self.tried or self.rng:integer(self.tried)
  if place <= MOST_KEPT then self.kept[place] = twin end
  if not self.found then return end
  self.found.tries = self.found.tries + 1
  if self.found.tries > FURTHER_TRIES then self:conclude() end
end

--- Tries the twins that wait, with each field taking its turn.
---@param work number
function Twins:search(work)
  local listing = self.listing
  local last = listing.spent + work
  repeat
    local is_done = true
    for _, queue in ipairs(self.queues) do
      local twin = listing.spent < last and queue[queue.next]
      if twin then
        queue[queue.next], queue.next, is_done = false, queue.next + 1, false
        if not twin.is_tried and listing:is_listed(twin.state) then
          twin.is_tried = true
          self:try(twin, listing:candidates_in(twin.state))
        end
      end
    end
  until is_done
  self:conclude()
end

--- Checks that an episode starts in the same way after another.
---@private
function Twins:check_restart()
  local listing, source, chances = self.listing, self.listing.source, {}
  local used = source:present()
  listing:play(used, nil, function(key, after, _, chance)
    local state = listing.numbers[key] or 0
    chances[state] = (chances[state] or 0) + chance
    if listing.starts[state] and not native.alike(after, listing.copies[state], listing.varying) then
      listing.on_twin(state, after, 0, 0)
    end
  end)
  for state, chance in pairs(chances) do
    if math.abs(chance - (listing.starts[state] or 0)) > 1e-9 then
      fail("%s" .. OUTSIDE, source:position "reset", "an episode starts differently after another one")
    end
  end
end

--- Plays a real episode for as long as it stays among the listed states.
---@param choose fun(twin: mdp.Twin): integer is shown each state, and gives the number of an action
---@return boolean # whether each step was one of the listed outcomes
function Twins:play(choose)
  local listing, source = self.listing, self.listing.source
  local env, time = source.env, 0
  self.episodes = self.episodes + 1
  local state = listing.numbers[source:present_key(env:reset { inputs = { self.episodes } })]
  if not listing.starts[state or 0] then
    fail("%s" .. UNLISTED, source:position "reset", "a real episode starts in a state that reset() did not give before")
  end
  for depth = 0, LONGEST_WALK do
    if not listing:is_listed(state) or listing.spent > listing.limit then break end
    local action = choose { state = state, copy = source:present(), depth = depth, time = time }
    local observation, _, _, _, info = env:step { listing.actions:legal(listing.keys[state]).given[action] }
    listing.spent = listing.spent + 4 * source.weight
    if info.episodes then break end
    local following = listing.numbers[source:present_key(observation, info)]
    local is_known = tables.find(listing.arcs:successors(state, action), following or 0)
    if not is_known then
      self:conclude()
      return false
    end
    state, time = following, time + (info.duration and info.duration:item() or 1)
  end
  return true
end

--- Tries the twins that real episodes come to. The first episode has every action tried.
---@param work number
---@param prefer? fun(twin: mdp.Twin): integer an action to take in most steps, in place of a random one
function Twins:walk(work, prefer)
  local listing = self.listing
  local began = listing.spent
  for episode = 1, MOST_EPISODES do
    local strays = prefer and (episode - 1) % 4 / 4 or 1
    local is_faithful = self:play(function(twin)
      local legal = listing:candidates_in(twin.state)
      local action = self.rng:bernoulli(strays) and legal[self.rng:integer(#legal)] or assert(prefer)(twin)
      local is_thorough = episode == 1 and listing.spent - began < 20 * work
      self:try(twin, is_thorough and legal or { action })
      return action --[[@as integer]]
    end)
    if not is_faithful then
      fail(
        "%s" .. UNLISTED,
        listing.source:position "step",
        "a real step leads to a state that its outcomes do not hold"
      )
    end
    if episode == 1 or episode == 8 and #listing.first < work then self:check_restart() end
    if listing.spent - began > (self.queues[1] and work or work / 4) then break end
  end
  self:conclude()
end

return Twins
