--- Real mobility: the traces of a file, and which of them each purpose gets.
local cached = require "sojourn.csv.cache"
local converter = require "sojourn.envs.migration.converter"
local fail = require "sojourn.core.fail"
local formats = require "sojourn.envs.migration.formats"
local plausibility = require "sojourn.envs.migration.plausibility"
local shape = require "sojourn.csv.shape"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"
local text = require "sojourn.core.text"

local traces = {}

local SLOT_SECONDS, USUAL_PERIOD, MIN_METRES_AN_HOUR = 180, 60, 4000
local PURPOSES = { "training", "validation", "test" }

--- The paper trains on the first 100 of its traces and tests on the 121st to the 150th.
local PAPER_TRAINING, PAPER_UNTESTED, PAPER_TRACES = 100, 120, 150

---@class migration.Traces
---@field paths Tensor[] Each is [samples, 2], in metres.
---@field ids? string[] Those of a preprocessed file.
---@field stride integer
---@field corner? number[] Of the map, if they come from a log.

---@param period? number
---@return integer
local function stride_for(period) return math.max(1, math.floor(SLOT_SECONDS / (period or USUAL_PERIOD) + 0.5)) end

---@param path string
---@param options table
---@return migration.Traces
local function read(path, options)
  if formats.is_preprocessed(path, options) then
    local vehicles, log = formats.read(path, options)
    if #vehicles == 0 then fail("%s holds no positions", path) end
    local paths = tables.map(vehicles, function(vehicle) return vehicle.fixes:narrow(2, 2, 2) end)
    if plausibility.are_degrees(paths) then
      fail(
        "%s: the positions look like degrees, and rows of `id x y` are in metres; a log in degrees has times too",
        path
      )
    end
    return {
      paths = paths,
      ids = tables.pluck(vehicles, "id"),
      -- Labels that go up by 1 count the samples, and are no times.
      stride = options.stride or stride_for(log.period and log.period > 1 and log.period or nil),
    }
  end
  local settings, stride = tables.merge(options), options.stride or stride_for(options.period)
  settings.samples = options.samples or options.slots * stride
  settings.min_path = options.min_path or MIN_METRES_AN_HOUR * settings.samples * options.period / 3600
  local paths, corner = converter.convert(path, settings)
  return { paths = paths, stride = stride, corner = corner }
end

local READING_OPTIONS = {
  "slots",
  "width",
  "height",
  "stride",
  "corner",
  "period",
  "max_gap",
  "samples",
  "min_inside",
  "min_path",
}

--- Every trace of the file that the option `traces` names.
---@param options table the env's
---@return migration.Traces
function traces.read(options)
  local relevant = shape.of(options)
  for _, name in ipairs(READING_OPTIONS) do
    relevant[name] = options[name]
  end
  return setmetatable(cached(read, options.traces, relevant), { __constant = true })
end

---@param options table
---@param purpose string
---@param count integer
---@return integer[]?
local function given_range(options, purpose, count)
  local range = options[purpose .. "_traces"]
  if range and (#range ~= 2 or range[1] > range[2]) then
    fail("migration: %s_traces must be [first,last], got %s", purpose, text.show(range))
  elseif range and range[2] > count then
    fail(
      "migration: %s_traces ends at %d, past the last of the %d traces in %s",
      purpose,
      range[2],
      count,
      options.traces
    )
  end
  return range
end

--- The numbers of each purpose's traces. A default set gives way to the sets that are given, so that none overlap
--- unless the user says so. Validation falls back on the training traces, with draws of its own.
---@param options table
---@param all migration.Traces
---@return table<string, integer[]>
local function split(options, all)
  local count, sets, claimed = #all.paths, {}, {}
  for _, purpose in ipairs(PURPOSES) do
    local range = given_range(options, purpose, count)
    sets[purpose] = range and tensor.range(range[1], range[2]):totable()
    for _, number in ipairs(sets[purpose] or {}) do
      claimed[number] = true
    end
  end
  local shared = all.ids and math.min(count, PAPER_TRACES) or count
  local ends = { [0] = 0, shared * PAPER_TRAINING // PAPER_TRACES, shared * PAPER_UNTESTED // PAPER_TRACES, shared }
  for index, purpose in ipairs(PURPOSES) do
    local usual = {}
    for number = ends[index - 1] + 1, ends[index] do
      usual[#usual + 1] = not claimed[number] and number or nil
    end
    sets[purpose] = sets[purpose] or usual[1] and usual or purpose == "validation" and sets.training
    if not sets[purpose] then
      fail(
        "%s has %d trace%s, which leaves none for %s; give training_traces=[first,last] and test_traces=[first,last]",
        options.traces,
        count,
        count == 1 and "" or "s",
        purpose
      )
    end
  end
  return sets
end

---@param all migration.Traces
---@param sets table<string, integer[]>
---@return string
local function describe(all, sets)
  local tested, shared = {}, 0
  for _, number in ipairs(sets.test) do
    tested[number] = true
  end
  for _, number in ipairs(sets.training) do
    shared = shared + (tested[number] and 1 or 0)
  end
  return ("Of %d traces, %d are for training, %d for validation and %d for the test%s.%s"):format(
    #all.paths,
    #sets.training,
    #sets.validation,
    #sets.test,
    shared > 0 and (", of which %d are trained on too"):format(shared) or "",
    all.corner and (" The map has corner=[%s,%s]."):format(all.corner[1], all.corner[2]) or ""
  )
end

--- The paths that episodes of the env's purpose cycle through.
---@param options table the env's
---@return Tensor paths [traces, slots, 2]
---@return string description for the reader of the results
function traces.for_purpose(options)
  local all = traces.read(options)
  local sets, needed = split(options, all), (options.slots - 1.0) * all.stride + 1
  local paths = tables.map(sets[options.purpose], function(number)
    local path = all.paths[number]
    if #path < needed then
      fail(
        "%s: trace %d%s has %d samples, and %d slots at stride=%d need %.0f",
        options.traces,
        number,
        all.ids and (" (id %s)"):format(all.ids[number]) or "",
        #path,
        options.slots,
        all.stride,
        needed
      )
    end
    return path:index_select(1, tensor.range(0, options.slots - 1) * all.stride + 1)
  end)
  return tensor.stack(paths), describe(all, sets)
end

return traces
