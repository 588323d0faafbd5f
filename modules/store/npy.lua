--- NumPy's format for one array.
local Input = require "sojourn.store.input"
local arrays = require "sojourn.store.arrays"
local elements = require "sojourn.store.elements"
local fail = require "sojourn.core.fail"
local files = require "sojourn.core.files"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"
local types = require "sojourn.core.types"

---@class sojourn.store
local store = {}

--- Writes a tensor as NumPy's `.npy` file.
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
  header = header .. (" "):rep(-(#arrays.MAGIC + 4 + #header + 1) % 64) .. "\n"
  files.write(path, arrays.MAGIC .. "\1\0" .. ("<s2"):pack(header) .. values:tobytes())
end

--- Either byte order and either element order will do. Other integer types become int64, and float16 becomes float32.
--- An .npz file of one array is read too; `store.load` reads one of several.
---@param path Path
---@return Tensor
function store.load_npy(path)
  local input <close> = Input(path, ".npy")
  if not input:is_archive() then return arrays.read(input) end
  local found = arrays.read_archive(input)
  local names = tables.sorted_keys(found)
  if #names ~= 1 then fail("%s holds the arrays %s; store.load reads them all", path, text.show(names)) end
  return found[names[1]]
end

return store
