--- A text file as pieces of UTF-8, whatever encoding it was saved in. Every reader of users' files starts here.
local fail = require "sojourn.core.fail"
local files = require "sojourn.core.files"

local PIECE_BYTES = 1 << 18

--- Windows-1252 from 0x80 to 0x9F. Above that it agrees with Unicode.
local WINDOWS = {
  utf8.codepoint(
    "€\u{81}‚ƒ„…†‡ˆ‰Š‹Œ\u{8D}Ž\u{8F}\u{90}‘’“”•–—˜™š›œ\u{9D}žŸ",
    1,
    -1
  ),
}

---@param bytes string
---@return string
local function from_windows(bytes)
  return (bytes:gsub("[\x80-\xFF]", function(byte) return utf8.char(WINDOWS[byte:byte() - 0x7F] or byte:byte()) end))
end

---@param bytes string
---@param order "<"|">"
---@return string
local function from_utf16(bytes, order)
  local high = nil
  return (
    bytes:gsub("..", function(pair)
      local unit, leading = (order .. "I2"):unpack(pair), high
      high = unit & 0xFC00 == 0xD800 and unit & 0x3FF or nil
      if unit & 0xFC00 == 0xDC00 then
        return utf8.char(leading and 0x10000 + (leading << 10) + (unit & 0x3FF) or 0xFFFD)
      end
      return high and "" or utf8.char(unit)
    end)
  )
end

local NOT_TEXT = { ["PK\3\4"] = "a spreadsheet or an archive", ["\xD0\xCF\x11\xE0"] = "a spreadsheet" }

--- Returns a function that gives the next piece, which ends a line and is outside quotes; and the open file.
---@param path string
---@return fun(): string?
---@return file*
return function(path)
  local file, first = files.open(path, "rb"), true
  local function next_piece()
    local piece, problem = file:read(PIECE_BYTES)
    if problem then fail("cannot read %s: %s", path, problem) end
    if not piece then return nil end
    local order = first and (piece:find("^\xFF\xFE") or piece:find("^[^\0]\0[^\0]\0")) and "<"
      or first and (piece:find("^\xFE\xFF") or piece:find("^\0[^\0]\0[^\0]")) and ">"
    if order then piece = from_utf16(piece .. file:read("a"), order) end
    if first then piece = piece:gsub("^\xEF\xBB\xBF", "") end
    if first and piece:find("\0", 1, true) then
      fail("%s is %s, not text; save it as CSV", path, NOT_TEXT[piece:sub(1, 4)] or "a binary file")
    end
    first = false

    local parts, quotes = { piece }, select(2, piece:gsub('"', '"'))
    for line in file:lines("L") do
      parts[#parts + 1], quotes = line, quotes + select(2, line:gsub('"', '"'))
      if quotes % 2 == 0 then break end
    end
    piece = table.concat(parts)
    return utf8.len(piece) and piece or from_windows(piece)
  end
  return next_piece, file
end
