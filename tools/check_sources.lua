--- `sojourn tools/check_sources.lua FILE...` fails if a file uses a part that is not below it, or if an option's
--- default cannot be read or is not of the option's type.
package.path = "./?.lua;" .. package.path
local annotations = require "sojourn.core.annotations"
local files = require "sojourn.core.files"
local floors = require "tools.floors"
local options = require "sojourn.core.options"
local types = require "sojourn.core.types"

---@param field annotations.Item
local function check_default(field)
  local default = options.default_of(field)
  if default ~= nil then types.check(default, field.type, "the default of " .. field.name) end
end

local sources, faults = {}, {}
for _, path in ipairs { ... } do
  sources[path] = files.read(path)
  for _, block in ipairs(path:find("%.lua$") and annotations.parse(sources[path]) or {}) do
    for _, field in ipairs(block.fields) do
      local is_sound, problem = pcall(check_default, field)
      if not is_sound then
        faults[#faults + 1] = ("%s: %s: %s"):format(path, block.class, problem:match(":%d+: (.*)"))
      end
    end
  end
end
for _, fault in ipairs(floors.faults(sources)) do
  faults[#faults + 1] = fault
end
if faults[1] then
  io.stderr:write(table.concat(faults, "\n"), "\n")
  os.exit(1)
end
