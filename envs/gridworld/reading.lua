--- Reads a map: an optional line `rows,columns`, then a line for each row. X is a wall, . is free, S is the start and
--- G the goal. The grid ends after that many rows, or without the size line at a blank line.
local fail = require "sojourn.core.fail"
local files = require "sojourn.core.files"
local layouts = require "sojourn.envs.gridworld.layouts"
local source = require "sojourn.csv.source"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"

---@param name string
---@return string[] lines without the space around them
local function lines_of(name)
  local pieces, lines = { layouts[name] }, {}
  if not layouts[name] then
    if not files.kind(name) then
      fail("the map %s is neither a file nor built in; %s", name, text.suggest(name, tables.sorted_keys(layouts)))
    end
    local next_piece, file = source(name)
    local _ <close> = file
    for piece in next_piece do
      pieces[#pieces + 1] = piece
    end
  end
  for line in (table.concat(pieces):gsub("\r\n?", "\n") .. "\n"):gmatch("(.-)\n") do
    lines[#lines + 1] = line:match("%S.*%S") or line:match("%S") or ""
  end
  return lines
end

---@param name string a built-in map or a file
---@return string[] rows of equal length
return function(name)
  local lines, number = lines_of(name), 1
  local function skip_blank_lines()
    while lines[number] == "" do
      number = number + 1
    end
  end
  skip_blank_lines()
  local height, width = (lines[number] or ""):match("^(%d+)%s*[,;%s]%s*(%d+)$")
  height, width = tonumber(height), tonumber(width)
  number = number + (height and 1 or 0)
  skip_blank_lines()

  local rows, marks = {}, {}
  while #rows ~= height and (lines[number] or "") ~= "" do
    local line, place = lines[number], ("%s:%d: row %d"):format(name, number, #rows + 1)
    local column, unknown = line:match("()([^XSG.][\x80-\xBF]*)")
    if unknown then fail("%s, column %d is %s; a map has only X, ., S and G", place, column, text.show(unknown)) end
    width = width or #line
    if #line ~= width then fail("%s has %d cells, but the map is %.0f wide", place, #line, width) end
    for position, mark in line:gmatch("()([SG])") do
      if marks[mark] then fail("%s, column %d is a second %s", place, position, mark) end
      marks[mark] = true
    end
    rows[#rows + 1], number = line, number + 1
  end
  if #rows < (height or 0) then fail("%s:%d: the map ends after %d of its %.0f rows", name, number, #rows, height) end
  if #rows == 0 then fail("%s: the map has no rows", name) end
  return rows
end
