--- Samples each vehicle of a GPS log evenly in time, and cuts its unbroken runs into windows.
local fail = require "sojourn.core.fail"
local formats = require "sojourn.envs.migration.formats"
local plausibility = require "sojourn.envs.migration.plausibility"
local remarks = require "sojourn.core.remarks"
local shape = require "sojourn.csv.shape"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"

local MOST_SAMPLES = 2e8

--- A step is a leap if it is longer than a fix can be wrong by, and faster than anything on the ground.
local LEAP_METRES, LEAP_METRES_A_SECOND = 500, 150

--- Takes one vehicle's fixes in order of time. A sample is the latest fix at or before its time.
---@class migration.Sampler
---@field log migration.Log
---@field settings table
---@field windows Tensor[] each [samples, 2]
---@field window number[] the one being filled: east, north, east and so on
---@field start number the time of the present run's first fix
---@field taken integer samples of that run
---@field time number of the latest fix, as are east and north
---@field east number
---@field north number
---@field fixes integer
---@field leaps integer
---@field lost integer fixes at 0,0 that were dropped
---@field at_origin integer those that were kept, though they came after one far away
local Sampler = {}
Sampler.__index = Sampler

---@param log migration.Log
---@param settings table
---@return migration.Sampler
local function new_sampler(log, settings)
  local sampler =
    { log = log, settings = settings, windows = {}, window = {}, fixes = 0, leaps = 0, lost = 0, at_origin = 0 }
  return setmetatable(tables.merge(sampler, { start = math.huge, taken = 0, time = -math.huge }), Sampler)
end

--- Takes the latest fix for each sample up to its own time, and before `limit`.
---@param limit number
function Sampler:sample_before(limit)
  local period, window = self.settings.period, self.window
  if (limit - self.start) / period > MOST_SAMPLES then
    fail("migration: period=%s would take too many samples from the log", period)
  end
  if self.fixes > 0 and limit + period == limit then -- the samples' times would never move on
    fail("%s has the time %s, which is too large to sample every %s s", self.log.path, limit, period)
  end
  while self.start + self.taken * period < limit or self.start + self.taken * period <= self.time do
    window[#window + 1], window[#window + 2], self.taken = self.east, self.north, self.taken + 1
    if #window == 2 * self.settings.samples then
      self.windows[#self.windows + 1], window = tensor.new(window, "float64"):reshape { #window // 2, 2 }, {}
    end
  end
  self.window = window
end

---@param time number
---@param east number
---@param north number
---@return true? is_out_of_order
function Sampler:add(time, east, north)
  if time < self.time then return true end
  local metres = self.fixes > 0 and plausibility.distance(self.log.kind, east, north, self) or 0
  local is_leap = metres > LEAP_METRES and metres > (time - self.time) * LEAP_METRES_A_SECOND
  if east == 0 and north == 0 then -- as a receiver with no signal reports; but on a map in metres it is a place too
    if self.log.kind == "degrees" or is_leap then
      self.lost = self.lost + 1
      return
    end
    if metres > LEAP_METRES then self.at_origin = self.at_origin + 1 end
  end
  if time - self.time > self.settings.max_gap then
    self:sample_before(self.time)
    self.start, self.taken, self.window = time, 0, {}
  else
    if self.start + self.taken * self.settings.period <= time then self:sample_before(time) end
    if is_leap then self.leaps = self.leaps + 1 end
  end
  self.time, self.east, self.north, self.fixes = time, east, north, self.fixes + 1
end

---@return Tensor[] windows
function Sampler:finish()
  self:sample_before(self.time)
  if self.log.lacks_ids and self.leaps > math.max(1, self.fixes / 10) then
    fail(
      "%s has no column id, yet %d of its %d fixes leap too far for one vehicle; name it with column_map=[id=NAME]",
      self.log.path,
      self.leaps,
      self.fixes
    )
  end
  return self.windows
end

--- Samples a file as it is read, so that its fixes are never held; or else sorts them, if they are out of order.
---@param path string
---@param settings table
---@param folder? string that it is read as part of; such files are small, and may have the newest fix first
---@return migration.Sampler[]
local function sample_file(path, settings, folder)
  local seen = { path = path }
  local samplers = not folder and formats.scan(seen, settings, function() return new_sampler(seen, settings) end)
  if samplers then return samplers end
  local vehicles, log = formats.read(path, settings, folder)
  return tables.map(vehicles, function(vehicle)
    local sampler, order = new_sampler(log, settings), vehicle.fixes:select(2, 1):argsort()
    local times, easts, norths = table.unpack(vehicle.fixes:index_select(1, order):transpose():totable())
    for index, time in ipairs(times) do
      sampler:add(time, easts[index], norths[index])
    end
    vehicle.fixes = nil
    return sampler
  end)
end

--- What is said of each of a sampler's counts.
local REMARKS = {
  { "lost", "Dropped the fixes at 0,0 in %s, %d in all, as a receiver with no signal reports that." },
  { "at_origin", "Fixes at 0,0 in %s, %d in all, count as true positions, though they may be lost ones." },
  { "leaps", "Steps in %s, %d in all, are too fast for a vehicle, and count as driving all the same." },
}

--- The windows of a log, in the order of its vehicles and of time.
---@param path string a file, or a folder of them
---@param settings table `period`, `max_gap`, `samples`, and the options of a shape
---@return Tensor[] windows each [samples, 2]: east and north
---@return "degrees"|"metres" kind
return function(path, settings)
  local windows, vehicles, kind, counts = {}, 0, nil, { lost = 0, at_origin = 0, leaps = 0 }
  for _, file in ipairs(formats.files_of(path)) do
    for _, sampler in ipairs(sample_file(file, settings, file ~= path and path or nil)) do
      if sampler.log.kind ~= (kind or sampler.log.kind) or sampler.log.kind == "preprocessed" then
        fail("%s: the files of a folder must all be GPS logs, in the same unit", file)
      end
      local own = sampler:finish()
      table.move(own, 1, #own, #windows + 1, windows)
      vehicles, kind = vehicles + 1, sampler.log.kind
      for name, count in pairs(counts) do
        counts[name] = count + sampler[name]
      end
    end
  end
  for _, remark in ipairs(REMARKS) do
    if counts[remark[1]] > 0 then remarks.add(remark[2], path, counts[remark[1]]) end
  end
  if vehicles == 0 then fail("%s holds no positions", path) end
  if #windows == 0 then
    fail(
      "%s gives no trace: none of its %d vehicles has %d samples, %s s apart, with no gap above %s s; "
        .. "lower slots, stride or period, or raise max_gap",
      path,
      vehicles,
      settings.samples,
      settings.period,
      settings.max_gap
    )
  end
  if kind == "metres" and not shape.column_map(settings.column_map).x and plausibility.are_degrees(windows) then
    fail("%s: x and y look like degrees; say column_map=[lon=x,lat=y], or [x=x,y=y] if they are metres", path)
  end
  return windows, kind --[[@as "degrees"|"metres"]]
end
