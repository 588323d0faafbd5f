--- What has been read from files, kept because a run makes its env anew for every validation.
local fail = require "sojourn.core.fail"
local files = require "sojourn.core.files"
local tables = require "sojourn.core.tables"

local MOST_KEPT = 4

---@type { key: table, value: any }[]
local kept = {}

--- Text that changes with a file, or with any file of a folder.
---@param path string
---@return string
local function fingerprint(path)
  if files.kind(path) == "folder" then
    return table.concat(
      tables.map(files.list(path), function(name)
        local is_file = files.kind(path .. "/" .. name) == "file"
        return name .. " " .. (is_file and files.stamp(path .. "/" .. name) or "")
      end),
      "\n"
    )
  end
  local file <close> = files.open(path, "rb")
  if not file:seek("end") then fail("%s is read more than once, so it must be a file and not a pipe", path) end
  return files.stamp(path)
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
