--- The floors of the source, and what each file uses. A part may use only those on lower floors, so there is no cycle.
local floors = {}

--- From the ground up. A name is a folder of modules/, but for those of the two top floors. Each problem in envs/ is a
--- part of its own.
local FLOORS = {
  { "core" },
  { "system", "tensor" },
  { "random", "linalg", "csv" },
  { "store", "stats", "events" },
  { "nn", "parallel", "plot" },
  { "optim" },
  { "rl" },
  { "envs", "export" },
  { "mdp" },
  { "scoring" },
  { "report" },
  { "folder", "explain" },
  { "experiment" },
  { "compare" },
  { "sweep" },
  { "run" },
  { "problem" },
  { "envs/service" }, -- which takes every network of envs/queueing
  { "scripts", "runtime" },
}

local HEIGHTS = {}
for height, parts in ipairs(FLOORS) do
  for _, part in ipairs(parts) do
    HEIGHTS[part] = height
  end
end

---@param path string
---@return string part such as "nn", "envs/queueing" or "runtime"
local function part_of(path)
  if path:find("^envs/") then return path:match("^envs/[^/]+") end
  return path:match("^modules/([^/]+)/") or path:match("^[^/]+")
end

---@param part string
---@return integer?
local function height_of(part) return HEIGHTS[part] or part:find("^envs/") and HEIGHTS.problem or nil end

--- The part that holds each module and each header, by the name that others know it by.
---@param sources table<string, string>
---@return table<string, string>
local function owners_of(sources)
  local owners = {}
  for path, source in pairs(sources) do
    local inner = path:find("^envs/") and path or path:match("/(.*)")
    if path:find("%.lua$") then
      owners["sojourn." .. inner:gsub("%.lua$", ""):gsub("/init$", ""):gsub("/", ".")] = part_of(path)
    else
      owners[inner], owners[path] = part_of(path), part_of(path)
    end
    for module in source:gmatch('\nNATIVE_MODULE%("(.-)"') do
      owners[module] = part_of(path)
    end
  end
  return owners
end

--- The modules that Lua code names: in a string, which covers `require` and lists for it, as the parts that
--- `tables.gather` takes, or as fields of the root module.
---@param source string
---@return string[]
local function names_in_lua(source)
  local names, code = {}, ("\n" .. source):gsub("\n%s*%-%-[^\n]*", "")
  for module, parts in code:gmatch('tables%.gather%(%s*"(.-)",%s*(%b{})') do
    for part in parts:gmatch('"(.-)"') do
      names[#names + 1] = module .. "." .. part
    end
  end
  code = code:gsub("require[ (]*[\"']sojourn[\"']%)?", "sojourn"):gsub("([\"'])([^\n]-)%1", function(_, quoted)
    names[#names + 1] = quoted:match("^sojourn%.[%w_.]+$")
    return ""
  end)
  for field in code:gsub("%-%-[^\n]*", ""):gmatch("%f[%w_]sojourn%.[%w_]+") do
    names[#names + 1] = field
  end
  return names
end

--- The headers that C code includes, and the modules that it names.
---@param source string
---@return string[]
local function names_in_c(source)
  local names = {}
  for _, pattern in ipairs { '#include *"(.-)"', '"(sojourn%.[%w_.]+)"' } do
    for name in source:gmatch(pattern) do
      names[#names + 1] = name
    end
  end
  return names
end

--- A line for each use that does not point down, sorted.
---@param sources table<string, string> the text of each file, by its path
---@return string[]
function floors.faults(sources)
  local owners, faults = owners_of(sources), {}
  for path, source in pairs(sources) do
    local part = part_of(path)
    local height = height_of(part)
    if height then
      for _, name in ipairs(path:find("%.lua$") and names_in_lua(source) or names_in_c(source)) do
        local owner = owners[name]
        if owner and owner ~= part and (height_of(owner) or 0) >= height then
          faults[#faults + 1] = ("%s uses %s, but %s is not below %s"):format(path, name, owner, part)
        end
      end
    elseif path ~= "modules/init.lua" then -- the root module, which loads the others only on demand
      faults[#faults + 1] = ("%s: %s is on no floor; add it in tools/floors.lua"):format(path, part)
    end
  end
  table.sort(faults)
  return faults
end

return floors
