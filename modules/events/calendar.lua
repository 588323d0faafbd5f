--- The calendar of an event simulation, and tallies over its time.
local Rates = require("sojourn.events.rates").Rates
local class = require "sojourn.core.class"
local fail = require "sojourn.core.fail"
local native = require "sojourn.events.native"
local tensor = require "sojourn.tensor"
local text = require "sojourn.core.text"
local types = require "sojourn.core.types"

---@class sojourn.events
local events = {}

--- As in calendar.h.
local CALENDAR_WORDS, WORDS_OF_AN_EVENT = 2, 4

local FIRST_CAPACITY = 16

--- Something that is to happen. Its arguments are its items.
---@public
---@class events.Event
---@field time number When it is to happen.
---@field name string The method that is then called.
---@field n integer The number of its arguments.
---@field package number? integer while it is on the calendar
---@field package rates? events.Rates if it is one of a stream of arrivals
---@field package rng? Stream

--- `events.Calendar()` holds what is to happen. An event names a method of the env, which is called with the event's
--- arguments when its time comes. Events at one time come in the order in which they were set. Each call takes a time
--- that grows with the logarithm of the events that are waiting.
---@class events.Calendar
---@field now number The time, from 0.
---@field package words Tensor
---@field package waiting (events.Event|false)[] by number
---@field package spare integer[] the numbers that are free
---@overload fun(): events.Calendar
local Calendar = class.define "events.Calendar"
events.Calendar = Calendar

---@package
function Calendar:init()
  self.now, self.waiting, self.spare = 0, {}, {}
  self.words = tensor.zeros(CALENDAR_WORDS + WORDS_OF_AN_EVENT * FIRST_CAPACITY, "int64")
end

---@param calendar events.Calendar
---@param event events.Event
---@return events.Event
local function enter(calendar, event)
  local time = event.time
  if not (math.type(time) and time >= calendar.now) then
    fail("an event's time must be a number from now, %s, on; got %s", text.show(calendar.now), text.show(time))
  elseif type(event.name) ~= "string" then
    fail("an event must name a method, as a function could not be saved; got %s", text.show(event.name))
  end
  if time == math.huge then return event end
  local number = table.remove(calendar.spare) or #calendar.waiting + 1
  if number > FIRST_CAPACITY and CALENDAR_WORDS + WORDS_OF_AN_EVENT * number > #calendar.words then
    calendar.words = tensor.cat { calendar.words, tensor.zeros(WORDS_OF_AN_EVENT * number, "int64") }
  end
  calendar.waiting[number], event.number = event, number
  native.set(calendar.words, number, time)
  return event
end

--- Sets an event for a time. One at an infinite time never comes.
---@param time number
---@param name string
---@param ... any
---@return events.Event
function Calendar:at(time, name, ...) return enter(self, { time = time, name = name, n = select("#", ...), ... }) end

--- Sets an event for so long from now.
---@param delay number
---@param name string
---@param ... any
---@return events.Event
function Calendar:after(delay, name, ...) return self:at(math.type(delay) and self.now + delay or delay, name, ...) end

--- Sets an event that comes again and again, as a Poisson process, until it is cancelled.
---@param rates events.Rates|NonNegative
---@param rng Stream Give each process one of its own, so that all policies meet the same arrivals.
---@param name string
---@param ... any
---@return events.Event
function Calendar:arrivals(rates, rng, name, ...)
  if not class.is_instance(rates, Rates) then
    rates = Rates { times = { 0 }, rates = { types.check(rates, "NonNegative", "arrivals: the rate") } }
  end
  ---@cast rates events.Rates
  local is_stand_in = type(rng) == "table" and rng.exponential -- the solver's, which says itself what it cannot list
  if not is_stand_in then types.check(rng, "Stream", "arrivals: the stream") end
  local time = rates:next_arrival(self.now, rng)
  return enter(self, { time = time, name = name, rates = rates, rng = rng, n = select("#", ...), ... })
end

--- Takes an event off the calendar.
---@param event? events.Event
---@return boolean was_waiting false if it has come, or has been cancelled
function Calendar:cancel(event)
  if event ~= nil and type(event) ~= "table" then fail("cancel: expected an event, got %s", text.show(event)) end
  local number = event and event.number
  if not (event and number and self.waiting[number] == event) then return false end
  native.cancel(self.words, number)
  self.waiting[number], self.spare[#self.spare + 1], event.number = false, number, nil
  return true
end

--- The event that is to come next, if there is one.
---@return events.Event?
function Calendar:peek() return self.waiting[native.first(self.words) or 0] or nil end

--- Goes to the next event, and calls its method.
---@param owner table the env
---@return boolean happened false if the calendar is empty
function Calendar:step(owner)
  local event = self:peek()
  if not event then return false end
  if type(owner) ~= "table" or type(owner[event.name]) ~= "function" then
    fail("there is no method %s for an event to call", text.show(event.name))
  end
  self:cancel(event)
  self.now = event.time
  if event.rates then
    event.time = event.rates:next_arrival(self.now, event.rng)
    enter(self, event)
  end
  owner[event.name](owner, table.unpack(event, 1, event.n))
  return true
end

--- Runs on until the next decision: while `is_ready(owner)` is not true, it goes to the next event.
---@param owner table the env
---@param is_ready fun(owner: any): any
---@return boolean ready false if the calendar ran empty first
function Calendar:run(owner, is_ready)
  if type(is_ready) ~= "function" then fail("run: expected a function, got %s", text.show(is_ready)) end
  while not is_ready(owner) do
    if not self:step(owner) then return false end
  end
  return true
end

--- A level over the time of a calendar, such as the length of a queue. `calendar:tally()` makes one.
---@class events.Tally
---@field level number The present level. To change it, call `set` or `add`.
---@field package calendar events.Calendar
---@field package began number
---@field package since number
---@field package area number up to then
local Tally = class.define "events.Tally"

--- A tally that starts now.
---@param level? number 0 unless given
---@return events.Tally
function Calendar:tally(level)
  level = types.check(level or 0, "number", "tally: the level")
  return setmetatable({ calendar = self, level = level, began = self.now, since = self.now, area = 0 }, Tally)
end

--- The level's integral over time, up to now.
---@return number
function Tally:total() return self.area + self.level * (self.calendar.now - self.since) end

--- The level's mean over time. It is NaN until some time has passed.
---@return number
function Tally:mean() return self:total() / (self.calendar.now - self.began) end

--- Sets the level from now on.
---@param level number
function Tally:set(level)
  if not math.type(level) then fail("a tally's level must be a number, got %s", text.show(level)) end
  self.area, self.since, self.level = self:total(), self.calendar.now, level
end

--- Raises the level from now on, or lowers it if the change is negative.
---@param change number
function Tally:add(change) self:set(math.type(change) and self.level + change or change) end

--- Forgets the past, as at the end of a warm-up.
function Tally:clear()
  self.area, self.began, self.since = 0, self.calendar.now, self.calendar.now
end

return events
