--- Tables of options: their declarations, defaults and checks.
local annotations = require "sojourn.core.annotations"
local fail = require "sojourn.core.fail"
local sources = require "sojourn.core.sources"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"
local types = require "sojourn.core.types"

---@class options.Option
---@field name string
---@field default any
---@field type string|string[]
---@field help string
---@field required? boolean

local options = {}

---@param default any
---@return string
local function type_of_default(default)
  if type(default) == "table" then
    return not tables.is_list(default) and "table"
      or default[1] == nil and "any[]"
      or type_of_default(default[1]) .. "[]"
  end
  return type(default) == "userdata" and "any" or type(default)
end

--- Reads what an env or an experiment declares: `name = default`, or in order `{ name, default, type, help }`.
---@param declared table
---@param place string
---@return options.Option[]
function options.declare(declared, place)
  local schema = {}
  for _, key in ipairs(tables.sorted_keys(declared)) do
    local entry = type(key) == "string" and { key, declared[key] } or declared[key]
    if type(entry) ~= "table" or type(entry[1]) ~= "string" then
      fail(
        "%s: an option is declared as name = default or { name, default, type, help }, got %s",
        place,
        text.show(entry)
      )
    end
    local name, default = entry[1], entry[2]
    local kind = entry[3] or default == nil and "any" or type_of_default(default)
    if default ~= nil then default = types.check(default, kind, ("%s: the default of %s"):format(place, name)) end
    schema[#schema + 1] = { name = name, default = default, type = kind, help = entry[4] or "" }
  end
  return schema
end

--- Joins schemas. An option that comes again keeps its place, and takes the later declaration.
---@param ... options.Option[]
---@return options.Option[]
function options.join(...)
  local joined, places = {}, {}
  for _, option in ipairs(tables.join(...)) do
    local earlier = joined[places[option.name]]
    places[option.name] = places[option.name] or #joined + 1
    -- A bare `name = default` changes the default alone.
    local bare = earlier and option.help == "" and types.get(earlier.type).accept(option.default)
    joined[places[option.name]] = bare and tables.merge(earlier, { default = bare }) or option
  end
  return joined
end

---@param schema options.Option[]
---@param name any
---@return options.Option?
function options.find(schema, name)
  for _, option in ipairs(schema) do
    if option.name == name then return option end
  end
end

--- The option of that name, or an error that suggests another.
---@param schema options.Option[]
---@param name any
---@param place string
---@return options.Option
function options.expect(schema, name, place)
  local option = options.find(schema, name)
  if not option then
    if math.type(name) then fail("%s: options have names, as in { name = value }, but this is a list", place) end
    fail("%s: unknown option %s; %s", place, text.show(name), text.suggest(name, tables.pluck(schema, "name")))
  end
  return option --[[@as options.Option]]
end

--- A new table with every option checked, and defaults filled in.
---@param schema options.Option[]
---@param given table?
---@param place string
---@return table
function options.resolve(schema, given, place)
  given = types.check(given == nil and {} or given, "table", place .. ": the options")
  for name in pairs(given) do
    if not options.find(schema, name) then -- report the same one in every process
      for _, each in ipairs(tables.sorted_keys(given)) do
        options.expect(schema, each, place)
      end
    end
  end
  local resolved = {}
  for _, option in ipairs(schema) do
    local value = given[option.name]
    if value == nil then value = option.default end
    if value ~= nil then
      value = types.check(value, option.type, ("%s: %s"):format(place, option.name))
      resolved[option.name] = math.type(option.default) == "integer" and math.type(value) and math.tointeger(value)
        or value
    elseif option.required then
      fail("%s: the option %s is missing. %s", place, option.name, option.help)
    end
  end
  return resolved
end

--- Text is read as the command line's is, so that both ways of giving options agree.
---@param option options.Option
---@param value any
---@param place string
---@return any
function options.read(option, value, place)
  local what = ("%s: %s"):format(place, option.name)
  return (type(value) == "string" and types.parse or types.check)(value, option.type, what)
end

--- Takes the options of `schema` out of `given`, and returns them checked.
---@param given table
---@param schema options.Option[]
---@param place string
---@return table
function options.take(given, schema, place)
  local taken = {}
  for _, option in ipairs(schema) do
    if given[option.name] ~= nil then taken[option.name] = options.read(option, given[option.name], place) end
    given[option.name] = nil
  end
  return options.resolve(schema, taken, place)
end

--- As `resolve`, for values that may be text.
---@param schema options.Option[]
---@param given table?
---@param place string
---@return table
function options.read_all(schema, given, place)
  local rest = tables.merge(types.check(given == nil and {} or given, "table", place .. ": the options"))
  local taken = options.take(rest, schema, place)
  for _, unknown in ipairs(tables.sorted_keys(rest)) do
    options.expect(schema, unknown, place)
  end
  return taken
end

local NO_VARIABLES = setmetatable({}, { __index = function() error() end })

--- The value that a field's text gives in "Default: value." at its end, if it speaks of one.
---@param field annotations.Item
---@return any
function options.default_of(field)
  if not (field.help:find("Default") or field.help:find("default:")) then return nil end
  local chunk = load(("return (%s)"):format(field.help:match("Default: (.*)%.$") or ""), "default", "t", NO_VARIABLES)
  local is_read, default = pcall(chunk or error)
  if is_read and default ~= nil then return default end
  return fail('the default of %s must be a Lua literal that ends its text, as in "Default: 0.5."', field.name)
end

--- The options that a LuaCATS class declares.
---@param module string
---@param name string
---@return options.Option[]
function options.annotated(module, name)
  local block = annotations.class(module, name)
  local own = tables.map(
    block.fields,
    function(field)
      return {
        name = field.name,
        type = field.type,
        help = field.help,
        required = not field.optional,
        default = options.default_of(field),
      }
    end
  )
  if block.parent == "" then return own end
  -- A class that several modules extend has a file of its own: csv.Shape is in sojourn.csv.shape.
  local home = "sojourn." .. block.parent:lower()
  return options.join(options.annotated(sources.text(home) and home or module, block.parent), own)
end

--- Returns a function that resolves the options of "nn.Linear" by the module's class "nn.Linear.options".
---@param module string
---@return fun(name: string, given: table?, place: string?): table
function options.checker(module)
  local schemas = {}
  return function(name, given, place)
    schemas[name] = schemas[name] or options.annotated(module, name .. ".options")
    return options.resolve(schemas[name], given, place or name)
  end
end

return options
