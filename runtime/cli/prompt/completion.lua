--- What Tab offers. It looks variables and fields up, and never calls a function of the user's.
local class = require "sojourn.core.class"
local files = require "sojourn.core.files"
local locals = require "sojourn.cli.prompt.locals"
local manual = require "sojourn.cli.manual"
local sojourn = require "sojourn"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"

local completion = {}

local MOST_SHOWN = 120
local KEYWORDS = { "break", "else", "elseif", "end", "false", "for", "function", "local", "nil", "not", "repeat" }
KEYWORDS = tables.join(KEYWORDS, { "return", "then", "true", "until", "while" })

--- The tables in which a value's fields are looked for.
---@param value any
---@return table[]
local function sources_of(value)
  local found = { type(value) == "table" and value or nil }
  local entry = type(value) == "userdata" and manual.find_class(value)
  local above = entry and manual.holder(entry.name, entry.module) or rawget(debug.getmetatable(value) or {}, "__index")
  while type(above) == "table" and not tables.find(found, above) do
    found[#found + 1], above = above, rawget(debug.getmetatable(above) or {}, "__index")
  end
  return found
end

---@param value any
---@param name string
---@return any
local function field_of(value, name)
  if value == sojourn then return sojourn[name] end
  for _, source in ipairs(sources_of(value)) do
    if rawget(source, name) ~= nil then return rawget(source, name) end
  end
end

--- The value of "a.b:c", and the one that holds it.
---@param chain string
---@return any value
---@return any holder
function completion.look_up(chain)
  local value, holder = locals.get(chain:match("^[%w_]*")), nil
  for name in chain:gmatch("[.:]([%w_]+)") do
    value, holder = field_of(value, name), value
  end
  return value, holder
end

---@param value any
---@param methods_only boolean
---@return string[]
local function fields_of(value, methods_only)
  local names, entry = {}, manual.find_class(value) or manual.find_value(value)
  for _, source in ipairs(sources_of(value)) do
    for name, field in next, source do
      names[#names + 1] = (not methods_only or type(field) == "function") and name ~= "init" and name or nil
    end
  end
  for _, other in ipairs(value == sojourn and manual.entries() or {}) do
    names[#names + 1] = other.kind == "module" and other.name or nil
  end
  local declared = type(value) == "userdata" and entry and not methods_only and manual.fields(entry) or {}
  return tables.filter(
    tables.join(names, tables.pluck(declared, "name")),
    function(name) return type(name) == "string" and name:find("^[%a_][%w_]*$") and not name:find("^__") end
  )
end

--- Where the end of a text stands: in which string, if any, and after which brackets that are still open.
---@param source string
---@return integer? quote the position of its first character
---@return integer[] brackets
local function scan(source)
  local quote, brackets, escaped = nil, {}, false
  for position = 1, #source do
    local character = source:sub(position, position)
    if quote then
      local ends = character == "\n" or not escaped and character == source:sub(quote, quote)
      quote, escaped = not ends and quote or nil, not escaped and character == "\\"
    elseif character:find("[\"']") then
      quote = position
    elseif character:find("[({]") then
      brackets[#brackets + 1] = position
    elseif character:find("[)}]") then
      brackets[#brackets] = nil
    end
  end
  return quote, brackets
end

--- A function that is being called.
---@class completion.Call
---@field name string as the manual has it, or as it was written
---@field entry? manual.Entry
---@field holder any
---@field arguments string the text so far

--- The call whose arguments start at a position.
---@param source string
---@param start integer
---@return completion.Call?
local function call_at(source, start)
  local chain = source:sub(1, start - 1):match("([%a_][%w_.:]*)%s*$")
  if not chain then return nil end
  local callee, holder = completion.look_up(chain)
  local entry = callee ~= nil and manual.find_value(callee) or nil
  return { name = entry and entry.name or chain, entry = entry, holder = holder, arguments = source:sub(start) }
end

local TAKES_ENV = { ["envs.make"] = true, ["envs.find"] = true, ["envs.options"] = true, ["envs.check"] = true }
local TAKES_EXPERIMENT = { ["run.train"] = true, ["run.baselines"] = true, ["run.sweep"] = true, ["run.find"] = true }

--- The options that a call takes: each with a `name`, and with a `type`.
---@param call? completion.Call
---@return table[]
local function options_of(call)
  if not call then return {} end
  local named = call.arguments:match("^%(%s*[\"']([%w_]+)[\"']") -- a file would have to be run
  local declared = call.entry and manual.options(call.entry) or {}
  if TAKES_ENV[call.name] and named then return sojourn.envs.options(named) end
  if call.name == "envs.Env:remake" then return sojourn.envs.options(call.holder.definition) end
  if call.name == "run.Run:make_env" and class.is_instance(call.holder, class.known["run.Run"]) then
    return call.holder.config.env.name:find("%.lua$") and {} or sojourn.envs.options(call.holder.config.env.name)
  end
  if not (TAKES_EXPERIMENT[call.name] and named) then return declared end
  local settings, env = require "sojourn.experiment.settings", call.arguments:match("env%s*=%s*[\"']([%w_]+)[\"']")
  local _, _, schema = settings.resolve(sojourn.run.find(named), { env = env })
  return tables.join(declared, schema, settings.CONTROLS, settings.SOURCES)
end

--- The call that the innermost open table is an argument of.
---@param source string
---@param brackets integer[]
---@return completion.Call?
local function call_of_table(source, brackets)
  local innermost, outer = brackets[#brackets], brackets[#brackets - 1]
  if not innermost or source:sub(innermost, innermost) ~= "{" then return nil end
  return call_at(source, innermost) or outer and source:sub(outer, outer) == "(" and call_at(source, outer) or nil
end

---@param start string
---@return string[]
local function paths(start)
  local folder = start:match("^.*/") or ""
  local names = files.kind(folder .. ".") == "folder" and files.list(folder .. ".") or {}
  names = tables.filter(names, function(name) return not name:find("^%.") or start:find("%.[^/]*$", #folder + 1) end)
  return tables.map(
    names,
    function(name) return folder .. name .. (files.kind(folder .. name) == "folder" and "/" or "") end
  )
end

--- What may stand in a string that starts at `quote`, paths aside.
---@param source string
---@param quote integer
---@param brackets integer[]
---@return string[]
local function words_in_string(source, quote, brackets)
  local before, table_call = source:sub(1, quote - 1), call_of_table(source, brackets)
  local key = before:match("([%w_]+)%s*=%s*$")
  if key == "env" then return sojourn.envs.list() end
  local option = tables.filter(options_of(table_call), function(option) return option.name == key end)[1]
  if option then
    local choices = type(option.type) == "table" and tables.join(option.type) or {}
    for word in tostring(option.type):gmatch('"(.-)"') do
      choices[#choices + 1] = word
    end
    return choices
  end
  if table_call and before:find("%[%s*$") then return tables.pluck(options_of(table_call), "name") end

  local call = call_at(source, before:find("%(%s*$") or quote) or { name = "" }
  if call.name == "require" then
    local modules = tables.filter(manual.entries(), function(entry) return entry.kind == "module" end)
    return tables.join({ "sojourn" }, tables.map(modules, function(entry) return "sojourn." .. entry.name end))
  end
  if call.name == "envs.Env:baseline" then return tables.pluck(call.holder:baselines(), "name") end
  return tables.join(
    (TAKES_ENV[call.name] or call.name == "help") and sojourn.envs.list() or {},
    (TAKES_EXPERIMENT[call.name] or call.name == "help") and sojourn.run.list() or {}
  )
end

--- The word that a text ends in, and all that it could become.
---@param source string the statement up to the cursor
---@return string start
---@return string[] candidates
function completion.candidates(source)
  local quote, brackets = scan(source)
  local start = quote and source:sub(quote + 1) or source:match("[%w_]*$")
  local function matching(words)
    local function fits(word) return type(word) == "string" and word:sub(1, #start) == start end
    return tables.distinct(tables.filter(words, fits))
  end
  if quote then
    local words = matching(words_in_string(source, quote, brackets))
    return start, words[1] and words or matching(paths(start))
  end

  local before = source:sub(1, #source - #start)
  local topic = source:match("^%s*%?%s*([%w_.:]*)$")
  local topics = topic and tables.join(tables.pluck(manual.entries(), "name"), sojourn.envs.list(), sojourn.run.list())
  topics = tables.map(
    topics or {},
    function(name) return name:sub(1, #topic) == topic and name:match("^[%w_]*", #topic - #start + 1) or false end
  )
  local chain, mark = before:gsub("%.%.", "  "):match("([%a_][%w_.:]*)([.:])$")
  if chain then return start, matching(tables.join(topics, fields_of(completion.look_up(chain), mark == ":"))) end
  local options = before:find("[{,;]%s*$") and options_of(call_of_table(source, brackets)) or {}
  local keys = matching(
    tables.map(options, function(option) return option.name:find("^[%w_]+$") and option.name .. " = " or false end)
  )
  return start, keys[1] and keys or matching(tables.join(topics, locals.names(), KEYWORDS))
end

--- Names in columns.
---@param names string[]
---@param width integer
---@return string
local function listing(names, width)
  local function label_of(name) return (text.valid(name:match("[^/]*/?$")):gsub(" = $", ""):gsub("%c", "?")) end
  local shown, rows = tables.map(table.move(names, 1, MOST_SHOWN, 1, {}), label_of), {}
  for index, name in ipairs(shown) do
    local row = (index - 1) // math.max(1, width // (text.widest(shown) + 2)) + 1
    rows[row] = tables.join(rows[row] or {}, { name })
  end
  return text.columns(rows) .. (#names > #shown and ("\n... %d in all"):format(#names) or "")
end

--- What Tab inserts; and the choices, when they have no more in common.
---@param source string the statement up to the cursor
---@param width integer of the terminal
---@return string insertion
---@return string? choices
function completion.complete(source, width)
  if source:match("[^\n]*$"):find("^%s*$") and not source:find("[{,]%s*$") then return "  " end
  local start, candidates = completion.candidates(source)
  local common = candidates[1] or start
  for _, candidate in ipairs(candidates) do
    while candidate:sub(1, #common) ~= common or not utf8.len(common) and #common > #start do
      common = common:sub(1, -2)
    end
  end
  return common:sub(#start + 1), #common == #start and candidates[2] and listing(candidates, width) or nil
end

return completion
