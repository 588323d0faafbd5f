--- A binary file, read from front to back. Memory follows the bytes that are there, not the sizes that it claims.
local class = require "sojourn.core.class"
local fail = require "sojourn.core.fail"
local files = require "sojourn.core.files"

local PIECE_BYTES = 1 << 24

---@class store.Input
---@field package file file*
---@field package path string
---@field package format string
---@overload fun(path: string, format: string): store.Input
local Input = class.define "store.Input"

---@package
function Input:init(path, format)
  self.file, self.path, self.format = files.open(path, "rb"), path, format
end

---@package
function Input:__close() self.file:close() end

--- The next bytes, or nil if the file ends before there are that many.
---@param count integer
---@return string?
function Input:take(count)
  local pieces = {}
  while count > 0 do
    local wanted = math.min(count, PIECE_BYTES)
    local piece, reason = self.file:read(wanted)
    if reason then fail("cannot read %s: %s", self.path, reason) end
    if not piece or #piece < wanted then return nil end
    pieces[#pieces + 1], count = piece, count - wanted
  end
  return #pieces == 1 and pieces[1] or table.concat(pieces)
end

--- Raises an error about the file.
---@param format string
---@param ... any
---@return any # never
function Input:refuse(format, ...) return fail("%s is not a whole %s file: " .. format, self.path, self.format, ...) end

return Input
