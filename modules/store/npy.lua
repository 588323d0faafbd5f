--- NumPy's format for one array: a magic string, a version, a Python dictionary as text, then the bytes.
local Input = require "sojourn.store.input"
local elements = require "sojourn.store.elements"
local fail = require "sojourn.core.fail"
local files = require "sojourn.core.files"
local text = require "sojourn.core.text"
local types = require "sojourn.core.types"

---@class sojourn.store
local store = {}

local MAGIC = "\x93NUMPY"
local MAX_HEADER_BYTES = 1 << 16 -- NumPy's own reader stops at 10,000

---@param path Path
---@param values Tensor
function store.save_npy(path, values)
  local kind = assert(elements.find("dtype", types.check(values, "Tensor", "store.save_npy: the values").dtype))
  local header = ("{'descr': '%s%s', 'fortran_order': False, 'shape': (%s%s), }"):format(
    kind.size == 1 and "|" or "<",
    kind.numpy,
    table.concat(values.shape, ", "),
    values:dim() == 1 and "," or ""
  )
  header = header .. (" "):rep(-(#MAGIC + 4 + #header + 1) % 64) .. "\n"
  files.write(path, MAGIC .. "\1\0" .. ("<s2"):pack(header) .. values:tobytes())
end

---@param input store.Input
---@return string
local function read_header(input)
  local function take(count) return input:take(count) or input:refuse("its header is cut off") end
  if input:take(#MAGIC) ~= MAGIC then input:refuse("it does not start as one") end
  local format = take(2):byte() == 1 and "<I2" or "<I4"
  local length = format:unpack(take(format:packsize()))
  if length > MAX_HEADER_BYTES then input:refuse("its header is over the limit of %d bytes", MAX_HEADER_BYTES) end
  return take(length)
end

--- Either byte order and either element order will do. Small integer types become int64.
---@param path Path
---@return Tensor
function store.load_npy(path)
  local input <close> = Input(path, ".npy")
  local header = read_header(input)

  local order, name = header:match("['\"]descr['\"]%s*:%s*['\"]([<>|=]?)([^'\"]*)")
  local kind = elements.find("numpy", name)
  if not kind then
    fail("%s holds elements of type %s; expected numbers or booleans", path, text.show(name or "record"))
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

return store
