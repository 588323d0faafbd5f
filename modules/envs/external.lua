--- Environments from shared libraries, each loaded once.
local compiled = require "sojourn.envs.compiled"
local fail = require "sojourn.core.fail"
local files = require "sojourn.core.files"

local external = {}

---@type table<string, { digest: string, definition: envs.Definition }>
local loaded = {}

---@param path string
---@return envs.Definition
function external.load(path)
  local digest, absolute = files.digest(path), files.absolute(path)
  loaded[absolute] = loaded[absolute] or { digest = digest, definition = compiled.open(absolute) }
  -- The dynamic loader would go on giving the old code, under the new file's digest.
  if loaded[absolute].digest ~= digest then
    fail("%s has changed since this process loaded it; start Sojourn again", path)
  end
  return loaded[absolute].definition
end

return external
