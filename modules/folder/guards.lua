--- What keeps the folder of a run, a sweep or a comparison whole.
local fail = require "sojourn.core.fail"
local files = require "sojourn.core.files"
local nodes = require "sojourn.store.nodes"
local tables = require "sojourn.core.tables"

local guards = {}

guards.FORMAT, guards.check_format = nodes.FORMAT, nodes.check_format

--- The folders within one that its holder writes to.
local OWN_FOLDERS = { ".", "checkpoints", "plots", "scripts", "logs", "fresh" }

--- Fails unless a folder of that name is free to be written. One that was killed during its first file is.
---@param out? string
function guards.check_free(out)
  local kind = out and files.kind(out)
  local is_taken = kind == "file"
  for _, name in ipairs(out and kind == "folder" and files.list(out) or {}) do
    is_taken = is_taken or not (files.is_partial(name) or name == files.LOCK)
  end
  if is_taken then
    fail("%s exists already, and is never overwritten; choose another out, or go on with `sojourn resume`", out)
  end
end

--- Keeps other processes from training in a folder, until the result is closed.
---@param path string
---@return any
function guards.hold(path) return files.lock(path) or fail("%s is being written by another process", path) end

--- A report may be drawn while another process holds the folder. Those who draw take turns, and read in their turn,
--- so an older report never replaces a newer one.
---@param path string
---@return any # to close
function guards.take_turn_to_report(path)
  files.make_folder(path .. "/plots")
  return files.lock(path .. "/plots", true)
end

--- Removes the half-written files that a kill has left in a folder that this process holds.
---@param path string
function guards.remove_partials(path)
  local _ <close> = files.kind(path .. "/plots") == "folder" and guards.take_turn_to_report(path)
  for _, inner in ipairs(OWN_FOLDERS) do
    local folder = path .. "/" .. inner
    for _, name in ipairs(files.kind(folder) == "folder" and files.list(folder) or {}) do
      if files.is_partial(name) then os.remove(folder .. "/" .. name) end
    end
  end
end

--- The first file that is no longer as it was, and what has happened to it.
---@param digests table<string, string>
---@return string? path
---@return string? how
function guards.changed_input(digests)
  for _, path in ipairs(tables.sorted_keys(digests)) do
    if not files.kind(path) then return path, "is gone" end
    if files.digest(path) ~= digests[path] then return path, "has changed" end
  end
end

return guards
