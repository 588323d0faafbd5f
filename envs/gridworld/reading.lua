--- Reads a map: an optional line `rows,columns`, then a line for each row. X is a wall, . is free, S is the start and
--- G the goal. A title above the grid and notes below it are ignored. A map of MovingAI's is read too.
local cached = require "sojourn.csv.cache"
local fail = require "sojourn.core.fail"
local files = require "sojourn.core.files"
local layouts = require "sojourn.envs.gridworld.layouts"
local names = require "sojourn.csv.names"
local remarks = require "sojourn.core.remarks"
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
      local first = index -- lines above that are as wide are rows too, however foreign their marks
      while first > 1 and #lines[first - 1].row == #lines[index].row and not lines[first - 1].row:find(" ") do
        first = first - 1
      end
      return first
    end
  end
  return 1
end

--- The terrain of MovingAI's maps (Sturtevant, 2012). G is ground and S swamp; @, O, trees and water cannot be entered.
local TERRAIN = { G = ".", S = ".", ["@"] = "X", O = "X", T = "X", W = "X" }

--- The position of the line above the rows, and the size, if the lines start with MovingAI's header.
---@param lines gridworld.Line[]
---@return integer? position
---@return number? height
---@return number? width
local function moving_ai_header(lines)
  local header = table.concat(tables.pluck(table.move(lines, 1, 4, 1, {}), "row"), " ")
  if not header:find("^TYPE .* MAP$") then return nil end
  local height, width = tonumber(header:match("HEIGHT%s+(%d+)")), tonumber(header:match("WIDTH%s+(%d+)"))
  return height and width and 4, height, width
end

---@param name string
---@param contents string
---@return string[] rows of equal length
local function parse(name, contents)
  local lines = lines_of(contents)
  local first, height, width = moving_ai_header(lines)
  local terrain = first and TERRAIN or {}
  if first then
    remarks.add("%s is a map of MovingAI's, on which there are no diagonal moves here, and water is a wall.", name)
  else
    first = below_title(lines)
    height, width = size_in(lines[first])
  end
  local rows, marks, number = {}, {}, 0
  for index = first + (height and 1 or 0), #lines do
    local line = lines[index]
    local follows_a_gap = rows[1] and line.number > number + 1
    if #rows == height and not is_words(line, width) then
      remarks.add("Passed over %s from line %d on, as the map says that it has %.0f rows.", name, line.number, height)
    end
    if #rows == height or not height and follows_a_gap and is_words(line, width) then break end
    local row, place = line.row:gsub(".", terrain), ("%s:%d: row %d"):format(name, line.number, #rows + 1)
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
