--- The public API, as the annotations declare it. `help`, completion and docs/api.md all come from here.
local annotations = require "sojourn.core.annotations"
local class = require "sojourn.core.class"
local examples = require "sojourn.cli.examples"
local sojourn = require "sojourn"
local sources = require "sojourn.core.sources"
local tables = require "sojourn.core.tables"

---@class manual.Entry: annotations.Block
---@field name string "nn", "nn.Linear", "tensor.zeros" or "envs.Env:step"
---@field kind "module"|"class"|"function"
---@field module string
---@field owner? string the module or the class that holds a function
---@field member? string its name there
---@field source string the Lua module that declares it

local manual = {}

---@type manual.Entry[], table<string, manual.Entry>, boolean
local entries, by_name, is_complete = {}, {}, false

--- The public module that a file is part of, such as "sojourn.nn" or "sojourn.envs.queueing". The parts of
--- "sojourn.run" lie in several folders.
---@param file string
---@return string?
local function module_of(file)
  local source = sources.text(file)
  if source:find("@class sojourn.run\n", 1, true) or source:find("@public\n---@class run.", 1, true) then
    return "sojourn.run"
  end
  local inner = file:match("^sojourn%.envs%.[^.]+")
  local is_public = sources.text(inner or false) and sources.text(inner):find("@class " .. inner .. "\n", 1, true)
  return is_public and inner or file:match("^sojourn%.[^.]+")
end

--- Every public module's name, without "sojourn.", and a line about it. Those of the problems follow `envs`.
---@return { name: string, help: string }[]
local function modules()
  local all = {}
  for _, field in ipairs(annotations.class("sojourn", "sojourn").fields) do
    all[#all + 1] = field
    for _, file in ipairs(field.name == "envs" and sources.names() or {}) do
      if file:find("^sojourn%.envs%.") and module_of(file) == file then
        all[#all + 1] = { name = file:match("%.(.*)"), help = sources.text(file):match("%-%-%- ([^\n]*)") }
      end
    end
  end
  return all
end

--- The files of a module, in the order in which it gathers them.
---@param module string
---@return string[]
local function files_of(module)
  local listed = sources.text(module):match("tables%.gather%b()") or ""
  local function rank(name)
    if name == module then return 1e6 end
    local part = name:sub(1, #module + 1) == module .. "." and name:match("^[^.]*", #module + 2) or name:match("%.(.*)")
    return listed:find('"' .. part .. '"', 12, true) or 1e5
  end
  local parts = tables.filter(
    sources.names(),
    function(name)
      return module_of(name) == module
        and (
          sources.text(name):find("@class " .. module .. "\n", 1, true) or sources.text(name):find("\n%-%-%-@public\n")
        )
    end
  )
  table.sort(parts, function(a, b) return rank(a) < rank(b) or rank(a) == rank(b) and a < b end)
  return parts
end

---@param entry table
local function add(entry)
  local earlier = by_name[entry.name]
  if earlier and earlier.kind == "class" and earlier.help == "" then -- several files add to it, and one describes it
    earlier.help, earlier.fields = entry.help, entry.fields
  end
  if earlier then return end
  -- Within a function, `given` tells the options as they came from the checked ones. To its caller they are one.
  for _, parameter in ipairs(entry.parameters or {}) do
    local is_options = parameter.type == "table" or parameter.type:find("%.options") or parameter.type:find("^{")
    if parameter.name == "given" and is_options then parameter.name = "options" end
  end
  entries[#entries + 1], by_name[entry.name] = entry, entry
end

--- The classes and functions of a file that adds to the module, or that marks a class as `@public`.
---@param source string
---@param module manual.Entry
local function add_file(source, module)
  local blocks, owners = annotations.parse(sources.text(source)), {}
  for _, block in ipairs(blocks) do
    local variable = block.class and block.code:match("^local ([%w_]+) =")
    local is_module = block.class == "sojourn." .. module.name
    if variable and not block.hidden then owners[variable] = is_module and module.name or block.class end
    if is_module and block.help ~= "" then module.help = block.help end
  end
  for _, block in ipairs(blocks) do
    local variable, mark, member = block.code:match("^function ([%w_]+)([.:])([%w_]+)%(")
    local owner, place = owners[variable or false], { module = module.name, source = source }
    if block.class and block.class ~= "sojourn." .. module.name and not block.hidden then
      add(tables.merge(block, place, { kind = "class", name = block.class }))
    elseif owner and not block.hidden and not member:find("^__") and member ~= "init" then
      local name = (owner == module.name and owner:match("[^.]*$") or owner) .. mark .. member
      add(tables.merge(block, place, { kind = "function", name = name, owner = owner, member = member }))
    end
  end
end

--- Gives each of the examples that stand apart to the functions that it calls.
local function add_examples()
  for _, set in ipairs(examples) do
    for line in set[1]:gmatch("[^\n]+") do
      for member in line:gmatch('[.:]([%w_]+) ?[({"]') do
        local entry = nil
        for owner in set.owner:gmatch("%S+") do
          entry = entry or by_name[owner .. "." .. member] or by_name[owner .. ":" .. member]
        end
        local example = (set.setup and set.setup .. "\n" or "") .. line
        if entry and not entry.help:find("\n    ") then
          entry.help = entry.help .. "\n\n" .. example:gsub("[^\n]+", "    %0")
        end
      end
    end
  end
end

--- Each module, followed by what it holds.
---@return manual.Entry[]
function manual.entries()
  if is_complete then return entries end
  entries, by_name = {}, {} -- Ctrl-C may have cut an earlier call short
  for _, field in ipairs(modules()) do
    local module = { kind = "module", name = field.name, module = field.name, summary = field.help, help = "" }
    add(module)
    for _, source in ipairs(files_of("sojourn." .. field.name)) do
      add_file(source, module)
    end
  end
  add_examples()
  is_complete = true
  return entries
end

---@param name? string
---@return manual.Entry?
function manual.find(name)
  manual.entries()
  return by_name[name and name:gsub("^sojourn%.", "") or false]
end

--- The table that holds the functions of a module or the methods of a class, if its module is loaded.
---@param name string
---@param module string
---@return table?
function manual.holder(name, module)
  local loaded = package.loaded["sojourn." .. module]
  if not loaded or name == module then return loaded end
  if name == "Stream" then return debug.getmetatable(sojourn.random.new(1)).__index end
  return name == "Tensor" and loaded.methods or class.known[name] or loaded[name:match("[^.]*$")]
end

--- The entry of a module, a class or a function.
---@param value any
---@return manual.Entry?
function manual.find_value(value)
  for _, entry in ipairs(manual.entries()) do
    local holder = manual.holder(entry.owner or entry.name, entry.module)
    if holder and rawequal(value, not entry.member and holder or entry.member and rawget(holder, entry.member)) then
      return entry
    end
  end
end

--- The entry of the nearest class that an object belongs to.
---@param object any
---@return manual.Entry?
function manual.find_class(object)
  local ancestor = debug.getmetatable(object)
  while type(ancestor) == "table" do
    local name = rawget(ancestor, "__name")
    local entry = type(name) == "string" and manual.find(name)
    if entry then return entry end
    ancestor = rawget(debug.getmetatable(ancestor) or {}, "__index")
  end
end

--- The fields of a class, those of its ancestors first.
---@param entry manual.Entry
---@return annotations.Item[]
function manual.fields(entry)
  local parent = manual.find(entry.parent)
  return tables.join(parent and manual.fields(parent) or {}, entry.fields)
end

--- The options that a function or a constructor takes as a table.
---@param entry manual.Entry
---@return annotations.Item[]
function manual.options(entry)
  local names = { entry.kind == "class" and entry.name .. ".options" or "" }
  for _, parameter in ipairs(entry.parameters or {}) do
    names[#names + 1] = parameter.type:match("[%w_.]+%.options")
  end
  local declared = tables.filter(names, manual.find)[1]
  return declared and manual.fields(manual.find(declared) --[[@as manual.Entry]]) or {}
end

--- "tensor.eye(size: integer, dtype?: DType)", and what it returns.
---@param entry manual.Entry
---@return string call
---@return string results
function manual.call_of(entry)
  local parameters = tables.map(
    entry.parameters,
    function(item) return ("%s%s: %s"):format(item.name, item.optional and "?" or "", item.type) end
  )
  local list = entry.overload and entry.overload:match("%b()") or ("(%s)"):format(table.concat(parameters, ", "))
  return entry.name .. list, table.concat(tables.pluck(entry.results, "type"), ", ")
end

---@param entry manual.Entry
---@return string
function manual.signature(entry)
  local call, results = manual.call_of(entry)
  return call .. (results ~= "" and " -> " .. results or "")
end

--- Parts the text of an annotation from its example, which is indented.
---@param help string
---@return string words
---@return string example
function manual.split_example(help)
  local words, example = {}, {}
  for line in (help .. "\n"):gmatch("(.-)\n") do
    table.insert(line:find("^    ") and example or words, (line:gsub("^    ", "")))
  end
  return (table.concat(words, "\n"):gsub("%s+$", "")), table.concat(example, "\n")
end

--- An entry's own example; or else one of its module's that calls it; or, for a class, that of its module.
---@param entry manual.Entry
---@return string
function manual.example_of(entry)
  local _, own = manual.split_example(entry.help)
  if own ~= "" or entry.kind == "module" then return own end
  local call = (entry.name:match(":.*") or entry.name):gsub("%p", "%%%0") .. ' ?[({"]'
  for _, other in ipairs(manual.entries()) do
    local _, example = manual.split_example(other.help)
    if other.module == entry.module and example:find(call) then return example end
  end
  return entry.kind == "class" and manual.example_of(manual.find(entry.module) --[[@as manual.Entry]]) or ""
end

return manual
