--- Files and folders. A failure is an error that names the path and the cause.
local fail = require "sojourn.core.fail"
local native = require "sojourn.core.files.native"
local types = require "sojourn.core.types"

local files = {}

---@type fun(path: string): "file"|"folder"|nil
files.kind = native.kind

---@param action string
---@param path string
---@param result any
---@param reason? string
---@return any
local function checked(action, path, result, reason)
  if result == nil then fail("cannot %s %s: %s", action, path, tostring(reason):match("[^:]*$"):gsub("^ ", "")) end
  return result
end

---@param path string
---@param mode "rb"|"ab"|"wb"
---@return file*
function files.open(path, mode)
  local action = mode == "rb" and "read" or "write"
  if files.kind(types.check(path, "Path", "the file's name")) == "folder" then
    fail("cannot %s %s: it is a folder", action, path)
  end
  return checked(action, path, io.open(path, mode))
end

---@param path string
---@return string
function files.read(path)
  local file <close> = files.open(path, "rb")
  return checked("read", path, file:read("a"))
end

--- A reader, or a crash, sees the old contents or the new, never a part.
---@param path string
---@param contents string
---@param durable? boolean whether to wait for the disk
---@param more? fun(): string? an iterator over further pieces, for a file that is too large to hold at once
function files.write(path, contents, durable, more)
  checked("write", types.check(path, "Path", "the file's name"), native.replace(path, contents, durable, more))
end

--- Whether a name is that of a file that `write` has not finished, as a kill leaves one.
---@param name string
---@return boolean
function files.is_partial(name) return name:find("%.%d+%.partial$") ~= nil end

--- Waits until a file, or the names in a folder, would outlast a loss of power.
---@param path string
function files.synchronize(path) checked("write", path, native.synchronize(path)) end

--- If it fails, the file is as it was.
---@param path string
---@param contents string
function files.append(path, contents)
  checked("write", types.check(path, "Path", "the file's name"), native.append(path, contents))
end

---@param path string
---@return string folder
---@return string name
function files.split(path)
  local folder, name = path:match("^(.*)/([^/]+)/*$")
  return folder == "" and "/" or folder or ".", name or (path:gsub("/+$", ""))
end

--- Makes a folder, and those above it.
---@param path string
---@return boolean made false if it was there already
function files.make_folder(path)
  local parent = files.split(path)
  if not files.kind(parent) and parent ~= path then files.make_folder(parent) end
  local made, reason = native.make_folder(path)
  if not made and files.kind(path) == "folder" then return false end
  return checked("make the folder", path, made, reason)
end

--- The names in a folder, sorted.
---@param path string
---@return string[]
function files.list(path)
  local names = checked("list", path, native.list(path))
  table.sort(names)
  return names
end

--- The path from the root, with links followed.
---@param path string
---@return string
function files.absolute(path) return checked("find", path, native.absolute(path)) end

--- The SHA-256 of a file, in hexadecimal.
---@param path string
---@return string
function files.digest(path) return checked("read", path, native.digest(path)) end

--- Text that changes with a file's contents, as the key of a cache. A large file is not read: it cannot be written
--- and parsed within one tick of the clock that dates it.
---@param path string
---@return string
function files.stamp(path)
  local bytes, written = native.stamp(path)
  return bytes and bytes > 1 << 20 and bytes .. " " .. written or files.digest(path)
end

--- The file that is in a folder while it is held, and after its holder was killed.
files.LOCK = ".lock"

--- Holds a folder until the result is closed or the process ends.
---@param path string
---@param wait? boolean for another that holds it
---@return any # with a method `close`; false if another holds it
function files.lock(path, wait) return checked("open", path, native.lock(path, wait)) end

return files
