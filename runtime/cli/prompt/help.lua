--- What `help(thing)` and `?thing` say.
local annotations = require "sojourn.core.annotations"
local class = require "sojourn.core.class"
local commands = require "sojourn.cli.help"
local files = require "sojourn.core.files"
local manual = require "sojourn.cli.manual"
local options = require "sojourn.core.options"
local sojourn = require "sojourn"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"

local OVERVIEW = [[
An expression prints its value, and _ is the last one. Locals last from line to line.
Tab completes, Up recalls a whole statement, Ctrl-R searches the history, Ctrl-C stops a call and Ctrl-D leaves.
`time` before a statement, as in `time sojourn.envs.make "cartpole"`, says how long it took.
?thing or help(thing) describes a module, function, object, env or experiment: ?nn.MLP, ?cartpole, ?ppo.]]

---@param parts (string|false|nil)[] up to 8
---@return string
local function joined(parts)
  local present = {}
  for index = 1, 8 do
    present[#present + 1] = parts[index] ~= "" and parts[index] or nil
  end
  return table.concat(present, "\n\n")
end

---@param title string
---@param body string
---@return string
local function section(title, body) return body ~= "" and title .. "\n" .. body or "" end

---@param items annotations.Item[]
---@return string
local function item_lines(items)
  return table.concat(
    tables.map(items, function(item)
      local start = ("  %s%s: %s"):format(item.name, item.optional and "?" or "", item.type)
      return item.help == "" and start or commands.wrapped(("%-34s"):format(start .. " "), item.help, 34)
    end),
    "\n"
  )
end

---@param names string[]
---@return string
local function name_lines(names) return names[1] and commands.wrapped(" ", table.concat(names, " ")) or "" end

--- The names of the functions that a module or a class holds, the inherited ones too.
---@param entry? manual.Entry
---@return string[]
local function members_of(entry)
  local names = {}
  for _, other in ipairs(entry and manual.entries() or {}) do ---@cast entry manual.Entry
    local is_constructor = entry.kind == "module" and other.module == entry.name and other.overload
    names[#names + 1] = other.owner == entry.name and other.member
      or is_constructor and other.name:match("[^.]*$")
      or nil
  end
  return entry and tables.join(names, members_of(manual.find(entry.parent))) or names
end

---@param entry manual.Entry
---@return string
local function about_entry(entry)
  local words = manual.split_example(entry.help)
  local heading = (entry.kind == "function" or entry.overload) and manual.signature(entry)
    or (entry.kind == "module" and "sojourn." or "") .. entry.name
  local described = tables.filter(entry.parameters or {}, function(item) return item.help ~= "" end)
  local is_options = entry.name:find("%.options$") and entry.kind == "class"
  return joined {
    heading .. (words ~= "" and "\n" .. words or ""),
    section("Parameters", item_lines(described)),
    section("Options", item_lines(is_options and manual.fields(entry) or manual.options(entry))),
    section("Fields", item_lines(entry.kind == "class" and not is_options and manual.fields(entry) or {})),
    section(entry.kind == "module" and "Holds" or "Methods", name_lines(members_of(entry))),
    section("Example", (manual.example_of(entry):gsub("[^\n]+", "  %0"))),
  }
end

---@param definition envs.Definition
---@param env? envs.Env one that was made from it
---@return string
local function about_env(definition, env)
  local declaration, schema = definition.declaration, sojourn.envs.options(definition)
  return joined {
    ("env %s\n%s"):format(declaration.name, declaration.description),
    section(
      "Options",
      commands.option_lines(schema, env and env.options or options.resolve(schema, {}, declaration.name))
    ),
    section("Names", env and require("sojourn.envs.names").describe(env):sub(2) or ""),
    section("Baselines", name_lines(tables.sorted_keys(definition.baselines))),
    section("Methods", name_lines(members_of(manual.find "envs.Env"))),
    ("Example\n  local env = sojourn.envs.make(%q, { copies = 1 })"):format(declaration.path or declaration.name),
  }
end

---@param definition run.Experiment
---@return string
local function about_experiment(definition)
  local declaration = definition.declaration
  local values, _, schema = require("sojourn.experiment.settings").resolve(definition, {})
  return joined {
    ("experiment %s\n%s"):format(declaration.name, declaration.description or ""),
    section("Options", commands.option_lines(schema, values)),
    section("Tasks", name_lines(tables.sorted_keys(definition.tasks))),
    ("Example\n  local run = sojourn.run.train(%q, { seed = 1 })"):format(declaration.path or declaration.name),
  }
end

---@param name string
---@return string
local function about_name(name)
  local entry, parts, known = manual.find(name), {}, {}
  if entry then return about_entry(entry) end
  parts[#parts + 1] = tables.find(sojourn.run.list(), name) and about_experiment(sojourn.run.find(name)) or nil
  parts[#parts + 1] = tables.find(sojourn.envs.list(), name) and about_env(sojourn.envs.find(name)) or nil
  for _, other in ipairs(not parts[1] and manual.entries() or {}) do
    known[#known + 1] = other.name
    if other.name:gsub(":", "."):sub(-#name - 1) == "." .. name:gsub(":", ".") then parts[#parts + 1] = other end
  end
  if type(parts[1]) == "string" then return joined(parts) end
  if parts[2] then return "Which one?\n" .. name_lines(tables.pluck(parts, "name")) end
  known = tables.join(known, sojourn.run.list(), sojourn.envs.list())
  return parts[1] and about_entry(parts[1]) or ("There is no help for %s; %s"):format(name, text.suggest(name, known))
end

--- A user's function, from the comment above it in its file.
---@param action function
---@return string
local function about_function(action)
  local info, names = debug.getinfo(action, "Su"), {}
  if info.what == "C" then return "a function written in C; Lua's own are at https://www.lua.org/manual/5.4/" end
  for index = 1, info.nparams do
    names[index] = debug.getlocal(action, index)
  end
  local path = info.source:match("^@(.*)")
  local source = path and files.kind(path) == "file" and files.read(path) or ""
  local block = tables.filter(annotations.parse(source), function(found) return found.line == info.linedefined end)[1]
  local list = table.concat(tables.join(names, { info.isvararg and "..." or nil }), ", ")
  return joined {
    ("function(%s), at %s:%d"):format(list, info.short_src, info.linedefined),
    block and block.help,
    block and section("Parameters", item_lines(block.parameters)),
  }
end

---@param thing any
---@return string
return function(thing)
  if thing == nil or thing == sojourn then
    local modules = tables.filter(manual.entries(), function(entry) return entry.kind == "module" end)
    local rows = tables.map(modules, function(entry) return { "  sojourn." .. entry.name, entry.summary } end)
    return joined { OVERVIEW, text.columns(rows) }
  end
  if type(thing) == "string" then return about_name(thing) end
  if class.is_instance(thing, class.known["envs.Env"] or {}) then return about_env(thing.definition, thing) end
  if type(thing) == "table" and rawget(thing, "declaration") then
    return thing.baselines and about_env(thing) or about_experiment(thing)
  end
  local entry = manual.find_value(thing) or manual.find_class(thing)
  if entry then return about_entry(entry) end
  return type(thing) == "function" and about_function(thing) or ("a %s, for which there is no help"):format(type(thing))
end
