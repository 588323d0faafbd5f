--- Reads NumPy's arrays. One is a magic string, a version, a Python dictionary as text, then the bytes; an .npz file
--- is a ZIP archive of them.
local Input = require "sojourn.store.input"
local archive = require "sojourn.store.archive.native"
local elements = require "sojourn.store.elements"
local fail = require "sojourn.core.fail"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"

local arrays = { MAGIC = "\x93NUMPY" }

local MAX_HEADER_BYTES = 1 << 16 -- NumPy's own reader stops at 10,000

---@param input store.Input
---@return string
local function read_header(input)
  local function take(count) return input:take(count) or input:refuse("its header is cut off") end
  if input:take(#arrays.MAGIC) ~= arrays.MAGIC then input:refuse("it does not start as one") end
  local format = take(2):byte() == 1 and "<I2" or "<I4"
  local length = format:unpack(take(format:packsize()))
  if length > MAX_HEADER_BYTES then input:refuse("its header is over the limit of %d bytes", MAX_HEADER_BYTES) end
  return take(length)
end

---@param input store.Input
---@return Tensor
function arrays.read(input)
  local header = read_header(input)

  local order, name = header:match("['\"]descr['\"]%s*:%s*['\"]([<>|=]?)([^'\"]*)")
  local kind = elements.find("numpy", name)
  if not kind then
    fail("%s holds elements of type %s; expected numbers or booleans", input.path, text.show(name or "record"))
  end
  ---@cast kind store.Element
  local sizes, shape = header:match("['\"]shape['\"]%s*:%s*%(([%d%s,L]*)%)"), {}
  local by_columns = header:find("['\"]fortran_order['\"]%s*:%s*True")
  for size in (sizes or ""):gmatch("%d+") do
    table.insert(shape, by_columns and 1 or #shape + 1, tonumber(size))
  end
  local size = sizes and elements.byte_count(kind, shape) or input:refuse("its shape is missing or too large")
  if input.left ~= size then input:refuse("its shape takes %d bytes, but there are %d", size, input.left) end

  local values = input:tensor(
    kind,
    shape,
    function(bytes) return order == ">" and bytes:gsub(("."):rep(kind.size), string.reverse) or bytes end
  )
  for dimension = 1, by_columns and #shape // 2 or 0 do
    values = values:transpose(dimension, -dimension)
  end
  return by_columns and input:try(values.clone, values) or values
end

--- The arrays of an archive, by name.
---@param input store.Input
---@return table<string, Tensor>
function arrays.read_archive(input)
  local members, found = input:try(archive.unpack, input.path), {}
  if not members then fail("%s is not a whole .npz file: its archive is damaged or cut off", input.path) end
  for _, name in ipairs(tables.sorted_keys(members)) do
    if not name:find("%.npy$") then
      fail("%s holds %s, so it is no .npz file; from PyTorch, save with safetensors", input.path, text.show(name))
    end
    found[name:sub(1, -5)] = arrays.read(Input(("%s in %s"):format(text.show(name), input.path), ".npy", members[name]))
    members[name] = nil
  end
  return found
end

return arrays
