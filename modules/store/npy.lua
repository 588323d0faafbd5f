--- NumPy's format for one array: a magic string, a version, a Python dictionary as text, then the bytes.
local elements = require "sojourn.store.elements"
local fail = require "sojourn.core.fail"
local files = require "sojourn.core.files"
local text = require "sojourn.core.text"
local types = require "sojourn.core.types"

---@class sojourn.store
local store = {}

local MAGIC = "\x93NUMPY"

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

--- Either byte order and either element order will do. Small integer types become int64.
---@param path Path
---@return Tensor
function store.load_npy(path)
  local bytes = files.read(path)
  local function refuse(format, ...) fail("%s is not a whole .npy file: " .. format, path, ...) end
  if bytes:sub(1, #MAGIC) ~= MAGIC then refuse("it does not start as one") end
  local whole, header, start = pcall(string.unpack, bytes:byte(#MAGIC + 1) == 1 and "<s2" or "<s4", bytes, #MAGIC + 3)
  if not whole then refuse("its header is cut off") end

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
  local size = sizes and elements.byte_count(kind, shape)
  if not size then refuse("its shape is missing or too large") end
  if #bytes - start + 1 ~= size then refuse("its shape takes %d bytes, but there are %d", size, #bytes - start + 1) end

  bytes = order == ">" and bytes:sub(start):gsub(("."):rep(kind.size), string.reverse) or bytes:sub(start)
  local values = elements.decode(kind, bytes, shape)
  for dimension = 1, by_columns and #shape // 2 or 0 do
    values = values:transpose(dimension, -dimension)
  end
  return by_columns and values:clone() or values
end

return store
