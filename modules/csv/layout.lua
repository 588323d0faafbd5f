--- Finds a file's header.
local columns = require "sojourn.csv.columns"
local tables = require "sojourn.core.tables"

local layout = {}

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
  local match, position, most = columns.matcher(wanted), nil, 0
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
---@param options csv.read.options
---@return csv.Judge
function layout.judge(options)
  local wanted, least_width = columns.sought(options.columns or {}, options.column_map or {})
  local has_header = options.header == nil or options.header == true
  if type(options.header) == "table" then least_width = #options.header end
  return function(rows, delimiter)
    local counts, usual, widest = {}, 0, 0
    for _, row in ipairs(rows) do
      counts[#row], widest = (counts[#row] or 0) + 1, math.max(widest, #row)
      if counts[#row] >= (counts[usual] or 0) then usual = #row end
    end
    if widest < least_width then return 1, widest / least_width - 3 end -- the nearest miss reports it
    local position, named = layout.find_names(rows, has_header and wanted or {})
    local is_as_wanted = not has_header and usual > 1 and usual == #(options.columns or {})
    if delimiter == " " and is_as_wanted and layout.count_numbers(rows[1]) == usual then return 1, 0.25 end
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

return layout
