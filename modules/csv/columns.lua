--- Which of a file's columns is which: by their names, or as the option `column_map` says.
local fail = require "sojourn.core.fail"
local names = require "sojourn.csv.names"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"

local columns = {}

--- A column, with its place in the file.
---@class csv.Located: csv.Column
---@field position integer
---@field joined? integer[] all its positions, if it has several

---@alias csv.Map table<string, string|integer>

local NONE = "none"

--- Returns a function from a name in a header to the wanted column that it means, and whether it means that only
--- once a unit is taken off, as in "size (MB)".
---@param wanted csv.Column[]
---@return fun(name: string): csv.Column?, boolean
function columns.matcher(wanted)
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
    local bare = not found and name:match("^([^[(]+)[[(].*[])]$")
    if bare then return by_letters[bare:gsub("_", "")], true end
    return found, false
  end
end

--- Where a header has each wanted column. A name with a unit counts only if there is none without.
---@param header string[]
---@param wanted csv.Column[]
---@param settled table<any, true> with the positions to leave out
---@return table<csv.Column, integer[]>
local function positions_in(header, wanted, settled)
  local match, exact, with_units = columns.matcher(wanted), {}, {}
  for position, name in ipairs(header) do
    local column, has_unit = match(name)
    if column and not settled[position] then
      local positions = has_unit and with_units or exact
      positions[column] = positions[column] or {}
      table.insert(positions[column], position)
    end
  end
  return tables.merge(with_units, exact)
end

--- The names and positions that an entry of a map joins.
---@param source string|integer
---@return (string|integer)[]
local function parts_of(source)
  local parts = {}
  for part in tostring(source):gmatch("[^+]+") do
    parts[#parts + 1] = part:find("^%s*%d+%s*$") and math.tointeger(tonumber(part)) or part
  end
  return parts
end

--- What a header must have, for a map and the wanted columns.
---@param wanted csv.Column[]
---@param map csv.Map
---@return csv.Column[] named
---@return integer width the highest position
function columns.sought(wanted, map)
  local named, width = tables.filter(wanted, function(column) return not map[column.name] end), 0
  for _, key in ipairs(tables.sorted_keys(map)) do
    for _, part in ipairs(map[key] == NONE and {} or parts_of(map[key])) do
      if type(part) == "string" then
        named[#named + 1] = { name = part }
      else
        width = math.max(width, part)
      end
    end
  end
  return named, width
end

--- The positions of the columns that an entry of a map names.
---@param source string|integer
---@param header string[]
---@param place string
---@return integer[]
local function positions_of(source, header, place)
  local is_whole_name = type(source) == "string" and source:find("+", 1, true) and tables.find(header, source)
  return tables.map(is_whole_name and { source } or parts_of(source), function(part)
    if type(part) == "number" then
      return part >= 1 and part <= #header and part
        or fail("%s: column_map has position %d, and the file has columns 1 to %d", place, part, #header)
    end
    local column = { name = part }
    local found = positions_in(header, { column }, {})[column] or {}
    if found[2] then
      fail("%s: columns %d and %d are both %s; give column_map a position", place, found[1], found[2], part)
    end
    return found[1] or fail("%s: column_map names %s, and the file has %s", place, text.show(part), text.show(header))
  end)
end

--- The columns that a map places, and the set of the names that it settles and of the positions that it takes.
---@param header string[]
---@param wanted? csv.Column[]
---@param map csv.Map
---@param place string
---@return csv.Located[]
---@return table<string|integer, true>
local function follow(header, wanted, map, place)
  local located, settled, match = {}, {}, columns.matcher(wanted or {})
  for _, key in ipairs(tables.sorted_keys(map)) do
    local column = not wanted and { name = key, optional = true } or match(key)
    if not column then
      local advice = text.suggest(key, tables.pluck(wanted or {}, "name"))
      fail("%s: column_map has %s, which is not read; %s", place, key, advice)
    end
    ---@cast column csv.Column
    local name = column.name or names.plain(key)
    if settled[name] then fail("column_map has %s twice", name) end
    local positions = map[key] == NONE and {} or positions_of(map[key], header, place)
    if not (positions[1] or column.optional) then fail("%s: column_map cannot leave out %s", place, name) end
    located[#located + 1] = positions[1]
      and tables.merge(column, { name = name, position = positions[1], joined = positions[2] and positions })
    for _, taken in ipairs(tables.join({ name }, positions)) do
      settled[taken] = true
    end
  end
  return located, settled
end

--- The columns to read, each with its `position`: the wanted ones, or else all.
---@param header string[]
---@param wanted? csv.Column[]
---@param map csv.Map
---@param place string
---@param is_headless? boolean whether a column with no name goes by its position
---@return csv.Located[]
function columns.locate(header, wanted, map, place, is_headless)
  local located, settled = follow(header, wanted, map, place)
  local taken = {}
  local function add(column, name, position)
    local first = taken[name]
    if first then
      local both = ("columns %d (%s) and %d (%s)"):format(first, header[first], position, header[position])
      fail("%s: %s are both named %s; say which it is with column_map=[%s=POSITION]", place, both, name, name)
    end
    if settled[name] then return end
    located[#located + 1], taken[name] = tables.merge(column, { name = name, position = position }), position
  end
  if not wanted then
    for position, name in ipairs(header) do
      local key = name:find("%S") and name or is_headless and position or "column_" .. position
      if not settled[position] then add({ optional = true }, key, position) end
    end
    table.sort(located, function(a, b) return a.position < b.position end)
    return located
  end
  local found = positions_in(header, wanted, settled)
  for _, column in ipairs(wanted) do
    local positions, name = found[column], column.name
    for _, position in ipairs(positions or {}) do
      add(column, name or names.plain(header[position]), position)
    end
    if not (column.optional or column.pattern or positions or settled[name]) then
      local advice = ("say which it is with column_map=[%s=NAME or POSITION]"):format(name)
      if tables.filter(header, tonumber)[1] then advice = advice .. ", and header=false if that line is a row" end
      fail("%s: expected a column named %s, got %s; %s", place, name, text.show(header), advice)
    end
  end
  return located
end

--- How a message names a row, or one of its cells.
---@param line integer
---@param column? csv.Located
---@return string
function columns.place(line, column)
  if not column then return "line " .. line end
  return ("line %d, column %d (%s)"):format(line, column.position, column.name)
end

--- A column's text in a record.
---@param column csv.Located
---@param record string[]
---@return string
function columns.cell(column, record)
  if not column.joined then return record[column.position] or "" end
  return table.concat(tables.map(column.joined, function(position) return record[position] or "" end), " ")
end

return columns
