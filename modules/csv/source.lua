--- A text file as pieces of UTF-8, whatever encoding it was saved in. Every reader of users' files starts here.
local fail = require "sojourn.core.fail"
local files = require "sojourn.core.files"
local native = require "sojourn.csv.source.native"

local BLOCK_BYTES = 1 << 18

--- How files that are not text begin.
local NOT_TEXT = {
  { "^PK\3\4", "a spreadsheet or an archive, not text; save it as CSV" },
  { "^\xD0\xCF\x11\xE0", "a spreadsheet, not text; save it as CSV" },
  { "^\x1F\x8B", "compressed; unpack it first" },
}

--- How text of two or four bytes to a unit begins: with a byte-order mark, or with two Latin letters.
local WIDE_ENCODINGS = {
  { "^\xFF\xFE\0\0", "UTF-32LE", 4 },
  { "^\0\0\xFE\xFF", "UTF-32BE", 4 },
  { "^\xFF\xFE", "UTF-16LE", 2 },
  { "^\xFE\xFF", "UTF-16BE", 2 },
  { "^[^\0]\0[^\0]\0", "UTF-16LE", 2 },
  { "^\0[^\0]\0[^\0]", "UTF-16BE", 2 },
}

--- Iterating over it gives pieces that each end a line, or the file. Hold it in a `<close>` variable.
---@class csv.Source
---@field path string
---@field has_ended? boolean whether the latest piece was the last
---@field package file file*
---@field package wide? [string, string, integer] its entry in WIDE_ENCODINGS
---@field package undecoded? string the start of a character that the latest block cut; nil before the first block
---@field package rest string the start of a line that the latest block cut
---@overload fun(): string?
local Source = {}
Source.__index = Source

local source = { MOST_LINE_BYTES = 1 << 24, MOST_TITLE_ROWS = 200 }

---@param kinds any[][]
---@param block string
---@return any
local function by_start(kinds, block)
  for _, kind in ipairs(kinds) do
    if block:find(kind[1]) then return kind end
  end
end

---@package
---@return string?
function Source:next_block()
  local block, problem = self.file:read(BLOCK_BYTES)
  if problem then fail("cannot read %s: %s", self.path, problem) end
  self.has_ended = not (block and self.file:read(0))
  if not block then return nil end
  local is_first = not self.undecoded
  if is_first then
    local kind = by_start(NOT_TEXT, block)
    if kind then fail("%s is %s", self.path, kind[2]) end
    self.wide, self.undecoded = by_start(WIDE_ENCODINGS, block), ""
  end
  if self.wide then
    block, self.undecoded = native.decode(self.undecoded .. block, self.wide[2], self.wide[3])
  end
  if block:find("\0", 1, true) then fail("%s has zero bytes, so it is binary or damaged, not text", self.path) end
  return is_first and block:gsub("^\u{FEFF}", "") or block
end

--- Each line is judged alone, so that a name reads the same wherever it stands in a file of mixed origin.
---@param piece string
---@return string
local function as_utf8(piece)
  if utf8.len(piece) then return piece end
  if not piece:find("[\xC2-\xF4][\x80-\xBF]") then return (native.decode(piece, "WINDOWS-1252", 1)) end
  return (
    piece:gsub("[^\r\n]+", function(line) return not utf8.len(line) and native.decode(line, "WINDOWS-1252", 1) end)
  )
end

---@package
---@return string?
function Source:__call()
  local parts, bytes = { self.rest }, #self.rest
  self.rest = ""
  for block in self.next_block, self do
    -- A carriage return at the very end may be half of a line's ending.
    local stop = block:find("\n", 1, true) and block:match("^.*()\n")
      or block:find("\r", 1, true) and block:match("^.*()\r.")
    bytes = bytes + (stop and block:find("[\r\n]") - 1 or #block)
    if bytes > source.MOST_LINE_BYTES then fail("%s has a line of more than 16 MiB, the most for a line", self.path) end
    stop = self.has_ended and #block or stop
    parts[#parts + 1] = block:sub(1, stop)
    if stop then
      self.rest = block:sub(stop + 1)
      break
    end
  end
  local piece = table.concat(parts)
  return piece ~= "" and as_utf8(piece) or nil
end

---@package
function Source:__close()
  if io.type(self.file) == "file" then self.file:close() end
end

---@param path string
---@return csv.Source
function source.open(path)
  return setmetatable({ path = path, file = files.open(path, "rb"), rest = "" }, Source --[[@as table]])
end

return source
