--- The folders `runs/<N>-<name>`.
local fail = require "sojourn.core.fail"
local files = require "sojourn.core.files"
local json = require "sojourn.core.json"
local tables = require "sojourn.core.tables"

local numbered = {}

---@param name string
---@return integer
local function number_of(name) return math.tointeger(tonumber(name:match("^(%d+)%-"))) or 0 end

--- The names in a folder, from the highest number down.
---@param parent string
---@return string[]
function numbered.list(parent)
  local names = tables.join(files.kind(parent) == "folder" and files.list(parent) or {})
  table.sort(names, function(a, b) return number_of(a) > number_of(b) or number_of(a) == number_of(b) and a > b end)
  return names
end

--- The newest folder under `runs` that can be resumed.
---@param or_sweep? boolean whether a sweep counts, or only a training run
---@return string path
function numbered.latest(or_sweep)
  for _, name in ipairs(numbered.list("runs")) do
    local path = "runs/" .. name
    local config = files.kind(path .. "/config.json") and json.decode(files.read(path .. "/config.json"))
    local is_training = files.kind(path .. "/checkpoints") or type(config) == "table" and config.command == "run"
    if is_training or or_sweep and files.kind(path .. "/sweep.json") then return path end
  end
  return fail("there is no run under runs/ to resume; name its folder")
end

--- Makes the next one.
---@param parent string
---@param name string
---@return string path
function numbered.make(parent, name)
  for number = number_of(numbered.list(parent)[1] or "") + 1, math.maxinteger do
    local path = ("%s/%d-%s"):format(parent, number, name)
    if files.make_folder(path) then return path end
  end
  error("the numbers in " .. parent .. " have run out", 0)
end

return numbered
