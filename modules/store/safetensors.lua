--- The safetensors format: the length of a JSON header, the header, then the tensors' bytes.
local elements = require "sojourn.store.elements"
local fail = require "sojourn.core.fail"
local files = require "sojourn.core.files"
local json = require "sojourn.core.json"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"
local types = require "sojourn.core.types"

---@class sojourn.store
local store = {}

local MAX_HEADER_BYTES = 100000000 -- as in the format's own reader

--- Writes named tensors as a safetensors file. A crash leaves the old file or the new one, never a part.
---@param path Path
---@param tensors table<string, Tensor>
---@param metadata? table<string, string>
function store.save(path, tensors, metadata)
  local names = tables.sorted_keys(types.check(tensors, "table", "store.save: the tensors"))
  for _, name in ipairs(names) do
    if type(name) ~= "string" or name == "__metadata__" then
      fail("store.save: %s cannot name a tensor", text.show(name))
    end
    types.check(tensors[name], "Tensor", "store.save: " .. name)
  end
  local entries, chunks, offset = {}, {}, 0
  for key, value in pairs(types.check(metadata or {}, "table", "store.save: the metadata")) do
    types.check(value, "string", "store.save: the metadata's " .. types.check(key, "string", "store.save: a key"))
    entries[1] = entries[1] or ('"__metadata__":' .. json.encode(metadata))
  end
  for _, size in ipairs { 8, 4, 1 } do -- widest first, so that every tensor is aligned
    for _, name in ipairs(names) do
      local kind = assert(elements.find("dtype", tensors[name].dtype))
      if kind.size == size then
        local bytes = tensors[name]:tobytes()
        entries[#entries + 1] = ('%s:{"dtype":"%s","shape":[%s],"data_offsets":[%d,%d]}'):format(
          json.encode(name),
          kind.safetensors,
          table.concat(tensors[name].shape, ","),
          offset,
          offset + #bytes
        )
        chunks[#chunks + 1], offset = bytes, offset + #bytes
      end
    end
  end
  local header = "{" .. table.concat(entries, ",") .. "}"
  if #header > MAX_HEADER_BYTES then
    fail(
      "cannot write %s: its header of %d bytes is over the limit of %d; keep large data in tensors",
      path,
      #header,
      MAX_HEADER_BYTES
    )
  end
  table.insert(chunks, 1, ("<s8"):pack(header .. (" "):rep(-#header % 8)))
  files.write(path, table.concat(chunks), true)
end

--- The header's entries, in the order of their bytes.
---@param header table
---@param refuse fun(format: string, ...: any)
---@return { name: string, kind: store.Element, shape: integer[], start: integer, size: integer }[]
local function read_entries(header, refuse)
  local entries = {}
  for _, name in ipairs(tables.sorted_keys(header)) do
    local entry = type(header[name]) == "table" and header[name] or {}
    local kind, offsets = elements.find("safetensors", entry.dtype), entry.data_offsets
    if not kind then
      refuse("tensor %s has the dtype %s, which Sojourn lacks", text.show(name), text.show(entry.dtype))
    end
    local size = tables.is_list(entry.shape) and elements.byte_count(kind --[[@as store.Element]], entry.shape)
    if not size then refuse("tensor %s has the shape %s", text.show(name), text.show(entry.shape)) end
    if type(offsets) ~= "table" or math.type(offsets[1]) ~= "integer" or offsets[2] ~= offsets[1] + size then
      refuse("tensor %s takes %d bytes, but its offsets are %s", text.show(name), size, text.show(offsets))
    end
    entries[#entries + 1] = { name = name, kind = kind, shape = entry.shape, start = offsets[1], size = size }
  end
  table.sort(entries, function(a, b) return a.start < b.start or a.start == b.start and a.size < b.size end)
  return entries
end

--- Reads a safetensors file. Small integer types become int64.
---@param path Path
---@return table<string, Tensor> tensors
---@return table<string, string> metadata
function store.load(path)
  local bytes = files.read(path)
  local function refuse(format, ...) fail("%s is not a whole safetensors file: " .. format, path, ...) end
  local length = #bytes >= 8 and ("<i8"):unpack(bytes) or -1
  if length < 2 or length > math.min(#bytes - 8, MAX_HEADER_BYTES) then refuse("its header is missing or cut off") end
  local header, problem = json.decode(bytes:sub(9, 8 + length))
  if bytes:sub(9, 9) ~= "{" or problem then refuse("its header is no JSON object (%s)", problem or "it lacks a {") end
  local metadata = header.__metadata__ or {}
  header.__metadata__ = nil
  if type(metadata) ~= "table" then refuse("its metadata is %s", text.show(metadata)) end

  local tensors, data, offset = {}, 8 + length, 0
  for _, entry in ipairs(read_entries(header, refuse)) do
    if entry.start ~= offset then refuse("tensor %s starts at byte %d, not %d", entry.name, entry.start, offset) end
    offset = offset + entry.size
    if data + offset > #bytes then refuse("it ends within tensor %s", text.show(entry.name)) end
    tensors[entry.name] = elements.decode(entry.kind, bytes:sub(data + entry.start + 1, data + offset), entry.shape)
  end
  if data + offset < #bytes then refuse("%d bytes follow the last tensor", #bytes - data - offset) end
  return tensors, metadata
end

return store
