--- The types of element that tensor files hold. Those that tensors lack are widened.
local fail = require "sojourn.core.fail"
local tensor = require "sojourn.tensor"

---@class store.Element
---@field safetensors string
---@field numpy? string
---@field size integer bytes
---@field dtype DType
---@field narrow? "signed"|"unsigned"|"half"|"brain" if it must be widened
---@field is_bounded? boolean whether the upper half of its range is too large for its dtype

local elements = {}

---@type store.Element[]
local KINDS = {
  { safetensors = "F64", numpy = "f8", size = 8, dtype = "float64" },
  { safetensors = "F32", numpy = "f4", size = 4, dtype = "float32" },
  { safetensors = "I64", numpy = "i8", size = 8, dtype = "int64" },
  { safetensors = "BOOL", numpy = "b1", size = 1, dtype = "bool" },
  { safetensors = "F16", numpy = "f2", size = 2, dtype = "float32", narrow = "half" },
  { safetensors = "BF16", size = 2, dtype = "float32", narrow = "brain" },
  { safetensors = "U64", numpy = "u8", size = 8, dtype = "int64", is_bounded = true },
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
    if name and kind[naming] == name then return kind end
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

--- IEEE 754's binary16: a sign, 5 bits of exponent and 10 of fraction.
---@param bytes string two
---@return string # the four of the same number as a float32
local function widen_half(bytes)
  local bits = ("<I2"):unpack(bytes)
  local exponent, fraction = bits >> 10 & 31, bits & 1023
  local size = (1024 + fraction) * 2.0 ^ (exponent - 25)
  if exponent == 0 then size = fraction * 2.0 ^ -24 end
  if exponent == 31 then size = fraction == 0 and math.huge or 0 / 0 end
  return ("<f"):pack(bits >> 15 == 1 and -size or size)
end

--- Each of the 65,536 is worked out when it is first met.
local WIDE_HALVES = setmetatable({}, {
  __index = function(known, bytes)
    known[bytes] = widen_half(bytes)
    return known[bytes]
  end,
})

---@param kind store.Element
---@param bytes string little-endian
---@return Tensor # a vector
function elements.decode(kind, bytes)
  local count, range = #bytes // kind.size, 1 << 8 * kind.size
  if kind.narrow == "half" then
    bytes = bytes:gsub("..", WIDE_HALVES)
  elseif kind.narrow == "brain" then
    bytes = bytes:gsub("..", "\0\0%0") -- a bfloat16 is the upper half of a float32
  elseif kind.narrow then
    bytes = bytes:gsub(("."):rep(kind.size), "%0" .. ("\0"):rep(8 - kind.size))
  end
  local values = tensor.frombytes(bytes, { count }, kind.dtype)
  if kind.is_bounded and values:lt(0):any():item() then
    fail("it has a uint64 of 2^63 or more, which no tensor holds")
  end
  return kind.narrow == "signed" and tensor.where(values:ge(range // 2), values - range, values) or values
end

return elements
