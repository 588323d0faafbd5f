--- Finds a file's header, and the wanted columns in it.
local fail = require "sojourn.core.fail"
local names = require "sojourn.csv.names"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"

local layout = {}

--- A column, with its place in the file.
---@class csv.Located: csv.Column
---@field position integer

--- Returns a function from a name in a header to the wanted columns that it means.
---@param wanted csv.Column[]
---@return fun(name: string): csv.Column?
local function matcher(wanted)
  local by_name, by_letters = {}, {}
  local patterned = tables.filter(wanted, function(column) return column.pattern end)
  for _, column in ipairs(wanted) do
    for _, name in ipairs(column.pattern and {} or tables.join({ column.name }, column.aliases or {})) do
      local plain = names.plain(name)
      by_name[plain], by_letters[plain:gsub("_", "")] = column, column
    end
  end
  return function(name)
    name = names.plain(name)
    local found = by_name[name] or by_letters[name:gsub("_", "")]
    for _, column in ipairs(patterned) do
      found = found or name:find(column.pattern) and column or nil
    end
    return found
  end
end

--- The number of cells up to the last one that is not empty.
---@param row string[]
---@return integer
function layout.filled_width(row)
  local width = #row
  while width > 0 and not row[width]:find("%S") do
    width = width - 1
  end
  return width
end

--- How many of a row's cells look like numbers.
---@param row string[]
---@return integer
function layout.count_numbers(row)
  return #tables.filter(row, function(cell) return cell:find("^[+-]?[.,]?%d[%d.,]*$") or tonumber(cell) end)
end

--- The row that names most of the wanted columns, and how many it names.
---@param rows string[][]
---@param wanted csv.Column[]
---@return integer? position
---@return integer named
function layout.find_names(rows, wanted)
  local match, position, most = matcher(wanted), nil, 0
  for index = 1, wanted[1] and #rows or 0 do
    if position and layout.count_numbers(rows[index]) > 0 and #rows[index] == #rows[position] and most > 1 then
      break
    end
    local named = #tables.filter(rows[index], match)
    if named > most then
      position, most = index, named
    end
  end
  return position, most
end

--- The header of a file whose columns are not known. Rows above it are narrower: a title has one cell, a comment
--- starts with #, and anything else, such as "Author,Ann", needs a header that shows itself by the numbers below it.
---@param rows string[][]
---@param usual integer the commonest number of cells
---@return integer position
local function find_widest(rows, usual)
  local widths, widest, first = tables.map(rows, layout.filled_width), 0, nil
  for _, width in ipairs(widths) do
    widest = math.max(widest, width)
  end
  for index, row in ipairs(rows) do
    local below = rows[index + 1]
    if widths[index] >= math.min(2, widest) and not (row[1]:find("^#") and #row ~= usual) then
      first = first or index
      if widths[index] == widest then
        local shows = layout.count_numbers(row) == 0 and below and #below == #row and layout.count_numbers(below) > 0
        return shows and index or first
      end
    end
  end
  return first or 1
end

--- Judges delimiters by how many wanted columns they reveal, and then by how many rows are as wide as the header.
---@param wanted csv.Column[]
---@param has_header boolean
---@return csv.Judge
function layout.judge(wanted, has_header)
  return function(rows, delimiter)
    local counts, usual = {}, 0
    for _, row in ipairs(rows) do
      counts[#row] = (counts[#row] or 0) + 1
      if counts[#row] >= (counts[usual] or 0) then usual = #row end
    end
    local position, named = layout.find_names(rows, has_header and wanted or {})
    if delimiter == " " then return position or 1, named < 2 and -1 or named end -- any words have spaces between them
    position = position or find_widest(rows, usual)
    local header = rows[position]
    -- Under a single name, 1,5 is a number with a decimal comma, and not a header below a title.
    local is_data = position > 1
      and named == 0
      and (position == #rows or layout.count_numbers(header) == layout.filled_width(header))
    if is_data and #rows[1] == #header then
      is_data, position = false, 1
    end -- its last names are merely empty
    local fit = #header == 1 and 0 or is_data and -1 or counts[#header] / (#rows + 1)
    return has_header and not is_data and position or 1, named + fit
  end
end

--- The columns to read, each with its `position`: the wanted ones, or all that the header names.
---@param header string[]
---@param wanted? csv.Column[]
---@param place string
---@return csv.Located[]
function layout.locate(header, wanted, place)
  local located, taken = {}, {}
  local function add(column, name, position)
    if taken[name] then fail("%s: columns %d and %d are both named %s", place, taken[name], position, name) end
    located[#located + 1], taken[name] = tables.merge(column, { name = name, position = position }), position
  end
  local match, positions = matcher(wanted or {}), {}
  for position, name in ipairs(header) do
    local column = wanted and match(name)
    if column then
      positions[column] = positions[column] or {}
      table.insert(positions[column], position)
    elseif not wanted then
      add({ optional = true }, name:find("%S") and name or "column_" .. position, position)
    end
  end
  for _, column in ipairs(wanted or {}) do
    for _, position in ipairs(positions[column] or {}) do
      add(column, column.pattern and names.plain(header[position]) or column.name, position)
    end
    if not (column.optional or column.pattern or positions[column]) then
      fail("%s: expected a column named %s, got %s", place, column.name, text.show(header))
    end
  end
  return located
end

return layout
