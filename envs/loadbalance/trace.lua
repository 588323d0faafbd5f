--- Job traces from CSV, and their division into parts.
local cached = require "sojourn.csv.cache"
local fail = require "sojourn.core.fail"
local shape = require "sojourn.csv.shape"
local sheet = require "sojourn.csv.sheet"
local tensor = require "sojourn.tensor"
local text = require "sojourn.core.text"
local times = require "sojourn.csv.times"
local trace_parts = require "sojourn.envs.trace_parts"

--- Consecutive jobs of a trace.
---@class loadbalance.Part
---@field first integer
---@field count integer
---@field origin number The time from which its episodes count.

---@class loadbalance.Trace
---@field path string
---@field jobs Tensor [2, jobs]: the arrivals, then the sizes.
local Trace = { __constant = true }
Trace.__index = Trace

local COLUMNS = {
  { name = "size", type = "Positive" },
  { name = "arrival", type = "time", optional = true, any_unit = true },
  { name = "gap", type = "NonNegative", optional = true },
}
local ADVICE = "say which it is with column_map=[arrival=NAME or POSITION]"
local LEAVE_OUT = "column_map=[gap=none] leaves one out"
local JOBS_IN_A_PIECE = 1 << 16

--- When a row's job came.
---@param opened csv.Sheet
---@param row table
---@param line integer
---@param before number the arrival before
---@return number
local function arrival_of(opened, row, line, before)
  if row.arrival and row.gap then
    opened.records:refuse("expected either the column arrival or the column gap, got both; %s", LEAVE_OUT)
  end
  local arrival = row.arrival or before + times.in_seconds(row.gap, opened.shape.time_unit)
  if arrival >= before and arrival < math.huge then return arrival end
  local place, got = opened:place(line, row.gap and "gap" or "arrival"), text.exact(arrival)
  if arrival >= 0 and arrival < before then
    fail("%s: %s is before the arrival above it, %s; sort the jobs by arrival", place, got, text.exact(before))
  end
  return fail("%s: expected a finite arrival time of at least 0, got %s", place, got)
end

--- Whether the last row is a spreadsheet's totals, which would pass for one huge job.
---@param jobs Tensor
---@param column? string `arrival` or `gap`
---@return boolean
local function ends_with_totals(jobs, column)
  local count = jobs:size(2)
  if count < 4 then return false end -- so few may add up by chance
  local sums, last = jobs:narrow(2, 1, count - 1):sum(2), jobs:select(2, count)
  if column == "gap" then sums[1] = 2 * jobs:get(1, count - 1) end
  return (last - sums):abs():le(sums * 1e-9):all():item()
end

---@param path string
---@param options csv.Shape
---@return loadbalance.Trace
local function read(path, options)
  local pieces, arrivals, sizes, before, column = {}, {}, {}, 0.0, nil
  local function keep_piece()
    pieces[#pieces + 1], arrivals, sizes = tensor.new({ arrivals, sizes }, "float64"), {}, {}
  end
  local opened <close> = sheet.open_input(path, options, COLUMNS)
  opened:remark()
  for row, line in opened.rows do
    column = column
      or row.arrival and "arrival"
      or row.gap and "gap"
      or opened.records:refuse("expected a number in a column named arrival or gap, got neither; %s", ADVICE)
    if row[column] then
      if #sizes == JOBS_IN_A_PIECE then keep_piece() end
      before = arrival_of(opened, row, line, before)
      arrivals[#arrivals + 1], sizes[#sizes + 1] = before, row.size
    else
      opened:reject(("line %d, column %s: expected a number, got nothing"):format(line, column))
    end
  end
  if column == "gap" and opened.skipped > 0 then
    fail("%s: skip_bad_rows would lose the gaps of %d rows, and so move every later arrival", path, opened.skipped)
  end
  if not column then fail("%s has no jobs; expected a row for each, under the header", path) end
  keep_piece()
  local jobs = tensor.cat(pieces, 2)
  if ends_with_totals(jobs, column) then
    fail("%s: the last row is the sum of those above it; remove the totals", path)
  end
  return setmetatable({ path = path, jobs = jobs }, Trace)
end

--- The trace in a file, which is parsed again only if it has changed.
---@param path Path
---@param options table the env's
---@return loadbalance.Trace
function Trace.load(path, options) return cached(read, path, shape.of(options)) end

---@param name "training"|"validation"|"test"|"whole"
---@param shares { validation_share: number, test_share: number }
---@return loadbalance.Part
function Trace:part(name, shares)
  local part = trace_parts.of(self.path, self.jobs:size(2), name, shares)
  -- A trace of dates would otherwise keep its first job waiting for decades.
  return { first = part.first, count = part.count, origin = self.jobs:get(1, math.max(1, part.first - 1)) }
end

--- Views, not copies.
---@param part loadbalance.Part
---@return Tensor arrival
---@return Tensor size
function Trace:jobs_of(part)
  local jobs = self.jobs:narrow(2, part.first, part.count)
  return jobs:select(1, 1), jobs:select(1, 2)
end

return Trace
