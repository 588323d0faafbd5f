--- Reads the CSV files of a run, even while they are being written.
local cells = require "sojourn.csv.cells"
local fail = require "sojourn.core.fail"
local files = require "sojourn.core.files"
local records = require "sojourn.csv.records"
local sheet = require "sojourn.csv.sheet"
local source = require "sojourn.csv.source"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"

local metrics_reader = {}

local FIRST_METRICS, GROWING = { "iteration", "total_steps" }, { grows = true }
local IS_FIGURE = { value = true, low = true, high = true, n = true }

--- The whole rows of `metrics.csv`.
---@param path string
---@return table[]
function metrics_reader.rows(path)
  if not files.kind(path) then return {} end
  local opened <close> = sheet.open(path, GROWING)
  return (opened:read())
end

--- A file's header and rows, as lists of the text that Sojourn writes in their cells; and their lines.
---@param path string
---@param names string[] the first columns, as Sojourn writes them
---@param options csv.Sheet.options whose `columns`, if any, have those names
---@param is_plain fun(start: string): boolean whether a file with that header can be taken cell for cell
---@return string[][]
---@return integer[]
local function written_lines(path, names, options, is_plain)
  if not files.kind(path) then return { names }, {} end
  local pieces <close>, lines, numbers = source.open(path), {}, {}
  local start, header = pieces() or "", table.concat(names, ",")
  if start:sub(1, #header) == header and is_plain(start) then
    for record, line in records.open(pieces, start, options, { "," }) do
      lines[#lines + 1], numbers[#numbers + 1] = record, line
    end
    return lines, numbers
  end
  local opened <close> = sheet.open(path, options) -- it has been through a spreadsheet
  lines[1] = options.columns and names or tables.pluck(opened.columns, "name")
  local rows, row_numbers = opened:read()
  for index, row in ipairs(rows) do
    lines[index + 1] = tables.map(
      lines[1],
      function(name) return math.type(row[name]) and text.exact(row[name]) or row[name] or "" end
    )
  end
  return lines, tables.join({ 1 }, row_numbers)
end

--- Text such as "1,5" that a script has logged must stay as it is, so a decimal point anywhere outweighs it.
---@param start string
---@return boolean
local function has_points(start)
  return not (start:find('"', 1, true) and start:find('"%-?%d+,%d')) or start:find(",%-?%d+%.%d") ~= nil
end

--- The header and the whole lines of `metrics.csv`, as lists of text.
---@param path string
---@return string[][]
function metrics_reader.lines(path) return (written_lines(path, FIRST_METRICS, GROWING, has_points)) end

--- The numbers of `metrics.csv`, by column. A cell that holds none is NaN.
---@param path string
---@param names? string[] the columns wanted, by default all
---@return table<string, number[]> columns only those that hold a number
---@return string[] names of those, in order
function metrics_reader.metrics(path, names)
  local lines, columns, found = metrics_reader.lines(path), {}, {}
  for position, name in ipairs(lines[1]) do
    local values, any = {}, false
    for line = 2, (not names or tables.find(names, name)) and #lines or 0 do
      local value = tonumber(lines[line][position] or "")
      values[line - 1], any = value or (0 / 0), any or value ~= nil
    end
    if any then
      columns[name], found[#found + 1] = values, name
    end
  end
  return columns, found
end

---@param start string
---@return boolean
local function has_only_words_and_numbers(start) return start:match("^[%w_,.+\n-]*()") > #start end

--- The rows of a file of figures, such as `results.csv`.
---@param path string
---@param names string[] of its columns
---@return table[]
function metrics_reader.figures(path, names)
  local columns = tables.map(names, function(name)
    if IS_FIGURE[name] then return { name = name, optional = true } end
    return { name = name, type = "string" }
  end)
  local lines, numbers = written_lines(path, names, { columns = columns }, has_only_words_and_numbers)
  local rows = {}
  for index = 2, #lines do
    local row, record, line = {}, lines[index], numbers[index]
    if #record < #names then fail("%s, line %d: expected %d cells, got %d", path, line, #names, #record) end
    for position, name in ipairs(names) do
      local cell = record[position]
      if not IS_FIGURE[name] then
        row[name] = cell
      elseif not cells.MISSING[cell] then
        row[name] = text.to_number(cell)
          or fail("%s, line %d: %s must be a number, got %s", path, line, name, text.show(cell))
      end
    end
    if (row.low == nil) ~= (row.high == nil) or row.low and not row.value then
      fail("%s, line %d: an interval needs its value, low and high", path, line)
    end
    rows[index - 1] = row
  end
  return rows
end

return metrics_reader
