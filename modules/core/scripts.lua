--- Loading the Lua files that users name, and finding the ones that ship.
local fail = require "sojourn.core.fail"
local files = require "sojourn.core.files"
local sources = require "sojourn.core.sources"

local scripts = {}

---@type table<string, { text: string, result: any }>
local loaded = {}

--- Whether a name stands for a file of the user's.
---@param name any
---@return boolean
function scripts.is_path(name) return type(name) == "string" and name:find("%.lua$") ~= nil end

--- Whether a name stands for a shared library of the user's, which holds an env written in C.
---@param name any
---@return boolean
function scripts.is_library(name) return type(name) == "string" and name:find("%.so$") ~= nil end

--- Fails if a name is that of a file inside any run folder. For names that come from a checkpoint.
---@param name string
function scripts.refuse_stored(name)
  local folder = files.kind(name) == "file" and files.absolute(name) or "/"
  while folder ~= "/" do
    folder = files.split(folder)
    if files.kind(folder .. "/config.json") and files.kind(folder .. "/checkpoints") then
      fail("%s is stored in a run folder, which is never run; read it, copy it elsewhere and name the copy", name)
    end
  end
end

--- Runs a file, unless it has run with the same text before, and returns its result. It can `require` its neighbours.
---@param path string
---@return any result
---@return string absolute its path from the root
function scripts.load(path)
  local text, absolute = files.read(path), files.absolute(path)
  if not loaded[absolute] or loaded[absolute].text ~= text then
    local neighbours = ";" .. files.split(absolute) .. "/?.lua"
    if not package.path:find(neighbours, 1, true) then package.path = package.path .. neighbours end
    local chunk, problem = loadfile(path, "t")
    if not chunk then error(problem, 0) end
    local result = chunk()
    if result == nil then fail("%s returns nothing; end it with `return` and what it defines", path) end
    loaded[absolute] = { text = text, result = result }
  end
  return loaded[absolute].result, absolute
end

--- The embedded modules whose names match one of the patterns, by what the pattern captures.
---@param ... string
---@return table<string, string>
function scripts.shipped(...)
  local found = {}
  for module in pairs(sources) do
    for _, pattern in ipairs { ... } do
      local name = module:match(pattern)
      if name then found[name] = module end
    end
  end
  return found
end

return scripts
