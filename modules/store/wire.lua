--- Messages to and from Python. A message is a table of plain data, in which any value at the top may be a tensor.
---
--- It is sent as the lengths of two parts, and then the parts: JSON, and the tensors' elements one after another. The
--- JSON has the tensors under `arrays`, each as its name, dtype, shape and number of bytes.
local json = require "sojourn.core.json"
local tensor = require "sojourn.tensor"

local wire = {}

local LENGTHS = "=I8I8"

---@param message table<string, any>
---@return string
function wire.encode(message)
  local plain, elements = { arrays = {} }, {}
  for name, value in pairs(message) do
    if tensor.is_tensor(value) then
      table.insert(elements, value:tobytes())
      table.insert(plain.arrays, { name, value.dtype, value.shape, #elements[#elements] })
    else
      plain[name] = value
    end
  end
  local head, body = json.encode(plain), table.concat(elements)
  return string.pack(LENGTHS, #head, #body) .. head .. body
end

--- The next message, or nil if the other side has gone.
---@param read fun(bytes: integer): string?
---@return table?
function wire.decode(read)
  local lengths = read(string.packsize(LENGTHS)) or ""
  if #lengths < string.packsize(LENGTHS) then return nil end
  local head_bytes, body_bytes = string.unpack(LENGTHS, lengths)
  local bytes = read(head_bytes + body_bytes) or ""
  if #bytes < head_bytes + body_bytes then return nil end
  local message, before = assert(json.decode(bytes:sub(1, head_bytes))), head_bytes
  for _, array in ipairs(message.arrays) do
    local name, dtype, shape, size = table.unpack(array)
    message[name], before = tensor.frombytes(bytes:sub(before + 1, before + size), shape, dtype), before + size
  end
  return message
end

return wire
