--- What has been read from users' files, kept because a run makes its env anew for every validation.
local attempt = require "sojourn.core.attempt"
local fail = require "sojourn.core.fail"
local files = require "sojourn.core.files"
local native = require "sojourn.csv.source.native"
local remarks = require "sojourn.core.remarks"
local tables = require "sojourn.core.tables"

local MOST_KEPT = 4

---@type { key: table, stamp: string, value: any, remarks: string[] }[] the latest used first
local kept = {}

--- Text that changes with a file, or with any file of a folder.
---@param path string
---@param is_inner? boolean
---@return string
local function stamp_of(path, is_inner)
  local is_folder, is_stream = files.kind(path) == "folder", native.is_stream(path)
  if is_inner and (is_folder or is_stream or not files.kind(path)) then return "" end
  if is_stream then fail("%s is read more than once, so it must be a file and not a pipe or a device", path) end
  if not is_folder then return files.stamp(path) end
  return table.concat(
    tables.map(files.list(path), function(name) return name .. stamp_of(path .. "/" .. name, true) end)
  )
end

--- What a reader returns, and what it remarks. If it fails, its remarks may be the reason, so the error has them too.
---@param read function
---@param ... any
---@return any
---@return string[]
local function listen_to(read, ...)
  local heard <close> = remarks.listen()
  local succeeded, result = attempt(read, ...)
  if not succeeded then fail("%s", table.concat(tables.join({ result }, heard), "\n")) end
  return result, heard
end

--- What `read(path, settings)` returns. It is called again only if the file has changed, so no caller may alter this.
--- Its remarks are made every time.
---@generic T
---@param read fun(path: string, settings: any): T
---@param path string
---@param settings? table plain data
---@return T
return function(read, path, settings)
  local entry = { key = { read, path, settings }, stamp = stamp_of(path) }
  for index, earlier in ipairs(kept) do
    if tables.equal(earlier.key, entry.key) then
      table.remove(kept, index)
      if earlier.stamp == entry.stamp then entry = earlier end
      break
    end
  end
  if not entry.value then
    entry.value, entry.remarks = listen_to(read, path, settings)
  end
  for _, remark in ipairs(entry.remarks) do
    remarks.add("%s", remark)
  end
  table.insert(kept, 1, entry)
  kept[MOST_KEPT + 1] = nil
  return entry.value
end
