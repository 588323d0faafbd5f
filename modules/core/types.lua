--- Checks values against types that are written as in LuaCATS, and reads them from the command line.
local class = require "sojourn.core.class"
local fail = require "sojourn.core.fail"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"

---@alias Count integer 1 or more
---@alias Natural integer 0 or more
---@alias Positive number above 0, and finite
---@alias Limit number above 0, or inf for none
---@alias NonNegative number 0 or more, and finite
---@alias Fraction number from 0 to 1
---@alias Path string the name of a file or folder
---@alias Seed Stream|integer a stream, or the seed of a new one

--- Each function returns the value, in its proper form, or nil.
---@class types.Type
---@field description string
---@field accept fun(value: any): any
---@field parse? fun(source: string): any

local types = {}

---@param description string
---@param holds fun(value: any): any
---@param parse? fun(source: string): any
---@return types.Type
local function simple(description, holds, parse)
  return {
    description = description,
    parse = parse,
    accept = function(value)
      if holds(value) then return value end
    end,
  }
end

---@param description string
---@param low number
---@param high number
---@param whole? boolean
---@return types.Type
local function numeric(description, low, high, whole)
  return {
    description = description,
    parse = text.to_number,
    accept = function(value)
      if type(value) ~= "number" or not (value >= low and value <= high) then return nil end
      if whole then return math.tointeger(value) end
      return value
    end,
  }
end

---@param kind string
---@return fun(value: any): boolean
local function is_a(kind)
  return function(value) return type(value) == kind end
end

---@param name string
---@return fun(value: any): boolean
local function is_userdata(name)
  return function(value) return type(value) == "userdata" and (getmetatable(value) or {}).__name == name end
end

---@param source string
---@return string
local function as_written(source) return source end

local LARGEST, SMALLEST = 1.7976931348623157e308, 5e-324
local BOOLEANS = { ["true"] = true, ["false"] = false, yes = true, no = false, on = true, off = false }

---@type table<string, types.Type>
local known = {
  number = numeric("a number", -math.huge, math.huge),
  integer = numeric("an integer", -math.huge, math.huge, true),
  Count = numeric("an integer of at least 1", 1, math.huge, true),
  Natural = numeric("an integer of at least 0", 0, math.huge, true),
  Positive = numeric("a number above 0", SMALLEST, LARGEST),
  Limit = numeric("a number above 0, or inf", SMALLEST, math.huge),
  NonNegative = numeric("a number of at least 0", 0, LARGEST),
  Fraction = numeric("a number from 0 to 1", 0, 1),
  boolean = simple("true or false", is_a "boolean", function(source) return BOOLEANS[source:lower()] end),
  string = simple("text", is_a "string", as_written),
  Path = simple("a path", function(value) return type(value) == "string" and value:find("^[^\0]+$") end, as_written),
  table = simple("a table", is_a "table"),
  ["function"] = simple("a function", is_a "function"),
  Tensor = simple("a tensor", is_userdata "sojourn.Tensor"),
  Stream = simple("a random stream", is_userdata "sojourn.Stream"),
}
local ALIASES =
  { Seed = "Stream|integer", Operand = "Tensor|number|boolean|table", DType = '"float32"|"float64"|"int64"|"bool"' }

--- Cuts at each `separator` that is outside all brackets.
---@param source string
---@param separator string
---@return string[]
local function split(source, separator)
  local parts, depth, start = {}, 0, 1
  for position, character in (source .. separator):gmatch("()(.)") do
    depth = depth + (character:find("[%[(<{]") and 1 or character:find("[%])>}]") and -1 or 0)
    if character == separator and (depth == 0 or position > #source) then
      parts[#parts + 1] = source:sub(start, position - 1):match("^%s*(.-)%s*$")
      start = position + 1
    end
  end
  return parts
end

---@param item types.Type
---@return types.Type
local function list_of(item)
  ---@param list any[]
  ---@param convert fun(value: any): any
  ---@return any[]?
  local function each(list, convert)
    local converted = {}
    for index, value in ipairs(list) do
      converted[index] = convert(value)
      if converted[index] == nil then return nil end
    end
    return converted
  end
  return {
    description = ("a list, each item %s"):format(item.description),
    accept = function(value) return tables.is_list(value) and each(value, item.accept) or nil end,
    parse = item.parse and function(source)
      local inside = source:match("^%[(.*)%]$") or source
      return each(inside:find("%S") and split(inside, ",") or {}, item.parse)
    end,
  }
end

---@param choices types.Type[]
---@return types.Type
local function one_of(choices)
  local descriptions = tables.pluck(choices, "description")
  local last = table.remove(descriptions)
  ---@param attempt fun(choice: types.Type): any
  ---@return any
  local function first(attempt)
    for _, choice in ipairs(choices) do
      local value = attempt(choice)
      if value ~= nil then return value end
    end
  end
  return {
    description = #descriptions == 0 and last or table.concat(descriptions, ", ") .. " or " .. last,
    accept = function(value)
      return first(function(choice) return choice.accept(value) end)
    end,
    parse = function(source)
      return first(function(choice) return choice.parse and choice.accept(choice.parse(source)) end)
    end,
  }
end

---@param word string
---@return types.Type
local function literal(word)
  return simple(word, function(value) return value == word end, as_written)
end

known.any = simple(
  "anything",
  function() return true end,
  function(source) return types.get(source:find("^%[") and "any[]" or "number|boolean|string").parse(source) end
)

---@param name string
---@return types.Type
local function compile(name)
  local choices = split(ALIASES[name] or name, "|")
  if name:find("^fun%(") then return known["function"] end
  if #choices > 1 then return one_of(tables.map(choices, types.get)) end
  if name:find("%[%]$") then return list_of(types.get(name:sub(1, -3))) end
  if name:find("^%b()$") then return types.get(name:sub(2, -2)) end
  if name:find('^".*"$') then return literal(name:sub(2, -2)) end
  if name:find("^table<") or name:find("^{") then return known.table end
  if not name:find(".", 1, true) then
    fail("unknown type %s; %s", name, text.suggest(name, tables.sorted_keys(known)))
  end
  -- A dotted name is a class, or else a plain table that only the editor knows more about.
  return simple(
    class.known[name] and "a " .. name or "a table",
    function(value)
      return type(value) == "table" and (not class.known[name] or class.is_instance(value, class.known[name]))
    end
  )
end

--- The type of that name, or the one whose values are the listed words.
---@param name string|string[]
---@return types.Type
function types.get(name)
  if type(name) == "table" then return one_of(tables.map(name, literal)) end
  known[name] = known[name] or compile(name)
  return known[name]
end

--- Returns the value in its proper form: 1e6 as an integer, where one is wanted.
---@param value any
---@param name string|string[] the type
---@param what string how the error names the value
---@return any
function types.check(value, name, what)
  local expected = types.get(name)
  local accepted = expected.accept(value)
  if accepted == nil then fail("%s must be %s, got %s", what, expected.description, text.show(value)) end
  return accepted
end

--- The same for text from the command line.
---@param source string
---@param name string|string[]
---@param what string
---@return any
function types.parse(source, name, what)
  local parse = types.get(name).parse
  local value = parse and parse(source)
  if value == nil then value = text.to_number(source) or source end
  return types.check(value, name, what)
end

return types
