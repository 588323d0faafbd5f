--- Reads a map: an optional line `rows,columns`, then a line for each row. X is a wall, . is free, S is the start and
--- G the goal. A title above the grid and notes below it are ignored.
local cached = require "sojourn.csv.cache"
local fail = require "sojourn.core.fail"
local files = require "sojourn.core.files"
local layouts = require "sojourn.envs.gridworld.layouts"
local names = require "sojourn.csv.names"
local source = require "sojourn.csv.source"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"

--- Observations and successor matrices are dense, with a row for each state.
local MOST_CELLS = 10000

--- Room for that many in quotes, with a title and notes.
local MOST_BYTES = 1 << 20

--- A line as it is written; and as a row, in capitals and without what a spreadsheet puts between and around cells.
---@alias gridworld.Line { written: string, row: string, number: integer }

---@param contents string
---@return gridworld.Line[] # those that are not empty
local function lines_of(contents)
  local lines, number = {}, 0
  for line in (contents:gsub("\r\n?", "\n") .. "\n"):gmatch("(.-)\n") do
    number = number + 1
    local written = names.trim(line):gsub('"', ""):match("^.*[^%s,;|]") or ""
    local row = written:upper()
    if (row .. ","):gsub("[^%s,;|] *[ \t,;|] *", "") == "" then row = row:gsub("[%s,;|]", "") end
    lines[#lines + 1] = row ~= "" and { written = written, row = row, number = number } or nil
  end
  return lines
end

---@param line? gridworld.Line
---@return number? height
---@return number? width
local function size_in(line)
  local height, width = (line and line.written or ""):match("^(%d+)%s*[,;|%s]%s*(%d+)$")
  return tonumber(height), tonumber(width)
end

--- Whether a line is words, and not a row with slips: most of it is foreign to maps, and it is not as wide as one.
---@param line gridworld.Line
---@param width? number
---@return boolean
local function is_words(line, width)
  return 2 * select(2, line.row:gsub("[XSG.]", "")) < #line.row and #line.row ~= width
end

--- The position of the size, or else of the first row.
---@param lines gridworld.Line[]
---@return integer
local function below_title(lines)
  for index = 1, math.min(#lines, source.MOST_TITLE_ROWS + 1) do
    if size_in(lines[index]) then return index end
    if not is_words(lines[index]) then
      local above = lines[index - 1]
      return above and #above.row == #lines[index].row and not above.row:find(" ") and index - 1 or index
    end
  end
  return 1
end

---@param name string
---@param contents string
---@return string[] rows of equal length
local function parse(name, contents)
  local lines = lines_of(contents)
  local first = below_title(lines)
  local height, width = size_in(lines[first])
  local rows, marks, number = {}, {}, 0
  for index = first + (height and 1 or 0), #lines do
    local line = lines[index]
    local follows_a_gap = rows[1] and line.number > number + 1
    if #rows == height or not height and follows_a_gap and is_words(line, width) then break end
    local row, place = line.row, ("%s:%d: row %d"):format(name, line.number, #rows + 1)
    local column, unknown = row:match("()([^XSG.][\x80-\xBF]*)")
    if unknown then fail("%s, column %d is %s; a map has only X, ., S and G", place, column, text.show(unknown)) end
    width = width or #row
    if #row ~= width then fail("%s has %d cells, but the map is %.0f wide", place, #row, width) end
    if (#rows + 1) * width > MOST_CELLS then fail("%s: a map can have at most %d cells", place, MOST_CELLS) end
    for position, mark in row:gmatch("()([SG])") do
      if marks[mark] then fail("%s, column %d is a second %s", place, position, mark) end
      marks[mark] = true
    end
    rows[#rows + 1], number = row, line.number
  end
  if #rows < (height or 0) then fail("%s:%d: the map ends after %d of its %.0f rows", name, number, #rows, height) end
  if #rows == 0 then fail("%s: the map has no rows", name) end
  return rows
end

---@param path string
---@return string[]
local function read(path)
  local pieces <close>, contents = source.open(path), ""
  for piece in pieces do
    contents = contents .. piece
    if #contents > MOST_BYTES then fail("%s is over 1 MiB; a map can have at most %d cells", path, MOST_CELLS) end
  end
  return parse(path, contents)
end

---@param name string a built-in map or a file
---@return string[] rows of equal length
return function(name)
  if layouts[name] then return parse(name, layouts[name]) end
  if not files.kind(name) then
    fail("the map %s is neither a file nor built in; %s", name, text.suggest(name, tables.sorted_keys(layouts)))
  end
  return cached(read, name)
end
