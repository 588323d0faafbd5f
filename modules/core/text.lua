--- Values as text for people and files, and back.
local tables = require "sojourn.core.tables"

local text = {}

--- The shortest text that reads back as the same number.
---@param number number
---@return string
function text.exact(number)
  if math.type(number) == "integer" then return ("%d"):format(number) end
  if number ~= number then return "nan" end
  local short = ("%.15g"):format(number)
  if tonumber(short) == number then return short end
  short = ("%.16g"):format(number)
  return tonumber(short) == number and short or ("%.17g"):format(number)
end

local NOT_FINITE = { nan = 0 / 0, inf = math.huge, infinity = math.huge }

--- Reads a decimal number, "nan" or "inf". Unlike `tonumber`, it takes no hexadecimal.
---@param source string
---@return number?
function text.to_number(source)
  local number = tonumber(source)
  if number then return not source:find("[xX]") and number or nil end
  local sign, word = source:match("^([+-]?)(%a+)$")
  number = word and NOT_FINITE[word:lower()]
  return number and (sign == "-" and -number or number)
end

--- A number to a few significant digits, with no exponent unless it is very large or small.
---@param number number
---@param digits? integer 4 unless given
---@return string
function text.rounded(number, digits)
  digits = digits or 4
  if number ~= number then return "nan" end
  local size = math.abs(number)
  if size >= 10 ^ digits and size < 1e12 then return ("%.0f"):format(number) end
  return ("%." .. digits .. "g"):format(number)
end

--- A value as a message quotes it: on one line, and cut short.
---@param value any
---@param depth? integer
---@return string
function text.show(value, depth)
  if type(value) == "number" then return text.exact(value) end
  if type(value) == "string" then
    local cut = #value > 60 and value:sub(1, 57):gsub("[\xC0-\xFF][\x80-\xBF]*$", "") .. "..." or value
    return '"' .. cut:gsub("%c", function(control) return ("\\%d"):format(control:byte()) end) .. '"'
  end
  if value == nil or type(value) == "boolean" then return tostring(value) end
  local metatable = getmetatable(value)
  if type(metatable) == "table" and metatable.__name then return "a " .. metatable.__name end
  if not tables.is_list(value) or (depth or 0) > 1 then return "a " .. type(value) end
  local items = {}
  for i = 1, math.min(#value, 12) do
    items[i] = text.show(value[i], (depth or 0) + 1)
  end
  return "[" .. table.concat(items, ", ") .. (#value > 12 and ", ...]" or "]")
end

--- Cuts at each comma that is outside brackets and has no backslash before it.
---@param source string
---@return string[]
function text.split_at_commas(source)
  if source == "," then return { source } end -- a decimal mark, not two empty values
  local parts, depth, start = {}, 0, 1
  for position, character in source:gmatch("()([][,])") do
    depth = depth + (character == "[" and 1 or character == "]" and -1 or 0)
    if character == "," and depth == 0 and source:sub(position - 1, position - 1) ~= "\\" then
      parts[#parts + 1], start = source:sub(start, position - 1), position + 1
    end
  end
  parts[#parts + 1] = source:sub(start)
  return tables.map(parts, function(part) return (part:gsub("\\,", ",")) end)
end

--- Edits that turn one word into another, a swap of neighbours counting as one.
---@param a string
---@param b string
---@return integer
local function distance(a, b)
  local before, previous = {}, {}
  for j = 0, #b do
    previous[j] = j
  end
  for i = 1, #a do
    local row = { [0] = i }
    for j = 1, #b do
      row[j] = math.min(previous[j] + 1, row[j - 1] + 1, previous[j - 1] + (a:byte(i) == b:byte(j) and 0 or 1))
      if i > 1 and j > 1 and a:byte(i) == b:byte(j - 1) and a:byte(i - 1) == b:byte(j) then
        row[j] = math.min(row[j], before[j - 2] + 1)
      end
    end
    before, previous = previous, row
  end
  return previous[#b]
end

--- How a message about an unknown name goes on: with the nearest known one, or else with all of them.
---@param name any
---@param known string[]
---@return string
function text.suggest(name, known)
  local word = tostring(name):sub(1, 60):lower()
  local nearest, least = nil, math.huge
  for _, candidate in ipairs(known) do
    local lower = candidate:lower()
    local edits = distance(word, lower)
    local overlaps = math.min(#word, #lower) > 2 and (lower:find(word, 1, true) or word:find(lower, 1, true))
    if overlaps then edits = math.min(edits, 1 + edits // 8) end
    if edits < least then
      nearest, least = candidate, edits
    end
  end
  if nearest and (least <= math.max(2, #word // 3) or #known > 12) then return ("did you mean %s?"):format(nearest) end
  return #known == 0 and "there are none" or "expected one of " .. table.concat(known, ", ")
end

--- Replaces the bytes that are not UTF-8.
---@param source string
---@return string
function text.valid(source)
  if utf8.len(source) then return source end
  return (source:gsub("[\x80-\xFF][\x80-\xBF]*", function(bytes) return not utf8.len(bytes) and "\u{FFFD}" or nil end))
end

--- Names as identifiers of C or Lua, in small letters, that differ from each other.
---@param names string[]
---@param stand_in string starts one that would be empty, or begin with a digit
---@return string[]
function text.identifiers(names, stand_in)
  local used = {}
  return tables.map(names, function(name, position)
    local word = name:lower():gsub("[^a-z0-9]+", "_"):match("^_?(.-)_?$")
    if not word:find("^%a") then word = ("%s_%s"):format(stand_in, word == "" and position or word) end
    while used[word] do
      word = ("%s_%d"):format(word, position)
    end
    used[word] = true
    return word
  end)
end

local ENTITIES = { ["&"] = "&amp;", ["<"] = "&lt;", [">"] = "&gt;", ['"'] = "&quot;", ["'"] = "&#39;" }

--- Makes text safe inside HTML and SVG, in attributes too.
---@param source any
---@return string
function text.escape(source)
  return (text.valid(tostring(source)):gsub("[&<>\"']", ENTITIES):gsub("[\0-\8\11\12\14-\31]", "\u{FFFD}"))
end

---@param source string
---@return integer
function text.width(source) return utf8.len(source) or #source end

---@param labels string[]
---@return integer
function text.widest(labels) return math.max(0, table.unpack(tables.map(labels, text.width))) end

--- The positions to show of a long list: all of them, or those at each end with `false` between.
---@param count integer
---@param longest integer that is shown whole
---@param edge integer how many at each end
---@return (integer|false)[]
function text.abridged(count, longest, edge)
  local shown, is_long = {}, count > longest
  for place = 1, is_long and 2 * edge + 1 or count do
    shown[place] = is_long and place > edge and count - 2 * edge - 1 + place or place
  end
  if is_long then shown[edge + 1] = false end
  return shown
end

--- Lays rows of cells out in columns.
---@param rows string[][]
---@param right? table<integer, boolean> the columns to align on the right
---@return string
function text.columns(rows, right)
  local widths, lines = {}, {}
  for _, row in ipairs(rows) do
    for column, cell in ipairs(row) do
      widths[column] = math.max(widths[column] or 0, text.width(cell))
    end
  end
  for index, row in ipairs(rows) do
    local cells = tables.map(row, function(cell, column)
      local padding = (" "):rep(widths[column] - text.width(cell))
      return right and right[column] and padding .. cell or cell .. padding
    end)
    lines[index] = table.concat(cells, "  "):gsub("%s+$", "")
  end
  return table.concat(lines, "\n")
end

return text
