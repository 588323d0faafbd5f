--- Loading the Lua files that users name, and finding the ones that ship.
local fail = require "sojourn.core.fail"
local files = require "sojourn.core.files"
local sources = require "sojourn.core.sources"
local tables = require "sojourn.core.tables"

local scripts = {}

---@class scripts.Script
---@field text string
---@field result any
---@field named table<string, boolean> the scripts that it has had loaded, such as the one that it extends
---@field earlier table<any, any> the modules that were there before it ran

--- By their paths from the root.
---@type table<string, scripts.Script>
local loaded = {}

--- The path of the script that is being loaded.
---@type string?
local loading

--- Whether a name stands for a file of the user's.
---@param name any
---@return boolean
function scripts.is_path(name) return type(name) == "string" and name:find("%.lua$") ~= nil end

--- Whether a name stands for a shared library of the user's, which holds an env written in C.
---@param name any
---@return boolean
function scripts.is_library(name) return type(name) == "string" and name:find("%.so$") ~= nil end

--- Whether a name stands for a Gymnasium env, by its id or by a Python file.
---@param name any
---@return boolean
function scripts.is_python(name)
  if type(name) ~= "string" then return false end
  return (name:find("^gym:.") or name:find("%.py$")) ~= nil
end

--- Whether a name stands for code of any of those kinds.
---@param name any
---@return boolean
function scripts.is_code(name) return scripts.is_path(name) or scripts.is_library(name) or scripts.is_python(name) end

--- Whether a folder is that of a training run, whose files are data and not the user's inputs.
---@param folder string
---@return boolean
function scripts.holds_run(folder)
  return files.kind(folder .. "/config.json") ~= nil and files.kind(folder .. "/checkpoints") ~= nil
end

---@param named string
---@param path string from the root
---@param within? string
local function refuse_in_run(named, path, within)
  while path ~= "/" do
    path = files.split(path)
    if within and path == files.absolute(within) or not within and scripts.holds_run(path) then
      fail("%s is stored in a run folder, which is never run; read it, copy it elsewhere and name the copy", named)
    end
  end
end

--- Fails if a name, or any among some options, is that of a script or a library inside a run folder. For names that
--- come from a folder, which may have come from anyone.
---@param named any
---@param within? string the folder; by default any that holds a run
function scripts.refuse_stored(named, within)
  for _, value in pairs(type(named) == "table" and named or {}) do
    scripts.refuse_stored(value, within)
  end
  if scripts.is_code(named) and files.kind(named) then refuse_in_run(named, files.absolute(named), within) end
end

--- Fails if a command is a file inside a run folder.
---@param command string
function scripts.refuse_stored_program(command)
  if command:find("/") and files.kind(command) then refuse_in_run(command, files.absolute(command)) end
end

--- The path of the user's script whose code has led here, if any.
---@return string?
local function calling_script()
  if loading then return loading end -- a tail call has left no frame of it
  for level = 2, math.maxinteger do
    local frame = debug.getinfo(level, "S")
    if not frame then return nil end
    local path = frame.source:match("^@(.*%.lua)$")
    if path and files.kind(path) and loaded[files.absolute(path)] then return files.absolute(path) end
  end
end

---@param script string
---@return string # a search path for the modules beside it
local function beside(script)
  local folder = files.split(script)
  return ("%s/?.lua;%s/?/init.lua;"):format(folder, folder)
end

---@param path string
---@param absolute string
---@param text string
---@return scripts.Script
local function run_file(path, absolute, text)
  local chunk, problem = loadfile(path, "t")
  if not chunk then error(problem, 0) end
  if not package.path:find(beside(absolute), 1, true) then package.path = beside(absolute) .. package.path end
  local script, outer = { text = text, named = {}, earlier = tables.merge(package.loaded) }, loading
  local _ <close> = setmetatable({}, { __close = function() loading = outer end })
  script.earlier = loaded[absolute] and loaded[absolute].earlier or script.earlier
  loaded[absolute], loading = script, absolute
  script.result = chunk()
  if script.result == nil then fail("%s returns nothing; end it with `return` and what it defines", path) end
  return script
end

--- Runs a file, unless it has run with the same text before, and returns its result. What it requires or names is
--- looked for beside it first, so that it means the same from any working folder.
---@param path string
---@return any result
---@return string absolute its path from the root
function scripts.load(path)
  local caller = calling_script()
  local neighbour = caller and not path:find("^/") and files.split(caller) .. "/" .. path
  if neighbour and files.kind(neighbour) == "file" then path = neighbour end
  local text, absolute = files.read(path), files.absolute(path)
  local script = loaded[absolute]
  if not script or script.text ~= text or script.result == nil then script = run_file(path, absolute, text) end
  if caller then loaded[caller].named[absolute] = true end
  return script.result, absolute
end

--- Adds a script to a set of paths, with the user's files that it has required or had loaded so far.
---@param path string from the root
---@param found table<string, boolean>
function scripts.gather_files(path, found)
  local script, is_known = loaded[path], found[path]
  found[path] = true
  if is_known or not script then return end
  for named in pairs(script.named) do
    scripts.gather_files(named, found)
  end
  for module in pairs(package.loaded) do
    local search = script.earlier[module] and beside(path) or beside(path) .. package.path
    local file = type(module) == "string" and not package.preload[module] and package.searchpath(module, search)
    local is_installed = file and file:find("/share/lua/", 1, true)
    if file and not is_installed then found[files.absolute(file)] = true end
  end
end

--- The embedded modules whose names match one of the patterns, by what the pattern captures.
---@param ... string
---@return table<string, string>
function scripts.shipped(...)
  local found = {}
  for _, module in ipairs(sources.names()) do
    for _, pattern in ipairs { ... } do
      local name = module:match(pattern)
      if name then found[name] = module end
    end
  end
  return found
end

return scripts
