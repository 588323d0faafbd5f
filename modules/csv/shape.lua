--- The options that say how a file is laid out, and the formats that are named settings of them.
local columns = require "sojourn.csv.columns"
local declarations = require "sojourn.core.options"
local fail = require "sojourn.core.fail"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"

--- How a file is laid out. Every reader takes these options, and most files need none.
---@public
---@class csv.Shape
---@field file_format? "swf"|"geolife"|"tdrive" A named setting of the options below. By default it is found from the
--- file.
---@field column_map? table<string, string|integer>|string[] Which of the file's columns is which, by name or
--- position, as in [arrival=submitted,size=4]. A + joins two columns, and none leaves one out.
---@field header? boolean|string[] False for a file with no header, or the names that such a file's columns would have.
---@field comment? string Lines that start with this are passed over.
---@field skip_lines? Natural So many lines at the top of the file are passed over.
---@field skip_bad_rows? boolean Passes over, with a note, each row that has a missing or unfit value.
---@field delimiter? string The character between two cells. By default it is found from the file.
---@field decimal? "."|"," The decimal mark. It is needed only where the file leaves a number such as 1,234 in doubt.
---@field date_order? "dmy"|"mdy"|"ymd" The order of day, month and year. It is needed only where the file leaves a date
--- such as 03/04/2024 in doubt.
---@field time_unit? "seconds"|"milliseconds"|"microseconds"|"nanoseconds"|"spreadsheet" The unit of times that are
--- numbers. A spreadsheet counts days from 1900.

local SCHEMA = declarations.annotated(..., "csv.Shape")

local shape = {}

--- Patterns for what may stand between two cells, and for a number with either decimal mark.
local BETWEEN, DECIMAL = '"? *[,;\t] *"?', "%-?%d+[.,]?%d*"

--- `sign` is a pattern for how a file starts, below any comments.
local FORMATS = {
  -- Chapin and others (1999), "Benchmarks and Standards for the Evaluation of Parallel Job Schedulers".
  swf = {
    sign = "^%s*%d+" .. ("[ \t]+%-?[%d.]+"):rep(17) .. "[ \t]*[\r\n]",
    comment = ";",
    -- stylua: ignore
    header = {
      "job", "submit_time", "wait_time", "run_time", "processors", "cpu_time", "memory", "requested_processors",
      "requested_time", "requested_memory", "status", "user", "group", "executable", "queue", "partition",
      "preceding_job", "think_time",
    },
    column_map = { arrival = "submit_time", size = "run_time" },
    skip_bad_rows = true, -- a job that never ran has a run time of -1 or 0
    decimal = ".",
    time_unit = "seconds",
  },
  -- Zheng, Xie and Ma (2010), "GeoLife: A Collaborative Social Networking Service among User, Location and Trajectory".
  geolife = {
    sign = "^[^\r\n]*[\r\n]+WGS 84[ ,]*[\r\n]",
    skip_lines = 6,
    header = { "lat", "lon", "zero", "altitude", "days", "date", "clock" },
    column_map = { time = "date+clock" },
  },
  -- Yuan and others (2010), "T-Drive: Driving Directions Based on Taxi Trajectories".
  tdrive = {
    sign = table.concat({ '^%s*"?%d+', "%d%d%d%d%-%d%d%-%d%d %d%d:%d%d:%d%d", DECIMAL, DECIMAL }, BETWEEN)
      .. '[",; \t]*[\r\n]',
    header = { "id", "time", "lon", "lat" },
  },
}

--- The options as an env declares them.
---@param ... string those to leave out
---@return table ...
function shape.options(...)
  local left_out = { ... }
  local declared = {}
  for _, option in ipairs(SCHEMA) do
    if not tables.find(left_out, option.name) then
      table.insert(declared, { option.name, nil, option.type, option.help })
    end
  end
  return table.unpack(declared)
end

--- Those of some options that are a shape's.
---@param options table
---@return csv.Shape
function shape.of(options)
  local own = {}
  for _, option in ipairs(SCHEMA) do
    own[option.name] = options[option.name]
  end
  return own
end

--- Refuses a layout where there is no file to have it. The marks of numbers and dates may serve other files too.
---@param options table
---@param wanted string the option that would name the file
function shape.refuse_unused(options, wanted)
  local given = shape.of(options)
  given.decimal, given.date_order, given.time_unit = nil, nil, nil
  local name = tables.sorted_keys(given)[1]
  if name then fail("%s says how a file is laid out, but %s names no such file", name, wanted) end
end

--- The option `column_map` as a table of names and positions.
---@param given? table
---@return table<string, string|integer>
function shape.column_map(given)
  local map = {}
  for _, key in ipairs(tables.sorted_keys(given or {})) do
    local name, source = key, (given or {})[key]
    if type(key) ~= "string" then
      name, source = tostring(source):match("^%s*([^=]-)%s*=%s*(%S.*)$")
    end
    if type(source) ~= "string" and math.type(source) ~= "integer" then
      local item = text.show((given or {})[key])
      fail("column_map gives each column a name or a position, as in [arrival=submitted,size=4]; got %s", item)
    end
    if map[name] then fail("column_map has %s twice", name) end
    map[name] = source
  end
  return map
end

--- Empties the lines that start with a mark, so that the others keep their numbers.
---@param piece string
---@param mark? string
---@return string
function shape.without_comments(piece, mark)
  if not (mark and piece:find(mark, 1, true)) then return piece end
  return (piece:gsub("%f[^\0\r\n][ \t]*" .. mark:gsub("%p", "%%%0") .. "[^\r\n]*", ""))
end

--- The format that is named, or else one that the file plainly has.
---@param given csv.Shape
---@param start string of the file
---@return string?
function shape.format_of(given, start)
  if given.file_format or given.header ~= nil then return given.file_format end
  for name, format in pairs(FORMATS) do
    if (shape.without_comments(start, format.comment or given.comment) .. "\n"):find(format.sign) then return name end
  end
end

--- The options, with those of their format, and with `column_map` as a table.
---@param given csv.read.options
---@param start string of the file
---@return csv.read.options
---@return string? format if it was found from the file
function shape.complete(given, start)
  local name, match = shape.format_of(given, start), columns.matcher(given.columns or {})
  local format = shape.of(FORMATS[name] or {}) --[[@as table]]
  local map = {}
  for key, column in pairs(format.column_map or {}) do
    map[key] = (not given.columns or match(key)) and column or nil
  end
  -- A file that merely looks like a format of another subject is not in it.
  if name and given.columns and not (given.file_format or next(map) or tables.filter(format.header, match)[1]) then
    name, format = nil, {}
  end
  local options = tables.merge(format, given)
  options.column_map = tables.merge(map, shape.column_map(given.column_map))
  return options, not given.file_format and name or nil
end

return shape
