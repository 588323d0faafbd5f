---@meta

---@class sojourn.core.checksum
local checksum = {}

--- The CRC-32C (Castagnoli) of some bytes.
---@param bytes string
---@param before? integer that of the bytes before them
---@return integer
function checksum.crc32c(bytes, before) end

return checksum
