--- The types of element that tensor files hold. Those that tensors lack are widened.
local tensor = require "sojourn.tensor"

---@class store.Element
---@field safetensors string
---@field numpy string
---@field size integer bytes
---@field dtype DType
---@field narrow? "signed"|"unsigned" if it must be widened

local elements = {}

---@type store.Element[]
local KINDS = {
  { safetensors = "F64", numpy = "f8", size = 8, dtype = "float64" },
  { safetensors = "F32", numpy = "f4", size = 4, dtype = "float32" },
  { safetensors = "I64", numpy = "i8", size = 8, dtype = "int64" },
  { safetensors = "BOOL", numpy = "b1", size = 1, dtype = "bool" },
  { safetensors = "I32", numpy = "i4", size = 4, dtype = "int64", narrow = "signed" },
  { safetensors = "I16", numpy = "i2", size = 2, dtype = "int64", narrow = "signed" },
  { safetensors = "I8", numpy = "i1", size = 1, dtype = "int64", narrow = "signed" },
  { safetensors = "U32", numpy = "u4", size = 4, dtype = "int64", narrow = "unsigned" },
  { safetensors = "U16", numpy = "u2", size = 2, dtype = "int64", narrow = "unsigned" },
  { safetensors = "U8", numpy = "u1", size = 1, dtype = "int64", narrow = "unsigned" },
}

---@param naming "safetensors"|"numpy"|"dtype"
---@param name any
---@return store.Element?
function elements.find(naming, name)
  for _, kind in ipairs(KINDS) do
    if kind[naming] == name then return kind end
  end
end

--- The bytes that a shape takes, or nil if no tensor has that shape.
---@param kind store.Element
---@param shape integer[]
---@return integer?
function elements.byte_count(kind, shape)
  local count = 1.0
  for _, size in ipairs(shape) do
    if math.type(size) ~= "integer" or size < 0 or size > 2 ^ 31 then return nil end
    count = count * size
  end
  return #shape <= 8 and count <= 2 ^ 31 and math.floor(count) * kind.size or nil
end

---@param kind store.Element
---@param bytes string little-endian
---@return Tensor # a vector
function elements.decode(kind, bytes)
  local count, range = #bytes // kind.size, 1 << 8 * kind.size
  if kind.narrow then bytes = bytes:gsub(("."):rep(kind.size), "%0" .. ("\0"):rep(8 - kind.size)) end
  local values = tensor.frombytes(bytes, { count }, kind.dtype)
  return kind.narrow == "signed" and tensor.where(values:ge(range // 2), values - range, values) or values
end

return elements
