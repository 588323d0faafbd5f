--- A binary file, read from front to back. Nothing is allocated for bytes that it claims and does not have.
local attempt = require "sojourn.core.attempt"
local class = require "sojourn.core.class"
local elements = require "sojourn.store.elements"
local fail = require "sojourn.core.fail"
local files = require "sojourn.core.files"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"

local PIECE_ELEMENTS = 1 << 18

---@class store.Input
---@field left integer The bytes that are still to be read.
---@field package file? file*
---@field package bytes? string in place of a file, for one that came out of an archive
---@field path string
---@field package format string
---@overload fun(path: string, format: string, bytes?: string): store.Input
local Input = class.define "store.Input"

---@package
function Input:init(path, format, bytes)
  self.path, self.format, self.bytes, self.left = path, format, bytes, #(bytes or "")
  if bytes then return end
  self.file = files.open(path, "rb")
  self.left = self.file:seek("end") or fail("cannot read %s: it must be a file, and not a pipe", path)
  self.file:seek("set")
end

---@package
function Input:__close() local _ <close> = self.file end

--- Whether the file starts with one of some signs. This comes before anything is taken.
---@param ... string
---@return boolean
function Input:starts_with(...)
  local start = self.file:read(8) or ""
  self.file:seek("set")
  return tables.filter({ ... }, function(sign) return start:sub(1, #sign) == sign end)[1] ~= nil
end

--- Whether the file is a ZIP archive.
---@return boolean
function Input:is_archive() return self:starts_with("PK\3\4", "PK\5\6") end

--- Raises an error about the file.
---@param format string
---@param ... any
---@return any # never
function Input:refuse(format, ...) return fail("%s is not a whole %s file: " .. format, self.path, self.format, ...) end

--- What `action` returns. If it fails, as it does for lack of memory, the error names the file.
---@param action function
---@param ... any
---@return any ...
function Input:try(action, ...)
  local succeeded, result, more = attempt(action, ...)
  if not succeeded then fail("cannot read %s: %s", self.path, result) end
  return result, more
end

--- The next bytes, or nil if the file ends before there are that many.
---@param count integer
---@return string?
function Input:take(count)
  if count > self.left then return nil end
  local bytes, reason
  if self.bytes then
    bytes = self.bytes:sub(#self.bytes - self.left + 1, #self.bytes - self.left + count)
  else
    bytes, reason = self:try(self.file.read, self.file, count)
  end
  if #(bytes or "") < count then fail("cannot read %s: %s", self.path, reason or "it has become shorter") end
  self.left = self.left - count
  return bytes or ""
end

--- The next tensor, which the file must be long enough for. It is read in pieces, so that it is in memory only once.
---@param kind store.Element
---@param shape integer[]
---@param filter fun(bytes: string): string sees each piece, and returns it little-endian
---@return Tensor
function Input:tensor(kind, shape, filter)
  local values = self:try(tensor.zeros, shape, kind.dtype)
  local count = values:numel()
  for first = 1, count, PIECE_ELEMENTS do
    local length = math.min(PIECE_ELEMENTS, count - first + 1)
    local bytes = filter(assert(self:take(length * kind.size)))
    values:reshape(count):narrow(1, first, length):copy_(self:try(elements.decode, kind, bytes))
  end
  return values
end

return Input
