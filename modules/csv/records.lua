--- A file as records: its rows that are not empty, each a list of text, from the first one below any title.
local fail = require "sojourn.core.fail"
local native = require "sojourn.csv.native"
local shape = require "sojourn.csv.shape"
local source = require "sojourn.csv.source"
local text = require "sojourn.core.text"

local records = {}

--- In place of a delimiter.
records.ONE_COLUMN = ""

--- A title with an empty line below each row, and as many rows again to show what is usual.
local LINES_TO_JUDGE_BY = 3 * source.MOST_TITLE_ROWS
local BYTES_TO_JUDGE_BY = 1 << 16

--- Says at which of the first rows the contents start, and gives the merit of the delimiter: a whole number for
--- what it reveals, and a fraction for how well the rows fit.
---@alias csv.Judge fun(rows: string[][], delimiter: string): integer, number

--- Iterating over it gives each record and its line.
---@class csv.Records
---@field path string
---@field delimiter string
---@field package pieces csv.Source
---@field package options csv.Sheet.options
---@field package lines_to_skip integer
---@field package rows string[][] of the present piece
---@field package lines integer[] of those rows
---@field package taken integer of those rows
---@field package piece string which those rows are of
---@field package first_line integer of that piece
---@field package ahead string[] the pieces that have been read and not yet taken, the last one first
---@field package rest string a row that goes on in the next piece
---@field package line integer at which the next piece, or that row, starts
---@overload fun(): string[]?, integer
local Records = {}
Records.__index = Records

---@param piece string
---@param delimiter string
---@param first_line integer
---@param continues boolean
---@return string[][]? rows
---@return any lines or the problem
---@return string rest
---@return integer next_line
---@return boolean has_bare_quotes
local function parse(piece, delimiter, first_line, continues)
  return native.parse(delimiter == " " and piece:gsub("\t", " ") or piece, delimiter, first_line, continues)
end

--- Empties those lines at the top that start with # and are no row, as they are JSON or their quotes show. Others may
--- be the header.
---@param piece string
---@param delimiter string
---@return string
local function without_prose(piece, delimiter)
  if not piece:find("^#") then return piece end
  local stop = piece:find("%f[^\0\r\n][^#]") or #piece + 1
  local top = piece:sub(1, stop - 1):gsub('^#{"[^\r\n]*', "")
  if not parse(top, delimiter, 1, true) then
    top = top:gsub("[^\r\n]+", function(line) return not parse(line, delimiter, 1, false) and "" end)
  end
  return top .. piece:sub(stop)
end

---@param piece string
---@return string
local function first_lines(piece)
  local count = 0
  for stop in
    piece:gmatch(piece:find("\n", 1, true) and "()\n" or "()\r") --[[@as fun(): integer]]
  do
    count = count + 1
    if count >= LINES_TO_JUDGE_BY or stop > BYTES_TO_JUDGE_BY and count > 2 then return piece:sub(1, stop) end
  end
  return piece
end

--- The best of the delimiters, the earliest winning a tie, and the position of the row at which the contents start.
---@param piece string
---@param delimiters string[]
---@param judge csv.Judge
---@return string delimiter
---@return integer position
local function choose(piece, delimiters, judge)
  local sample, best = first_lines(piece), { delimiter = delimiters[1], position = 1, merit = -math.huge }
  for _, delimiter in ipairs(delimiters) do
    local rows, _, _, _, has_bare_quotes = parse(without_prose(sample, delimiter) .. "\n", delimiter, 1, true)
    local position, merit = 1, -math.huge
    if rows and rows[1] then
      position, merit = judge(rows, delimiter)
      merit = has_bare_quotes and merit - merit % 1 / 2 or merit -- often those of cells, cut in the wrong places
    elseif delimiter:find("[^ ]") and sample:find(delimiter, 1, true) then
      merit = 1e-9 -- it beats a single column, so that the fault is reported in its right place
    end
    if merit > best.merit then best = { delimiter = delimiter, position = position, merit = merit } end
  end
  return best.delimiter, best.position
end

--- A piece with the lines emptied that the options pass over.
---@package
---@param piece string
---@return string
function Records:cleared(piece)
  local stop = 1
  while self.lines_to_skip > 0 and stop <= #piece do
    stop = piece:match("^[^\r\n]*\r?\n?()", stop) --[[@as integer]]
    self.lines_to_skip = self.lines_to_skip - 1
  end
  if stop > 1 then piece = piece:sub(1, stop - 1):gsub("[^\r\n]+", "") .. piece:sub(stop) end
  if self.options.grows and not piece:find("[\r\n]", -1) then piece = piece:match("^.*[\r\n]") or piece end
  return shape.without_comments(piece, self.options.comment)
end

---@package
---@return boolean
function Records:has_ended() return self.pieces.has_ended == true and not self.ahead[1] end

---@package
---@return string?
function Records:next_piece()
  if self.ahead[1] then return table.remove(self.ahead) end
  local piece = self.pieces()
  return piece and self:cleared(piece)
end

--- The present piece and all that follow. Their records are still to be taken.
---@return string[] pieces
---@return integer first_line
---@return integer taken the records at its start that have been taken already
function Records:look_to_end()
  local parts = { self.piece }
  for piece in self.next_piece, self do
    parts[#parts + 1] = piece
  end
  for index = #parts, 2, -1 do
    table.insert(self.ahead, parts[index])
  end
  return parts, self.first_line, self.taken
end

--- Counts all the records as taken.
function Records:skip_to_end()
  self.ahead, self.taken = {}, #self.rows
end

---@package
---@param piece string the row that has yet to end, and what follows it
function Records:take(piece)
  local rows, lines, rest, line = parse(piece, self.delimiter, self.line, not self:has_ended())
  self.piece, self.first_line = piece, self.line
  if not rows then fail("%s, %s", self.path, lines) end
  if #rest > source.MOST_LINE_BYTES then fail("%s, line %d: a row can hold at most 16 MiB", self.path, line) end
  self.rows, self.lines, self.taken, self.rest, self.line = rows or {}, lines, 0, rest, line
end

--- Whether there is a further record, which is then among `rows`.
---@package
---@return boolean
function Records:fill()
  while self.taken >= #self.rows do
    if self:has_ended() then return false end
    -- A row that has yet to end is parsed again, so the text at least doubles each time.
    local parts, bytes = { self.rest }, 0
    for piece in self.next_piece, self do
      parts[#parts + 1], bytes = piece, bytes + #piece
      if bytes >= math.min(#self.rest, source.MOST_LINE_BYTES - #self.rest) then break end
    end
    self:take(table.concat(parts))
  end
  return true
end

--- The next records, up to about 256 KiB of them, without taking them.
---@return string[][]
function Records:peek() return self:fill() and table.move(self.rows, self.taken + 1, #self.rows, 1, {}) or {} end

--- Refuses the file at the latest record that was taken.
---@param format string
---@param ... any
---@return any # never
function Records:refuse(format, ...) return fail("%s, line %d: " .. format, self.path, self.lines[self.taken], ...) end

---@package
---@return string[]?
---@return integer? line
function Records:__call()
  if self.taken >= #self.rows and not self:fill() then return nil end
  local index = self.taken + 1
  self.taken = index
  return self.rows[index], self.lines[index]
end

---@param pieces csv.Source which the caller closes
---@param start string its first piece, which the caller has taken
---@param options csv.Shape|csv.Sheet.options
---@param delimiters string[] to choose among, unless the options or a `sep=` line name one
---@param judge? csv.Judge without one, the first delimiter is taken and there is no title
---@return csv.Records
function records.open(pieces, start, options, delimiters, judge)
  if options.delimiter and not options.delimiter:find('^[^\0\r\n"\x80-\xFF]$') then
    fail("the delimiter must be one plain character, got %s", text.show(options.delimiter))
  elseif options.comment and not options.comment:find("^%S[^\r\n]*$") then
    fail("comment must be the mark that starts one, such as #, got %s", text.show(options.comment))
  end
  local opened =
    setmetatable({ path = pieces.path, pieces = pieces, options = options, ahead = {} }, Records --[[@as table]])
  opened.delimiter, opened.line, opened.lines_to_skip = delimiters[1], 1, options.skip_lines or 0
  local piece, position = opened:cleared(start), 1
  while not piece:find("[^\r\n]") and not pieces.has_ended do
    opened:take(piece)
    piece = opened:cleared(pieces() or "")
  end
  local empty = piece:match("^[\r\n]*") -- such lines would fill the sample that is judged
  if empty ~= "" then opened:take(empty) end
  local declared, stop = piece:match('^"?[Ss][Ee][Pp]=([^%w\r\n"])"?[ \t,;]*()[\r\n]', #empty + 1)
  piece, declared = piece:sub(stop or #empty + 1), options.delimiter or declared
  if judge then
    opened.delimiter, position = choose(piece, declared and { declared } or delimiters, judge)
  end
  if position > source.MOST_TITLE_ROWS + 1 then
    fail("%s has %d rows of title, and can have at most %d", opened.path, position - 1, source.MOST_TITLE_ROWS)
  end
  opened:take(without_prose(piece, opened.delimiter))
  opened.taken = position - 1
  return opened
end

return records
