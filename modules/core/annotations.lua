--- Reads LuaCATS annotations, so that one declaration serves the editor, the checks and the reference.
local sources = require "sojourn.core.sources"

--- A field, a parameter or a result.
---@class annotations.Item
---@field name? string
---@field type string
---@field optional boolean
---@field help string

--- A block of annotations, with the line of code after it.
---@class annotations.Block
---@field help string
---@field class? string
---@field parent? string
---@field fields annotations.Item[]
---@field parameters annotations.Item[]
---@field results annotations.Item[]
---@field hidden? boolean
---@field overload? string the type of a call to the class
---@field code string
---@field line integer of the code

local annotations = {}

local INTERNAL = { private = true, protected = true, package = true, nodoc = true }

--- Splits "type and then words". A type ends at a space that is outside brackets and follows no ":" or ",".
---@param source string
---@return string type
---@return string rest
local function split_type(source)
  local depth = 0
  for position, character in source:gmatch("()(.)") do
    depth = depth + (character:find("[%[(<{]") and 1 or character:find("[%])>}]") and -1 or 0)
    if character == " " and depth == 0 and not source:sub(position - 1, position - 1):find("[:,]") then
      return source:sub(1, position - 1), source:sub(position + 1)
    end
  end
  return source, ""
end

---@param block annotations.Block
---@param tag string
---@param rest string
---@return annotations.Item? item the one that further lines of text belong to
local function read_tag(block, tag, rest)
  if tag == "class" then
    block.class, block.parent = rest:match("^([%w_.]+):?%s*([%w_.]*)")
  elseif INTERNAL[tag] then
    block.hidden = true
  elseif tag == "overload" then
    block.overload = block.class and rest or nil
  elseif tag == "return" then
    local kind, help = split_type(rest)
    table.insert(block.results, { type = kind, optional = false, help = (help:gsub("^# ", "")) })
  elseif (tag == "field" or tag == "param") and not INTERNAL[rest:match("^(%a+) ")] then
    local name, mark, typed = rest:match("^([^%s?]+)(%??) (.*)")
    if not name then return nil end
    local kind, help = split_type(typed)
    local item = { name = name, type = kind, optional = mark == "?", help = help }
    table.insert(tag == "field" and block.fields or block.parameters, item)
    return item
  end
end

---@return annotations.Block
local function new_block() return { help = "", fields = {}, parameters = {}, results = {}, code = "", line = 0 } end

--- The parameters of a function in the order of its code, with any that no annotation names.
---@param block annotations.Block
---@return annotations.Item[]
local function all_parameters(block)
  local list, declared, all = block.code:match("function [%w_.:]+%((.-)%)"), {}, {}
  for _, item in ipairs(block.parameters) do
    declared[item.name] = item
  end
  for name in (list or ""):gmatch("[%w_.]+") do
    all[#all + 1] = declared[name] or { name = name, type = "any", optional = false, help = "" }
  end
  return #all > #block.parameters and all or block.parameters
end

--- The blocks at the top level of a source text. A function with no annotations has an empty one.
---@param source string
---@return annotations.Block[]
function annotations.parse(source)
  local blocks, block, item, number = {}, nil, nil, 0
  for line in (source .. "\n"):gmatch("(.-)\n") do
    number = number + 1
    if line:find("^%-%-%-") then
      block = block or new_block()
      local tag, rest = line:match("^%-%-%-@(%w+) ?(.*)")
      if tag then
        item = read_tag(block, tag, rest)
      elseif item then
        item.help = item.help .. " " .. line:match("^%-%-%-%s*(.*)")
      else
        block.help = block.help .. (block.help == "" and "" or "\n") .. line:sub(5)
      end
    elseif block or line:find("^function ") then
      block = block or new_block()
      block.code, block.line = line, number
      block.parameters = all_parameters(block)
      blocks[#blocks + 1], block, item = block, nil, nil
    end
  end
  return blocks
end

--- The block that declares a class in one of Sojourn's own modules.
---@param module string
---@param name string
---@return annotations.Block
function annotations.class(module, name)
  local source = sources.text(module)
  local start = assert(source:find("%-%-%-@class " .. name:gsub("%p", "%%%0") .. "[:\n]"), name)
  return annotations.parse(source:sub(start, source:find("\n[^-]", start)))[1]
end

return annotations
