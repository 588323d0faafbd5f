--- TensorBoard's event files: records of a length and a protobuf message, each with a masked CRC-32C.
local crc32c = require("sojourn.core.checksum").crc32c
local tables = require "sojourn.core.tables"

local tensorboard = {}

---@param bytes string
---@return string # the bytes, and their checksum after them
local function with_checksum(bytes)
  local crc = crc32c(bytes)
  return bytes .. ("<I4"):pack(((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)
end

---@param number integer
---@return string
local function varint(number)
  if number >> 7 == 0 then return string.char(number) end
  return string.char(number & 0x7F | 0x80) .. varint(number >> 7)
end

--- A field whose contents have a length.
---@param key string
---@param contents string
---@return string
local function field(key, contents) return key .. varint(#contents) .. contents end

---@param time number Unix seconds
---@param rest string
---@return string
local function record(time, rest)
  local event = "\x09" .. ("<d"):pack(time) .. rest
  return with_checksum(("<I8"):pack(#event)) .. with_checksum(event)
end

--- What a file starts with: its version, and the start of a session, at which TensorBoard drops what earlier files
--- have from that step on.
---@param time number
---@param step integer
---@return string
function tensorboard.first(time, step)
  return record(time, field("\x1A", "brain.Event:2"))
    .. record(time, "\x10" .. varint(step) .. field("\x3A", "\x08\x01"))
end

--- The numbers of a row, as scalars at one step.
---@param time number
---@param step integer
---@param row table<string, any>
---@return string
function tensorboard.scalars(time, step, row)
  local values = {}
  for _, tag in ipairs(tables.sorted_keys(row)) do
    values[#values + 1] = math.type(row[tag]) and field("\x0A", field("\x0A", tag) .. "\x15" .. ("<f"):pack(row[tag]))
      or nil
  end
  return record(time, "\x10" .. varint(step) .. field("\x2A", table.concat(values)))
end

return tensorboard
