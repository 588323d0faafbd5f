--- A log of jobs to replay.
local cached = require "sojourn.csv.cache"
local clock = require "sojourn.envs.service.clock"
local fail = require "sojourn.core.fail"
local names = require "sojourn.csv.names"
local sheet = require "sojourn.csv.sheet"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"
local text = require "sojourn.core.text"

local trace = {}

local JOBS_IN_A_PIECE = 1 << 16

--- What a trace is read for.
---@alias service.TraceSettings { shape: table, classes: string[], times: number[], unit: string? }

---@param path string
---@param settings service.TraceSettings
---@return Tensor
local function read(path, settings)
  local opened <close> = sheet.open_input(path, settings.shape, {
    { name = "arrival", type = "time", any_unit = true },
    { name = "class", type = "string", optional = not settings.classes[2] },
    { name = "service_time", type = "NonNegative" },
    { name = "patience", type = "NonNegative", optional = true },
  })
  opened:remark()
  local pieces, jobs, numbers, before, divisor = {}, {}, {}, 0, nil
  local function number_of(name, line)
    local number = tables.find(settings.classes, names.plain(name))
    if number then return number end
    fail("%s: the network has no class %s; %s", opened:place(line, "class"), name, text.suggest(name, settings.classes))
  end
  local function keep_piece()
    pieces[#pieces + 1], jobs = tensor.new(jobs, "float64"):reshape(-1, 4), {}
  end
  for row, line, record in opened.rows do
    divisor = divisor or clock.divisor(opened, "arrival", line, assert(record), settings.unit)
    local arrival, name = row.arrival / divisor, row.class or settings.classes[1]
    if not (arrival >= before and arrival < 1e15) then
      local format = "%s: arrivals must be at least 0, and in order; got %s after %s. Sort the jobs by arrival"
      fail(format, opened:place(line, "arrival"), text.exact(arrival), text.exact(before))
    end
    numbers[name], before = numbers[name] or number_of(name, line), arrival
    if #jobs == 4 * JOBS_IN_A_PIECE then keep_piece() end
    local last, class = #jobs, numbers[name]
    jobs[last + 1], jobs[last + 2] = arrival, class
    jobs[last + 3], jobs[last + 4] = row.service_time / settings.times[class], row.patience or (0 / 0)
  end
  if not divisor then fail("%s has no jobs; expected a row for each, under the header", path) end
  keep_piece()
  return tensor.cat(pieces):transpose():clone()
end

--- The jobs in a file, which is parsed again only if it has changed. A job's work is its time over the mean of its
--- class's first row, so the other rows serve it as much faster or slower as their means say.
---@param path string
---@param classes service.Class[]
---@param shape table
---@param unit? string
---@return Tensor # [4, jobs]: the arrival, the class, the work, and the patience or NaN
function trace.read(path, classes, shape, unit)
  local plain = tables.map(classes, function(class) return names.plain(class.name) end)
  return cached(
    read,
    path,
    { shape = shape, classes = plain, times = tables.pluck(classes, "first_time"), unit = unit }
  )
end

--- What some consecutive jobs bring, for each unit of time.
---@param jobs Tensor
---@param part envs.TracePart
---@param classes integer
---@return { rates: number[], works: number[], impatient: boolean[], span: number } # by class, but for the span
function trace.demand(jobs, part, classes)
  local own = jobs:narrow(2, part.first, part.count)
  local span = (own[1][part.count] - own[1][1]) * part.count / math.max(1, part.count - 1)
  local function sums(amounts)
    return tensor.zeros(classes, "float64"):index_add(1, own[2]:to("int64"), amounts:to("float64"))
  end
  local counts = sums(tensor.ones(part.count))
  span = span > 0 and span or 1
  return {
    rates = (counts / span):totable(),
    works = tensor.where(counts:gt(0), sums(own[3]) / counts, 1):totable(),
    impatient = sums(own[4]:eq(own[4])):gt(0):totable(),
    span = span,
  }
end

return trace
