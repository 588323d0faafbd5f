--- What has been read from files, kept because a run makes its env anew for every validation.
local fail = require "sojourn.core.fail"
local files = require "sojourn.core.files"
local tables = require "sojourn.core.tables"

local MOST_KEPT, END_BYTES = 4, 1 << 16

---@type { key: table, value: any }[]
local kept = {}

--- Enough of a file to notice that it has been replaced, without reading gigabytes: its size and its two ends. Of a
--- folder, the size of each file.
---@param path string
---@return string
local function fingerprint(path)
  if files.kind(path) == "folder" then
    local parts = {}
    for _, name in ipairs(files.list(path)) do
      local file <close> = files.kind(path .. "/" .. name) == "file" and io.open(path .. "/" .. name, "rb")
      parts[#parts + 1] = name .. " " .. tostring(file and file:seek("end"))
    end
    return table.concat(parts, "\n")
  end
  local file <close> = files.open(path, "rb")
  local size = file:seek("end") or fail("%s is read more than once, so it must be a file and not a pipe", path)
  local function bytes_from(start) return file:seek("set", start) and file:read(END_BYTES) or "" end
  return size .. bytes_from(0) .. bytes_from(math.max(0, size - END_BYTES))
end

--- What `read` returns, which is called only if the file or the settings are new. Checkpoints leave it out.
---@generic T: table
---@param path string
---@param settings table plain data that the result depends on
---@param read fun(): T
---@return T
return function(path, settings, read)
  local key = { path, settings, fingerprint(path) }
  for _, entry in ipairs(kept) do
    if tables.equal(entry.key, key) then return entry.value end
  end
  table.insert(kept, 1, { key = key, value = setmetatable(read(), { __constant = true }) })
  kept[MOST_KEPT + 1] = nil
  return kept[1].value
end
