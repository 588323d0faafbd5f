--- Rates that vary in time.
local class = require "sojourn.core.class"
local fail = require "sojourn.core.fail"
local native = require "sojourn.events.native"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"
local text = require "sojourn.core.text"

local resolve = require("sojourn.core.options").checker(...)

---@class sojourn.events
local events = {}

--- The period of rates that do not repeat. Nothing arrives after it.
local FOREVER = 1e15

---@class events.Rates.options
---@field times NonNegative[] The times at which the rate changes, in rising order. Each rate holds from its time until
--- the next.
---@field rates NonNegative[] The rate from each of those times on.
---@field period? Positive The time after which the rates repeat. Without one the last rate holds for ever, and that
--- before the first time is 0.
---@field scale? NonNegative Multiplies every rate. Default: 1.

--- A rate that is constant between some times, such as the calls a minute in each hour of the day.
---
---     local rates = sojourn.events.Rates { times = { 0, 60 }, rates = { 0.5, 2 }, period = 120 }
---     print(rates:at(70), rates:next_arrival(0, sojourn.random.new(1)))
---@class events.Rates
---@field period number The time after which the rates repeat.
---@field table Tensor [2, count + 1]: the times from 0 to the period, and the rate's integral up to each.
---@overload fun(options: events.Rates.options): events.Rates
local Rates = class.define "events.Rates"
events.Rates = Rates

---@package
function Rates:init(given)
  local options = resolve("events.Rates", given)
  local times, rates = tables.join(options.times, { options.period or FOREVER }), tables.join(options.rates)
  if #rates == 0 or #rates ~= #options.times then
    fail("events.Rates: there must be a rate for each time, and at least one; got %d for %d", #rates, #options.times)
  end
  if times[1] > 0 then
    table.insert(times, 1, 0)
    table.insert(rates, 1, options.period and rates[#rates] or 0)
  end
  local totals = { 0 }
  for index, rate in ipairs(rates) do
    if times[index + 1] <= times[index] then
      local format = "events.Rates: the times must rise, and stay below the period; got %s after %s"
      fail(format, text.show(times[index + 1]), text.show(times[index]))
    end
    totals[index + 1] = totals[index] + rate * options.scale * (times[index + 1] - times[index])
  end
  self.period, self.table = options.period or math.huge, tensor.new({ times, totals }, "float64")
end

--- The rate at a time.
---@param time NonNegative
---@return number
function Rates:at(time) return native.rate_at(self.table, time) end

--- The first arrival after a time, of a Poisson process with these rates. It takes one draw.
---@param time NonNegative
---@param rng Stream
---@return number # infinite if there is none
function Rates:next_arrival(time, rng)
  local arrival = native.time_after(self.table, time, rng:exponential())
  return arrival < FOREVER and arrival or math.huge
end

return events
