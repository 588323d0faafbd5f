--- The safetensors format: the length of a JSON header, the header, then the tensors' bytes.
---
--- Our files start their metadata with `sojourn_crc32c`: the CRC-32C, in hexadecimal, of all that follows its value.
local Input = require "sojourn.store.input"
local arrays = require "sojourn.store.arrays"
local crc32c = require("sojourn.core.checksum").crc32c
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
local CHECKSUM = "sojourn_crc32c"
local OPENING = '{"__metadata__":{"' .. CHECKSUM .. '":"%08x"'
local OPENING_BYTES = #OPENING:format(0)

local PIECE_ELEMENTS = 1 << 16

--- An iterator over the bytes of some tensors, in pieces, so that none is in memory twice.
---@param list Tensor[]
---@return fun(): string?
local function pieces_of(list)
  return coroutine.wrap(function()
    for _, values in ipairs(list) do
      local count = values:numel()
      local flat = count > PIECE_ELEMENTS and values:detach():reshape(count)
      for first = 1, count, PIECE_ELEMENTS do
        local piece = flat and flat:narrow(1, first, math.min(PIECE_ELEMENTS, count - first + 1)) or values
        coroutine.yield(piece:tobytes())
      end
    end
  end)
end

--- Writes named tensors as a safetensors file. A crash leaves the old file or the new one, never a part.
--- The metadata gains a checksum, `sojourn_crc32c`, which `store.load` verifies and leaves out.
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
  local entries, ordered, offset = {}, {}, 0
  for _, key in ipairs(tables.sorted_keys(types.check(metadata or {}, "table", "store.save: the metadata"))) do
    local name = types.check(key, "string", "store.save: a key")
    local value = types.check((metadata or {})[name], "string", "store.save: the metadata's " .. name)
    if name ~= CHECKSUM then entries[#entries + 1] = ("," .. json.encode(name) .. ":" .. json.encode(value)) end
  end
  entries[#entries + 1] = "}"
  for _, size in ipairs { 8, 4, 1 } do -- widest first, so that every tensor is aligned
    for _, name in ipairs(names) do
      local kind = assert(elements.find("dtype", tensors[name].dtype))
      if kind.size == size then
        local bytes = tensors[name]:numel() * size
        entries[#entries + 1] = (',%s:{"dtype":"%s","shape":[%s],"data_offsets":[%d,%d]}'):format(
          json.encode(name),
          kind.safetensors,
          table.concat(tensors[name].shape, ","),
          offset,
          offset + bytes
        )
        ordered[#ordered + 1], offset = tensors[name], offset + bytes
      end
    end
  end
  local rest = table.concat(entries) .. "}"
  local length = (OPENING_BYTES + #rest + 7) // 8 * 8
  if length > MAX_HEADER_BYTES then
    fail(
      "cannot write %s: its header of %d bytes is over the limit of %d; keep large data in tensors",
      path,
      length,
      MAX_HEADER_BYTES
    )
  end
  rest = rest .. (" "):rep(length - OPENING_BYTES - #rest)
  local crc = crc32c(rest)
  for piece in pieces_of(ordered) do
    crc = crc32c(piece, crc)
  end
  files.write(path, ("<s8"):pack(OPENING:format(crc) .. rest), true, pieces_of(ordered))
end

--- The header, as text and decoded.
---@param input store.Input
---@return string
---@return table
local function read_header(input)
  local length = ("<i8"):unpack(input:take(8) or input:refuse("its header is missing"))
  if length < 2 or length > MAX_HEADER_BYTES then
    input:refuse("its header is missing, or over the limit of %d bytes", MAX_HEADER_BYTES)
  end
  local source = input:take(length) or input:refuse("its header is cut off")
  local header, problem = input:try(json.decode, source)
  if problem or source:sub(1, 1) ~= "{" then
    input:refuse("its header is no JSON object (%s)", problem or "it lacks a {")
  end
  return source, header
end

---@param header table loses the metadata
---@param input store.Input
---@return table<string, string>
local function take_metadata(header, input)
  local metadata = header.__metadata__ or {}
  header.__metadata__ = nil
  if type(metadata) ~= "table" then input:refuse("its metadata is %s", text.show(metadata)) end
  for key, value in pairs(metadata) do
    if type(key) ~= "string" or type(value) ~= "string" then input:refuse("its metadata holds more than text") end
  end
  return metadata
end

--- The header's entries, in the order of their bytes.
---@param header table
---@param input store.Input
---@return { name: string, kind: store.Element, shape: integer[], start: integer, size: integer }[]
local function read_entries(header, input)
  local entries = {}
  for _, name in ipairs(tables.sorted_keys(header)) do
    local entry = type(header[name]) == "table" and header[name] or {}
    local kind, offsets = elements.find("safetensors", entry.dtype), entry.data_offsets
    if not kind then
      fail("%s: tensor %s has the dtype %s, which Sojourn lacks", input.path, text.show(name), text.show(entry.dtype))
    end
    local size = tables.is_list(entry.shape) and elements.byte_count(kind --[[@as store.Element]], entry.shape)
    if not size then input:refuse("tensor %s has the shape %s", text.show(name), text.show(entry.shape)) end
    if type(offsets) ~= "table" or math.type(offsets[1]) ~= "integer" or offsets[2] ~= offsets[1] + size then
      input:refuse("tensor %s takes %d bytes, but its offsets are %s", text.show(name), size, text.show(offsets))
    end
    entries[#entries + 1] = { name = name, kind = kind, shape = entry.shape, start = offsets[1], size = size }
  end
  table.sort(entries, function(a, b) return a.start < b.start or a.start == b.start and a.size < b.size end)
  return entries
end

--- Fails unless the tensors fill the rest of the file exactly.
---@param entries { name: string, start: integer, size: integer }[]
---@param input store.Input
local function check_extents(entries, input)
  local offset = 0
  for _, entry in ipairs(entries) do
    local name = text.show(entry.name)
    if entry.start ~= offset then input:refuse("tensor %s starts at byte %d, not %d", name, entry.start, offset) end
    offset = offset + entry.size
    if offset > input.left then input:refuse("it ends within tensor %s", name) end
  end
  if offset < input.left then input:refuse("%d bytes follow the last tensor", input.left - offset) end
end

--- Reads a safetensors file, or NumPy's .npz. Other integer types become int64, and floats of 16 bits float32. A file
--- that `store.save` wrote is refused if any byte of it has changed.
---@param path Path
---@return table<string, Tensor> tensors
---@return table<string, string> metadata
function store.load(path)
  local input <close> = Input(path, "safetensors")
  if input:is_archive() then return arrays.read_archive(input), {} end
  if input:starts_with(arrays.MAGIC) then fail("%s is one of NumPy's arrays; store.load_npy reads it", path) end
  local source, header = read_header(input)
  local metadata = take_metadata(header, input)
  local entries = read_entries(header, input)
  check_extents(entries, input)

  local tensors, crc = {}, crc32c(source:sub(OPENING_BYTES + 1))
  local function summed(bytes)
    crc = crc32c(bytes, crc)
    return bytes
  end
  for _, entry in ipairs(entries) do
    tensors[entry.name] = input:tensor(entry.kind, entry.shape, summed)
  end
  if metadata[CHECKSUM] and metadata[CHECKSUM] ~= ("%08x"):format(crc) then
    fail("%s is damaged: it does not match its checksum (a tool that rewrites it must drop %s)", path, CHECKSUM)
  end
  metadata[CHECKSUM] = nil
  return tensors, metadata
end

return store
